package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/panics"
	"github.com/sluice-tf/sluice/internal/phase"
	"github.com/sluice-tf/sluice/internal/queue"
)

// Pipeline runs stored Requests. It is the queue's Handler.
type Pipeline struct {
	*Services
	projectSlots *slots
	followUps    *followUps
	// driftFollowUps are apart, as a repository's drift checks have a checkout of their own.
	driftFollowUps *followUps
}

// NewPipeline returns a Pipeline that runs so many projects at once. The caller
// must Close it once the queue has stopped.
func NewPipeline(s *Services, workers int) *Pipeline {
	return &Pipeline{s, newSlots(workers), newFollowUps(workers, s.Log), newFollowUps(workers, s.Log)}
}

// Close stops the work that follows replies, and waits for it.
func (p *Pipeline) Close() {
	p.followUps.close()
	p.driftFollowUps.close()
}

// Run runs a stored command. Its failures become its answer; Run returns an
// error only if the command should run again, or is another server's now.
func (p *Pipeline) Run(ctx context.Context, c queue.Command) (queue.Answer, error) {
	x, err := p.newExecution(c)
	if err != nil {
		p.Log.Error("dropped a command", "command", c.ID, "error", err)
		return queue.Answer{Outcome: queue.PassedOver}, nil
	}
	if x.Trigger != ByCheck && x.Drift == nil {
		p.Metrics.Waited(time.Since(c.ReceivedAt))
	}
	err = panics.Catch(func() error { return execute(ctx, x) })
	panics.Log(x.log, err)
	if errors.Is(err, queue.ErrNotYet) && ctx.Err() == nil {
		return queue.Answer{}, err
	}
	if err != nil {
		interruption := x.interruption(ctx)
		if interruption != nil && !errors.Is(interruption, queue.ErrSuperseded) {
			x.closeWorkArea()
			return queue.Answer{}, interruption
		}
		err = cmp.Or(interruption, cancellation(ctx), err) // whatever the work made of being stopped
	}
	return answer(ctx, x, err), nil
}

// Ended fails the statuses that a subject's commands have left in progress.
func (p *Pipeline) Ended(t *db.Tx, s queue.Subject) { p.Outbox.SendAborted(t, s) }

func (p *Pipeline) newExecution(c queue.Command) (*execution, error) {
	r, err := decodeRequest(c.Payload, func(e forge.Event) grammar.Invocation {
		host, _ := p.Hosts.named(e.Pull.Repo.Host) // checked below
		return parseStored(p.Grammar, e.Comment, host.Bot)
	})
	if err != nil {
		return nil, err
	}
	host, err := p.Hosts.named(r.Subject.Repo.Host)
	if err != nil {
		return nil, err
	}
	key, repos := r.Subject.key(), p.LiveConfig.Current()
	x := &execution{
		Services: p.Services, Request: r, Config: repos, command: c, began: time.Now(), slots: p.projectSlots, followUps: p.followUps,
		team: p.teamOf(repos, key.Repo.Key()), host: host, forge: retryingForge{host.Forge}, checkout: p.Checkouts.For(key), reporter: new(callReporter),
		log:  p.Log.With("repo", key.Repo.ID(), "pull", key.Number, "command", c.ID),
		pull: forge.Pull{PullRef: key},
	}
	x.clock.last = c.ReceivedAt
	x.clock.lap(phase.Queue)
	if r.Drift != nil {
		x.checkout, x.followUps = p.Checkouts.ForDrift(key.Repo), p.driftFollowUps
	} else if r.Trigger != ByAPI && r.Subject.Ref == nil {
		x.reporter = p.pullReporter(host, c.ID, &x.pull)
	}
	return x, nil
}

// maxAttempts keeps a command that kills its server from doing so for ever.
const maxAttempts = 3

// execute takes a request from the queue to its report.
func execute(ctx context.Context, x *execution) (err error) {
	if x.command.Attempt > 1 {
		if err := x.Store.CutOffJobs(context.WithoutCancel(ctx), x.command.ID); err != nil {
			return err
		}
	}
	defer discardRemoteRuns(ctx, x)
	switch x.Trigger {
	case ByClose:
		return answerClose(ctx, x)
	case ByCheck:
		return checkStillOpen(ctx, x)
	case ByMergeQueue:
		return copyStatuses(ctx, x)
	case BySchedule, ByDriftPage, ByDriftAPI:
		return detectDrift(ctx, x)
	}
	if x.found, err = x.storedPlans(context.WithoutCancel(ctx)); err != nil {
		return err
	}
	defer func() { err = errors.Join(err, retractProjects(ctx, x)) }()
	if x.Trigger == ByPage {
		return releaseLock(ctx, x)
	}
	defer func() { err = errors.Join(err, releaseLeftovers(ctx, x, err), settleMerged(ctx, x, err)) }()
	if x.command.Changing {
		return explainCutOff(ctx, x)
	}

	defer prefetch(ctx, x)()
	err = authorize(ctx, x)
	if retractSummary(ctx, x); err != nil {
		return err
	}
	x.log.Info("running", "name", x.Invocation.Verb, "user", x.User, "commit", x.pull.HeadCommit)
	if reply := x.Invocation.Reply; reply != nil {
		x.reporter.Notice(comment.Notice{Title: reply.Title, Text: reply.Text, Output: reply.Output})
		return nil
	}
	switch x.Invocation.Verb {
	case grammar.Plan:
		noteStoredRemoteRuns(ctx, x, x.found)
		if x.Sequel != nil {
			return runOnProjects(ctx, x, &replanVerb{planVerb: planVerb{x: x}})
		}
		return runOnProjects(ctx, x, &planVerb{x: x})
	case grammar.Apply:
		if x.Trigger == ByAPI { // which has no saved plan
			if err := runOnProjects(ctx, x, &planVerb{x: x}); err != nil || x.failed {
				return err
			}
		}
		return runOnProjects(ctx, x, &applyVerb{x: x})
	case grammar.Import, grammar.StateRemove, grammar.StateMove:
		noteStoredRemoteRuns(ctx, x, x.found)
		return runOnProjects(ctx, x, &stateVerb{x: x})
	case grammar.Version:
		return runOnProjects(ctx, x, &versionVerb{x: x})
	case grammar.Unlock:
		return unlock(ctx, x)
	case grammar.Cancel:
		return cancelAhead(ctx, x)
	case grammar.ApprovePolicies:
		return approvePolicies(ctx, x)
	}
	return fmt.Errorf("this server does not know the command `%s`", x.Invocation.Verb)
}

// projectVerb is what differs between the commands that run on projects. Its
// methods are in the order in which runOnProjects calls them.
type projectVerb interface {
	name() grammar.Verb
	// begin refuses what it can without a checkout. It returns the plans, if
	// any, whose commits the checkout must have.
	begin(ctx context.Context) (pinned plans, err error)
	selectProjects(ctx context.Context) ([]config.Project, error)
	// lock takes the locks that can be taken ahead. It returns the context in
	// which the projects run, and whether they do so in parallel.
	lock(ctx context.Context, projects []config.Project) (_ context.Context, parallel bool, err error)
	// run runs one project's workflow. It is skipped if the command has been stopped.
	run(ctx context.Context, p *projectRun) error
	// store records how a project ended, whether it ran or not.
	store(ctx context.Context, p *projectRun) error
	report(ctx context.Context, result Result) error
	// abort is told of an error that ends the command before its report.
	abort(ctx context.Context) error
}

// runOnProjects is the pipeline of every command that runs Terraform.
func runOnProjects(ctx context.Context, x *execution, verb projectVerb) (err error) {
	defer func() {
		if err != nil && !x.runsAgain(ctx, err) {
			err = errors.Join(err, verb.abort(context.WithoutCancel(ctx)))
		}
	}()
	x.verb = verb.name()
	pinned, err := verb.begin(ctx)
	if err != nil {
		return err
	}
	if err := checkOut(ctx, x, pinned); err != nil {
		return err
	}
	projects, err := verb.selectProjects(ctx)
	if err != nil {
		return err
	}
	ctx, parallel, err := verb.lock(ctx, projects)
	if err != nil {
		return err
	}
	result := runProjects(ctx, x, verb, projects, parallel) // runs each workflow, and stores its result
	if err := x.interruption(ctx); err != nil {
		return err
	}
	return verb.report(context.WithoutCancel(ctx), result) // what was done before a cancel is reported too
}
