package store

import (
	"context"
	"database/sql"
	"errors"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/riverqueue/river"
	"github.com/riverqueue/river/riverdriver/riversqlite"
)

// Handler does the stored work.
type Handler interface {
	// Run runs a command. After an error it is run again later.
	Run(ctx context.Context, c Command) (Answer, error)
	// Post posts a message. After an error that [forge.Backoff] finds worth it,
	// the message is posted again later.
	Post(ctx context.Context, m Message) error
}

// line is one lane of one pull request. As a River job it says only that the
// line has something in it, so a job that is repeated or late does no harm.
type line struct {
	Repo string `json:"repo"`
	Pull int    `json:"pull"`
	Lane Lane   `json:"lane"`
}

func (line) Kind() string { return "line" }

// sweep is the job that deletes old commands and topics.
type sweep struct{}

func (sweep) Kind() string { return "sweep" }

// work is the state of a running Work.
type work struct {
	ctx     context.Context // ends when the server begins to stop
	handler Handler
	running atomic.Int64

	mu      sync.Mutex
	serving map[line]bool // true if it was woken again meanwhile
}

const postQueue = "post"

func (s *Store) makeQueue() (err error) {
	s.work = &work{serving: map[line]bool{}}
	workers := river.NewWorkers()
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, job *river.Job[line]) error { return s.serve(ctx, job.Args) }))
	river.AddWorker(workers, river.WorkFunc(func(ctx context.Context, _ *river.Job[sweep]) error {
		limit := time.Now().Add(-s.config.Retention).UnixMicro()
		_, commandsErr := s.db.ExecContext(ctx, `DELETE FROM commands WHERE finished_at < $1`, limit)
		_, topicsErr := s.db.ExecContext(ctx, `DELETE FROM topics WHERE sent_at < $1`, limit)
		return errors.Join(commandsErr, topicsErr)
	}))
	s.river, err = river.NewClient(riversqlite.New(s.db), &river.Config{
		Workers:       workers,
		Queues:        map[string]river.QueueConfig{river.QueueDefault: {MaxWorkers: s.config.Workers}, postQueue: {MaxWorkers: 16}},
		FetchCooldown: 5 * time.Millisecond,
		// Commands do not run under their job's context. This only lets River
		// clear away the jobs of a server that died.
		JobTimeout: patience,
		Logger:     slog.New(warningsOnly{s.config.Log.Handler()}),
		PeriodicJobs: []*river.PeriodicJob{river.NewPeriodicJob(river.PeriodicInterval(time.Hour), func() (river.JobArgs, *river.InsertOpts) {
			return sweep{}, &river.InsertOpts{Queue: postQueue}
		}, &river.PeriodicJobOpts{RunOnStart: true})},
	})
	return err
}

// warningsOnly keeps River's routine out of the log.
type warningsOnly struct {
	slog.Handler
}

func (h warningsOnly) Enabled(ctx context.Context, level slog.Level) bool {
	return level >= slog.LevelWarn && h.Handler.Enabled(ctx, level)
}

func (s *Store) wake(ctx context.Context, tx *sql.Tx, l line) error {
	opts := &river.InsertOpts{Queue: postQueue}
	if l.Lane == commandLane {
		opts.Queue = river.QueueDefault
	}
	_, err := s.river.InsertTx(ctx, tx, l, opts)
	return err
}

// serve empties a line. If another worker is at it, that one is told to look
// again when it is done.
func (s *Store) serve(ctx context.Context, l line) (err error) {
	w := s.work
	w.mu.Lock()
	defer w.mu.Unlock()
	_, busy := w.serving[l]
	if w.serving[l] = true; busy {
		return nil
	}
	defer delete(w.serving, l)
	for w.serving[l] && err == nil {
		w.serving[l] = false
		err = w.unlocked(func() error {
			if l.Lane == commandLane {
				return s.runCommands(l)
			}
			return s.postMessages(ctx, l)
		})
	}
	return err
}

func (w *work) unlocked(do func() error) error {
	w.mu.Unlock()
	defer w.mu.Lock()
	return do()
}

// Running counts the commands that are running now.
func (s *Store) Running() int { return int(s.work.running.Load()) }

// Work hands stored work to h, starting with what an earlier server left. When
// ctx ends it starts no more commands, waits for the running ones to return,
// and gives their messages a few seconds to be posted.
func (s *Store) Work(ctx context.Context, h Handler) error {
	s.work.ctx, s.work.handler = ctx, h
	lasting := context.WithoutCancel(ctx)
	if err := s.resume(lasting); err != nil {
		return err
	}
	if err := s.river.Start(lasting); err != nil {
		return err
	}
	<-ctx.Done()

	tick := time.Tick(20 * time.Millisecond)
	for s.work.runsCommands() {
		<-tick
	}
	for deadline := time.Now().Add(10 * time.Second); time.Now().Before(deadline) && s.hasDueMessages(lasting); {
		<-tick
	}
	return s.river.StopAndCancel(lasting)
}

func (w *work) runsCommands() bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for l := range w.serving {
		if l.Lane == commandLane {
			return true
		}
	}
	return false
}

func (s *Store) hasDueMessages(ctx context.Context) (due bool) {
	_ = s.db.QueryRowContext(ctx, `SELECT EXISTS (SELECT 1 FROM messages WHERE not_before = 0)`).Scan(&due)
	return due
}

// resume wakes every line that has something in it. River would take a long
// time to notice that the jobs of a server that died are not running.
func (s *Store) resume(ctx context.Context) error {
	return s.transact(ctx, func(tx *sql.Tx) error {
		rows, err := tx.QueryContext(ctx, `
			SELECT repo, pull, $1 FROM commands WHERE finished_at IS NULL UNION SELECT repo, pull, lane FROM messages`, commandLane)
		lines, err := collect(rows, err, func(r *sql.Rows, l *line) error { return r.Scan(&l.Repo, &l.Pull, &l.Lane) })
		for _, l := range lines {
			err = errors.Join(err, s.wake(ctx, tx, l))
		}
		return err
	})
}
