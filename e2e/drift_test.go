package e2e

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

// stateful returns Terraform code whose state outlasts every checkout, in $SHARED.
func (s *site) stateful(name, code string) string {
	return fmt.Sprintf("terraform {\n  backend \"local\" { path = %q }\n}\n%s\n", s.path("shared/"+name+".tfstate"), code)
}

const pagesPassword = "password of the pages"

func pagesFlags() []string {
	return []string{"--web-basic-auth", "--web-username=dana", "--web-password=" + pagesPassword, "--api-secret=api-secret"}
}

// page makes a request that has signed in, and must succeed.
func (s *site) page(method, path string) string {
	s.t.Helper()
	status, body := s.request(method, path, "", http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte("dana:"+pagesPassword))}})
	if status != http.StatusOK {
		s.t.Fatalf("%s %s: %d %s", method, path, status, body)
	}
	return body
}

// checkDrift presses the button of the repository blue, and returns the page once the check has ended.
func (s *site) checkDrift() (page string) {
	s.t.Helper()
	idle := func() bool {
		page = s.page(http.MethodGet, "/projects")
		return !strings.Contains(page, "A check is running")
	}
	s.until("no check is under way", idle)
	s.page(http.MethodPost, "/drift?repo=127.0.0.1/"+s.org()+"/blue")
	s.until("the check has ended", idle)
	return s.page(http.MethodGet, "/projects")
}

func TestDrift(t *testing.T) {
	t.Parallel()
	world := gitea(t)
	blue := world.org + "/blue"
	s := &site{world: world, flags: append(pagesFlags(), "--enable-drift-detection", "--enable-drift-remediation"), repos: `
teams: {storage: {repos: [127.0.0.1/` + blue + `]}}
workflows:
  default:
    setup: {steps: [{multienv: echo TF_VAR_token=canary-of-drift}]}
`}
	notifications := s.notifying(t, "drift")
	config := func(version string) files {
		return files{"app/main.tf": s.stateful("app", fmt.Sprintf(`
variable "token" {}
resource "local_file" "page" {
  for_each = toset(["a", "b"])
  filename = "%s/${each.key}"
  content  = "%s ${var.token}"
}`, s.path("shared"), version))}
	}
	repo := s.start(t).repo("blue", nil)
	p := s.open(repo, "first", config("one"))
	p.expect("Plan: 2 to add")
	p.say("atlantis apply").expect("2 added")
	check(t, s.world.Merge(p.Ref, "merge"))
	p.expect("is closed")
	contains(t, s.checkDrift(), "1 clean", "storage", "Applied</a>", "by author", "/pulls/1", "!Locked by")

	s.write("shared/a", "edited by hand")
	page := s.checkDrift()
	contains(t, page, "1 drifted", "1 to add, 0 to change")
	notifications.expect(`"news":"started"`, `"projects_with_drift":1`, `"path":"app"`, `"to_add":1`, `"changes_outside":true`, "!canary")
	job := regexp.MustCompile(`class="badge cut_off" href="(/jobs/\w+)"`).FindStringSubmatch(page)[1]
	contains(t, s.page(http.MethodGet, job), "Drift app", `id="plan"`, "local_file.page", "[masked:TF_VAR_token]", "!canary")
	contains(t, s.page(http.MethodGet, "/metrics"), `sluice_drift_projects{state="drifted"} 1`, "sluice_drift_late_schedules 0")

	// The same drift is no news, and nor is a failure. The state is locked meanwhile, as by an apply.
	state := must(os.OpenFile(s.path("shared/app.tfstate"), os.O_RDWR, 0))(t)
	check(t, syscall.FcntlFlock(state.Fd(), syscall.F_SETLK, &syscall.Flock_t{Type: syscall.F_WRLCK}))
	contains(t, s.checkDrift(), "1 drifted")
	check(t, state.Close())
	must(s.world.Push(repo, "main", files{"app/typo.tf": "{"}))(t)
	contains(t, s.checkDrift(), "1 failed", "Check failed", "!1 drifted")
	must(s.world.Push(repo, "main", files{"app/typo.tf": forgetest.Delete}))(t)
	check(t, os.Remove(s.path("shared/b")))
	s.checkDrift()
	notifications.expect(`"news":"changed"`, `"to_add":2`)

	ask, about := `{"repository": "`+blue+`", "type": "Gitea", "ref": "main"`, "?repository="+blue+"&type=Gitea"
	contains(t, s.api(http.MethodGet, "/api/drift/status"+about+"&path=app&ref=main", "", 200), `"success":true`, `"has_drift":true`, `"total_changes":2`, "!plan_output")
	contains(t, s.api(http.MethodGet, "/api/drift/status"+about+"&workspace=other", "", 200), `"projects":[]`)
	must(s.world.Push(repo, "main", files{"README.md": "moved"}))(t)
	contains(t, s.api(http.MethodPost, "/api/drift/remediate", ask+`, "action": "apply"}`, 409), "has moved since", `"status":"failed"`)
	contains(t, s.api(http.MethodPost, "/api/drift/detect", ask+`, "include_plan_output": true}`, 200), `"projects_with_drift":1`, "will be created", "!canary")
	notifications.expect(`"has_drift":true`, "!news") // a call is always notified
	var applied struct{ Data struct{ ID string } }
	answer := s.api(http.MethodPost, "/api/drift/remediate", ask+`, "action": "apply", "drift_only": true}`, 200)
	contains(t, answer, `"status":"success"`, "2 added", `"drift_before":{"to_add":2`, `"success_count":1`)
	contains(t, s.read("shared/a"), "one ")
	notifications.expect(`"news":"recovered"`, `"projects_with_drift":0`)
	check(t, json.Unmarshal([]byte(answer), &applied))
	contains(t, s.api(http.MethodGet, "/api/drift/remediate/"+applied.Data.ID+about, "", 200), "2 added")
	contains(t, s.api(http.MethodGet, "/api/drift/remediate"+about, "", 200), `"count":2`, applied.Data.ID)
	contains(t, s.api(http.MethodGet, "/api/drift/remediate/none"+about, "", 404), "NOT_FOUND")

	ahead := s.open(repo, "second", config("two"))
	ahead.expect("Plan: 2 to add")
	ahead.say("atlantis apply").expect("2 added")
	contains(t, s.checkDrift(), "1 ahead", "Applied from <a", "Locked by", "/pulls/2", "!1 drifted")
	contains(t, s.page(http.MethodGet, "/project?repo=127.0.0.1/"+blue+"&dir=app&workspace=default"), "Apply app", "Drift app", blue+"#1", blue+"#2")
	check(t, s.world.Close(ahead.Ref))
	ahead.expect("is closed")
	s.checkDrift()
	notifications.expect(`"news":"started"`)
	contains(t, s.page(http.MethodGet, "/audit"), "Asked for a drift check")
}

func TestDriftSchedules(t *testing.T) {
	t.Parallel()
	world := gitea(t)
	s := &site{world: world, flags: pagesFlags(), repos: fmt.Sprintf(`
repos:
  - {id: /.*/, drift: {schedule: "@every 2s"}}
  - {id: 127.0.0.1/%[1]s/gone}
  - {id: 127.0.0.1/%[1]s/named}
  - {id: 127.0.0.1/%[1]s/off, drift: {}}
  - {id: 127.0.0.1/%[1]s/unbranched, drift: {schedule: "@every 2s", branch: release}}
workflows:
  default:
    plan: {steps: [run: 'echo "$BASE_REPO_NAME" >>"$SHARED/checked"; cat says']}
`, world.org)}
	notifications := s.notifying(t, "drift")
	for _, name := range []string{"named", "off", "unbranched", "unheard"} {
		must(world.CreateRepo(world.org, name, files{"main.tf": "", "says": "No changes. All is well.\n", "mute/main.tf": "", "mute/says": ""}, ""))(t)
	}
	s.start(t)
	heard := s.repo("heard", files{"main.tf": "", "says": "Plan: 1 to add, 0 to change, 0 to destroy.\n"})
	s.open(heard, "work", files{"README.md": ""}).say("atlantis help").expect("atlantis plan")
	notifications.expect(`"repository":"`+world.org+`/heard"`, `"news":"started"`)

	check(t, s.server.Stop(syscall.SIGTERM))
	before := strings.Count(s.read("shared/checked"), "heard")
	s.start(t).until("the schedule goes on", func() bool { return strings.Count(s.read("shared/checked"), "heard") > before })
	contains(t, s.read("shared/checked"), "named", "!off", "!unheard")
	s.until("each repository shows its result", func() bool {
		page := s.page(http.MethodGet, "/projects")
		return strings.Contains(page, "The repository is gone") && strings.Contains(page, "no branch <code>release</code>") && strings.Contains(page, "1 clean")
	})
	contains(t, s.page(http.MethodGet, "/projects?show=failed"), "mute", "neither saved a plan", "!the root directory")
	if len(notifications.bodies) > 0 {
		t.Errorf("nothing was new, and yet: %s", <-notifications.bodies)
	}
	contains(t, s.api(http.MethodPost, "/api/drift/detect", "{}", 503), "SERVICE_UNAVAILABLE", "--enable-drift-detection")
}
