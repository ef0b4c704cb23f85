package command

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"strings"
	"time"

	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/diagnostic"
	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/steps"
	"github.com/sluice-tf/sluice/workflow"
)

// record keeps a job up to date: what the pages show of one project's or hook's
// run. A failure to store it is logged, and never fails the work.
type record struct {
	store.Job
	url               string
	save              func(store.Job) error
	output, terraform *store.Log
	log               *slog.Logger
}

func newRecord(ctx context.Context, x *execution, verb string, key config.Key) *record {
	ctx, id := context.WithoutCancel(ctx), strings.ToLower(rand.Text())
	r := &record{
		Job: store.Job{
			ID: id, Command: x.command.ID, Pull: x.pull.PullRef, PullURL: x.pull.URL, Branch: x.pull.HeadBranch, Commit: x.pull.HeadCommit,
			User: x.User, Verb: verb, Key: key, State: store.JobRunning, StartedAt: time.Now(),
		},
		url:    jobURL(x.Replies, id),
		save:   func(job store.Job) error { return x.Store.SaveJob(ctx, job) },
		output: x.Store.Log(ctx, id, store.Output), terraform: x.Store.Log(ctx, id, store.TerraformLog),
		log: x.log.With("job", id, "project", key.ID()),
	}
	r.warn(r.save(r.Job))
	return r
}

// recordFailure gives a command that has failed outside any project a job, so that the pages list it.
func recordFailure(ctx context.Context, x *execution, n comment.Notice, err error) {
	if errors.Is(err, ErrNotAllowed) { // anyone could fill the list from a repository of their own
		return
	}
	const longest = 4000
	r := newRecord(ctx, x, cmp.Or(x.jobVerb(x.Invocation.Verb), x.Trigger.name()), config.Key{})
	_, _ = io.WriteString(r.output, n.Output) // a Log does not fail
	r.State, r.FinishedAt, r.Error = jobState(err), time.Now(), fmt.Sprintf("%.*s", longest, n.Title+" "+n.Text)
	r.warn(errors.Join(r.output.Close(), r.save(r.Job)))
}

// recordPolicyFailure gives a plan's failed check a job, since the plan's own has succeeded.
func recordPolicyFailure(ctx context.Context, x *execution, key config.Key, v policy.Verdict) {
	failure := v.Failure()
	if failure == nil {
		return
	}
	r := newRecord(ctx, x, "policy check", key)
	_, _ = io.WriteString(r.output, v.Output) // a Log does not fail
	for _, set := range v.Sets {
		if !set.Cleared() {
			fmt.Fprintf(r.output, "\nPolicy set %s:\n%s\n", set.Name, set.Output)
		}
	}
	r.end("", failure)
}

func jobURL(r Replies, id string) string { return r.URL + "/jobs/" + id }

func (r *record) warn(err error) {
	if err != nil {
		r.log.Warn("cannot record a job", "error", err)
	}
}

func (r *record) beginStep(s workflow.Result) {
	r.Steps = append(r.Steps, store.Step{Stage: s.Stage, Number: s.Number, Kind: s.Kind, State: store.JobRunning, StartedAt: time.Now(), Offset: r.output.Size()})
	r.warn(r.save(r.Job))
}

// endStep reports whether the step had begun. It leaves saving to whatever comes next.
func (r *record) endStep(s workflow.Result) (begun bool) {
	r.log.Debug("step", "stage", s.Stage, "kind", s.Kind, "took", s.Took, "set", s.Set, "error", s.Err)
	if len(r.Steps) == 0 || r.Steps[len(r.Steps)-1].State != store.JobRunning {
		return false
	}
	step := &r.Steps[len(r.Steps)-1]
	step.State, step.Took, step.Notes = store.JobSucceeded, s.Took, s.Notes
	if s.Err != nil {
		step.State = store.JobFailed
		if found := diagnostic.Find(s.Output); len(found) > 0 {
			r.Summary = found[0].Title
		}
	}
	for i, name := range s.Set {
		step.Set = append(step.Set, store.Setting{Name: name, From: s.From[i]})
	}
	if s.Link != "" {
		r.Link = s.Link
	}
	return true
}

// watch returns the Watch that records a project's steps, and measures each.
func (r *record) watch(measure func(kind string, err error, took time.Duration)) steps.Watch {
	return steps.Watch{Begin: r.beginStep, Log: r.output, TerraformLog: r.terraform, Observe: func(s workflow.Result) {
		if r.endStep(s) {
			measure(s.Kind, s.Err, s.Took)
		}
	}}
}

func (r *record) end(summary string, err error) {
	r.State, r.FinishedAt = jobState(err), time.Now()
	if err != nil {
		r.Error = err.Error()
	} else {
		r.Summary = summary
	}
	r.log.Info("job ended", "verb", r.Verb, "state", r.State)
	r.warn(errors.Join(r.output.Close(), r.terraform.Close(), r.save(r.Job)))
}

func jobState(err error) store.JobState {
	switch {
	case err == nil:
		return store.JobSucceeded
	case errors.Is(err, queue.ErrCancelled):
		return store.JobCancelled
	case errors.Is(err, queue.ErrSuperseded):
		return store.JobSuperseded
	case errors.Is(err, queue.ErrStopping):
		return store.JobCutOff
	case errors.Is(err, errLocked):
		return store.JobBlocked
	}
	return store.JobFailed
}
