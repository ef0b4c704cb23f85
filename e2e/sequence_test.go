package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

func twoProjects() files { return files{"a/main.tf": "", "b/main.tf": ""} }

func TestAProjectThatLostItsPlanHoldsThePullRequestBack(t *testing.T) {
	t.Parallel()
	for name, lose := range map[string]func(*pull){
		"push":   func(p *pull) { p.push(files{"b/main.tf": "# changed"}) },
		"unlock": func(p *pull) { p.say("atlantis unlock").expect("Unlocked") },
		"push after an apply": func(p *pull) {
			p.say("atlantis apply -p b").expect("applied b")
			p.push(files{"b/main.tf": "# changed"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s := (&site{world: github(t), repos: scripted, flags: []string{"--disable-autoplan", "--automerge"}}).start(t)
			repo := s.repo("blue", files{"c/main.tf": "", "atlantis.yaml": `
version: 3
projects: [{name: a, dir: a}, {name: b, dir: b}, {name: c, dir: c, depends_on: [b]}]`})
			p := s.open(repo, "work", twoProjects())
			p.say("atlantis plan").expect("Ran Plan for 2 projects:")
			lose(p)

			p.say("atlantis plan -p a").expect("planned a", "`b` has no plan any more")
			p.expectStatus("atlantis/plan", forge.Pending, "1/2 projects planned.")
			p.say("atlantis apply -p a").expect("applied a", "!merged")
			p.expectStatus("atlantis/apply", forge.Pending, "1/2 projects applied.")
			p.say("atlantis plan -p c").expect("planned c")
			p.say("atlantis apply -p c").expect("depends on `b`")

			p.say("atlantis plan -p b").expect("planned b", "!no plan")
			p.expectStatus("atlantis/plan", forge.Success, "3/3 projects planned successfully.")
			p.say("atlantis apply").expect("applied b", "applied c", "will now be merged")
		})
	}
}

func TestUnlockForgetsThePlansOfEarlierCommits(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: scripted, flags: []string{"--disable-autoplan"}}).start(t)
	p := s.open(s.repo("blue", nil), "work", twoProjects())
	p.say("atlantis plan -d a -w mistyped").expect("planned")
	p.push(files{"a/main.tf": "# changed"}).say("atlantis unlock").expect("Unlocked")
	p.say("atlantis plan -d a -w staging").expect("planned", "!no plan")
	p.expectStatus("atlantis/plan", forge.Success, "1/1 projects planned successfully.")
}

func TestNewChangesTakeBackAGreenApplyStatus(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: scripted}).start(t)
	p := s.open(s.repo("blue", files{"a/main.tf": ""}), "work", files{"notes.md": ""})
	planAgain := func() {
		t.Helper()
		p.expectStatus("atlantis/apply", forge.Success, "")
		p.say("atlantis plan -d a").expect("planned")
		p.expectStatus("atlantis/apply", forge.Pending, "0/1 projects applied.")
		p.say("atlantis apply").expect("applied")
	}
	planAgain() // after 0/0
	p.say("atlantis unlock").expect("Unlocked")
	planAgain()
}

func TestAMistakenPlanChangesNothing(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--disable-autoplan"}, repos: `
repos: [{id: /.*/, autodiscover: {ignore_paths: [old]}}]` + scripted}).start(t)
	p := s.open(s.repo("blue", files{"old/main.tf": ""}), "work", twoProjects())
	p.say("atlantis plan -d old").expect("No project matches")
	p.say("atlantis plan -d missing").expect("no directory")
	p.say("atlantis help").expect("Comment one of these")
	if status, ok := p.statuses()["atlantis/plan"]; ok {
		t.Errorf("it set %+v", status)
	}

	p.say("atlantis plan").expect("Ran Plan for 2 projects:")
	p.say("atlantis plan -- -var-file=../../x").expect("outside the repository")
	p.say("atlantis apply").expect("applied a", "applied b")
	p.expectStatus("atlantis/apply", forge.Success, "2/2")
	p.expectStatus("atlantis/plan", forge.Success, "2/2")
}

func TestAPushKeepsTheLocksOfWhatItStillChanges(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--api-secret=api-secret"}, repos: `
workflows:
  default:
    plan: {steps: [{run: 'mkdir -p .terraform; touch .terraform/provider; echo "planned $REPO_REL_DIR"'}]}
`}).start(t)
	p := s.open(s.repo("blue", twoProjects()), "work", files{"a/main.tf": "# changed", "b/main.tf": "# changed"})
	p.expect("planned a", "planned b")
	p.say("atlantis plan -d a -w staging").expect("planned a")
	p.push(files{"b/main.tf": forgetest.Delete}).expect("planned a", "!planned b")
	contains(t, s.locks(), "acme/blue/a/default/", "acme/blue/a/staging/", "!acme/blue/b/")
}

func TestAPlanThatARestartKeptFromBeingShownIsNotApplied(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, repos: strings.Replace(waiting, "run: ", `run: test "$REPO_REL_DIR" = a && exit; `, 1),
		flags: []string{"--disable-autoplan"}}).start(t)
	p := s.open(s.repo("blue", nil), "work", twoProjects()).say("atlantis plan")
	s.untilWritten("shared/plan") // by b, so a's plan is saved
	check(t, s.server.Stop(syscall.SIGTERM))
	world.Fail(http.MethodGet, "/pulls/1", http.StatusForbidden, 1, false)
	s.write("shared/go-apply", "")
	s.start(t)
	p.expect("Plan failed")
	p.say("atlantis apply").expect("had not been posted")
}

func TestACutOffApplyFailsOnTheCommitThatItRanFor(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: waiting, flags: []string{"--disable-autoplan"}}).start(t)
	s.write("shared/go-plan", "")
	p := s.open(s.repo("blue", nil), "work", twoProjects())
	p.say("atlantis plan").expect("planned")
	p.push(files{"a/main.tf": "# changed"}).say("atlantis plan -d a").expect("planned")
	p.say("atlantis apply -d a").untilWritten("shared/apply")
	_ = s.server.Stop(syscall.SIGKILL)
	s.start(t)
	p.expect("Apply was cut off")
	p.expectStatus("atlantis/apply", forge.Failure, "1/2 projects failed to apply.")
}
