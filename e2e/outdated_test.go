package e2e

import (
	"net/http"
	"net/url"
	"strings"
	"testing"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

// planPage returns the route of the job that a project's green plan status links to.
func (p *pull) planPage(project string) string {
	p.t.Helper()
	p.expectStatus("atlantis/plan: "+project, forge.Success, "")
	return must(url.Parse(p.statuses()["atlantis/plan: "+project].URL))(p.t).Path
}

// expectStanding waits until a job's page gives that state.
func (s *site) expectStanding(route, standing string) (page string) {
	s.t.Helper()
	s.until("the job's page says "+standing, func() bool {
		_, page = s.request(http.MethodGet, route, "", nil)
		return strings.Contains(page, "<title>"+standing+" · ")
	})
	return page
}

func (p *pull) edit(world giteaOrg, change sdk.EditPullRequestOption) {
	p.t.Helper()
	_, _, err := world.As(forgetest.Author).EditPullRequest(world.org, p.Ref.Repo.Name, int64(p.Ref.Number), change)
	check(p.t, err)
}

func TestAPushThatPlansNothingOutdatesThePlan(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, repos: scripted, flags: []string{"--disable-autoplan"}}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
	p.say("atlantis plan").expect("planned")
	job := p.planPage("./default")
	contains(t, s.expectStanding(job, "Succeeded"), "!is kept")

	p.push(files{"main.tf": "# changed"})
	contains(t, s.expectStanding(job, "Outdated"), "cannot be applied", "!callout succeeded")
	if got := p.statuses(); len(got) > 0 {
		t.Errorf("the push set %v", got)
	}
	check(t, world.ForcePush(p.Ref, forgetest.Author, p.commits[0]))
	s.expectStanding(job, "Succeeded")
	p.say("atlantis apply").expect("applied")
	s.expectStanding(job, "Applied")
}

func TestAnotherBaseTakesTheStatusesBack(t *testing.T) {
	t.Parallel()
	world := gitea(t)
	s := (&site{world: world, repos: scripted}).start(t)
	repo := s.repo("blue", nil)
	must(world.Push(repo, "release", files{"NOTES.md": ""}))(t)
	p := s.open(repo, "work", files{"main.tf": ""})
	p.expect("planned")
	p.say("atlantis apply").expect("applied")
	p.expectStatus("atlantis/apply", forge.Success, "1/1")

	p.edit(world, sdk.EditPullRequestOption{Base: "release"})
	p.expect("Ran Plan")
	p.expectStatus("atlantis/apply", forge.Pending, "0/1")
	job := p.planPage("./default")

	// A draft is not planned.
	p.edit(world, sdk.EditPullRequestOption{Title: "WIP: work"})
	p.edit(world, sdk.EditPullRequestOption{Base: "main"})
	p.expectStatus("atlantis/plan: ./default", forge.Pending, "the base branch has changed")
	p.expectStatus("atlantis/plan", forge.Pending, "0/1")
	s.expectStanding(job, "Outdated")
	p.say("atlantis apply").expect("the base is now `main`")
}

func TestADroppedPlanLosesItsStatus(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--allow-commands=all", "--automerge"}, repos: `
workflows:
  default:
    plan: {steps: [run: 'test ! -e "$SHARED/fail-$REPO_REL_DIR" && echo planned']}
    state_rm: {steps: [run: echo removed $COMMENT_ARGS]}
`}).start(t)
	p := s.open(s.repo("blue", files{"other/main.tf": ""}), "work", twoProjects())
	expect := func(project string, state forge.State, description string) {
		t.Helper()
		p.expectStatus("atlantis/plan: "+project+"/default", state, description)
	}
	p.expect("2 projects")
	p.say("atlantis plan -d other").expect("planned")
	p.say("atlantis state rm -d a x.y").expect("removed")
	expect("a", forge.Pending, "Plan discarded.")
	p.expectStatus("atlantis/plan", forge.Pending, "2/3")
	expect("b", forge.Success, "Plan succeeded.")

	p.say("atlantis unlock").expect("Unlocked")
	expect("b", forge.Pending, "Plan discarded.")
	expect("other", forge.Pending, "Plan discarded.")
	p.expectStatus("atlantis/plan", forge.Pending, "0/3")

	p.say("atlantis plan").expect("2 projects")
	p.expectStatus("atlantis/plan", forge.Success, "2/2")
	expect("a", forge.Success, "Plan succeeded.")
	expect("other", forge.Success, "No plan")

	s.write("shared/fail-b", "")
	p.push(files{"a/main.tf": "# changed"}).expect("all were discarded")
	expect("a", forge.Pending, "Plan discarded.")
	expect("b", forge.Failure, "Plan failed.")
}
