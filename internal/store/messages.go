package store

import (
	"context"
	"database/sql"
	"errors"
	"time"

	"github.com/riverqueue/river"

	"github.com/sluice-tf/sluice/internal/forge"
)

// Lane is a sequence of messages that are posted in order. A pull request's
// lanes do not wait for each other.
type Lane string

// The lanes.
const (
	Comments Lane = "comments"
	Statuses Lane = "statuses"

	commandLane Lane = "commands"
)

// Message is something to post to a forge.
type Message struct {
	Lane Lane
	// Topic, if not empty, makes it replace any unposted message on that topic.
	Topic   string
	Payload []byte
	// Shows is the command whose plans count as shown once this is posted.
	Shows int64
	// Attempt is above 1 if an earlier try may have arrived.
	Attempt int
}

// patience is how long a message is retried.
const patience = 24 * time.Hour

// Send queues messages for a pull request.
func (s *Store) Send(ctx context.Context, pull forge.PullRef, messages ...Message) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		return s.queue(ctx, tx, line{Repo: repoKey(pull.Repo), Pull: pull.Number}, messages)
	})
}

// Unposted reports whether a pull request's lane has a message waiting.
func (s *Store) Unposted(ctx context.Context, pull forge.PullRef, lane Lane) (waiting bool, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM messages WHERE repo = $1 AND pull = $2 AND lane = $3)`,
		repoKey(pull.Repo), pull.Number, lane).Scan(&waiting)
	return waiting, err
}

// HasSent reports whether any of a repository's pull requests has had a
// message on a topic, within the retention.
func (s *Store) HasSent(ctx context.Context, repo forge.Repo, topic string) (sent bool, err error) {
	err = s.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM topics WHERE repo = $1 AND topic = $2)`, repoKey(repo), topic).Scan(&sent)
	return sent, err
}

func (s *Store) queue(ctx context.Context, tx *sql.Tx, l line, messages []Message) error {
	woken := map[Lane]bool{}
	for _, m := range messages {
		if err := claimTopic(ctx, tx, l, m); err != nil {
			return err
		}
		if _, err := tx.ExecContext(ctx, `
			INSERT INTO messages (repo, pull, lane, topic, payload, shows, created_at) VALUES ($1, $2, $3, $4, $5, $6, $7)`,
			l.Repo, l.Pull, m.Lane, m.Topic, m.Payload, m.Shows, now()); err != nil {
			return err
		}
		if l.Lane = m.Lane; !woken[l.Lane] {
			woken[l.Lane] = true
			if err := s.wake(ctx, tx, l); err != nil {
				return err
			}
		}
	}
	return nil
}

// claimTopic records a message's topic, and drops what still waits on it.
func claimTopic(ctx context.Context, tx *sql.Tx, l line, m Message) error {
	if m.Topic == "" {
		return nil
	}
	if _, err := tx.ExecContext(ctx, `DELETE FROM messages WHERE repo = $1 AND pull = $2 AND lane = $3 AND topic = $4`,
		l.Repo, l.Pull, m.Lane, m.Topic); err != nil {
		return err
	}
	_, err := tx.ExecContext(ctx, `
		INSERT INTO topics (repo, topic, sent_at) VALUES ($1, $2, $3) ON CONFLICT (repo, topic) DO UPDATE SET sent_at = $3`,
		l.Repo, m.Topic, now())
	return err
}

// postMessages posts a lane's messages until none is left or one must wait.
func (s *Store) postMessages(ctx context.Context, l line) error {
	for {
		var (
			m                      = Message{Lane: l.Lane}
			id, created, notBefore int64
		)
		err := s.db.QueryRowContext(ctx, `
			SELECT id, topic, payload, shows, attempts + 1, created_at, not_before FROM messages
			WHERE repo = $1 AND pull = $2 AND lane = $3 ORDER BY id LIMIT 1`,
			l.Repo, l.Pull, l.Lane).Scan(&id, &m.Topic, &m.Payload, &m.Shows, &m.Attempt, &created, &notBefore)
		if errors.Is(err, sql.ErrNoRows) {
			return nil
		} else if err != nil {
			return err
		}
		if wait := time.Until(time.UnixMicro(notBefore)); wait > 0 {
			return river.JobSnooze(wait)
		}

		// Both are recorded first: the comment can be read, and answered with
		// an apply, before the forge's reply gets here.
		if err := s.transact(ctx, func(tx *sql.Tx) error {
			_, err := tx.ExecContext(ctx, `UPDATE messages SET attempts = attempts + 1 WHERE id = $1`, id)
			return errors.Join(err, markShown(ctx, tx, m.Shows, now()))
		}); err != nil {
			return err
		}
		postErr := s.work.handler.Post(ctx, m)
		if err := s.settle(ctx, l, id, m, time.UnixMicro(created), postErr); err != nil {
			return err
		}
	}
}

// settle removes a message that is done with, or puts it off.
func (s *Store) settle(ctx context.Context, l line, id int64, m Message, created time.Time, postErr error) error {
	wait, retry := forge.Backoff(postErr, m.Attempt)
	retry = retry && time.Since(created) < patience
	if postErr != nil {
		s.config.Log.Warn("cannot post", "repo", l.Repo, "pull", l.Pull, "lane", l.Lane, "error", postErr, "will_retry", retry)
	}
	return s.transact(context.WithoutCancel(ctx), func(tx *sql.Tx) (err error) {
		ctx := context.WithoutCancel(ctx)
		if retry {
			_, err = tx.ExecContext(ctx, `UPDATE messages SET not_before = $1 WHERE id = $2`, time.Now().Add(wait).UnixMicro(), id)
		} else {
			_, err = tx.ExecContext(ctx, `DELETE FROM messages WHERE id = $1`, id)
		}
		if postErr != nil {
			err = errors.Join(err, markShown(ctx, tx, m.Shows, 0))
		}
		return err
	})
}
