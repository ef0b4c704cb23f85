package command

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/redact"
	"github.com/sluice-tf/sluice/internal/store"
)

// cancelAhead stops the pull request's earlier commands, once its own answer is stored.
func cancelAhead(ctx context.Context, x *execution) error {
	titles, err := x.Commands.Ahead(ctx, store.SubjectOf(x.pull.PullRef), x.command.ID)
	switch {
	case err != nil:
		return err
	case len(titles) == 0:
		x.reporter.Notice(comment.Notice{Text: "Nothing is running or waiting to run on this pull request."})
	default:
		x.cancelsAhead = true
		x.reporter.Notice(comment.Notice{Title: "Cancelling", Text: "`" + strings.Join(titles, "`, `") + "`. A step that is running gets a moment to stop cleanly."})
	}
	return nil
}

// explainCutOff answers an apply, or another change of state, during which the server died.
func explainCutOff(ctx context.Context, x *execution) error {
	x.irreversible, x.failed = true, true
	ctx = context.WithoutCancel(ctx)
	x.obstacle = "the server stopped during the apply, which is never repeated"
	if err := readSubject(ctx, x); err != nil { // for the branch, by which GitLab files statuses
		x.log.Warn("cannot read the pull request", "error", err)
	}
	stored, err := endCutOffApplies(ctx, x)
	if x.Trigger == ByAPI {
		return errors.Join(errors.New("the apply was cut off when the server stopped, and is not repeated; check the state, and plan again"), err)
	}
	logs, logsErr := cutOffLogs(ctx, x)
	err = errors.Join(err, logsErr)
	// A stored comment may no longer be readable as a command, so the plans have a say too.
	applied := slices.ContainsFunc(stored, func(p store.Plan) bool { return p.ShownBy == x.command.ID })
	if verb := x.Invocation.Verb; verb != grammar.Apply && !applied {
		x.reporter.Notice(comment.Notice{Title: comment.Title(cmp.Or(string(verb), "command")) + " was cut off.", Output: logs, Text: fmt.Sprintf(
			"The server stopped while it ran, and a change of state is never repeated. Check the backend for a state lock that was left. "+
				"Then comment `%s plan` to see whether the change was made.", x.Grammar.Wake)})
		return errors.Join(err, reportDiscards(ctx, x))
	}

	var states strings.Builder
	for _, p := range stored {
		fmt.Fprintf(&states, "%s: %s\n", p.ID(), strings.ReplaceAll(string(p.State), "_", " "))
	}
	x.reporter.Statuses(applyStatus(stored.current(x.pull)))
	x.reporter.Notice(comment.Notice{Title: "Apply was cut off.", Output: states.String() + logs, Text: fmt.Sprintf(
		"The server stopped while it ran, and an apply is never repeated. Check the backend for a state lock that was left, "+
			"and the cloud for resources that the state lacks. Then comment `%s plan` to see what remains.", x.Grammar.Wake)})
	return err
}

// endCutOffApplies records, and notifies of, the applies that were under way. It returns the plans as it leaves them.
func endCutOffApplies(ctx context.Context, x *execution) (stored plans, err error) {
	stored = slices.Clone(x.found)
	for i, p := range stored {
		if p.ShownBy == x.command.ID { // the status belongs to the commit that was being applied
			x.pull.HeadCommit, x.pull.BaseBranch = p.HeadCommit, p.BaseBranch
		}
		if p.State != store.Applying {
			continue
		}
		stored[i].State = store.CutOff
		err = errors.Join(err, x.Store.EndApply(ctx, x.pull.PullRef, p.Key, store.CutOff, func(t *db.Tx) {
			if x.Trigger != ByMerge { // settleMerged tells of those
				x.Outbox.SendIn(t, applyNotifications(x, p.Key, false, x.obstacle)...)
			}
		}))
	}
	return stored, err
}

// cutOffLogs returns the end of what each of the command's cut-off jobs had printed.
func cutOffLogs(ctx context.Context, x *execution) (string, error) {
	const shown = 24 << 10
	jobs, err := x.Store.Jobs(ctx, store.JobFilter{Command: x.command.ID, State: store.JobCutOff})
	var logs strings.Builder
	for _, job := range slices.Backward(jobs) {
		size, sizeErr := x.Store.LogSize(ctx, job.ID, store.Output)
		data, readErr := x.Store.ReadLog(ctx, job.ID, store.Output, size-shown, shown)
		err = cmp.Or(err, sizeErr, readErr)
		if size > shown {
			data = append([]byte("[...]"), data...)
		}
		plain := strings.ToValidUTF8(redact.NewSet().Mask(string(data)), "") // masking also removes colours
		fmt.Fprintf(&logs, "\nThe log of %s so far, from %s\n%s", job.Key.ID(), jobURL(x.Replies, job.ID), plain)
	}
	return logs.String(), err
}
