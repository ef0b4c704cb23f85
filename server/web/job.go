package web

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net/http"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-tf/sluice/internal/plan"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/server/web/internal/access"
)

// planDelay is how long a plan is waited for. It is read once all projects of
// its command have ended, if ever.
const planDelay = time.Minute

// maxPlans is how many plans are read at once. One may take tens of megabytes,
// and a filter asks for it again at each pause in the typing.
const maxPlans = 3

type jobView struct {
	store.Job
	Path   string
	Events string // the stream's address, unless nothing more will happen
	// CanCancel is for the team's operators, and Stopping for everyone.
	CanCancel, Stopping bool

	Steps            []stepView
	Log              []logPiece
	Size             int64 // of the output
	TerraformLogSize int64
	Plan             *planView
	Lineage          store.Lineage
	Errors           []errorView
	MoreErrors       int

	scope         *access.Scope // through which its log and plan are read
	lastActive    time.Time     // of the job or its command
	policyFailure error         // of the project's current plan
	pushWaits     bool          // a later push to its pull request has not been handled yet
}

type stepView struct {
	store.Step
	Anchor, Link string
	NewStage     bool
	Time         string
	Sources      []source
}

// source is the names that a step took from one place.
type source struct {
	From  string
	Names []string
}

func (s *Site) job(w http.ResponseWriter, r *http.Request, scope *access.Scope) error {
	v, err := s.readJob(r, scope)
	if err != nil {
		return err
	}
	if err := v.readErrors(r.Context()); err != nil {
		return err
	}
	log := logOf(r.Context(), v, store.Output)
	if v.Log, err = log.ends(v); err != nil {
		return err
	}
	log.link(v)
	if v.Plan, err = s.readPlan(r, v); err != nil {
		return err
	}
	if v.live() {
		v.Events = v.Path + "/events"
	}
	return show(s, w, r, http.StatusOK, "job", v.TabTitle(), v)
}

// summary sends the parts of a job's page that give its state, for a page that has no stream.
func (s *Site) summary(w http.ResponseWriter, r *http.Request, scope *access.Scope) error {
	v, err := s.readJob(r, scope)
	if err != nil {
		return err
	}
	html, err := render(s.parts, "job-state", v)
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	_, _ = io.WriteString(w, html) // the client may have gone
	return nil
}

func (v *jobView) Title() string {
	return jobName(v.Job) + " · " + pullName(v.Pull.Repo.FullName(), v.Pull.Number)
}

// TabTitle leads with the state, which is all that a narrow tab shows.
func (v *jobView) TabTitle() string { return v.Standing().Name + " · " + v.Title() }

// live reports whether the page may yet change.
func (v *jobView) live() bool {
	return !v.State.Done() || v.Plan == nil && v.isPlan() && time.Since(v.lastActive) < planDelay
}

// readJob reads all of the page but the log and the plan.
func (s *Site) readJob(r *http.Request, scope *access.Scope) (*jobView, error) {
	id := r.PathValue("id")
	v, err := &jobView{Path: s.link("/jobs/" + id), scope: scope}, store.ErrNotFound
	if url.PathEscape(id) == id {
		err = v.read(r.Context(), id)
	}
	if errors.Is(err, store.ErrNotFound) {
		return nil, refusal{http.StatusNotFound, "There is no such job",
			"Check that the whole link was copied, and that the job is of one of your teams. A job is kept for as long as --retention says."}
	}
	return v, err
}

func (v *jobView) read(ctx context.Context, id string) (err error) {
	// The size comes first, so that each step which has printed something is known.
	if v.Size, err = v.scope.LogSize(ctx, id, store.Output); err != nil {
		return err
	}
	if v.Job, err = v.scope.Job(ctx, id); err != nil {
		return err
	}
	v.Steps, v.lastActive = stepsOf(v.Job), v.FinishedAt
	if v.TerraformLogSize, err = v.scope.LogSize(ctx, id, store.TerraformLog); err != nil {
		return err
	}
	if v.State.Done() {
		if v.Size, err = v.scope.LogSize(ctx, id, store.Output); err != nil {
			return err
		}
	}
	return errors.Join(v.readLineage(ctx), v.readCommand(ctx))
}

func (v *jobView) readCommand(ctx context.Context) error {
	pending, err := v.scope.Pending(ctx)
	v.pushWaits = slices.ContainsFunc(pending, func(p store.Pending) bool {
		return p.Kind == store.Pushed && p.ID > v.Command && p.Subject == store.SubjectOf(v.Pull)
	})
	if i := slices.IndexFunc(pending, func(p store.Pending) bool { return p.ID == v.Command }); i >= 0 {
		if v.lastActive = time.Now(); !v.State.Done() {
			v.CanCancel, v.Stopping = cancellable(pending[i]) && v.scope.CheckCancel(pending[i]) == nil, pending[i].Stopping
		}
	}
	return err
}

// readPlan returns nil if the job has no plan, or none yet.
func (s *Site) readPlan(r *http.Request, v *jobView) (*planView, error) {
	select {
	case s.plans <- struct{}{}:
		defer func() { <-s.plans }()
	case <-r.Context().Done():
		return nil, r.Context().Err()
	}
	p, err := v.decodePlan(r.Context(), v.ID)
	if p == nil {
		return nil, err
	}
	view := newPlanView(p, v.Path, planFilterOf(r.URL.Query()))
	if previous := v.Lineage.Previous; previous.ID != "" {
		before, err := v.decodePlan(r.Context(), previous.ID)
		if err != nil {
			return nil, err
		}
		if view.Since = (&comparison{Path: s.link("/jobs/" + previous.ID), Commit: previous.Commit, Unreadable: before == nil}); before != nil {
			view.Since.compare(before, p)
		}
	}
	return view, nil
}

func (v *jobView) decodePlan(ctx context.Context, job string) (p *plan.Plan, err error) {
	data, err := v.scope.JobPlan(ctx, job)
	if errors.Is(err, store.ErrNotFound) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	if err := json.Unmarshal(data, &p); err != nil {
		return nil, err
	}
	return p, nil
}

func stepsOf(j store.Job) []stepView {
	steps := make([]stepView, len(j.Steps))
	for i, step := range j.Steps {
		v := stepView{Step: step, Anchor: "step-" + strconv.Itoa(i+1), NewStage: i == 0 || j.Steps[i-1].Stage != step.Stage, Time: took(step.Took)}
		switch {
		case !step.State.Done() && !j.State.Done():
			v.Time = soFar(step.StartedAt)
		case !step.State.Done():
			v.State, v.Time = store.JobCutOff, ""
		case step.State == store.JobFailed && i == len(steps)-1 && (j.State == store.JobCancelled || j.State == store.JobSuperseded):
			v.State = j.State
		}
		// The note that lists the names for a comment would repeat Sources.
		v.Notes = slices.DeleteFunc(slices.Clone(v.Notes), func(note string) bool { return strings.HasPrefix(note, "`"+step.Kind+"` set ") })
		places := map[string]int{}
		for _, set := range step.Set {
			if _, ok := places[set.From]; !ok {
				places[set.From], v.Sources = len(v.Sources), append(v.Sources, source{From: set.From})
			}
			from := &v.Sources[places[set.From]]
			from.Names = append(from.Names, set.Name)
		}
		steps[i] = v
	}
	return steps
}
