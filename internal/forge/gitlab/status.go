package gitlab

import (
	"context"
	"net/http"
	"strings"
	"time"

	gitlab "gitlab.com/gitlab-org/api/client-go/v3"

	"github.com/sluice-tf/sluice/internal/forge"
)

// mergeRequestRefs starts the ref of a merge request pipeline.
const mergeRequestRefs = "refs/merge-requests/"

// SetStatus implements [forge.Forge]. GitLab refuses to set a running status
// to running, so a pending status keeps its first description until it ends.
func (c *Client) SetStatus(ctx context.Context, repo forge.Repo, s forge.Status) error {
	op := "set the status " + s.Context
	s = s.Fit(255, 255)
	opts := &gitlab.SetCommitStatusOptions{State: gitlab.Running, Name: &s.Context, Description: &s.Description}
	switch s.State {
	case forge.Success:
		opts.State = gitlab.Success
	case forge.Failure:
		opts.State = gitlab.Failed
	}
	if s.URL != "" && len(s.URL) <= 255 {
		opts.TargetURL = &s.URL
	}

	// A status is a job in a pipeline. One filed by branch beside a merge
	// request pipeline would start a second, which could pass for the first.
	commit, _, err := c.api.Commits.GetCommit(repo.FullName(), s.Commit, nil, gitlab.WithContext(ctx))
	if err != nil {
		return failed(op, err)
	}
	if last := commit.LastPipeline; last != nil && strings.HasPrefix(last.Ref, mergeRequestRefs) {
		opts.PipelineID = &last.ID
	} else if s.Branch != "" {
		opts.Ref = &s.Branch
	}

	_, _, err = c.api.Commits.SetCommitStatus(repo.FullName(), s.Commit, opts, gitlab.WithContext(ctx))
	switch status := statusOf(err); {
	case status == http.StatusBadRequest && strings.Contains(err.Error(), "via :run from :running"):
		return nil
	case status == http.StatusConflict: // another status of the commit is being written
		return &forge.APIError{Op: op, Status: status, RetryAfter: time.Second, Err: err}
	}
	return failed(op, err)
}
