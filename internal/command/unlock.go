package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/sluice-tf/sluice/internal/authz"
	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/config"
)

// unlock discards the pull request's plans and releases all its locks.
func unlock(ctx context.Context, x *execution) error {
	if authz.Labelled(x.pull, x.Rules.NoUnlockLabel) {
		return fmt.Errorf("the label `%s` forbids it; remove the label first", x.Rules.NoUnlockLabel)
	}
	noteStoredRemoteRuns(ctx, x, x.found)
	// The records of this commit stay, so that the pull request does not pass
	// for applied once some of its projects are.
	if err := errors.Join(x.Store.DeleteStalePlans(ctx, x.pull), x.Store.DiscardPlans(ctx, x.pull.PullRef)); err != nil {
		return err
	}
	if x.merged != nil { // which gives up its apply
		if err := x.Store.DeletePlans(ctx, x.pull.PullRef); err != nil {
			return err
		}
	}
	held, awaited, err := releaseLocks(ctx, x, anyLock)
	left := ""
	if len(awaited) > 0 {
		left = "This pull request waits for no lock any more. "
	}
	switch {
	case err != nil:
		return err
	case len(held) > 0:
		x.reporter.Notice(comment.Notice{Title: "Unlocked.", Text: left + "The plans are discarded, and these locks released:", Locks: held})
	case len(awaited) > 0 || !x.Replies.SilentNoProjects:
		x.reporter.Notice(comment.Notice{Title: "Unlocked.", Text: cmp.Or(left, "This pull request held no lock. ") + "Any plans are discarded."})
	}
	return reportDiscards(ctx, x)
}

// releaseLock releases the one lock that someone chose on the pages.
func releaseLock(ctx context.Context, x *execution) error {
	key := *x.Lock
	noteStoredRemoteRuns(ctx, x, x.found)
	held, err := x.Store.Release(ctx, x.pull.PullRef, key, x.User)
	if err != nil || !held || x.Subject.Ref != nil {
		return err
	}
	x.reporter.Notice(comment.Notice{Title: "Unlocked.", Locks: []config.Key{key}, Text: fmt.Sprintf(
		"`%s` released this lock on the server's pages, and so discarded its plan. To have it again, comment `%s`.", x.User, x.Comments.Command("plan", key))})
	if err := readSubject(ctx, x); err != nil {
		x.log.Warn("cannot read the pull request, so its statuses stay as they are", "error", err)
		return nil
	}
	return reportDiscards(ctx, x)
}
