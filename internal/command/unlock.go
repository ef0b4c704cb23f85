package command

import (
	"context"
	"errors"
	"fmt"

	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/config"
)

func (j *job) unlock(ctx context.Context) error {
	if j.labelled(j.Access.NoUnlockLabel) {
		return fmt.Errorf("the label `%s` forbids it; remove the label first", j.Access.NoUnlockLabel)
	}
	// The records of this commit stay, so that the pull request does not pass
	// for applied once some of its projects are.
	if err := errors.Join(j.Store.DeleteStalePlans(ctx, j.pull), j.Store.DiscardPlans(ctx, j.pull.PullRef)); err != nil {
		return err
	}
	released, err := j.release(ctx, nil)
	switch {
	case err != nil:
		return err
	case len(released) > 0:
		j.say(comment.Notice{Title: "Unlocked.", Text: "The plans are discarded, and these locks released:", Locks: released})
	case !j.Replies.SilentNoProjects:
		j.say(comment.Notice{Title: "Unlocked.", Text: "This pull request held no lock. Any plans are discarded."})
	}
	return nil
}

// cleanUp removes all that a closed pull request leaves behind.
func (j *job) cleanUp(ctx context.Context) error {
	released, err := j.forget(ctx)
	if len(released) > 0 {
		j.say(comment.Notice{Text: "The pull request is closed, so its plans are deleted and these locks released:", Locks: released})
	}
	return errors.Join(err, j.Checkouts.For(j.pull.PullRef).Remove(ctx))
}

// forget deletes the pull request's plans and locks.
func (j *job) forget(ctx context.Context) ([]config.Key, error) {
	if err := j.Store.DeletePlans(ctx, j.pull.PullRef); err != nil {
		return nil, err
	}
	return j.release(ctx, nil)
}

// release releases the pull request's locks, other than those that keep, which
// may be nil, picks.
func (j *job) release(ctx context.Context, keep func(config.Key) bool) (released []config.Key, err error) {
	locks, err := j.Store.LocksOf(ctx, j.pull.PullRef)
	for _, lock := range locks {
		if keep == nil || !keep(lock.Key) {
			released, err = append(released, lock.Key), errors.Join(err, j.Store.Unlock(ctx, j.pull.PullRef, lock.Key))
		}
	}
	return released, err
}
