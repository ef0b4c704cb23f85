package command

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/sluice-tf/sluice/internal/authz"
	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/queue"
)

// answerClose handles a close webhook. It asks the forge whether that was a merge
// only if the answer matters.
func answerClose(ctx context.Context, x *execution) error {
	stored, err := x.storedPlans(ctx)
	if err != nil {
		return err
	}
	if !x.Config.Policy(x.pull.Repo, "").ApplyOnMerge {
		if len(stored.unapplied()) > 0 {
			if err := readPull(ctx, x); err != nil {
				x.log.Warn("cannot tell whether the pull request was merged with plans that were never applied", "error", err)
			}
		}
		return cleanUpClosed(ctx, x)
	}

	const lag = 30 * time.Second // by which a forge's API may trail its webhook
	switch err = readPull(ctx, x); {
	case err != nil:
	case x.pull.Open && time.Since(x.command.ReceivedAt) < lag:
		return queue.ErrNotYet
	case x.pull.Open:
		return authz.Silent("the pull request has been reopened")
	default:
		err = endPull(ctx, x)
	}
	return retryUnattended(x, err)
}

// retryUnattended has a command that nobody would repeat run again after an error, for an hour.
func retryUnattended(x *execution, err error) error {
	if err == nil || errors.Is(err, authz.ErrSilent) || time.Since(x.command.ReceivedAt) > time.Hour {
		return err
	}
	x.log.Warn("will try again", "trigger", x.Trigger, "error", err)
	return queue.ErrNotYet
}

// checkStillOpen makes up for a close webhook that was lost.
func checkStillOpen(ctx context.Context, x *execution) error {
	err := readPull(ctx, x)
	switch {
	case err != nil:
	case x.pull.Open:
		err = errors.New("the pull request is still open")
	default:
		err = endPull(ctx, x)
	}
	if err != nil {
		x.log.Debug("a check changed nothing", "reason", err)
		return authz.Silent(err.Error()) // nobody asked, and there will be another check
	}
	return nil
}

// endPull starts the apply of a pull request that is no longer open, or else cleans up after it.
func endPull(ctx context.Context, x *execution) error {
	x.policy = x.Config.Policy(x.pull.Repo, x.pull.BaseBranch)
	if !x.pull.Merged || !x.policy.ApplyOnMerge || x.policy.Ignored || !x.Admission.Allowlist.Allows(x.pull.Repo) {
		return cleanUpClosed(ctx, x)
	}
	stored, err := x.storedPlans(ctx)
	if err != nil {
		return err
	} else if stored.followMerge() {
		return authz.Silent("the merge is known already")
	}
	if applies, err := mergeApplies(ctx, x); err != nil {
		return err
	} else if !applies {
		return cleanUpClosed(ctx, x)
	}

	r := Request{Trigger: ByMerge, Subject: x.Subject, User: x.pull.MergedBy, Invocation: grammar.Invocation{Verb: grammar.Plan}}
	r.Sequel = &sequel{Whole: true, Apply: grammar.Invocation{Verb: grammar.Apply}}
	for _, p := range stored {
		if p.State.Appliable() && p.BaseBranch == x.pull.BaseBranch && !p.ShownAt.IsZero() && !p.ShownAt.After(x.command.ReceivedAt) {
			r.Sequel.Plans = append(r.Sequel.Plans, shownPlanOf(p))
		}
	}
	noteStoredRemoteRuns(ctx, x, stored)
	return x.Store.BeginMerge(ctx, x.pull.PullRef, r.submission(fmt.Sprint("merge ", x.pull.Repo.Key(), "#", x.pull.Number)))
}

// mergeApplies reports whether a merge into the pull request's base is applied.
// Anyone who may push could otherwise make a branch, and merge into it unreviewed.
func mergeApplies(ctx context.Context, x *execution) (bool, error) {
	if x.policy.NamesBranch {
		return true, nil
	}
	branches, err := listBranches(ctx, x)
	return branches.Default == x.pull.BaseBranch, err
}

// cleanUpClosed removes all that a closed pull request leaves behind.
func cleanUpClosed(ctx context.Context, x *execution) error {
	stored, err := x.storedPlans(ctx)
	if err != nil {
		return err
	}
	noteStoredRemoteRuns(ctx, x, stored)
	if err := x.Store.DeletePlans(ctx, x.pull.PullRef); err != nil {
		return err
	}
	held, _, err := releaseLocks(ctx, x, anyLock)
	if left := stored.unapplied(); x.pull.Merged && len(left) > 0 {
		x.reporter.Notice(comment.Notice{Title: "Merged, but not applied.", Locks: left.keys(), Text: mergedUnapplied(x)})
	} else if len(held) > 0 {
		x.reporter.Notice(comment.Notice{Text: "The pull request is closed, so its plans are deleted and these locks released:", Locks: held})
	}
	x.followUps.interrupt(x.pull.PullRef, anyNeeds)
	return errors.Join(err, x.checkout.Remove(ctx))
}

func mergedUnapplied(x *execution) string {
	advice := "To apply them, open a pull request and plan them there."
	if x.policy.ApplyOnMerge {
		advice = "Only a merge into the default branch, or one that repos.yaml names, is applied."
	}
	return fmt.Sprintf("`%s` now holds changes that were never applied. %s The plans are deleted and the locks released. These are the projects:", x.pull.BaseBranch, advice)
}
