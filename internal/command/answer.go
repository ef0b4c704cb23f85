package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/sluice-tf/sluice/internal/authz"
	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/metrics"
	"github.com/sluice-tf/sluice/internal/outbox"
	"github.com/sluice-tf/sluice/internal/phase"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/store"
)

// answer turns the end of a command into what is stored and posted.
func answer(ctx context.Context, x *execution, err error) (a queue.Answer) {
	superseded := errors.Is(err, queue.ErrSuperseded)
	if errors.Is(err, authz.ErrSilent) && x.work != nil && x.work.preHookErr != nil {
		err = x.work.preHookErr // which may be why there seemed to be nothing to do
	}
	switch {
	case superseded:
		x.failed = true
		x.log.Info("superseded", "name", x.Invocation.Verb)
	case errors.Is(err, authz.ErrSilent):
		x.log.Debug("no reply", "reason", err)
	case err != nil:
		x.failed = true
		x.log.Info("failed", "name", x.Invocation.Verb, "error", err)
		notice := explain(x, err)
		x.reporter.Fail(notice, err)
		recordFailure(ctx, x, notice, err)
	default:
		x.log.Info("done", "name", x.Invocation.Verb, "failed", x.failed)
	}
	measure(ctx, x, err)

	if superseded {
		a = queue.Answer{Outcome: queue.Superseded, Successor: successor(x)}
	} else {
		a = answerWith(x, x.reporter.Reply(), err == nil)
	}
	switch {
	case x.Drift != nil:
		a.Epilogue = func(ctx context.Context) { endDriftCheck(ctx, x) }
	case x.work != nil && anyRuns(x.policy.PostHooks, x):
		a.Epilogue = func(ctx context.Context) {
			defer x.followUps.start(x)
			runPostHooks(ctx, x)
		}
	case x.work != nil:
		x.followUps.start(x)
	}
	return a
}

func answerWith(x *execution, reply Reply, completed bool) queue.Answer {
	a := queue.Answer{Outcome: queue.PassedOver, Result: reply.Response}
	if reply.Response != nil || slices.ContainsFunc(reply.Messages, func(m outbox.Message) bool { return m.Comment != nil }) {
		a.Outcome = queue.Answered
	}
	if x.cancelsAhead {
		a.CancelledBy = x.User
	}
	// Plans whose result is to get no comment count as shown at once. Those of a
	// command that failed do not: it may have saved them before a restart.
	silenced := completed && !slices.ContainsFunc(reply.Messages, func(m outbox.Message) bool { return m.PublishesPlansOf != 0 })
	suspects := x.suspects.take()
	a.Store = func(t *db.Tx) {
		if silenced {
			x.Store.MarkShown(t, x.command.ID, true)
		}
		if x.pull.Open {
			store.MarkOutdated(t, x.pull)
		}
		x.Store.ClearResumes(t, x.pull.PullRef, x.command.ID)
		x.Outbox.SendIn(t, slices.Concat(reply.Messages, x.notifications)...)
		if reply.Store != nil {
			reply.Store(t)
		}
		if x.Event != nil && x.Admission.Allowlist.Allows(x.Subject.Repo) {
			store.NoteRepository(t, x.Subject.Repo)
		}
		if x.next != nil && completed {
			x.Commands.EnqueueIn(t, x.next.submission(fmt.Sprint("following ", x.command.ID)))
		}
		for _, suspect := range suspects {
			if pull, served := x.Hosts.locate(suspect); served {
				x.Commands.EnqueueIn(t, checkOf(pull, x.command.ID))
			}
		}
	}
	return a
}

// successor returns the command that takes a superseded plan's place behind
// the push, unless the push's own plan does.
func successor(x *execution) *queue.Submission {
	if x.Trigger == ByPush {
		return nil
	}
	next := x.submission(fmt.Sprint("after ", x.command.ID))
	next.Payload = x.command.Payload // byte for byte, since a lock that is due names it
	if x.admitted && x.Trigger == ByComment && x.Invocation.Plain() {
		next.Kind = string(ByPush) // so that the push need not be planned as well
	}
	return &next
}

// explain words the error that ended a command. An earlier failure of a hook
// comes first, as the likely cause.
func explain(x *execution, err error) comment.Notice {
	if x.work != nil && x.work.preHookErr != nil && !errors.Is(err, x.work.preHookErr) {
		err = fmt.Errorf("%w. The command went on without it, and then: %w", x.work.preHookErr, err)
	}
	notice := comment.Notice{Title: "Not run:", Text: err.Error()}
	if inv := x.Invocation; inv.Verb != "" && inv.Reply == nil && !errors.Is(err, ErrNotAllowed) {
		notice.Title = comment.Title(string(inv.Verb)) + " failed:"
	}
	if x.Trigger == ByMerge {
		notice.Text += ". " + mergedAdvice(x)
	}
	if hook, ok := errors.AsType[*hookError](err); ok {
		notice.Output = hook.result.Output
	}
	return notice
}

func measure(ctx context.Context, x *execution, err error) {
	result := metrics.ResultOf(cmp.Or(err, cancellation(ctx)))
	switch {
	case errors.Is(err, authz.ErrSilent), errors.Is(err, ErrNotAllowed), x.Invocation.Verb == "", x.Invocation.Reply != nil:
		return
	case result == metrics.Failed && !x.admitted && !x.command.Changing:
		result = metrics.Refused
	case result == metrics.Succeeded && x.failed:
		result = metrics.Failed
	}
	for _, p := range x.clock.phases {
		if p.Name != phase.Queue && p.Name != phase.Checkout { // the one has a metric of its own, and projects add to the other
			x.Metrics.Phase(p.Name, p.Took)
		}
	}
	if x.work != nil {
		x.Metrics.Phase(phase.Checkout, x.work.clone.CheckoutTime())
	}
	x.Metrics.Command(x.jobVerb(x.Invocation.Verb), result, time.Since(x.began))
}
