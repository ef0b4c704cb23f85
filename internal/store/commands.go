package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/sluice-tf/sluice/internal/forge"
)

// Command is a stored request. A pull request's commands run one at a time,
// in the order of their arrival.
type Command struct {
	ID         int64
	Kind       string
	Payload    []byte
	ReceivedAt time.Time
	// Attempt is above 1 if a server died while running it.
	Attempt int
	// Applying is set if an earlier attempt had begun to apply.
	Applying bool
}

// Answer is the end of a command.
type Answer struct {
	Messages []Message
	Result   []byte // kept with the command
	// Silent is set if the command has a result that is to get no comment.
	// Its plans then count as shown at once.
	Silent bool
	// Then, if not nil, runs once the answer is stored, and before the pull
	// request's next command.
	Then func()
}

// Submit stores a command and its job together, once for each event id. It
// returns the command's id, or 0 for an event that it has seen before.
func (s *Store) Submit(ctx context.Context, eventID string, pull forge.PullRef, kind string, payload []byte) (id int64, err error) {
	err = s.transact(ctx, func(tx *sql.Tx) error {
		err := tx.QueryRowContext(ctx, `
			INSERT INTO commands (event_id, repo, pull, kind, payload, received_at) VALUES ($1, $2, $3, $4, $5, $6)
			ON CONFLICT (event_id) DO NOTHING RETURNING id`,
			eventID, repoKey(pull.Repo), pull.Number, kind, payload, now()).Scan(&id)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		return s.wake(ctx, tx, line{repoKey(pull.Repo), pull.Number, commandLane})
	})
	return id, err
}

// Followed reports whether a later command of a kind waits behind this one.
func (s *Store) Followed(ctx context.Context, id int64, kind string) (followed bool, err error) {
	err = s.db.QueryRowContext(ctx, `
		SELECT EXISTS (SELECT 1 FROM commands this JOIN commands later USING (repo, pull)
		WHERE this.id = $1 AND later.id > this.id AND later.kind = $2 AND later.finished_at IS NULL)`, id, kind).Scan(&followed)
	return followed, err
}

// Await waits for a command to finish, and returns its result.
func (s *Store) Await(ctx context.Context, id int64) (result []byte, err error) {
	for tick := time.Tick(100 * time.Millisecond); ; <-tick {
		err := s.db.QueryRowContext(ctx, `SELECT result FROM commands WHERE id = $1 AND finished_at IS NOT NULL`, id).Scan(&result)
		if !errors.Is(err, sql.ErrNoRows) {
			return result, err
		}
	}
}

// runCommands runs a pull request's commands until none is left.
func (s *Store) runCommands(l line) error {
	// Bookkeeping outlives the shutdown that it records.
	ctx := context.WithoutCancel(s.work.ctx)
	for s.work.ctx.Err() == nil {
		var (
			c        Command
			received int64
		)
		err := s.db.QueryRowContext(ctx, `
			UPDATE commands SET attempts = attempts + 1
			WHERE id = (SELECT min(id) FROM commands WHERE repo = $1 AND pull = $2 AND finished_at IS NULL)
			RETURNING id, kind, payload, received_at, attempts, applying`,
			l.Repo, l.Pull).Scan(&c.ID, &c.Kind, &c.Payload, &received, &c.Attempt, &c.Applying)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		c.ReceivedAt = time.UnixMicro(received)

		if err := s.runCommand(ctx, l, c); err != nil {
			return err
		}
	}
	return nil
}

func (s *Store) runCommand(ctx context.Context, l line, c Command) error {
	s.work.running.Add(1)
	defer s.work.running.Add(-1)
	answer, err := s.work.handler.Run(s.work.ctx, c)
	if answer.Then != nil {
		defer answer.Then()
	}
	switch {
	case err == nil:
		return s.finish(ctx, l, c.ID, answer)
	case s.work.ctx.Err() != nil: // a clean stop is not held against the command
		_, err = s.db.ExecContext(ctx, `UPDATE commands SET attempts = attempts - 1 WHERE id = $1`, c.ID)
	}
	return err
}

func (s *Store) finish(ctx context.Context, l line, id int64, a Answer) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		if _, err := tx.ExecContext(ctx, `UPDATE commands SET finished_at = $1, result = $2 WHERE id = $3`, now(), a.Result, id); err != nil {
			return err
		}
		if a.Silent {
			if err := markShown(ctx, tx, id, now()); err != nil {
				return err
			}
		}
		return s.queue(ctx, tx, l, a.Messages)
	})
}
