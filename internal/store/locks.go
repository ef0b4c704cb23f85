package store

import (
	"context"
	"database/sql"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/forge"
)

// Lock reserves a project for one pull request.
type Lock struct {
	config.Key
	Repo    string // "owner/name"
	Pull    int
	PullURL string
	User    string
	TakenAt time.Time
}

const lockColumns = `dir, workspace, name, full_name, pull, pull_url, username, taken_at`

func scanLock(r *sql.Rows, l *Lock) error {
	var taken int64
	err := r.Scan(&l.Dir, &l.Workspace, &l.Name, &l.Repo, &l.Pull, &l.PullURL, &l.User, &taken)
	l.TakenAt = time.UnixMicro(taken)
	return err
}

// Lock takes a project's lock if it is free, and returns it whoever holds it.
func (s *Store) Lock(ctx context.Context, pull forge.Pull, key config.Key, user string) (Lock, error) {
	rows, err := s.db.QueryContext(ctx, `
		INSERT INTO locks (repo, pull, dir, workspace, name, full_name, pull_url, username, taken_at) VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9)
		ON CONFLICT (repo, dir, workspace, name) DO UPDATE SET pull = locks.pull RETURNING `+lockColumns,
		planArgs(pull.PullRef, key, pull.Repo.FullName(), pull.URL, user, now())...)
	locks, err := collect(rows, err, scanLock)
	if err != nil {
		return Lock{}, err
	}
	return locks[0], nil
}

// Unlock releases a project's lock, if the pull request holds it.
func (s *Store) Unlock(ctx context.Context, pull forge.PullRef, key config.Key) error {
	_, err := s.db.ExecContext(ctx, `DELETE FROM locks`+wherePlan, planArgs(pull, key)...)
	return err
}

// LocksOf lists the locks that a pull request holds.
func (s *Store) LocksOf(ctx context.Context, pull forge.PullRef) ([]Lock, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT `+lockColumns+` FROM locks WHERE repo = $1 AND pull = $2 ORDER BY dir, workspace, name`,
		repoKey(pull.Repo), pull.Number)
	return collect(rows, err, scanLock)
}

// Locks lists all locks.
func (s *Store) Locks(ctx context.Context) ([]Lock, error) {
	rows, err := s.db.QueryContext(ctx, `SELECT `+lockColumns+` FROM locks ORDER BY repo, dir, workspace, name`)
	return collect(rows, err, scanLock)
}
