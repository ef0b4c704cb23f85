package e2e

import (
	"net/http"
	"strconv"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
)

func (s *site) untilGone(pid string) {
	s.t.Helper()
	n := must(strconv.Atoi(pid))(s.t)
	s.until("process "+pid+" is gone", func() bool { return syscall.Kill(n, 0) != nil })
}

func TestForgeFaultsLoseAndRepeatNothing(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, repos: scripted}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
	p.expect("planned")

	world.Fail(http.MethodGet, "/pulls/1", http.StatusBadGateway, 1, false)
	world.Fail(http.MethodPost, "/comments", http.StatusBadGateway, 1, false)
	p.say("atlantis plan").expect("planned")
	check(t, world.Redeliver())
	world.Fail(http.MethodPost, "/comments", http.StatusBadGateway, 1, true)
	p.say("atlantis unlock").expect("Unlocked")
	p.say("atlantis help").expect("Comment one of these")
}

// waiting is a workflow whose stages note their start and wait for a file.
const waiting = `
workflows:
  default:
    plan:
      steps:
        - run: echo $$ >>"$SHARED/plan"; until [ -e "$SHARED/go-plan" ]; do sleep 0.05; done; echo planned
    apply:
      steps:
        - run: echo $$ >>"$SHARED/apply"; until [ -e "$SHARED/go-apply" ]; do sleep 0.05; done; echo applied
`

func TestAfterACrashAPlanRunsAgainAndAnApplyDoesNot(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: waiting}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
	crash := func(stage string) {
		pid := s.untilWritten("shared/" + stage)
		_ = s.server.Stop(syscall.SIGKILL)
		s.untilGone(pid)
		s.write("shared/go-"+stage, "")
		s.start(t)
	}
	crash("plan")
	p.expect("planned")

	p.say("atlantis apply")
	crash("apply")
	p.expect("Apply was cut off", "./default: cut off")
	p.expectStatus("atlantis/apply", forge.Failure, "1/1 projects failed to apply.")
	p.say("atlantis apply").expect("was cut off; comment `atlantis plan -d .`")
	if starts := strings.Count(s.read("shared/apply"), "\n"); starts != 1 {
		t.Errorf("the apply started %d times", starts)
	}
}

func TestStoppingWaitsForAnApplyAndKeepsWhatIsQueued(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: waiting}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
	s.untilWritten("shared/plan")
	p.say("atlantis apply") // too early
	s.write("shared/go-plan", "")
	p.expect("planned")
	p.expect("had not been posted")

	p.say("atlantis apply")
	s.untilWritten("shared/apply")
	stopped := make(chan error)
	go func() { stopped <- s.server.Stop(syscall.SIGTERM) }()
	s.until("the server is stopping", func() bool {
		_, status := s.request(http.MethodGet, "/status", "", nil)
		return strings.Contains(status, `"shutting_down":true,"in_progress_operations":1`)
	})
	p.say("atlantis unlock")
	s.write("shared/go-apply", "")
	check(t, <-stopped)
	p.expect("applied")
	s.start(t)
	p.expect("Unlocked")
}

func TestTimeoutInterruptsTerraformAndKillsWhatRemains(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--step-grace=4s"}, repos: `
workflows:
  default:
    apply: {steps: [{apply: {timeout: 12s}}]}
`}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": `resource "terraform_data" "a" {
  provisioner "local-exec" { command = "trap '' INT TERM; sleep 600 & echo $! >$SHARED/pid; wait" }
}`})
	p.expect("Plan: 1 to add")
	p.say("atlantis apply").expect("step 1 of apply, `apply`", "timed out after 12s", "Interrupt received")
	s.untilGone(s.untilWritten("shared/pid"))
}

func TestAutomergeWaitsForTheResultComment(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, repos: scripted, flags: []string{"--automerge"}}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
	p.expect("planned")
	world.Fail(http.MethodPost, "/comments", http.StatusBadGateway, 2, false)
	p.say("atlantis apply")
	s.until("it is merged", func() bool { return must(world.Merged(p.Ref))(t) })
	contains(t, strings.Join(must(world.Replies(p.Ref))(t), ""), "will now be merged")
}
