package web

import (
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/drift"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/internal/testbed/browser"
	"github.com/sluice-tf/sluice/server/web/internal/oidctest"
)

// toFilter is the key that leads to a filter. chromedp types it there too.
const toFilter = "/\b"

// inView is the expression that all of an element is in the window.
func inView(selector string) string {
	return fmt.Sprintf("(box => box.width > 0 && box.top >= 0 && box.left >= 0 && box.bottom <= innerHeight && box.right <= innerWidth)(document.querySelector(%q).getBoundingClientRect())", selector)
}

// TestInChromium shares one browser between its parts, since that is slow to start.
func TestInChromium(t *testing.T) {
	t.Parallel()
	f, awsPlan := newFixture(t), startAWSPlan(t)
	s, tab := f.fill(), f.browse()
	tab.Screen(1280, 900, "light")
	f.watch(tab, s)
	f.filter(tab, s)
	f.act(tab, s)
	f.findDrift(tab, s)
	f.fit(tab, s)
	f.narrowPicture(tab)
	f.findErrors(tab)
	f.followPlans(tab)
	f.stall(tab)
	f.filterLists(tab)
	f.releaseOnce(tab)
	f.reviewAWSPlan(tab, awsPlan())
	f.asTeams(tab)
	f.behindProxy(tab)
	f.withoutScripts(tab, s)
}

func (f *fixture) watch(tab *browser.Tab, s sample) {
	t, ctx := f.t, f.t.Context()
	j := newJob("acme/live", 1, "prod")
	j.Command, j.State, j.FinishedAt, j.Branch = s.command, store.JobRunning, time.Time{}, markup
	check(t, f.SaveJob(ctx, j))
	log := f.Log(ctx, j.ID, store.Output)
	say := func(text string) { must(io.WriteString(log, text))(t) }
	begin := func(kind string) {
		j.Steps = append(j.Steps, store.Step{Stage: "plan", Number: len(j.Steps) + 1, Kind: kind, State: store.JobRunning, StartedAt: time.Now(), Offset: log.Size()})
		check(t, f.SaveJob(ctx, j))
	}
	tab.Open(f.url + "/jobs/" + j.ID)
	browser.Eval[bool](tab, "window.neverReloaded = true")
	tab.Until("document.title.startsWith('Running')")

	begin("init")
	say("\x1b[32mwaiting")
	tab.Await("#log .green", "waiting")
	say("... done\n" + markup + "\x1b[0m\n")
	tab.Await("#log .green", markup)
	f.cut()
	begin("plan")
	say("second\n")
	tab.Await("#log", "second")
	if got, want := tab.Text("#log > :not(.empty)"), "init step 1 of plan\nwaiting... done\n"+markup+"\nplan step 2 of plan\nsecond"; got != want {
		t.Fatalf("the log shows %q, want %q", got, want)
	}

	say(strings.Repeat("more than a screen\n", 100))
	tab.Until("scrollY > 1000 && document.querySelector('#log').getBoundingClientRect().bottom <= innerHeight")
	say(strings.Repeat(strings.Repeat("x", 999)+"\n", 2*liveSize/1000) + "the last line\n")
	tab.Await("#log", "the last line")
	if held := browser.Eval[int](tab, "document.querySelector('#log').textContent.length"); held > liveSize+partSize {
		t.Fatalf("the page holds %d bytes of a live log", held)
	}
	check(t, log.Close())
	check(t, f.SavePlan(ctx, j.Pull, store.Plan{Key: j.Key, State: store.Planned, HeadCommit: j.Commit}, store.Sealed{}))
	j.State, j.FinishedAt = store.JobSucceeded, j.StartedAt.Add(time.Second) // long ago, but its command goes on
	check(t, f.SaveJob(ctx, j))
	tab.Await(".badge", "Succeeded")
	f.save(j, "", samplePlan())
	tab.Await("#plan", "aws_db_instance.main")
	contains(t, tab.Text("#summary"), markup)
	tab.Until("document.title.startsWith('Succeeded · Plan prod') && scrollY > 1000 && " + inView("#log-state .succeeded") + " && " + inView("#log-links [href='#plan']"))
	if !browser.Eval[bool](tab, "!!window.neverReloaded && !document.querySelector('main img')") {
		t.Fatal("the page was reloaded, or a team's text became an element")
	}
}

func (f *fixture) filter(tab *browser.Tab, s sample) {
	tab.Open(f.url + s.planned)
	contains(f.t, tab.Text(".group"), "Destroy 1\nReplace 1\nChange 2\nAdd 4\nOutputs 1")
	contains(f.t, tab.Text("#phases"), "in the queue2s", "permissions310ms")
	contains(f.t, tab.Text(".node"), "private ×2")
	contains(f.t, tab.Text(".diff dt"), markup)
	tab.Press(toFilter + "DB_instance")
	tab.Await("#changes .pager", "1 of 9")
	contains(f.t, tab.Text(".resource[open]"), "aws_db_instance.main", `"15.4" → "16.2" forces replacement`, "(sensitive)", "!aws_kms_key")
	contains(f.t, tab.Text(".neighbour"), "aws_kms_key.data", "aws_route53_record.database", "!old_backups")
	tab.Follow(".node.change rect")
	contains(f.t, tab.Text(".resource"), "aws_route53_record.database", "!aws_db_instance")

	tab.Open(f.url + "/")
	tab.Press(toFilter + "payments#41")
	tab.Until("document.querySelectorAll('#runs .row').length === 1")
	contains(f.t, tab.Text("#runs"), "Plan staging", markup)

	tab.Open(f.url + "/audit?of=secrets")
	tab.Press(toFilter + "password")
	tab.Until("document.querySelectorAll('#records .row').length === 2")
	contains(f.t, tab.Text("#records"), "Began apply", "db-password")
}

func (f *fixture) act(tab *browser.Tab, s sample) {
	tab.Open(f.url + "/")
	tab.Click("#work .row:nth-child(2) .button")
	tab.Await("dialog[open]", "It has not started")
	tab.Press("\r") // the safe button has the focus
	tab.Until("!document.querySelector('dialog').open")
	contains(f.t, f.get("/audit"), "Nothing has been cancelled")
	tab.Click("#work .row:nth-child(2) .button")
	tab.Follow("dialog[open] button")
	contains(f.t, tab.Text("#work"), "stopping")

	tab.Click("#locks .button")
	tab.Await("dialog[open]", "acme/payments#44")
	tab.Follow("dialog[open] button")
	contains(f.t, tab.Text("#locks"), "held by acme/payments#44", "Next in line: #45", "!#42")

	tab.Click(".heading .button")
	tab.Follow("dialog[open] button")
	contains(f.t, tab.Text(".callout"), "Applies are frozen. "+operator)
	tab.Follow("nav a[href$=audit]")
	contains(f.t, tab.Text("#records strong"), "Froze applies\nReleased the lock of prod/default\nCancelled plan")
	contains(f.t, f.get(s.running), fmt.Sprintf("/commands/%d/cancel", s.command))
}

func (f *fixture) findDrift(tab *browser.Tab, s sample) {
	job := strings.TrimPrefix(s.planned, "/jobs/")
	f.saveDrift("acme/payments", "",
		drift.Result{Key: key("prod"), State: drift.Drifted, Job: job, Since: time.Now().Add(-26 * time.Hour), Changes: drift.Changes{Summary: "Plan: 0 to add, 2 to change, 0 to destroy."}},
		drift.Result{Key: key("staging"), State: drift.Ahead, Job: job, Pull: 44, PullURL: pullOf("acme/payments", 44).URL},
		drift.Result{Key: key("dns"), State: drift.Clean, Job: job},
		drift.Result{Key: key(markup), State: drift.Failed, Job: job, Error: "step 2 of plan failed: " + markup})
	f.saveDrift("acme/retired", "the repository is gone")

	tab.Screen(1280, 900, "light")
	tab.Open(f.url + "/projects")
	contains(f.t, tab.Text("main"), "1 drifted", "1 ahead", "1 clean", "1 failed", markup, "The repository is gone")
	tab.Click("input[name=q]")
	tab.Press("payments dns")
	tab.Await("#project-list", "1 project")
	contains(f.t, tab.Text("#project-list"), "Clean", "!staging")
	tab.Open(f.url + "/projects?show=drifted&q=pay")
	tab.Follow("#checks .button")
	contains(f.t, tab.Text("main"), "1 project", "A check is running or waiting", "!Check now")
	tab.Follow("#project-list .what > a")
	contains(f.t, tab.Text("main"), "2 to change", "Plan prod", "Locked by")
	tab.Follow("#about .button")
	tab.Await("#picture", "Dependencies")
}

func (f *fixture) fit(tab *browser.Tab, s sample) {
	for name, route := range map[string]string{
		"home": "/", "planned": s.planned + "?q=aws", "failed": s.failed, "running": s.running, "log": s.planned + "/log",
		"projects": "/projects", "project": "/project?repo=git.example.com/acme/payments&dir=prod&workspace=default",
		"actions": "/audit", "lock": "/lock?id=acme/payments/prod/default",
	} {
		f.fitPage(tab, name, route)
	}
}

// fitPage checks that a page is no wider than a phone. With SCREENSHOTS=DIR
// it also saves the page there, in both themes and at both widths.
func (f *fixture) fitPage(tab *browser.Tab, name, route string) {
	directory := os.Getenv("SCREENSHOTS")
	tab.Screen(375, 800, "dark")
	tab.Open(f.url + route)
	if width := browser.Eval[int](tab, "document.documentElement.scrollWidth"); width > 375 {
		f.t.Errorf("%s is %d pixels wide on a phone", name, width)
	}
	for _, theme := range []string{"light", "dark"} {
		for _, width := range []int64{375, 1280} {
			if directory != "" {
				tab.Screen(width, 800, theme)
				check(f.t, os.WriteFile(filepath.Join(directory, fmt.Sprint(name, "-", theme, "-", width, ".png")), tab.Screenshot("html"), 0o644))
			}
		}
	}
}

// asTeams signs in through a provider, as a team's viewer and then as an administrator.
func (f *fixture) asTeams(tab *browser.Tab) {
	p := oidctest.Start(f.t)
	_, fault := config.LoadServer("repos.yaml", []byte("teams:\n  payments:\n    repos: a/b/c\n    watchers: [pay-devs]\n"))
	site, _ := f.withTeams(p, `teams: {payments: {repos: "*/payments", viewers: pay-devs}, search: {repos: "*/search"}}`,
		func(c *Config) { c.ConfigFault = func() error { return fault } })

	p.Claims = map[string]any{"groups": "pay-devs"}
	site.fitPage(tab, "home-viewer", "/")
	contains(f.t, tab.Text("main"), "acme/payments#44", "!acme/search", "!Release", "!Unfreeze", "!repos.yaml")
	tab.Follow(".account button")

	p.Claims = nil
	site.fitPage(tab, "home-fault", "/")
	contains(f.t, tab.Text("main"), "acme/search", "could not reload repos.yaml", "watchers")
	site.fitPage(tab, "reads", "/audit?of=secrets")
}

func (f *fixture) withoutScripts(tab *browser.Tab, s sample) {
	tab.Screen(1280, 900, "light")
	tab.Scripts(false)
	tab.Open(f.url + s.planned)
	contains(f.t, tab.Text("#log"), "Plan: 5 to add", markup)
	tab.Click("input[name=q]")
	tab.Press("subnet")
	tab.Follow(".filter button")
	contains(f.t, tab.Text(".resource summary code"), "aws_subnet.private[0]\naws_subnet.private[1]", "!aws_db")

	tab.Open(f.url + s.running)
	tab.Follow("a[data-confirm]")
	tab.Follow(".panel button")
	contains(f.t, tab.Text("h1"), "Apply prod")
	contains(f.t, f.get("/audit"), "Cancelled apply")
}
