package e2e

import (
	"context"
	"encoding/base64"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/testbed/browser"
)

func TestPages(t *testing.T) {
	t.Parallel()
	const (
		canary, password = "canary-7f3a9c51", "a-password-for-the-pages"
		markup           = "<img/src=x/onerror=alert(1)>" // which git takes in a branch's name
	)
	s := (&site{world: github(t), env: []string{"SLUICE_WEB_BASIC_AUTH=true", "SLUICE_WEB_PASSWORD=" + password}, repos: `
mask: {attributes: "*password*", patterns: "AKIA[A-Z]{6}"}
workflows:
  default:
    setup:
      steps: [{multienv: 'echo TF_VAR_secret=` + canary + `'}]
    plan:
      steps:
        - run: |
            printf '\033[32mfirst\033[0m %s %s\n' "$TF_VAR_secret" '` + markup + `'
            until [ -e "$SHARED/go" ]; do sleep 0.05; done
            echo second
        - init
        - plan
`}).start(t)
	login := http.Header{"Authorization": {"Basic " + base64.StdEncoding.EncodeToString([]byte("atlantis:"+password))}}
	tab := must(browser.Start(context.WithoutCancel(t.Context()), func(err error) { t.Fatal(err) }))(t)
	defer tab.Close()
	tab.SignIn(s.url("/"), "atlantis", password)

	p := s.open(s.repo("app", nil), markup, files{"main.tf": `
variable "secret" {}
resource "terraform_data" "database" { input = var.secret }
resource "terraform_data" "reader" {
  for_each   = toset(["` + markup + `"])
  depends_on = [terraform_data.database]
}`})
	// watch follows the link of a plan's status, once that plan has begun.
	watch := func(earlier string) (link string) {
		s.until("a status links to the job", func() bool {
			status := p.statuses()["atlantis/plan: ./default"]
			link = status.URL
			return status.State == forge.Pending && link != "" && link != earlier
		})
		tab.Open(link)
		tab.Await("#log .green", "first")
		return link
	}

	// A log arrives live, and then the plan.
	link := watch("")
	contains(t, tab.Text("main"), "Running", "[masked:TF_VAR_secret] "+markup, "!second")
	contains(t, tab.Text("#summary"), markup)
	contains(t, tab.Text("#steps"), "multienv", "TF_VAR_secret")
	s.write("shared/go", "")
	tab.Await("#log", "second")
	p.expect("Plan: 2 to add", link)
	tab.Await("#plan", `terraform_data.reader["`+markup+`"]`)
	contains(t, tab.Text("#plan"), "[masked:TF_VAR_secret]")
	tab.Click("input[name=q]")
	tab.Press("database")
	tab.Await("#changes .pager", "1 of 2")
	contains(t, tab.Text(".resource"), "terraform_data.database", "!reader")
	if !browser.Eval[bool](tab, "document.querySelectorAll('.arrow').length === 1 && !document.querySelector('main img')") {
		t.Error("the picture lacks its arrow, or a team's text became an element")
	}
	job := strings.TrimPrefix(link, s.url(""))
	for _, route := range []string{"/", "/audit", "/audit?of=secrets", job, job + "/log", job + "/log.txt", job + "/events", "/lock?id=acme/app/./default", "/metrics"} {
		status, page := s.request(http.MethodGet, route, "", login)
		if status != http.StatusOK || strings.Contains(page, canary) || strings.Contains(page, password) {
			t.Errorf("%s answered %d, or shows a secret:\n%s", route, status, page)
		}
	}

	// A freeze blocks an apply.
	tab.Follow("nav a")
	tab.Click(".heading .button")
	tab.Follow("dialog[open] button")
	p.say("atlantis apply").expect("frozen")
	if status, body := s.request(http.MethodDelete, "/apply/unlock", "", login); status != http.StatusOK {
		t.Fatalf("unfreezing answered %d: %s", status, body)
	}

	// A lock is released.
	tab.Open(s.url("/"))
	contains(t, tab.Text("main"), "!Applies are frozen")
	tab.Click("#locks .button")
	tab.Follow("dialog[open] button")
	p.expect("`atlantis` released this lock")
	tab.Await("#locks", "No project is locked")
	p.expectStatus("atlantis/plan: ./default", forge.Pending, "Plan discarded")

	// A run is cancelled.
	check(t, os.Remove(s.path("shared/go")))
	p.say("atlantis plan")
	watch(link)
	tab.Click("#summary a[data-confirm]")
	tab.Follow("dialog[open] button")
	tab.Await(".badge", "Cancelled")
	p.expect("cancelled")
	tab.Follow("nav a[href$=audit]")
	contains(t, tab.Text("#records strong"), "Cancelled plan\nReleased the lock of ./default\nUnfroze applies\nFroze applies")

	// What the plan's list hides is hidden in its log too, while that arrives and after.
	p.push(files{"main.tf": `
variable "secret" {}
variable "token" { sensitive = true }
resource "terraform_data" "a" { input = var.token }
resource "terraform_data" "b" { input = { password = "hidden-by-name", url = "db://hidden-by-name/AKIAHIDDEN", copy = nonsensitive(var.token) } }`,
		"terraform.tfvars": `token = "hidden-by-terraform"`})
	watch(link)
	browser.Eval[bool](tab, `(window.seen = "", !new MutationObserver(() => { seen += document.body.textContent }).observe(document.body, {subtree: true, childList: true}))`)
	s.write("shared/go", "")
	contains(t, p.expect("2 to add"), "!hidden-by", "!AKIAHIDDEN")
	tab.Await("#plan", "terraform_data.b")
	for _, part := range []string{"#log", "#plan"} {
		contains(t, tab.Text(part), "db://[masked:sensitive]/[masked:pattern]")
	}
	contains(t, tab.Text("#plan"), "(sensitive)")
	contains(t, browser.Eval[string](tab, "seen + document.documentElement.outerHTML"), "!hidden-by", "!AKIAHIDDEN")

	if complaints := tab.Complaints(); len(complaints) > 0 {
		t.Errorf("the browser complained: %q", complaints)
	}

	// A job's page outlasts a restart. Without sign-in, its link is all that opens.
	check(t, s.server.Stop(syscall.SIGTERM))
	s.env = nil
	s.start(t)
	_, page := s.request(http.MethodGet, job, "", nil)
	contains(t, page, "second", "terraform_data.database", "Succeeded")
	_, page = s.request(http.MethodGet, "/", "", login)
	contains(t, page, "--web-basic-auth", "!acme/app")
}
