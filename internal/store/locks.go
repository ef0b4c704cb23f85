package store

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/queue"
)

// Lock is a pull request's claim on a project: the lock itself, or a place
// among those that wait for it.
type Lock struct {
	config.Key
	Host    string // as in [forge.Repo]
	Repo    string // "owner/name"
	Pull    int
	PullURL string
	User    string
	TakenAt time.Time // or when it began to wait
	Held    bool
	// Resume is the payload of the command that plans the project when its turn
	// comes. It is nil once a command that planned it has ended.
	Resume []byte
	// Applied is set if the holder has begun to change the project's state.
	Applied bool
	// ReleasingBy is who has asked for its release, while that waits for the holder's commands.
	ReleasingBy string
	// Waiters are first to last. Only Locks fills them in.
	Waiters []Lock
}

// Ref names the lock's pull request.
func (l Lock) Ref() forge.PullRef {
	return forge.PullRef{Repo: forge.NewRepo(l.Host, l.Repo), Number: l.Pull}
}

// Unblocked is the Kind of the command that a lock's Resume is run as.
const Unblocked = "unblocked"

func readClaims(t *db.Tx, condition string, args ...any) []Lock {
	type row struct {
		Lock
		repo string
	}
	var locks []Lock
	for _, r := range db.List(t, func(r *row) []any {
		return []any{&r.repo, &r.Dir, &r.Workspace, &r.Name, &r.Host, &r.Repo, &r.Pull, &r.PullURL, &r.User, db.Time(&r.TakenAt), &r.Held, &r.Applied, &r.Resume, &r.ReleasingBy}
	}, `SELECT repo, dir, workspace, name, host, full_name, pull, pull_url, username, taken_at, held, applied, resume, `+releasingUser+`
		FROM claims WHERE `+condition+` ORDER BY repo, dir, workspace, name, id`, args...) {
		if r.Host == "" {
			r.Host, _, _ = strings.Cut(r.repo, "/")
		}
		locks = append(locks, r.Lock)
	}
	return locks
}

// lockWaiters reads a repository's claims, and keeps others from changing them before the commit.
func lockWaiters(t *db.Tx, repo forge.Repo) waiters {
	t.Serialize(repo.Key())
	all := waiters{}
	for _, l := range readClaims(t, `repo = $1`, repo.Key()) {
		all[l.Key] = append(all[l.Key], l)
	}
	return all
}

// Claim asks for projects' locks, all at one moment.
type Claim struct {
	Pull forge.Pull
	User string
	Keys []config.Key
	// Changes is set if it is about to change the projects' state. A lock that
	// it then has is never yielded.
	Changes bool
	// Resume, if not nil, makes it wait for a lock that is held, and
	// returns that place's [Lock.Resume].
	Resume func(config.Key) []byte
}

// Block is why a pull request does not have a project's lock.
type Block struct {
	Holder Lock
	Place  int // among the waiters, from 1; 0 if it does not wait
	// Yielded is set if it gave this lock up, with its plan, since it and the
	// holder would have waited for each other.
	Yielded bool
	// Stuck is set if they do wait for each other, because it has applied a
	// project that the other waits for.
	Stuck bool
}

// Acquire takes the locks that are free, and returns what blocks the others,
// along with any that it had to yield.
func (s *Store) Acquire(ctx context.Context, c Claim) (blocks map[config.Key]Block, err error) {
	if len(c.Keys) == 0 {
		return nil, nil
	}
	for _, key := range c.Keys {
		if text := key.Dir + " " + key.Workspace + " " + key.Name; db.Text(text) != text {
			return nil, fmt.Errorf("the project %.200q cannot be locked; rename it, in UTF-8 and with no NUL", key.ID())
		}
	}
	err = s.db.Write(ctx, func(t *db.Tx) {
		all, me := lockWaiters(t, c.Pull.Repo), c.Pull.Number
		for _, key := range c.Keys {
			if at := all.place(key, me); at < 0 && (len(all[key]) == 0 || c.Resume != nil) {
				join(t, c, key, len(all[key]) == 0)
				all[key] = append(all[key], Lock{Key: key, Pull: me})
			} else if at > 0 && c.Resume != nil {
				t.Exec(`UPDATE claims SET resume = $6, username = $7`+wherePlan, planArgs(c.Pull.PullRef, key, c.Resume(key), c.User)...)
			}
		}
		var moved, yielded []config.Key
		if c.Resume != nil {
			moved = all.breakDeadlock(me)
		}
		for _, key := range moved {
			var held bool
			if t.Row(`DELETE FROM claims`+wherePlan+` RETURNING held`, planArgs(c.Pull.PullRef, key)...).Scan(&held); held {
				yielded = append(yielded, key)
				discard(t, c.Pull.PullRef, key, Waiting)
			}
			join(t, c, key, false)
		}
		if len(moved) > 0 {
			all = s.promote(t, c.Pull.Repo)
		}

		blocks = map[config.Key]Block{}
		for _, key := range slices.Concat(c.Keys, yielded) {
			if at := all.place(key, me); at == 0 && c.Changes {
				t.Exec(`UPDATE claims SET applied = TRUE`+wherePlan, planArgs(c.Pull.PullRef, key)...)
			} else if at != 0 && !t.Failed() {
				holder := all[key][0]
				blocks[key] = Block{Holder: holder, Place: max(at, 0), Yielded: slices.Contains(yielded, key), Stuck: at > 0 && all.awaited(holder.Pull)[me]}
			}
		}
	})
	return blocks, err
}

// join adds a claim behind a project's others.
func join(t *db.Tx, c Claim, key config.Key, free bool) {
	var resume []byte
	if !free {
		resume = c.Resume(key)
	}
	t.Exec(`
		INSERT INTO claims (repo, pull, dir, workspace, name, host, full_name, pull_url, username, taken_at, held, resume)
		VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12)`,
		planArgs(c.Pull.PullRef, key, c.Pull.Repo.Host, c.Pull.Repo.FullName(), c.Pull.URL, c.User, t.Now(), free, resume)...)
}

// promote hands each free lock to its first waiter, and queues its plan.
func (s *Store) promote(t *db.Tx, repo forge.Repo) waiters {
	all, resumed := lockWaiters(t, repo), map[string]bool{}
	for _, key := range all.keys() {
		next := all[key][0]
		if next.Held {
			continue
		}
		t.Exec(`UPDATE claims SET held = TRUE, taken_at = $6`+wherePlan, planArgs(next.Ref(), key, t.Now())...)
		if !resumed[string(next.Resume)] {
			resumed[string(next.Resume)] = true
			s.commands.EnqueueIn(t, queue.Submission{
				EventID: Unblocked + " " + rand.Text(), Subject: SubjectOf(next.Ref()), Kind: Unblocked, Payload: next.Resume,
				User: next.User, Title: "plan, now that a lock is free", Supersedable: true,
			})
		}
	}
	return all
}

// ClearResumes notes that the projects which a command has planned need no
// Resume. It belongs in the command's last transaction, so that a command that
// is interrupted and runs again plans, and shows, all of them.
func (*Store) ClearResumes(t *db.Tx, pull forge.PullRef, command int64) {
	t.Exec(`
		UPDATE claims SET resume = NULL WHERE repo = $1 AND pull = $2 AND held AND resume IS NOT NULL
		AND (dir, workspace, name) IN (SELECT dir, workspace, name FROM plans WHERE repo = $1 AND pull = $2 AND command = $3 AND state <> $4)`,
		pull.Repo.Key(), pull.Number, command, Waiting)
}

// Unlock releases a pull request's locks on some projects, and ends its waits for them.
func (s *Store) Unlock(ctx context.Context, pull forge.PullRef, keys ...config.Key) error {
	if len(keys) == 0 {
		return nil
	}
	return s.db.Write(ctx, func(t *db.Tx) {
		t.Serialize(pull.Repo.Key())
		for _, key := range keys {
			t.Exec(`DELETE FROM claims`+wherePlan, planArgs(pull, key)...)
			t.Exec(`UPDATE plans SET state = $6`+wherePlan+` AND state = $7`, planArgs(pull, key, Discarded, Waiting)...)
		}
		s.promote(t, pull.Repo)
	})
}

// LocksOf lists the locks that a pull request holds or waits for.
func (s *Store) LocksOf(ctx context.Context, pull forge.PullRef) (locks []Lock, err error) {
	err = s.db.Read(ctx, func(t *db.Tx) { locks = readClaims(t, `repo = $1 AND pull = $2`, pull.Repo.Key(), pull.Number) })
	return locks, err
}

// Locks lists the locks that are held, each with its waiters.
func (s *Store) Locks(ctx context.Context) (locks []Lock, err error) {
	var claims []Lock
	err = s.db.Read(ctx, func(t *db.Tx) { claims = readClaims(t, `TRUE`) })
	for _, l := range claims {
		if l.Held {
			locks = append(locks, l)
		} else {
			holder := &locks[len(locks)-1] // a project's first claim is always held
			holder.Waiters = append(holder.Waiters, l)
		}
	}
	return locks, err
}
