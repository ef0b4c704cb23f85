package gitlab_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/gitlab"
	"github.com/sluice-tf/sluice/internal/forge/gitlab/gitlabtest"
)

func TestNew(t *testing.T) {
	t.Parallel()
	for hostname, want := range map[string]string{
		"":                            "https://gitlab.com/a/b/c.git",
		"git.example.com:8443":        "https://git.example.com:8443/a/b/c.git",
		"http://example.com/gitlab/":  "http://example.com/gitlab/a/b/c.git",
		"ssh://example.com":           "--gitlab-hostname",
		"https://me:hunter2@example.": "--gitlab-hostname",
	} {
		var got string
		c, err := gitlab.New(gitlab.Config{Hostname: hostname, User: "u", Token: "t", WebhookSecret: "s"})
		if err != nil {
			got = err.Error()
		} else {
			remote, err := c.Remote(t.Context(), forge.Repo{Owner: "a/b", Name: "c"})
			check(t, err)
			got = remote.URL
		}
		if !strings.HasPrefix(got, want) || strings.Contains(got, "hunter2") {
			t.Errorf("%q: got %q, want %q", hostname, got, want)
		}
	}
	for flag, cfg := range map[string]gitlab.Config{
		"--gitlab-webhook-secret": {User: "u", Token: "t"},
		"--gitlab-token":          {User: "u", WebhookSecret: "s"},
	} {
		if _, err := gitlab.New(cfg); err == nil || !strings.Contains(err.Error(), flag) {
			t.Errorf("got %v, want an error that names %s", err, flag)
		}
	}
}

//nolint:misspell // as GitLab spells it
func TestWhichWebhooksCount(t *testing.T) {
	t.Parallel()
	c, err := gitlab.New(gitlab.Config{User: "u", Token: "t", WebhookSecret: "s"})
	check(t, err)
	const mr, note = "Merge Request Hook", "Note Hook"
	for _, tc := range []struct {
		name, event, attributes, changes string
		want                             forge.EventKind // "" is ignored
	}{
		{"leaving draft", mr, `"action":"update"`, `"draft":{"previous":true,"current":false}`, forge.Updated},
		{"another target", mr, `"action":"update"`, `"target_branch":{"previous":"old","current":"main"}`, forge.Updated},
		{"becoming a draft", mr, `"action":"update"`, `"draft":{"previous":false,"current":true}`, ""},
		{"a label", mr, `"action":"update"`, `"labels":{"previous":[],"current":[]}`, ""},
		{"reopening", mr, `"action":"reopen"`, "", ""},
		{"an approval", mr, `"action":"approved"`, "", ""},
		{"a comment from a version without actions", note, `"noteable_type":"MergeRequest"`, "", forge.Commented},
		{"an edited comment", note, `"noteable_type":"MergeRequest","action":"update"`, "", ""},
		{"a system note", note, `"noteable_type":"MergeRequest","system":true`, "", ""},
		{"a comment on an issue", note, `"noteable_type":"Issue"`, "", ""},
		{"a push", "Push Hook", `"action":"open"`, "", ""},
	} {
		body := fmt.Sprintf(`{"object_kind":%q,"user":{"username":"u"},"project":{"path_with_namespace":"a/b/c"},"merge_request":{"iid":1},
			"object_attributes":{"id":9,"iid":1,"last_commit":{"id":%q},%s},"changes":{%s}}`,
			map[string]string{mr: "merge_request", note: "note"}[tc.event], strings.Repeat("a", 40), tc.attributes, tc.changes)
		e, err := c.ParseWebhook(http.Header{"X-Gitlab-Event": {tc.event}, "X-Gitlab-Token": {"s"}}, []byte(body))
		if e.Kind != tc.want || (tc.want == "") != errors.Is(err, forge.ErrIgnored) {
			t.Errorf("%s: got %q and %v, want %q", tc.name, e.Kind, err, tc.want)
		}
	}
}

func TestApprovalsThatAPushIsAboutToReset(t *testing.T) {
	t.Parallel()
	w, c := start(t)
	p := openPull(t, w, c, forgetest.Files{"main.tf": "\n"})
	for name, tc := range map[string]struct {
		settings gitlabtest.Settings
		want     string
	}{
		"with a rule":            {gitlabtest.Settings{Approvals: 1}, "lacks 1 of 1"},
		"without a rule":         {gitlabtest.Settings{}, "still working out"},
		"behind another blocker": {gitlabtest.Settings{Approvals: 1, Blocked: "discussions_not_resolved"}, "still working out"},
	} {
		t.Run(name, func(t *testing.T) {
			check(t, w.Configure(p.Repo, tc.settings))
			check(t, w.Review(p.PullRef, true))
			check(t, w.ResetApprovalsLate(p.PullRef, 3))
			reason, err := c.Unapproved(t.Context(), p)
			forgetest.WantReason(t, reason, err, tc.want)
		})
	}
}

func TestAnApprovalOfANewerCommit(t *testing.T) {
	t.Parallel()
	w, c := start(t)
	p := openPull(t, w, c, forgetest.Files{"main.tf": "\n"})
	_, err := w.Push(p.Repo, p.HeadBranch, forgetest.Files{"main.tf": "# corrected\n"})
	check(t, err)
	check(t, w.Review(p.PullRef, true))
	reason, err := c.Unapproved(t.Context(), p)
	forgetest.WantReason(t, reason, err, "newer commit")
}

func TestWhoseApprovalCounts(t *testing.T) {
	t.Parallel()
	w, c := start(t)
	p := openPull(t, w, c, forgetest.Files{"main.tf": "\n"})
	for _, step := range []struct {
		approver string
		required int
		want     string
	}{
		{forgetest.Author, 0, "the approval of author does not count"},
		{forgetest.Reader, 0, "the approval of reader does not count"},
		{forgetest.Reviewer, 4, "lacks 1 of 4"},
		{forgetest.Reviewer, 0, ""},
	} {
		check(t, w.Configure(p.Repo, gitlabtest.Settings{Approvals: step.required}))
		check(t, w.ReviewAs(p.PullRef, step.approver, true))
		reason, err := c.Unapproved(t.Context(), p)
		forgetest.WantReason(t, reason, err, step.want)
	}
}

func TestUnmergeableBesideAPendingApply(t *testing.T) {
	t.Parallel()
	w, c := start(t)
	p := openPull(t, w, c, forgetest.Files{"main.tf": "\n"})
	check(t, w.RequireChecks(p.Repo, "any"))
	check(t, w.SetStatus(p.Repo, forge.Status{Commit: p.HeadCommit, Branch: p.HeadBranch, Context: "atlantis/apply", State: forge.Pending}))
	check(t, w.SetStatus(p.Repo, forge.Status{Commit: p.HeadCommit, Branch: p.HeadBranch, Context: "lint", State: forge.Failure}))
	for want, settings := range map[string]gitlabtest.Settings{
		`"lint" reports failed`:    {},
		"":                         {MayFail: []string{"lint"}},
		"required approvals":       {MayFail: []string{"lint"}, Approvals: 1},
		"thread is unresolved":     {MayFail: []string{"lint"}, Blocked: "discussions_not_resolved"},
		"jira_association_missing": {MayFail: []string{"lint"}, Blocked: "jira_association_missing"},
		"its pipeline reports":     {MayFail: []string{"lint", "atlantis/apply"}, Blocked: "ci_must_pass"},
	} {
		check(t, w.Configure(p.Repo, settings))
		reason, err := c.Unmergeable(t.Context(), p, forgetest.IsApply)
		forgetest.WantReason(t, reason, err, want)
	}
}

func TestFailuresAreLeftToTheCaller(t *testing.T) {
	t.Parallel()
	w, c := start(t)
	p := openPull(t, w, c, forgetest.Files{"main.tf": "\n"})

	w.Fail(http.MethodPost, "/notes", http.StatusBadGateway, 1, true)
	_ = forgetest.WantAPIError(t, c.Comment(t.Context(), p.PullRef, "once"), http.StatusBadGateway, true)
	replies, err := w.Replies(p.PullRef)
	check(t, err)
	if len(replies) != 1 {
		t.Errorf("the replies are %q, want one", replies)
	}

	w.Fail(http.MethodPost, "/notes", http.StatusTooManyRequests, 1, false)
	if e := forgetest.WantAPIError(t, c.Comment(t.Context(), p.PullRef, "later"), http.StatusTooManyRequests, true); e.RetryAfter != time.Second {
		t.Errorf("RetryAfter is %s, want 1s", e.RetryAfter)
	}

	w.Fail(http.MethodPost, p.HeadCommit, http.StatusConflict, 1, false)
	err = c.SetStatus(t.Context(), p.Repo, forge.Status{Commit: p.HeadCommit, Context: "plan", State: forge.Success})
	_ = forgetest.WantAPIError(t, err, http.StatusConflict, true)

	_ = forgetest.WantAPIError(t, c.React(t.Context(), p.PullRef, 999, "eyes"), http.StatusNotFound, false)
}
