package web

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-tf/sluice/internal/panics"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/server/web/internal/access"
)

const (
	rowsPerPage = 30
	// shortList is how much of the work and the locks shows beside the runs.
	shortList = 6
	// longList is how much of them a page holds, unless it is asked for all.
	longList = 100
)

// pager holds the links from one page of a list to others.
type pager struct{ Newest, Older string }

// paged takes rowsPerPage+1 rows at most, and returns those to show.
func paged[Row any](rows []Row, position func(Row) int64, path string, query url.Values) ([]Row, pager) {
	var p pager
	if query.Has("before") {
		query.Del("before")
		p.Newest = strings.TrimSuffix(path+"?"+query.Encode(), "?")
	}
	if len(rows) > rowsPerPage {
		rows = rows[:rowsPerPage]
		query.Set("before", strconv.FormatInt(position(rows[len(rows)-1]), 10))
		p.Older = path + "?" + query.Encode()
	}
	return rows, p
}

// folded is a list whose end is folded away.
type folded[Row any] struct {
	Shown, Rest []Row
	Count       int
	LeftOut     int // after Rest
}

func foldEnd[Row any](rows []Row, all bool) folded[Row] {
	shown, held := min(len(rows), shortList), len(rows)
	if !all {
		held = min(held, longList)
	}
	return folded[Row]{rows[:shown], rows[shown:held], len(rows), len(rows) - held}
}

// More is how many rows are not shown at first.
func (f folded[Row]) More() int { return f.Count - len(f.Shown) }

// work is a command that has not finished, with the jobs that it is running.
type work struct {
	store.Pending
	PullURL   string // known once its repository has a job
	Jobs      []store.Job
	CanCancel bool // for this user
	Back      string
}

func (w work) Name() string { return pullName(hostless(w.Repo), w.Pull) }

// Task names a command, also one that has no Title because it cannot be cancelled.
func (w work) Task() string {
	if w.Kind == store.Releasing {
		return "release a lock"
	}
	return cmp.Or(w.Title, "tidying up")
}

func (w work) State() store.JobState {
	if w.StartedAt.IsZero() {
		return "waiting"
	}
	return store.JobRunning
}

func (w work) Time() string {
	if w.StartedAt.IsZero() {
		return "waiting for " + soFar(w.ReceivedAt)
	}
	return "running for " + soFar(w.StartedAt)
}

func cancellable(p store.Pending) bool { return p.Title != "" && !p.Stopping }

type lockView struct {
	*store.Lock
	CanRelease bool // for this user
	Back       string
}

// RowID names the lock's row for as long as it has this holder.
func (l lockView) RowID() string {
	return fmt.Sprintf("lock-%.8x", sha256.Sum256([]byte(holding(*l.Lock)+" "+l.Name)))
}

type homeView struct {
	Filter      filter
	Back        string // the query, for an action to return to
	All         string // the link that lifts longList
	ConfigFault error
	Frozen      *store.Freeze // nil unless applies are
	CanFreeze   bool
	Work        folded[work]
	Locks       folded[lockView]
	Runs        runList
}

func (s *Site) home(w http.ResponseWriter, r *http.Request, scope *access.Scope) error {
	f, err := readFilter(r, scope)
	if err != nil {
		return err
	}
	var (
		ctx, query = r.Context(), r.URL.Query()
		v          = homeView{Filter: f, Back: query.Encode(), ConfigFault: scope.ConfigFault(), CanFreeze: !s.noFreeze && scope.CheckFreeze() == nil}
		freeze     store.Freeze
		locks      []lockView
		pending    []work
		reads      panics.Group
	)
	reads.Go(func() (err error) { v.Runs, err = s.readRuns(r, scope, f, nil); return err })
	reads.Go(func() (err error) { freeze, err = scope.Freeze(ctx); return err })
	reads.Go(func() (err error) { locks, err = readLocks(ctx, scope, f, v.Back); return err })
	reads.Go(func() (err error) { pending, err = readWork(ctx, scope); return err })
	if err := reads.Wait(); err != nil {
		return err
	}
	pending = slices.DeleteFunc(pending, func(w work) bool { return !f.takesRepo(w.Repo) || !f.takesDeed(w.Pull, w.User, w.ReceivedAt) })
	for i := range pending {
		pending[i].Back = v.Back
	}
	v.Work, v.Locks = foldEnd(pending, query.Has("all")), foldEnd(locks, query.Has("all"))
	if freeze.On() && !s.noFreeze {
		v.Frozen = &freeze
	}
	query.Set("all", "")
	v.All = s.link("/?" + query.Encode())
	return show(s, w, r, http.StatusOK, "home", "Activity", v)
}

func readLocks(ctx context.Context, scope *access.Scope, f filter, back string) ([]lockView, error) {
	locks, err := scope.Locks(ctx)
	locks = slices.DeleteFunc(locks, func(l store.Lock) bool { return !f.takesLock(l) })
	views := make([]lockView, len(locks))
	for i, l := range locks {
		views[i] = lockView{&locks[i], l.ReleasingBy == "" && scope.CheckRelease(l) == nil, back}
	}
	// A lock that others wait for is the one that someone has come to find.
	slices.SortStableFunc(views, func(a, b lockView) int { return len(b.Waiters) - len(a.Waiters) })
	return views, err
}

// readWork lists the commands that run, and then those that wait.
func readWork(ctx context.Context, scope *access.Scope) ([]work, error) {
	pending, err := scope.Pending(ctx)
	if err != nil {
		return nil, err
	}
	urls, err := scope.PendingPulls(ctx)
	if err != nil {
		return nil, err
	}
	jobs, err := scope.RunningJobs(ctx)
	var running, waiting []work
	for _, p := range pending {
		w := work{Pending: p, PullURL: urls[p.Subject], CanCancel: cancellable(p) && scope.CheckCancel(p) == nil}
		for _, j := range slices.Backward(jobs) {
			if j.Command == p.ID {
				w.PullURL, w.Jobs = j.PullURL, append(w.Jobs, j)
			}
		}
		if p.StartedAt.IsZero() {
			waiting = append(waiting, w)
		} else {
			running = append(running, w)
		}
	}
	return append(running, waiting...), err
}
