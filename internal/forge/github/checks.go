package github

import (
	"cmp"
	"context"
	"fmt"
	"slices"

	"github.com/google/go-github/v93/github"

	"github.com/sluice-tf/sluice/internal/forge"
)

// unmetCheck is a required check that does not pass.
type unmetCheck struct{ name, problem string }

// unmetChecks judges required checks by the head commit's statuses and check runs.
func (c *Client) unmetChecks(ctx context.Context, p forge.Pull, required []requiredCheck) ([]unmetCheck, error) {
	if len(required) == 0 {
		return nil, nil
	}
	page := github.ListOptions{PerPage: pageSize}
	statuses, err := collect(c.api.Repositories.ListStatusesIter(ctx, p.Repo.Owner, p.Repo.Name, p.HeadCommit, &page))
	if err != nil {
		return nil, failed("list the statuses of "+p.HeadCommit, err)
	}
	runs, err := collect(c.api.Checks.ListCheckRunsForRefIter(ctx, p.Repo.Owner, p.Repo.Name, p.HeadCommit, &github.ListCheckRunsOptions{ListOptions: page}))
	if err != nil {
		return nil, failed("list the check runs of "+p.HeadCommit, err)
	}
	var unmet []unmetCheck
	for _, check := range required {
		outcomes := check.outcomes(statuses, runs)
		if len(outcomes) == 0 {
			unmet = append(unmet, unmetCheck{check.name, "has not reported"})
		} else if i := slices.IndexFunc(outcomes, fails); i >= 0 {
			unmet = append(unmet, unmetCheck{check.name, "reports " + outcomes[i]})
		}
	}
	return unmet, nil
}

// outcomes returns the newest status with the check's name, and each App's
// newest check run with it. All of them have to pass.
func (check requiredCheck) outcomes(newestFirst []*github.RepoStatus, runs []*github.CheckRun) []string {
	var outcomes []string
	for _, s := range newestFirst {
		// A status tells whether an App set it, but not which.
		if s.GetContext() == check.name && (check.appID <= 0 || s.GetCreator().GetType() == "Bot") {
			outcomes = append(outcomes, s.GetState())
			break
		}
	}
	slices.SortFunc(runs, func(a, b *github.CheckRun) int { return cmp.Compare(b.GetID(), a.GetID()) })
	seen := map[int64]bool{}
	for _, run := range runs {
		app := run.GetApp().GetID()
		if run.GetName() == check.name && !seen[app] && (check.appID <= 0 || app == check.appID) {
			seen[app] = true
			outcomes = append(outcomes, cmp.Or(run.GetConclusion(), run.GetStatus()))
		}
	}
	return outcomes
}

func fails(outcome string) bool {
	return outcome != "success" && outcome != "neutral" && outcome != "skipped"
}

// workflowBlockers judges the Actions workflows that a ruleset requires by
// their newest runs.
func (c *Client) workflowBlockers(ctx context.Context, p forge.Pull, req requirements) ([]string, error) {
	if len(req.workflows) == 0 {
		return nil, nil
	}
	runs, err := collect(c.api.Actions.ListRepositoryWorkflowRunsIter(ctx, p.Repo.Owner, p.Repo.Name,
		&github.ListWorkflowRunsOptions{HeadSHA: p.HeadCommit, ListOptions: github.ListOptions{PerPage: pageSize}}))
	if err != nil {
		return nil, failed("list the workflow runs of "+p.HeadCommit, err)
	}
	slices.SortFunc(runs, func(a, b *github.WorkflowRun) int { return cmp.Compare(b.GetID(), a.GetID()) })
	var blockers []string
	for _, path := range req.workflows {
		// The repository may have a workflow of its own under the same path.
		seen := map[int64]bool{}
		for _, run := range runs {
			if run.GetPath() != path || seen[run.GetWorkflowID()] {
				continue
			}
			seen[run.GetWorkflowID()] = true
			if outcome := cmp.Or(run.GetConclusion(), run.GetStatus()); fails(outcome) {
				blockers = append(blockers, fmt.Sprintf("the required workflow %q reports %s", path, outcome))
			}
		}
		if len(seen) == 0 {
			blockers = append(blockers, fmt.Sprintf("the required workflow %q has not run", path))
		}
	}
	return blockers, nil
}
