package store

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/phase"
)

// JobState is how far a job, or one of its steps, has come.
type JobState string

// The states of a job. A step is running, succeeded or failed; one that is
// running in a job that is done was cut off with it.
const (
	JobRunning    JobState = "running"
	JobSucceeded  JobState = "succeeded"
	JobFailed     JobState = "failed"
	JobBlocked    JobState = "blocked" // by another pull request's lock
	JobCancelled  JobState = "cancelled"
	JobSuperseded JobState = "superseded" // by a push
	JobCutOff     JobState = "cut_off"    // its server stopped or died
)

// Done reports whether a job in this state has ended.
func (s JobState) Done() bool { return s != JobRunning }

// Job is the record of one command's work on one project, or of one hook. A
// command that failed outside any project has one with the zero Key. Its text is masked.
type Job struct {
	ID      string // unguessable
	Seq     int64  // rises with each job; set by the store
	Command int64
	Pull    forge.PullRef // see [forge.PullRef.IsPull]
	PullURL string
	Branch  string
	Commit  string
	User    string
	Verb    string // "plan", "apply", "import"...
	config.Key

	State      JobState
	Summary    string // as in "Plan: 1 to add, 0 to change, 0 to destroy.", or the first line of a failed step's first error
	Error      string // `code` is its only markup
	Link       string // of a remote run
	StartedAt  time.Time
	FinishedAt time.Time  // zero until it is done
	Steps      []Step     // those that have begun; only Job fills it in
	Phases     phase.List // from the command's arrival to the first step; likewise
}

// Step is one step of a Job.
type Step struct {
	Stage     string        `json:"stage"`
	Number    int           `json:"number"`
	Kind      string        `json:"kind"`
	State     JobState      `json:"state"`
	StartedAt time.Time     `json:"started_at"`
	Took      time.Duration `json:"took,omitempty"`
	Set       []Setting     `json:"set,omitempty"`
	Notes     []string      `json:"notes,omitempty"` // `code` is their only markup
	Offset    int64         `json:"offset"`          // where its output starts in the job's
}

// Setting is a variable that a step set, without its value.
type Setting struct {
	Name string `json:"name"`
	From string `json:"from"`
}

// SaveJob adds a job, or brings its state, text, steps and end up to date.
func (s *Store) SaveJob(ctx context.Context, jobs ...Job) error {
	return s.db.Write(ctx, func(t *db.Tx) {
		for _, j := range jobs {
			steps, _ := json.Marshal(j.Steps) // strings, numbers and times always encode
			phases, _ := json.Marshal(j.Phases)
			t.Exec(`
				INSERT INTO jobs (repo, pull, dir, workspace, name, id, command, host, full_name, pull_url, branch, head_commit, username, verb,
					state, summary, error, link, started_at, finished_at, steps, phases)
				VALUES ($1, $2, $3, $4, $5, $6, $7, $8, $9, $10, $11, $12, $13, $14, $15, $16, $17, $18, $19, $20, $21, $22)
				ON CONFLICT (id) DO UPDATE SET state = $15, summary = $16, error = $17, link = $18, finished_at = $20, steps = $21, phases = $22`,
				planArgs(j.Pull, j.Key, j.ID, j.Command, j.Pull.Repo.Host, j.Pull.Repo.FullName(), j.PullURL, j.Branch, j.Commit, j.User, j.Verb,
					j.State, j.Summary, j.Error, j.Link, j.StartedAt.UnixMicro(), max(j.FinishedAt.UnixMicro(), 0), steps, string(phases))...)
			if j.Verb == "apply" && len(j.Steps) > 0 {
				saveLastApply(t, j)
			}
		}
	})
}

// CutOffJobs ends the jobs that an earlier attempt at a command left running.
func (s *Store) CutOffJobs(ctx context.Context, command int64) error {
	return s.db.Write(ctx, func(t *db.Tx) {
		t.Exec(`UPDATE jobs SET state = $1, finished_at = $2 WHERE command = $3 AND finished_at = 0`, JobCutOff, t.Now(), command)
		t.Exec(`UPDATE last_applies SET state = $1 WHERE job IN (SELECT id FROM jobs WHERE command = $2 AND state = $1)`, JobCutOff, command)
	})
}

const jobColumns = `id, seq, command, host, full_name, pull, pull_url, branch, head_commit, username, verb, dir, workspace, name,
	state, summary, error, link, started_at, finished_at`

func (j *Job) fields() []any {
	fullName := db.Scanner(func(value any) error {
		j.Pull.Repo = forge.NewRepo(j.Pull.Repo.Host, fmt.Sprint(value))
		return nil
	})
	return []any{
		&j.ID, &j.Seq, &j.Command, &j.Pull.Repo.Host, fullName, &j.Pull.Number, &j.PullURL, &j.Branch, &j.Commit, &j.User, &j.Verb, &j.Dir, &j.Workspace, &j.Name,
		&j.State, &j.Summary, &j.Error, &j.Link, db.Time(&j.StartedAt), db.Time(&j.FinishedAt),
	}
}

// Job returns a job with its steps, or [ErrNotFound].
func (s *Store) Job(ctx context.Context, id string) (j Job, err error) {
	var steps, phases []byte
	if err := s.db.Read(ctx, func(t *db.Tx) {
		t.Row(`SELECT `+jobColumns+`, steps, phases FROM jobs WHERE id = $1`, id).Scan(append(j.fields(), &steps, &phases)...)
	}); err != nil {
		return j, err
	} else if steps == nil {
		return j, ErrNotFound
	}
	return j, errors.Join(json.Unmarshal(steps, &j.Steps), json.Unmarshal(phases, &j.Phases))
}

// JobFilter picks jobs. A field that is left out picks all.
type JobFilter struct {
	Within RepoSet
	Repo   string // see [RepoHolds]
	Pull   int
	User   string // in any case
	// From is the first start that is picked, and To the first that is not.
	From, To time.Time
	Verb     string
	State    JobState
	Command  int64
	Project  *ProjectID
	Before   int64 // a Seq, for the next page
	Limit    int
}

func (f JobFilter) where(t *db.Tx) (where conditions) {
	where.add(f.Pull != 0, `pull = ?`, f.Pull)
	where.add(f.User != "", `lower(username) = lower(?)`, f.User)
	// Jobs are stored nearly in the order of their starts, so a search need not leave a range of seq.
	where.add(!f.From.IsZero(), `seq >= (SELECT min(seq + 0) FROM jobs WHERE started_at >= ?) AND started_at + 0 >= ?`, f.From.UnixMicro())
	where.add(!f.To.IsZero(), `seq <= (SELECT max(seq + 0) FROM jobs WHERE started_at < ?) AND started_at + 0 < ?`, f.To.UnixMicro())
	where.add(f.Verb != "", `verb = ?`, f.Verb)
	where.add(f.State != "", `state = ?`, f.State)
	where.add(f.Command != 0, `command = ?`, f.Command)
	where.add(f.Before != 0, `seq < ?`, f.Before)
	if p := f.Project; p != nil {
		where.and(`repo = ` + where.param(p.Repo) + ` AND dir = ` + where.param(p.Dir) + ` AND workspace = ` + where.param(p.Workspace) + ` AND name = ` + where.param(p.Name))
		where.and(`verb NOT LIKE '% hook'`)
	}
	if f.Within != nil {
		where.and(where.repoIn(t, "jobs", f.Within))
	}
	where.repoHolds(f.Repo) // last, as the slowest
	return where
}

// Jobs lists jobs, newest first.
func (s *Store) Jobs(ctx context.Context, f JobFilter) (jobs []Job, err error) {
	err = s.db.Read(ctx, func(t *db.Tx) {
		var whole bool
		if jobs, whole = f.amongNewest(t); !whole {
			jobs = f.list(t)
		}
	})
	return jobs, err
}

func (f JobFilter) list(t *db.Tx) []Job {
	where := f.where(t)
	return db.List(t, (*Job).fields,
		`SELECT `+jobColumns+` FROM jobs WHERE seq IN (SELECT seq FROM jobs`+where.page(`seq`, f.Limit)+`) ORDER BY seq DESC`, where.args...)
}

// amongNewest picks those that are Within from a few pages of all repositories' jobs,
// and reports whether that is the whole answer. It is for a large set, which is
// slow to pass to the database.
func (f JobFilter) amongNewest(t *db.Tx) (jobs []Job, whole bool) {
	if f.Within == nil || f.Limit <= 0 {
		return nil, false
	}
	const pages = 4
	wide := f
	wide.Within, wide.Limit = nil, pages*f.Limit
	jobs = wide.list(t)
	exhausted := len(jobs) < wide.Limit
	jobs = slices.DeleteFunc(jobs, func(j Job) bool { return !f.Within(j.Pull.Repo.Key()) })
	return jobs[:min(len(jobs), f.Limit)], exhausted || len(jobs) >= f.Limit
}
