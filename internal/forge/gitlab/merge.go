package gitlab

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strings"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-tf/sluice/internal/forge"
)

// Unmergeable implements [forge.Forge].
func (c *Client) Unmergeable(ctx context.Context, p forge.Pull, ignore func(check string) bool) (string, error) {
	mr, err := c.mergeRequest(ctx, p.PullRef, func(mr *gitlab.MergeRequest) bool { return !undecided(mr.DetailedMergeStatus) })
	switch {
	case err != nil:
		return "", err
	case mr.State != opened:
		return "it is closed", nil
	case mr.SHA != p.HeadCommit:
		return "it has a newer commit", nil
	case mr.Draft:
		return "it is a draft", nil
	case undecided(mr.DetailedMergeStatus):
		return "GitLab is still working out whether it can be merged", nil
	case mr.HasConflicts:
		return "it conflicts with " + mr.TargetBranch, nil
	}
	switch status := mr.DetailedMergeStatus; status {
	case "mergeable":
		return "", nil
	case "ci_must_pass", "ci_still_running": // given only when all else is in order
		return c.pipelineBlockers(ctx, p, mr.HeadPipeline, ignore)
	case "not_approved":
		return "it lacks required approvals", nil
	case "requested_changes":
		return "a reviewer has asked for changes", nil
	case "discussions_not_resolved":
		return "a thread is unresolved", nil
	case "need_rebase":
		return "it is behind " + mr.TargetBranch, nil
	default:
		return fmt.Sprintf("GitLab reports its state as %q", status), nil
	}
}

func undecided(mergeStatus string) bool {
	return slices.Contains([]string{"preparing", "unchecked", "checking", "approvals_syncing"}, mergeStatus)
}

// pipelineBlockers explains a pipeline that has to succeed and has not. It
// returns "" only if ignored statuses account for that.
func (c *Client) pipelineBlockers(ctx context.Context, p forge.Pull, pipeline *gitlab.Pipeline, ignore func(string) bool) (string, error) {
	// A pipeline for the merged result runs on a commit of its own.
	if pipeline == nil || (pipeline.SHA != p.HeadCommit && !strings.HasSuffix(pipeline.Ref, "/merge")) {
		return "a pipeline must succeed, and none has run for its newest commit", nil
	}
	statuses, err := list("list the statuses of "+pipeline.SHA, func(page gitlab.ListOptions) ([]*gitlab.CommitStatus, *gitlab.Response, error) {
		return c.api.Commits.GetCommitStatuses(p.Repo.FullName(), pipeline.SHA,
			&gitlab.GetCommitStatusesOptions{ListOptions: page, PipelineID: &pipeline.ID}, gitlab.WithContext(ctx))
	})
	if err != nil {
		return "", err
	}
	var blockers []string
	explained := false
	for _, s := range statuses {
		switch {
		case s.AllowFailure || s.Status == "success" || s.Status == "skipped":
		case ignore(s.Name):
			explained = true
		default:
			blockers = append(blockers, fmt.Sprintf("the required check %q reports %s", s.Name, s.Status))
		}
	}
	if len(blockers) == 0 && !explained {
		return "its pipeline reports " + pipeline.Status, nil
	}
	return strings.Join(blockers, "; "), nil
}

// Merge implements [forge.Forge]. Whether it makes a merge commit or
// fast-forwards is a setting of the project: a method can only add squashing.
func (c *Client) Merge(ctx context.Context, p forge.Pull, opts forge.MergeOptions) error {
	accept := &gitlab.AcceptMergeRequestOptions{SHA: &p.HeadCommit}
	if opts.Method == "squash" {
		accept.Squash = new(true)
	}
	if opts.DeleteBranch && !p.Fork {
		accept.ShouldRemoveSourceBranch = new(true)
	}
	// A pipeline ends a moment after its last status, and until then GitLab refuses.
	var refusal error
	err := forge.Poll(ctx, func() (bool, error) {
		_, _, refusal = c.api.MergeRequests.AcceptMergeRequest(p.Repo.FullName(), int64(p.Number), accept, gitlab.WithContext(ctx))
		return statusOf(refusal) != http.StatusMethodNotAllowed && statusOf(refusal) != http.StatusUnprocessableEntity, nil
	})
	return failed("merge "+p.String(), errors.Join(err, refusal))
}
