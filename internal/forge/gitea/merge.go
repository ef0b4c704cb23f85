package gitea

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"strings"

	"code.gitea.io/sdk/gitea"

	"github.com/sluice-tf/sluice/internal/forge"
)

// Merge implements [forge.Forge].
func (c *Client) Merge(ctx context.Context, p forge.Pull, opts forge.MergeOptions) error {
	style, err := c.mergeStyle(ctx, p.Repo, opts.Method)
	if err != nil {
		return err
	}
	request := gitea.MergePullRequestOption{Style: style, HeadCommitId: p.HeadCommit}
	if opts.DeleteBranch && !p.Fork {
		request.DeleteBranchAfterMerge = new(true)
	}
	body, err := json.Marshal(request)
	if err != nil {
		return err
	}
	// The SDK's own method drops the reason for a refusal.
	var resp *gitea.Response
	var refusal error
	err = forge.Poll(ctx, func() (bool, error) {
		resp, refusal = c.send(ctx, http.MethodPost, p.Repo, fmt.Sprintf("pulls/%d/merge", p.Number), body, nil)
		checking := statusOf(resp) == http.StatusMethodNotAllowed && strings.Contains(refusal.Error(), "try again later")
		return !checking, nil
	})
	if err != nil {
		return failed("merge "+p.String(), nil, err)
	}
	return failed("merge "+p.String(), resp, refusal)
}

func (c *Client) mergeStyle(ctx context.Context, repo forge.Repo, method string) (gitea.MergeStyle, error) {
	if method != "" {
		return gitea.MergeStyle(method), nil
	}
	r, resp, err := c.api(ctx).GetRepo(repo.Owner, repo.Name)
	switch {
	case err != nil:
		return "", failed("read "+repo.ID(), resp, err)
	case r.AllowMerge:
		return gitea.MergeStyleMerge, nil
	case r.AllowRebase:
		return gitea.MergeStyleRebase, nil
	case r.AllowSquash:
		return gitea.MergeStyleSquash, nil
	}
	return r.DefaultMergeStyle, nil
}
