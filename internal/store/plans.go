package store

import (
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/redact"
)

// PlanState is how far a project has come in a pull request.
type PlanState string

// The states of a plan.
const (
	PlanFailed  PlanState = "plan_failed"
	Planned     PlanState = "planned"
	NoChanges   PlanState = "no_changes"
	Discarded   PlanState = "discarded"
	Applying    PlanState = "applying"
	ApplyFailed PlanState = "apply_failed"
	Applied     PlanState = "applied"
	CutOff      PlanState = "cut_off" // the server died while applying it
)

// Appliable reports whether a plan in this state is still there to apply.
func (s PlanState) Appliable() bool { return s == Planned || s == NoChanges || s == ApplyFailed }

// Plan is the record of a project's latest plan, and what it is bound to.
type Plan struct {
	config.Key
	State   PlanState
	Command int64
	ShownBy int64     // the last command to make or apply it; SavePlan takes Command
	ShownAt time.Time // zero until that one's comment is posted

	HeadCommit string
	BaseBranch string
	BaseCommit string
	TreeCommit string // the head, or its merge with the base
	Workflow   string // a fingerprint
	Tool       string // as in "terraform 1.9.0"
}

// Sealed is the part of a plan that is stored encrypted.
type Sealed struct {
	File  []byte // may be nil
	Masks []redact.Secret
}

const wherePlan = ` WHERE repo = $1 AND pull = $2 AND dir = $3 AND workspace = $4 AND name = $5`

func planArgs(pull forge.PullRef, key config.Key, more ...any) []any {
	return append([]any{repoKey(pull.Repo), pull.Number, key.Dir, key.Workspace, key.Name}, more...)
}

// binding ties a ciphertext to its row and column, so that it opens nowhere else.
func binding(pull forge.PullRef, p Plan, column string) []byte {
	return fmt.Appendf(nil, "%q %d %q %q %q %s %s", repoKey(pull.Repo), pull.Number, p.Dir, p.Workspace, p.Name, p.HeadCommit, column)
}

// SavePlan replaces a project's plan.
func (s *Store) SavePlan(ctx context.Context, pull forge.PullRef, p Plan, sealed Sealed) error {
	masks, err := json.Marshal(sealed.Masks)
	if err != nil {
		return err
	}
	var file []byte
	if sealed.File != nil {
		file = s.cipher.Seal(nil, nil, sealed.File, binding(pull, p, "file"))
	}
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `DELETE FROM plans`+wherePlan, planArgs(pull, p.Key)...); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `
			INSERT INTO plans (repo, pull, dir, workspace, name, state, command, shown_by, head_commit, base_branch, base_commit, tree_commit, workflow, tool, masks, file)
			VALUES ($1, $2, $3, $4, $5, $6, $7, $7, $8, $9, $10, $11, $12, $13, $14, $15)`,
			planArgs(pull, p.Key, p.State, p.Command, p.HeadCommit, p.BaseBranch, p.BaseCommit, p.TreeCommit, p.Workflow, p.Tool,
				s.cipher.Seal(nil, nil, masks, binding(pull, p, "masks")), file)...)
		return err
	})
}

// Plans lists a pull request's plans.
func (s *Store) Plans(ctx context.Context, pull forge.PullRef) ([]Plan, error) {
	rows, err := s.db.QueryContext(ctx, `
		SELECT dir, workspace, name, state, command, shown_by, shown_at, head_commit, base_branch, base_commit, tree_commit, workflow, tool
		FROM plans WHERE repo = $1 AND pull = $2 ORDER BY dir, workspace, name`, repoKey(pull.Repo), pull.Number)
	return collect(rows, err, func(r *sql.Rows, p *Plan) error {
		var shown int64
		err := r.Scan(&p.Dir, &p.Workspace, &p.Name, &p.State, &p.Command, &p.ShownBy, &shown,
			&p.HeadCommit, &p.BaseBranch, &p.BaseCommit, &p.TreeCommit, &p.Workflow, &p.Tool)
		if shown != 0 {
			p.ShownAt = time.UnixMicro(shown)
		}
		return err
	})
}

// Unseal decrypts a plan's file and masks.
func (s *Store) Unseal(ctx context.Context, pull forge.PullRef, p Plan) (sealed Sealed, err error) {
	var masks, file []byte
	if err := s.db.QueryRowContext(ctx, `SELECT masks, file FROM plans`+wherePlan, planArgs(pull, p.Key)...).Scan(&masks, &file); err != nil {
		return sealed, err
	}
	if masks, err = s.cipher.Open(nil, nil, masks, binding(pull, p, "masks")); err == nil && len(file) > 0 {
		sealed.File, err = s.cipher.Open([]byte{}, nil, file, binding(pull, p, "file"))
	}
	if err != nil {
		return sealed, errors.New("the saved plan does not open with the server's encryption key; plan again")
	}
	return sealed, json.Unmarshal(masks, &sealed.Masks)
}

// BeginApply records, before an apply starts, that the command has begun it.
// Should it fail, the plan counts as shown again only when that has been told.
func (s *Store) BeginApply(ctx context.Context, command int64, pull forge.PullRef, key config.Key) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE commands SET applying = TRUE WHERE id = $1`, command); err != nil {
			return err
		}
		_, err := tx.ExecContext(ctx, `UPDATE plans SET state = $6, shown_by = $7, shown_at = 0`+wherePlan, planArgs(pull, key, Applying, command)...)
		return err
	})
}

// EndApply records how an apply ended. A plan that cannot be applied again
// loses its secrets.
func (s *Store) EndApply(ctx context.Context, pull forge.PullRef, key config.Key, state PlanState) error {
	set := `state = $6, masks = NULL, file = NULL`
	if state.Appliable() {
		set = `state = $6`
	}
	_, err := s.db.ExecContext(ctx, `UPDATE plans SET `+set+wherePlan, planArgs(pull, key, state)...)
	return err
}

// DeletePlans deletes all of a pull request's plans.
func (s *Store) DeletePlans(ctx context.Context, pull forge.PullRef) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM plans WHERE repo = $1 AND pull = $2`, repoKey(pull.Repo), pull.Number)
	return err
}

// DeleteStalePlans deletes the plans of another head commit or base branch.
func (s *Store) DeleteStalePlans(ctx context.Context, pull forge.Pull) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM plans WHERE repo = $1 AND pull = $2 AND (head_commit <> $3 OR base_branch <> $4)`,
		repoKey(pull.Repo), pull.Number, pull.HeadCommit, pull.BaseBranch)
	return err
}

// DiscardPlans empties the plans that could be applied. Their records stay, to
// tell that those projects have not been.
func (s *Store) DiscardPlans(ctx context.Context, pull forge.PullRef) error {
	_, err := s.db.ExecContext(ctx, `UPDATE plans SET state = $3, masks = NULL, file = NULL WHERE repo = $1 AND pull = $2 AND state IN ($4, $5, $6)`,
		repoKey(pull.Repo), pull.Number, Discarded, Planned, NoChanges, ApplyFailed)
	return err
}

func markShown(ctx context.Context, tx *sql.Tx, command, at int64) error {
	_, err := tx.ExecContext(ctx, `UPDATE plans SET shown_at = $1 WHERE shown_by = $2`, at, command)
	return err
}
