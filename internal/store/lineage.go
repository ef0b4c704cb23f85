package store

import (
	"context"

	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/forge"
)

// Lineage places a job among its project's other plans and applies in the same
// pull request. A job that there is not, or that is no longer kept, has no ID.
type Lineage struct {
	// Previous is the last plan before the job that succeeded, and Next the first plan after it.
	Previous, Next Job
	// Apply is the last apply that began between the job and Next.
	Apply Job
	// Stored is the state of the project's plan now, or "" if it has none.
	Stored PlanState
	// Commit is the head for which that plan holds: the job's own, or a later one that has kept it.
	Commit string
	// Outdated is set if the pull request has another head or base than that plan; see [MarkOutdated].
	Outdated bool
	Policies []byte // that plan's
}

// Pushed is the Kind of the command that follows a push.
const Pushed = "updated"

// MarkOutdated records which of a pull request's plans it has moved away from, or back to.
// It is for the pages alone: an apply asks the forge.
func MarkOutdated(t *db.Tx, pull forge.Pull) {
	t.Exec(`UPDATE plans SET outdated = NOT outdated WHERE repo = $1 AND pull = $2 AND outdated = (head_commit = $3 AND base_branch = $4)`,
		pull.Repo.Key(), pull.Number, pull.HeadCommit, pull.BaseBranch)
}

// Lineage returns a job's Lineage. The jobs of an API call are related only to those of the same call.
func (s *Store) Lineage(ctx context.Context, j Job) (l Lineage, err error) {
	err = s.db.Read(ctx, func(t *db.Tx) {
		find := func(into *Job, condition string, more ...any) {
			t.Row(`SELECT `+jobColumns+` FROM jobs`+wherePlan+` AND (pull <> 0 OR command = $6) AND `+condition+` LIMIT 1`,
				planArgs(j.Pull, j.Key, append([]any{j.Command, j.Seq}, more...)...)...).Scan(into.fields()...)
		}
		find(&l.Previous, `verb = 'plan' AND state = 'succeeded' AND seq < $7 ORDER BY seq DESC`)
		find(&l.Next, `verb = 'plan' AND seq > $7 ORDER BY seq`)
		// An apply that was refused has no steps, which are stored as "null".
		find(&l.Apply, `verb = 'apply' AND length(steps) > 4 AND seq > $7 AND (seq < $8 OR $8 = 0) ORDER BY seq DESC`, l.Next.Seq)
		if j.Pull.IsPull() {
			t.Row(`SELECT state, head_commit, outdated, policies FROM plans`+wherePlan, planArgs(j.Pull, j.Key)...).Scan(&l.Stored, &l.Commit, &l.Outdated, &l.Policies)
		}
	})
	return l, err
}
