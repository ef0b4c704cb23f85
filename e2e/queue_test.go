package e2e

import (
	"fmt"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

// nextStart waits for a stage of the waiting workflow to start, and returns its process.
func (s *site) nextStart(stage string) (pid string) {
	s.t.Helper()
	pid = s.untilWritten("shared/" + stage)
	check(s.t, os.Remove(s.path("shared/"+stage)))
	return pid
}

func TestAPushReplacesAPlanAndACancelStopsAnything(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: waiting}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
	first, old := s.nextStart("plan"), *p
	p.push(files{"main.tf": "# 2"})
	s.untilGone(first)
	old.expectStatus("atlantis/plan", forge.Failure, "newer push")
	old.expectStatus("atlantis/plan: ./default", forge.Failure, "newer push")

	second := s.nextStart("plan")
	p.sayAs(forgetest.Reader, "atlantis cancel").expect("no write access")
	p.say("atlantis apply").say("atlantis cancel").expect("Cancelling", "`plan`, `apply`")
	p.expect("Plan failed", "cancelled by `author`", "!newer push")
	p.expect("Apply failed", "cancelled by `author`")
	s.untilGone(second)
	p.expectStatus("atlantis/plan", forge.Failure, "")
	p.say("atlantis cancel").expect("Nothing is running")

	// A plan that was asked for is made at the new commit, and only once.
	p.say("atlantis plan")
	third := s.nextStart("plan")
	p.push(files{"main.tf": "# 3"})
	s.untilGone(third)
	s.nextStart("plan")
	s.write("shared/go-plan", "")
	p.expect("planned")

	p.say("atlantis apply")
	apply := s.nextStart("apply")
	p.say("atlantis cancel").expect("Cancelling")
	p.expect("cancelled by `author`", "step 1 of apply")
	s.untilGone(apply)
	p.say("atlantis apply").expect("was cut off; comment `atlantis plan")

	p.say("atlantis plan").expect("planned")
	p.say("atlantis apply")
	s.nextStart("apply")
	// A plan that gives way to a push stays ahead of what was said after that.
	p.say("atlantis plan -d .").push(files{"main.tf": "# 4"}).say("atlantis unlock")
	s.write("shared/go-apply", "")
	p.expect("applied")
	p.expect("planned")
	p.expect("planned")
	p.expect("Unlocked")

	_, metrics := s.request(http.MethodGet, "/metrics", "", nil)
	contains(t, metrics, `sluice_command_duration_seconds_count{command="apply",result="cancelled"}`,
		`sluice_step_duration_seconds_count{kind="run"`, `sluice_forge_requests_total{forge="github"`, "sluice_queue_readable 1")
}

// holding is a workflow whose plan of a directory waits while $SHARED/hold-DIR is there.
const holding = `
workflows:
  default:
    plan:
      steps:
        - run: |
            hold="$SHARED/hold-$REPO_REL_DIR"
            if [ -e "$hold" ]; then echo $$ >"$SHARED/plan"; fi
            while [ -e "$hold" ]; do sleep 0.05; done
            echo "planned $REPO_REL_DIR"
    apply: {steps: [{run: 'echo "applied $REPO_REL_DIR"'}]}
    state_rm: {steps: [{run: 'echo "changed $REPO_REL_DIR $COMMENT_ARGS"'}]}
`

func TestPullRequestsWaitInLineForALock(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: holding, flags: []string{"--allow-commands=all"}}).start(t)
	repo := s.repo("blue", files{"x/main.tf": "", "y/main.tf": ""})
	open := func(branch string, texts ...string) *pull {
		p := s.open(repo, branch, files{"app/main.tf": "# " + branch, branch + "/main.tf": ""})
		p.expect(append(texts, "planned "+branch)...)
		return p
	}
	one, two := open("one", "planned app"), open("two", "Waiting for a lock", "#1", "first in line", "!failed")
	three, four := open("three", "#1", "number 2 in line"), open("four", "number 3 in line")
	two.expectStatus("atlantis/plan", forge.Failure, "1/2 projects are waiting for a lock.")
	two.say("atlantis apply").expect("is waiting for its lock")

	two.say("atlantis unlock").expect("Unlocked")
	check(t, s.world.Close(three.Ref))
	three.expect("closed")
	check(t, s.world.Close(one.Ref))
	four.expect("planned app", "lock has come free", "!planned four")
	four.expectStatus("atlantis/plan", forge.Success, "2/2")
	four.say("atlantis apply").expect("applied app", "applied four")

	// Each of two has a project that the other wants.
	two.say("atlantis plan -d x").expect("planned x")
	four.say("atlantis plan -d y").expect("planned y")
	two.say("atlantis plan -d y").expect("#4", "first in line")
	four.say("atlantis plan -d x").expect("#2", "gave up its lock on `y/default`")
	two.expect("planned y")
	four.say("atlantis apply -d y").expect("is waiting for its lock")
	two.say("atlantis unlock").expect("Unlocked")
	contains(t, four.expect("planned")+strings.Join(must(s.world.Replies(four.Ref))(t), ""), "planned x")
	four.expectStatus("atlantis/plan", forge.Success, "4/4")

	// A second turn comes during the plan for the first.
	repo = s.repo("green", nil)
	a, b := s.open(repo, "a", files{"a/main.tf": ""}), s.open(repo, "b", files{"b/main.tf": ""})
	a.expect("planned a")
	b.expect("planned b")
	waiter := s.open(repo, "both", twoProjects())
	waiter.expect("first in line")
	s.write("shared/hold-a", "")
	a.say("atlantis unlock")
	s.nextStart("plan")
	b.say("atlantis unlock").expect("Unlocked")
	check(t, os.Remove(s.path("shared/hold-a")))
	waiter.expect("planned a")
	waiter.expect("planned b")

	// A restart comes between the plans of one turn, and both are shown.
	next := s.open(repo, "next", twoProjects())
	next.expect("first in line")
	s.write("shared/hold-b", "")
	waiter.say("atlantis unlock")
	s.nextStart("plan")
	check(t, s.server.Stop(syscall.SIGTERM))
	check(t, os.Remove(s.path("shared/hold-b")))
	s.start(t)
	next.expect("planned a", "planned b")

	// A lock under which state has changed is not given up.
	repo = s.repo("red", twoProjects())
	a, b = s.open(repo, "a", files{"a/more.tf": ""}), s.open(repo, "b", files{"b/more.tf": ""})
	a.expect("planned a")
	b.expect("planned b")
	b.say("atlantis state rm x.y").expect("changed b")
	a.say("atlantis plan -d b").expect("first in line")
	b.say("atlantis plan -d a").expect("one of the two must be unlocked", "!gave up")
}

func TestWorkersBoundProjectsAndRepositoriesTakeTurns(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--workers=2", "--parallel-plan"}, repos: `
workflows:
  default:
    plan:
      steps:
        - run: |
            echo "+$BASE_REPO_NAME" >>"$SHARED/log"
            until [ -e "$SHARED/go" ]; do sleep 0.05; done; sleep 0.2
            echo "-" >>"$SHARED/log"
`}).start(t)
	many := files{}
	for i := range 11 {
		many[fmt.Sprint(i, "/main.tf")] = ""
	}
	busy := s.open(s.repo("busy", nil), "work", many)
	s.until("two projects run", func() bool { return strings.Count(s.read("shared/log"), "+") == 2 })
	quiet := s.open(s.repo("quiet", nil), "work", files{"main.tf": ""})
	quiet.expectStatus("atlantis/plan: ./default", forge.Pending, "")
	s.write("shared/go", "")
	quiet.expect("Ran Plan")
	busy.expect("11 projects")
	busy.expectStatus("atlantis/plan: 10/default", forge.Success, "") // which so many projects post in bulk

	running, starts := 0, 0
	for line := range strings.Lines(s.read("shared/log")) {
		if line == "-\n" {
			running--
			continue
		}
		if running, starts = running+1, starts+1; running > 2 || line == "+quiet\n" && starts > 5 {
			t.Fatalf("the projects ran as\n%s", s.read("shared/log"))
		}
	}
}
