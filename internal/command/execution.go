package command

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strconv"
	"sync"
	"time"

	"github.com/sluice-tf/sluice/internal/authz"
	"github.com/sluice-tf/sluice/internal/checkout"
	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/outbox"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/runner"
	"github.com/sluice-tf/sluice/internal/team"
)

// execution is one attempt at a Request: what the pipeline's stages are given,
// and what each has found out for the later ones.
type execution struct {
	*Services
	Request
	Config    *config.Server // as it was when the attempt began
	command   queue.Command
	began     time.Time
	clock     stopwatch
	team      team.Team
	host      Host
	forge     retryingForge
	checkout  *checkout.Checkout
	reporter  Reporter
	slots     *slots
	followUps *followUps
	log       *slog.Logger

	admission
	found plans        // those that were stored when the attempt began
	work  *work        // nil until checkOut
	verb  grammar.Verb // the one that is running; an API call's apply begins with a plan
	pull  forge.Pull   // made up, for a Ref
	// merged is the pull request as its forge has it, if pull stands for its merge commit.
	merged     *forge.Pull
	remarks    remarks
	remoteRuns list[remoteRun] // of the plans that the command may drop
	ending
}

// admission is what authorize finds out.
type admission struct {
	admitted bool
	policy   config.Policy
	teams    []string // the user's, for team_authz
}

// work is what checkOut makes.
type work struct {
	*runner.WorkArea
	clone      *runner.Clone
	file       *config.RepoFile
	preHookErr error
	planned    list[*projectRun] // to be described after the reply
}

// ending is what bears on how the command is answered.
type ending struct {
	failed       bool // a project or a policy did
	irreversible bool // it must neither be interrupted nor repeated
	tookLocks    bool
	cancelsAhead bool
	// suspects are pull requests that may have been closed without our being told.
	suspects list[forge.PullRef]
	// next, if not nil, is queued with the answer.
	next *Request
	// obstacle is why an unattended command has left something unapplied.
	obstacle      string
	settled       bool // a merged pull request has nothing left, and takes no more commands
	notifications []outbox.Message
}

// remarks are for the report, beside the projects' results.
type remarks struct {
	warnings, notes list[string] // ahead of the results, and after them
}

// list is a slice to which projects may add in parallel.
type list[T any] struct {
	mu    sync.Mutex
	items []T
}

func (l *list[T]) add(items ...T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.items = append(l.items, items...)
}

// take empties the list.
func (l *list[T]) take() (items []T) {
	l.mu.Lock()
	defer l.mu.Unlock()
	items, l.items = l.items, nil
	return items
}

// A command stops early in four ways:
//
//	a cancel               it fails, and is answered like any failure
//	a newer push           a plan is replaced, and gets no answer
//	the server stops       a plan runs again later; an apply finishes first
//	the server dies        a plan runs again; an apply is reported as cut off

// interruption returns what has stopped the command so that it must not be
// answered, or nil. A cancel is no interruption.
func (x *execution) interruption(ctx context.Context) error {
	if errors.Is(cancellation(ctx), queue.ErrCancelled) {
		return nil
	}
	if x.irreversible {
		ctx = queue.BeginIrreversible(ctx)
	}
	return context.Cause(ctx)
}

// runsAgain reports whether a command that has ended with err gets no answer this time.
func (x *execution) runsAgain(ctx context.Context, err error) bool {
	return x.interruption(ctx) != nil || errors.Is(err, queue.ErrNotYet) && ctx.Err() == nil
}

// cancellation returns the cancel that has reached the command, if any.
func cancellation(ctx context.Context) error {
	if cause := context.Cause(queue.BeginIrreversible(ctx)); errors.Is(cause, queue.ErrCancelled) {
		return cause
	}
	return nil
}

// beginIrreversible is the point of no return: from here a stopping server
// waits for the command, and a push does not replace it.
func (x *execution) beginIrreversible(ctx context.Context) (context.Context, error) {
	if ctx.Err() != nil {
		return ctx, context.Cause(ctx)
	}
	x.irreversible = true
	return queue.BeginIrreversible(ctx), nil
}

func (x *execution) storedPlans(ctx context.Context) (plans, error) {
	return x.Store.Plans(ctx, x.pull.PullRef)
}

func (x *execution) currentPlans(ctx context.Context) (plans, error) {
	stored, err := x.storedPlans(ctx)
	return stored.current(x.pull), err
}

// reportSummary sets the statuses that sum up the pull request's plans.
func (x *execution) reportSummary(ctx context.Context, current plans, emptyPolicies bool) {
	earlier, err := x.Outbox.HasStatus(ctx, x.pull.Repo, x.pull.HeadCommit, x.Replies.StatusName+"/apply")
	s := summary{apply: earlier || err != nil || x.Replies.PendingApply && !x.awaitsMerge(), policies: x.Config.ChecksPolicies, emptyPolicies: emptyPolicies}
	x.reporter.Statuses(s.statuses(current)...)
}

// automerges reports whether the pull request is to be merged once all is applied.
func (x *execution) automerges() bool {
	return x.Trigger != ByAPI && !x.policy.ApplyOnMerge && chosen(x.work.file.Automerge, x.Automerge.On) && !authz.Labelled(x.pull, x.Automerge.OffLabel)
}

// awaitsMerge reports whether only a merge will apply the pull request.
func (x *execution) awaitsMerge() bool { return x.policy.ApplyOnMerge && x.pull.Open }

// runsMerge reports whether the head is to be merged with its base before it is run.
func (x *execution) runsMerge() bool {
	return x.Running.MergeBase && x.merged == nil && x.Drift == nil && x.remediation() == nil
}

// jobVerb is the verb as the pages and the metrics give it.
func (x *execution) jobVerb(verb grammar.Verb) string {
	if x.Drift != nil {
		return "drift"
	}
	return string(verb)
}

// chosen is a repository's choice, or else the server's.
func chosen(repo *bool, server bool) bool {
	if repo != nil {
		return *repo
	}
	return server
}

func (x *execution) checkFreeze(ctx context.Context) error {
	freeze, err := x.Store.Freeze(ctx)
	if err != nil || !freeze.On() || x.Rules.NoFreeze {
		return err
	}
	return fmt.Errorf("applies are frozen on this server, by `%s` since %s; comment again when the freeze is lifted", freeze.User, freeze.Since.Format("2006-01-02 15:04 MST"))
}

func (x *execution) job() runner.Job {
	return runner.Job{
		Config: x.Config, Pull: x.pull, Team: x.team, User: x.User, Invocation: x.Invocation,
		Trigger: x.Trigger.name(), RunID: strconv.FormatInt(x.command.ID, 10), NoStateLock: x.Drift != nil,
	}
}

func (x *execution) closeWorkArea() {
	if x.work == nil {
		return
	}
	if err := x.work.Close(); err != nil {
		x.log.Warn("cannot tidy up", "error", err)
	}
}
