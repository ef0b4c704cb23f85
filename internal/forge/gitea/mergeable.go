package gitea

import (
	"context"
	"fmt"
	"net/http"
	"slices"
	"strings"

	"code.gitea.io/sdk/gitea"
	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-tf/sluice/internal/forge"
)

// Unmergeable implements [forge.Forge]. Gitea's own "mergeable" speaks only of
// conflicts, so the base branch's protection is applied here.
func (c *Client) Unmergeable(ctx context.Context, p forge.Pull, ignore func(check string) bool) (string, error) {
	var pr *gitea.PullRequest
	err := forge.Poll(ctx, func() (settled bool, err error) {
		pr, err = c.pull(ctx, p.PullRef)
		// A check that is still running looks like a conflict.
		return err == nil && (pr.Mergeable || pr.Draft || pr.State != gitea.StateOpen), err
	})
	switch {
	case err != nil:
		return "", err
	case pr.State != gitea.StateOpen:
		return "it is closed", nil
	case pr.Head.Sha != p.HeadCommit:
		return "it has a newer commit", nil
	case pr.Draft:
		return "it is a draft", nil
	case !pr.Mergeable:
		return "it conflicts with " + pr.Base.Ref + ", or Gitea is still checking that", nil
	}

	// Only an admin may read the protection rule, but the branch shows its gist.
	branch, resp, err := c.api(ctx).GetRepoBranch(p.Repo.Owner, p.Repo.Name, pr.Base.Ref)
	if err != nil || !branch.Protected {
		return "", failed("read the branch "+pr.Base.Ref, resp, err)
	}
	verdicts, err := c.verdicts(ctx, p.PullRef)
	if err != nil {
		return "", err
	}
	blockers := reviewBlockers(verdicts, branch.RequiredApprovals)
	if branch.EnableStatusCheck {
		statuses, err := c.statuses(ctx, p.Repo, p.HeadCommit)
		if err != nil {
			return "", err
		}
		blockers = append(blockers, checkBlockers(statuses, branch.StatusCheckContexts, ignore)...)
	}
	return strings.Join(blockers, "; "), nil
}

// reviewBlockers takes the strict side of the two settings that it cannot see:
// a request for changes blocks, and a stale approval does not count.
func reviewBlockers(verdicts []*gitea.PullReview, required int64) []string {
	var blockers []string
	var approvals int64
	for _, r := range verdicts {
		switch {
		case !r.Official:
		case r.State == gitea.ReviewStateRequestChanges:
			blockers = append(blockers, login(r.Reviewer)+" has asked for changes")
		case !r.Stale:
			approvals++
		}
	}
	if approvals < required {
		blockers = append(blockers, fmt.Sprintf("its current changes have %d of %d required approvals", approvals, required))
	}
	return blockers
}

// checkBlockers follows Gitea: each pattern must match a status, and every
// status that one matches must pass. No pattern stands for all statuses.
func checkBlockers(statuses []*gitea.Status, patterns []string, ignore func(string) bool) []string {
	if len(patterns) == 0 {
		patterns = []string{"*"}
	}
	var blockers []string
	for _, pattern := range patterns {
		if !ignore(pattern) && !slices.ContainsFunc(statuses, func(s *gitea.Status) bool { return matches(pattern, s.Context) }) {
			blockers = append(blockers, fmt.Sprintf("the required check %q has not reported", pattern))
		}
	}
	for _, s := range statuses {
		required := slices.ContainsFunc(patterns, func(pattern string) bool { return matches(pattern, s.Context) })
		if required && !ignore(s.Context) && s.State != gitea.StatusSuccess && s.State != "skipped" {
			blockers = append(blockers, fmt.Sprintf("the required check %q reports %s", s.Context, s.State))
		}
	}
	return blockers
}

// matches applies one of Gitea's globs, in which a star matches slashes too.
func matches(pattern, context string) bool {
	hide := strings.NewReplacer("/", "\x00").Replace
	ok, _ := doublestar.Match(hide(pattern), hide(context)) // a broken pattern matches nothing, and so blocks
	return ok || pattern == context
}

// statuses returns a commit's newest status for each context. The SDK's own
// method reads only the first page.
func (c *Client) statuses(ctx context.Context, repo forge.Repo, commit string) ([]*gitea.Status, error) {
	var all []*gitea.Status
	for page := 1; ; page++ {
		var combined struct{ Statuses []*gitea.Status }
		path := fmt.Sprintf("commits/%s/status?page=%d&limit=%d", commit, page, c.pageSize)
		resp, err := c.send(ctx, http.MethodGet, repo, path, nil, &combined)
		if err != nil || len(combined.Statuses) == 0 {
			return all, failed("list the statuses of "+commit, resp, err)
		}
		all = append(all, combined.Statuses...)
	}
}
