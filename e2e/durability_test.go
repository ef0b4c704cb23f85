package e2e

import (
	"database/sql"
	"net/http"
	"os"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/store"
)

func (s *site) untilGone(pid string) {
	s.t.Helper()
	n := must(strconv.Atoi(pid))(s.t)
	s.until("process "+pid+" is gone", func() bool { return !s.stepIsAlive(n) })
}

// stored returns one stream of all jobs' logs, as the server's SQLite has it.
func (s *site) stored(stream store.Stream) string {
	s.t.Helper()
	db := must(sql.Open("sqlite", "file:"+s.path("data/sluice.db")+"?mode=ro&_pragma=busy_timeout(10000)"))(s.t)
	defer db.Close()
	var text sql.NullString
	check(s.t, db.QueryRow(`SELECT group_concat(data, '' ORDER BY job, start) FROM chunks WHERE stream = $1`, stream).Scan(&text))
	return text.String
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
        - run: echo so far; echo $$ >>"$SHARED/apply"; until [ -e "$SHARED/go-apply" ]; do sleep 0.05; done; echo applied
`

func TestAfterACrashAPlanRunsAgainAndAnApplyDoesNot(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := &site{world: world, repos: waiting, flags: []string{"--api-secret=api-secret"}}
	notifications := s.notifying(t, "apply")
	p := s.open(s.start(t).repo("blue", nil), "work", files{"main.tf": ""})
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
	s.until("its output is stored", func() bool { return strings.Contains(s.stored(store.Output), "so far") })
	crash("apply")
	p.expect("Apply was cut off", "./default: cut off", "/jobs/", "\nso far\n")
	notifications.expect(`"Success":false`, "the server stopped during the apply")
	p.expectStatus("atlantis/apply", forge.Failure, "1/1 projects failed to apply.")
	p.say("atlantis apply").expect("was cut off; comment `atlantis plan -d .`")
	if starts := strings.Count(s.read("shared/apply"), "\n"); starts != 1 {
		t.Errorf("the apply started %d times", starts)
	}

	// A call leaves no lock of its own, even if it is refused when it runs again.
	p.say("atlantis unlock").expect("Unlocked")
	s.write("shared/plan", "")
	check(t, os.Remove(s.path("shared/go-plan")))
	go delivery{http.Header{"X-Atlantis-Token": {"api-secret"}},
		[]byte(`{"repository": "acme/blue", "type": "Github", "ref": "work", "pr": 1, "paths": [{"directory": "."}]}`)}.send(s.url("/api/plan"))
	s.untilWritten("shared/plan")
	world.Fail(http.MethodGet, "/pulls/1", http.StatusNotFound, 1, false)
	crash("plan")
	s.until("the lock is free", func() bool { return strings.Contains(s.locks(), `"Locks":null`) })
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

	// A starting server deletes old trees, but not those of a pull request with a plan.
	const trees = "data/trees/127.0.0.1/acme/blue/"
	s.write(trees+"2/.state/left", "as when another server saw it close")
	for _, dir := range []string{"1", "1/.state", "2", "2/.state"} {
		check(t, os.Chtimes(s.path(trees+dir), time.Time{}, time.Now().Add(-time.Hour)))
	}
	s.write(trees+"1/default/main.tf", "kept")
	s.start(t)
	p.expect("Unlocked")
	s.until("the old tree is gone", func() bool { return s.read(trees+"2/.state/left") == "" })
	contains(t, s.read(trees+"1/default/main.tf"), "kept")
}

func TestTimeoutInterruptsTerraformAndKillsWhatRemains(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--step-grace=4s", "--tf-log=debug"}, repos: `
workflows:
  default:
    setup: {steps: [{multienv: echo PASSWORD=canary-password}]}
    plan: {steps: [init, {run: 'terraform plan -var=password=$PASSWORD -out="$PLANFILE"'}]}
    apply: {steps: [{apply: {timeout: 12s}}]}
`}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": `
variable "password" {}
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "trap '' INT TERM; sleep 600 & echo $! >$SHARED/pid; wait" }
}`})
	p.expect("Plan: 1 to add", "![INFO]", "!canary")
	p.say("atlantis apply").expect("step 1 of apply, `apply`", "timed out after 12s", "Interrupt received", "![INFO]", "!canary")
	s.untilGone(s.untilWritten("shared/pid"))

	// Terraform logs its arguments, so its own log would have had the secret.
	contains(t, s.stored(store.TerraformLog), "CLI args", "-var=password=[masked:", `"apply"`, "!canary")
	contains(t, s.stored(store.Output), "1 to add", "![INFO]", "!canary")
	if found := s.filesWith("canary"); found != nil {
		t.Errorf("the secret is in %q", found)
	}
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
