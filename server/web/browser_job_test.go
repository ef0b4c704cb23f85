package web

import (
	"crypto/rand"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/plan"
	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/internal/redact"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/internal/testbed/browser"
)

// hurry makes the page's timers of five seconds or more twenty times as short.
const hurry = "(slow => !!(window.setTimeout = (act, delay) => slow(act, delay >= 5000 ? delay / 20 : delay)))(setTimeout)"

func (f *fixture) narrowPicture(tab *browser.Tab) {
	p := new(plan.Plan)
	add := func(address string, needs ...string) {
		p.Resources = append(p.Resources, plan.Resource{Address: address, Type: "a", Action: plan.Add, DependsOn: needs})
	}
	add("a.hub")
	add("a.hub_two")
	add("a.payments_database_read_replica_east")
	add("a.payments_database_read_replica_west")
	add("a.payments_database_east_replica_for_the_nightly_report")
	add("a.payments_database_west_replica_for_the_nightly_report")
	for i := range 120 {
		add(fmt.Sprintf("a.worker[%d]", i))
	}
	for i := range maxBoxes + 4 {
		add(fmt.Sprint("a.spoke_", i), "a.hub")
	}
	route := f.save(newJob("acme/wide", 1, "prod"), "", p)
	tab.Screen(1280, 900, "light")
	tab.Open(f.url + route)
	tab.Click("#change-14 summary")
	tab.Press(toFilter + "worker")
	tab.Await("#changes .pager", "of 120")
	contains(f.t, tab.Text(".resource[open] summary"), "a.worker[7]", "!a.worker[8]")
	tab.Press("[7]")
	tab.Await("#changes .pager", "1 of 280")
	contains(f.t, tab.Text(".node text"), "worker[7]", "!×")

	tab.Open(f.url + route + "?q=replica")
	contains(f.t, tab.Text(".node text"), "ad_replica_east\n", "ad_replica_west\n", "east_repli", "west_repli")
	tab.Open(f.url + route + "?q=hub")
	tab.Follow("#change-1 .only")
	contains(f.t, tab.Text("#changes"), "1 of 280", "!hub_two", "leaves out 5")

	tab.Screen(375, 800, "dark")
	browser.Eval[bool](tab, "!document.querySelector('.scroll').focus()")
	for range 2 { // the second box starts in view, and ends outside it
		tab.Press("\t")
		tab.Until("document.activeElement.matches('.node') && " + inView(":focus"))
	}
	tab.Screen(1280, 900, "light")
}

func (f *fixture) findErrors(tab *browser.Tab) {
	j := newJob("acme/broken", 1, "prod")
	j.State, j.Error, j.Summary, j.Steps = store.JobFailed, "exit status 1", "Error: Early "+markup, sampleSteps()[2:3]
	j.Steps[0].State = store.JobFailed
	refresh := func(lines int) string { return strings.Repeat("aws_instance.node: Refreshing state...\n", lines) }
	linked := redact.NewSet().Mask("See \x1b]8;;https://docs.example.com\x1b\\the manual\x1b]8;;\x1b\\.\n") // as a step's output is
	route := f.save(j, linked+refresh(5000)+j.Summary+"\n\nits cause\nWarning: x\n"+refresh(15000)+"\nError: Late\n\n  on main.tf line 12:\n", nil)
	f.get("/?repo=broken", "Error: Early &lt;img", "!xit status")

	tab.Open(f.url + route)
	contains(f.t, tab.Text("#failure"), j.Summary, "its cause", "Error: Late", "on main.tf line 12", "!Refreshing")
	contains(f.t, tab.Text("#log"), "See the manual.", "!]8;")
	tab.Click("#failure [href='#error-2']")
	tab.Until("scrollY > 10000 && " + inView("#error-2 + .lines .red"))
	tab.Open(f.url + route)
	tab.Follow("#failure a") // into the part that the page leaves out
	if got := tab.Text("#log"); !strings.HasPrefix(got, j.Summary) {
		f.t.Errorf("the link leads to %.100q", got)
	}
	j.ID = rand.Text()
	f.fitPage(tab, "errors", f.save(j, refresh(3)+j.Summary+"\n\n"+strings.Repeat("a long cause ", 20)+"\n\nError: Late\n\n  on main.tf line 12:\n", nil))
}

func (f *fixture) followPlans(tab *browser.Tab) {
	ctx, first, second, apply := f.t.Context(), newJob("acme/twice", 1, "prod"), newJob("acme/twice", 1, "prod"), newJob("acme/twice", 1, "prod")
	edited := samplePlan()
	edited.Resources[0].Address, edited.Resources[3].Attributes[0].After, edited.Resources[4].Action = "aws_s3_bucket.ledger", "30", plan.Import
	expect := func(badge string, texts ...string) {
		f.t.Helper()
		contains(f.t, tab.Text("#summary .badge")+"|"+browser.Eval[string](tab, "document.title"), badge+"|"+badge+" · ")
		contains(f.t, tab.Text("main"), texts...)
	}
	route := f.save(first, "", samplePlan())
	f.save(newJob("acme/twice", 2, "prod"), "", nil) // another pull request's
	tab.Open(f.url + route)
	expect("Succeeded", "!previous plan", "!next plan", "!is kept")

	// A page that is left open follows. The browser tells it when its reader is back.
	back := func(badge string) {
		f.t.Helper()
		browser.Eval[bool](tab, "document.dispatchEvent(new Event('visibilitychange'))")
		tab.Await("#log-state", badge)
	}
	moveTo := func(head string) {
		check(f.t, f.db.Write(ctx, func(t *db.Tx) { store.MarkOutdated(t, forge.Pull{PullRef: first.Pull, HeadCommit: head}) }))
	}
	moveTo("a1b2c3d4e5")
	back("Outdated")
	expect("Outdated", "another commit")
	f.fitPage(tab, "outdated", route)
	check(f.t, f.KeepPlan(ctx, first.Pull, must(f.Plans(ctx, first.Pull))(f.t)[0], store.Binding{HeadCommit: "a1b2c3d4e5"}))
	moveTo("a1b2c3d4e5")
	back("Succeeded")
	expect("Succeeded", "kept for the later commit a1b2c3d")
	f.fitPage(tab, "kept", route)
	verdict := policy.Verdict{Basis: policy.Basis{Terms: "a"}, Sets: []policy.Result{{Name: markup, Required: 1}}}
	check(f.t, f.SetPolicies(ctx, first.Pull, first.Key, verdict.Encode()))
	back("Policy check failed")
	expect("Policy check failed", markup+" has 0 of 1 approvals")
	f.fitPage(tab, "policies", route)
	f.save(second, "", edited)
	back("Replaced")
	expect("Replaced", "cannot be applied")
	tab.Follow("#lineage a")
	expect("Succeeded", "4 differences", "are not compared")
	contains(f.t, strings.Join(strings.Fields(tab.Text("#since")), " "), "aws_s3_bucket.ledger is now to destroy", "aws_s3_bucket.old_backups is no longer to destroy",
		"aws_route53_record.database has other values", "aws_kms_key.data is now to import", "!aws_db_instance")

	check(f.t, f.DiscardPlans(ctx, second.Pull))
	apply.Verb, apply.State = "apply", store.JobFailed // refused, before any step
	check(f.t, f.SaveJob(ctx, apply))
	tab.Open(f.url + "/jobs/" + second.ID)
	expect("Discarded")
	apply.State, apply.Steps = store.JobSucceeded, sampleSteps()
	check(f.t, f.SaveJob(ctx, apply))
	tab.Open(f.url + "/jobs/" + apply.ID)
	tab.Follow("#lineage a")
	expect("Applied", "aws_s3_bucket.ledger")
	tab.Follow("#lineage a")
	contains(f.t, tab.Text("h1"), "Apply prod")
	f.fitPage(tab, "applied", "/jobs/"+second.ID)
	f.fitPage(tab, "replaced", route)
}

// silent is a response of which nothing more arrives while muted is set.
type silent struct {
	http.ResponseWriter
	muted *atomic.Bool
}

func (s silent) Write(p []byte) (int, error) {
	if s.muted.Load() {
		return len(p), nil
	}
	return s.ResponseWriter.Write(p)
}

func (s silent) Unwrap() http.ResponseWriter { return s.ResponseWriter }

func (f *fixture) stall(tab *browser.Tab) {
	var muted atomic.Bool
	site := must(url.Parse(strings.TrimSuffix(f.another(noSignIn).url, prefix)))(f.t)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		httputil.NewSingleHostReverseProxy(site).ServeHTTP(silent{w, &muted}, r)
	}))
	f.t.Cleanup(proxy.Close)
	j := newJob("acme/stalled", 1, "prod")
	j.State, j.StartedAt, j.FinishedAt, j.Steps = store.JobRunning, time.Now(), time.Time{}, sampleSteps()[2:3]
	route := f.save(j, "Error: Too late\n", nil)
	tab.Screen(1280, 900, "light")
	tab.Open(proxy.URL + prefix + route)
	browser.Eval[bool](tab, hurry)
	j.Steps[0].Kind = "renamed"
	check(f.t, f.SaveJob(f.t.Context(), j))
	tab.Await("#steps", "renamed")

	muted.Store(true)
	tab.Until("document.title.startsWith('Not updating') && /^(?!.*Running).*Not updating/s.test(document.querySelector('#summary').innerText)")
	j.State, j.Error, j.FinishedAt = store.JobFailed, "exit status 1", time.Now()
	check(f.t, f.SaveJob(f.t.Context(), j))
	muted.Store(false)
	tab.Until("document.title.startsWith('Failed') && document.querySelector('#stale').hidden && !!document.querySelector('#error-1')")

	// A hidden tab has no stream.
	j.State, j.Error = store.JobRunning, ""
	check(f.t, f.SaveJob(f.t.Context(), j))
	tab.Open(proxy.URL + prefix + route)
	browser.Eval[bool](tab, hurry+" && Object.defineProperty(document, 'hidden', {value: true}).dispatchEvent(new Event('visibilitychange'))")
	j.State = store.JobCancelled
	check(f.t, f.SaveJob(f.t.Context(), j))
	tab.Until("document.title.startsWith('Cancelled')")
}
