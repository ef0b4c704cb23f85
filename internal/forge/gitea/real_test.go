package gitea_test

import (
	"bytes"
	"fmt"
	"net/http"
	"slices"
	"strings"
	"testing"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/gitea"
	"github.com/sluice-tf/sluice/internal/forge/gitea/giteatest"
	"github.com/sluice-tf/sluice/internal/uploadpack"
)

// stage is a repository on the real Gitea, with an open pull request.
type stage struct {
	*giteatest.World
	client *gitea.Client
	admin  *sdk.Client
	inbox  *forgetest.Inbox
	repo   forge.Repo
	pull   forge.Pull
}

// testPeculiarities covers what sets Gitea apart from the other hosts.
func testPeculiarities(t *testing.T, w *giteatest.World) {
	// Gitea serves 50 a page, whatever it is asked for.
	s := &stage{World: w, client: connect(t, w.URL, w.Token, 100), admin: w.As(giteatest.Admin)}
	s.inbox = forgetest.NewInbox(t, s.client)
	var err error
	s.repo, err = w.CreateRepo("acme", "infra", forgetest.Files{"README.md": "# Infra\n"}, s.inbox.URL)
	check(t, err)
	_, err = w.Push(s.repo, "change", forgetest.Files{"main.tf": "\n"})
	check(t, err)
	ref, err := w.OpenPull(s.repo, "change")
	check(t, err)
	s.pull, err = s.client.Pull(t.Context(), ref)
	check(t, err)

	t.Run("short pages do not end a list", s.testShortPages)
	t.Run("a fetch without git", s.testDirectFetch)
	t.Run("write access", s.testWriteAccess)
	t.Run("a team without the bot", s.testClosedTeam)
	t.Run("draft", s.testDraft)
	t.Run("AGit", s.testAGit)
	t.Run("a fork under the same owner", s.testSiblingFork)
	t.Run("protection", s.testProtection)
}

// The server falls back on git without a word, so no other test would notice a failure here.
func (s *stage) testDirectFetch(t *testing.T) {
	remote, err := s.client.Remote(t.Context(), s.repo)
	check(t, err)
	host := uploadpack.Client{Transport: http.DefaultTransport, Remote: remote}
	base, err := host.Resolve(t.Context(), "refs/heads/main")
	check(t, err)
	var pack bytes.Buffer
	check(t, host.Fetch(t.Context(), &pack, s.pull.HeadCommit, []string{base}))
	if want := "PACK\x00\x00\x00\x02\x00\x00\x00\x03"; !strings.HasPrefix(pack.String(), want) {
		t.Errorf("got %.12q, want a pack of the commit, its tree and its new file", pack.String())
	}
}

func (s *stage) testShortPages(t *testing.T) {
	const owner, last = "many-teams", "team-59"
	repo, err := s.CreateRepo(owner, "infra", forgetest.Files{"README.md": "# Infra\n"}, s.inbox.URL)
	check(t, err)
	for i := range 60 {
		team, _, err := s.admin.CreateTeam(owner, sdk.CreateTeamOption{
			Name: fmt.Sprintf("team-%02d", i), Permission: sdk.AccessModeRead, Units: []sdk.RepoUnitType{sdk.RepoUnitCode},
		})
		check(t, err)
		if team.Name != last {
			continue
		}
		for _, user := range []string{forgetest.Bot, forgetest.Author} {
			_, err = s.admin.AddTeamMember(team.ID, user)
			check(t, err)
		}
	}
	if got, err := s.client.MemberOf(t.Context(), repo, forgetest.Author, []string{last}); err != nil || !slices.Equal(got, []string{last}) {
		t.Errorf("got %q and %v, want the team on the second page", got, err)
	}
}

func (s *stage) testWriteAccess(t *testing.T) {
	for user, access := range map[string]sdk.AccessMode{"guest": sdk.AccessModeRead, "partner": sdk.AccessModeWrite} {
		check(t, s.CreateUser(user))
		check(t, grant(s.World, s.repo, user, access))
	}
	// Reader and Author have their access through teams.
	for user, want := range map[string]bool{"guest": false, "partner": true, forgetest.Reader: false, forgetest.Author: true} {
		check(t, s.Say(s.pull.PullRef, user, "atlantis apply"))
		e, _ := s.inbox.Await(t, func(e forge.Event) bool { return e.Kind == forge.Commented && e.User == user })
		if got, err := s.client.CanWrite(t.Context(), e); err != nil || got != want {
			t.Errorf("%s: got %t and %v, want %t", user, got, err, want)
		}
	}

	// These two facts are why CanWrite relies on the payload.
	bot := s.As(forgetest.Bot)
	if _, resp, _ := bot.CollaboratorPermission(s.repo.Owner, s.repo.Name, "guest"); resp.StatusCode != http.StatusForbidden {
		t.Errorf("asking for a permission gives %s, want 403", resp.Status)
	}
	assignees, _, err := bot.GetAssignees(s.repo.Owner, s.repo.Name)
	check(t, err)
	if !slices.ContainsFunc(assignees, func(u *sdk.User) bool { return u.UserName == forgetest.Reader }) {
		t.Error("the assignees leave out a member of a read-only team")
	}
}

func (s *stage) testClosedTeam(t *testing.T) {
	_, err := s.client.MemberOf(t.Context(), s.repo, forgetest.Reader, []string{"readers"})
	if e := forgetest.WantAPIError(t, err, http.StatusForbidden, false); !strings.Contains(e.Error(), "add sluice-bot to the team") {
		t.Errorf("%q gives no remedy", e)
	}
	if teams, err := s.client.MemberOf(t.Context(), forge.Repo{Owner: forgetest.Reader}, forgetest.Reader, []string{"readers"}); err != nil || teams != nil {
		t.Errorf("under a person: got %q and %v", teams, err)
	}
}

func (s *stage) testDraft(t *testing.T) {
	retitle := func(title string) {
		_, _, err := s.As(forgetest.Reviewer).EditPullRequest(s.repo.Owner, s.repo.Name, int64(s.pull.Number), sdk.EditPullRequestOption{Title: title})
		check(t, err)
	}
	retitle("wip: soon")
	reason, err := s.client.Unmergeable(t.Context(), s.pull, forgetest.IsApply)
	forgetest.WantReason(t, reason, err, "draft")
	retitle("Ready")
	e, d := s.inbox.Await(t, func(e forge.Event) bool { return e.User == forgetest.Reviewer })
	if e.Kind != forge.Updated || e.HeadCommit != s.pull.HeadCommit || !strings.Contains(string(d.Body), "Ready") {
		t.Errorf("got %+v, want an update on leaving draft", e)
	}
}

func (s *stage) testAGit(t *testing.T) {
	commit, err := s.OpenAGitPull(s.repo, "change", forgetest.Files{"main.tf": "\n"})
	check(t, err)
	e, _ := s.inbox.Await(t, func(e forge.Event) bool { return e.HeadCommit == commit })
	if p, err := s.client.Pull(t.Context(), e.Pull); err != nil || !e.Fork || !p.Fork || p.Author != forgetest.Reader {
		t.Errorf("got %+v and %v, want a fork", p, err)
	}
}

func (s *stage) testSiblingFork(t *testing.T) {
	// Gitea forks only to another owner, so the fork comes back by a transfer.
	_, _, err := s.admin.CreateFork(s.repo.Owner, s.repo.Name, sdk.CreateForkOption{Name: new("sibling")})
	check(t, err)
	pr, _, err := s.admin.CreatePullRequest(s.repo.Owner, s.repo.Name, sdk.CreatePullRequestOption{Base: "main", Head: giteatest.Admin + ":change", Title: "Sibling"})
	check(t, err)
	_, _, err = s.admin.TransferRepo(giteatest.Admin, "sibling", sdk.TransferRepoOption{NewOwner: s.repo.Owner})
	check(t, err)
	p, err := s.client.Pull(t.Context(), forge.PullRef{Repo: s.repo, Number: int(pr.Index)})
	if err != nil || !p.Fork || p.HeadRepo.FullName() != "acme/sibling" {
		t.Errorf("got %+v and %v, want a fork", p, err)
	}
}

func (s *stage) testProtection(t *testing.T) {
	_, _, err := s.admin.CreateBranchProtection(s.repo.Owner, s.repo.Name, sdk.CreateBranchProtectionOption{
		RuleName: "ma*", RequiredApprovals: 1, EnableStatusCheck: true, StatusCheckContexts: []string{"ci*", "atlantis/*"},
	})
	check(t, err)
	report := func(context string, state forge.State) {
		check(t, s.SetStatus(s.repo, forge.Status{Commit: s.pull.HeadCommit, Context: context, State: state}))
	}
	blockedBy := func(want string) {
		t.Helper()
		reason, err := s.client.Unmergeable(t.Context(), s.pull, forgetest.IsApply)
		forgetest.WantReason(t, reason, err, want)
	}

	_, _, err = s.As(forgetest.Reader).CreatePullReview(s.repo.Owner, s.repo.Name, int64(s.pull.Number),
		sdk.CreatePullReviewOptions{State: sdk.ReviewStateApproved, Body: "Fine by me."})
	check(t, err)
	reason, err := s.client.Unapproved(t.Context(), s.pull)
	forgetest.WantReason(t, reason, err, "the approval of reader does not count")
	forgetest.InItsOwnTime(func() bool {
		reason, _ := s.client.Unmergeable(t.Context(), s.pull, forgetest.IsApply)
		return !strings.Contains(reason, "still checking")
	})
	blockedBy("0 of 1 required approvals")
	check(t, s.Review(s.pull.PullRef, false))
	blockedBy("reviewer has asked for changes")
	check(t, s.Review(s.pull.PullRef, true))

	blockedBy(`"ci*" has not reported`)
	report("ci/unit/linux", forge.Success)
	report("optional", forge.Failure)
	report("atlantis/apply", forge.Pending)
	report("atlantis/plan", forge.Failure)
	blockedBy(`"atlantis/plan" reports failure`)
	report("atlantis/plan", forge.Success)
	blockedBy("")

	err = s.client.DismissApprovals(t.Context(), s.pull.PullRef)
	if e := forgetest.WantAPIError(t, err, http.StatusForbidden, false); !strings.Contains(e.Error(), "admin access") {
		t.Errorf("%q gives no remedy", e)
	}

	// Gitea agrees: the pending apply is all that stands in the way.
	err = s.client.Merge(t.Context(), s.pull, forge.MergeOptions{})
	if e := forgetest.WantAPIError(t, err, http.StatusMethodNotAllowed, false); !strings.Contains(e.Error(), "status checks") {
		t.Errorf("%q lacks Gitea's reason", e)
	}
	report("atlantis/apply", forge.Success)
	check(t, s.client.Merge(t.Context(), s.pull, forge.MergeOptions{}))
}
