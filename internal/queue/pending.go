package queue

import (
	"context"
	"time"

	"github.com/sluice-tf/sluice/internal/db"
)

// Pending is a command that is running or waits to.
type Pending struct {
	ID int64
	Subject
	Kind, User string
	Title      string // see [Submission.Title]
	ReceivedAt time.Time
	StartedAt  time.Time // zero while it waits
	Stopping   bool      // it has been cancelled or superseded
}

const isRunning = `attempts > 0 AND EXISTS (SELECT 1 FROM leases l WHERE l.repo = c.repo AND l.pull = c.pull AND l.lane = c.lane)`

// Pending lists the first 1,000 active commands of all servers, oldest first.
// Background commands come last.
func (c *Commands) Pending(ctx context.Context) ([]Pending, error) {
	return db.Fetch(ctx, c.db, func(p *Pending) []any {
		return []any{&p.ID, &p.Repo, &p.Pull, &p.Kind, &p.User, &p.Title, db.Time(&p.ReceivedAt), db.Time(&p.StartedAt), &p.Stopping}
	}, `
		SELECT id, repo, pull, kind, username, title, received_at, CASE WHEN `+isRunning+` THEN started_at ELSE 0 END,
			replaced_by IS NOT NULL AND finished_at IS NULL OR cancelled_by <> ''
		FROM commands c WHERE id IN (`+active+`) ORDER BY lane = $1, `+position+`, id LIMIT 1000`, backgroundLane)
}

// Depth counts the unfinished commands of all servers. Waiting leaves out the
// Background ones, for which nobody waits.
type Depth struct {
	Waiting, Running    int
	OldestWaiting       time.Time // zero if none waits
	WaitingInBackground int
}

// Depth measures the queue.
func (c *Commands) Depth(ctx context.Context) (d Depth, err error) {
	err = c.db.Read(ctx, func(t *db.Tx) {
		t.Row(`SELECT count(*) FROM commands c WHERE finished_at IS NULL AND ` + isRunning).Scan(&d.Running)
		t.Row(`SELECT count(*), min(received_at) FROM commands c WHERE finished_at IS NULL AND lane <> $1 AND NOT (`+isRunning+`)`,
			backgroundLane).Scan(&d.Waiting, db.Time(&d.OldestWaiting))
		t.Row(`SELECT count(*) FROM commands c WHERE finished_at IS NULL AND lane = $1 AND NOT (`+isRunning+`)`, backgroundLane).Scan(&d.WaitingInBackground)
	})
	return d, err
}

// Running counts the commands that this server is running now.
func (c *Commands) Running() int { return int(c.queue.runningCommands.Load()) }
