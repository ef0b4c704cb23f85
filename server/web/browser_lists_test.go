package web

import (
	"crypto/rand"
	"net/http"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/internal/testbed/browser"
)

func (f *fixture) filterLists(tab *browser.Tab) {
	ctx := f.t.Context()
	for repo, number := range map[string]int{"acme/blue": 5, "acme/blue-eu": 6} {
		pull := pullOf(repo, number)
		check(f.t, f.SaveJob(ctx, newJob(repo, number, "prod")))
		check(f.t, f.Record(ctx, store.Action{User: "Author", Kind: store.Cancelled, Repo: pull.Repo.ID(), Pull: number, Subject: "plan"}))
		f.claim(pull, key("prod"))
	}
	early := newJob("acme/blue", 4, "prod")
	early.Key, early.State, early.Error, early.StartedAt = config.Key{}, store.JobFailed, "atlantis.yaml:3: unknown key", time.Date(2020, 3, 1, 12, 0, 0, 0, time.UTC)
	early.FinishedAt = early.StartedAt
	check(f.t, f.SaveJob(ctx, early))
	f.enqueue(pullOf("acme/blue", 9), "plan")

	tab.Open(f.url + "/")
	tab.Press(toFilter + "acme/blue")
	tab.Until("location.search === '?repo=acme%2Fblue'")
	contains(f.t, tab.Text("main"), "held by acme/blue#5", "atlantis.yaml:3: unknown key", "!blue-eu", "!acme/search")
	contains(f.t, browser.Eval[string](tab, "document.querySelector('#work strong a').href"), pullOf("acme/blue", 9).URL)
	tab.Until("getComputedStyle(document.querySelector('#locks strong a')).color !== getComputedStyle(document.querySelector('#locks strong')).color")
	tab.Press("#5")
	tab.Until("location.search.endsWith('%235')")
	tab.Follow("#pages [href*=audit]")
	contains(f.t, tab.Text("#records"), "acme/blue#5", "!blue-eu", "!Froze")
	tab.Follow("#pages [href*=projects]")
	contains(f.t, tab.Text("#project-list"), "1 project", "acme/blue")
	for query, want := range map[string][]string{
		"/?repo=example":                      {"No run matches", "No lock matches", "No command matches"},
		"/?repo=blue%23x":                     {"No run matches", "No lock matches"},
		"/?user=AUTHOR&repo=blue&since=24h":   {"run-", "lock-", "!unknown key", `type="search" name="since"`},
		"/?since=2020-03-01&until=2020-03-01": {"unknown key", "!acme/blue#5", "No lock matches"},
		"/audit?user=aUTHOR":                  {"acme/blue#5"},
		"/projects?user=nobody":               {"No project matches"},
		"/project?repo=git.example.com/acme/blue&dir=prod&workspace=default&until=2020-03-01": {"No run matches"},
	} {
		f.get(query, want...)
	}
	f.fitPage(tab, "filtered", "/?repo=acme/blue")
	f.fitPage(tab, "refused", "/jobs/"+early.ID)

	tab.Screen(1280, 600, "light")
	tab.Open(f.url + "/?user=author")
	tab.Follow("#older")
	tab.Until("scrollY > 0 && location.search.includes('user=author') && " + inView("#runs .row"))

	// A new row arrives above the one that has the focus.
	tab.Open(f.url + "/?repo=acme/blue")
	browser.Eval[bool](tab, "(window.link = document.querySelector('#runs .row a')).focus() ?? true")
	check(f.t, f.SaveJob(ctx, newJob("acme/blue", 5, "newer")))
	tab.Await("#runs .row:first-child", "newer")
	if !browser.Eval[bool](tab, "document.activeElement === link && document.querySelectorAll('#runs .row').length === 3") {
		f.t.Error("the refresh lost the focus, or a row")
	}
}

func (f *fixture) releaseOnce(tab *browser.Tab) {
	tab.Screen(1280, 900, "light")
	tab.Open(f.url + "/?repo=acme/blue")
	tab.Click("#locks .button")
	tab.Await("dialog[open]", "acme/blue#5")
	target := browser.Eval[string](tab, "document.querySelector('dialog form').getAttribute('action')")
	browser.Eval[bool](tab, "[0, 1].map(wait => setTimeout(() => document.querySelector('dialog button').click(), wait)).length > 0")
	tab.Await("#locks", "No lock matches")
	contains(f.t, browser.Eval[string](tab, "location.search"), "?repo=acme%2Fblue")
	// Without scripts, the second click does reach the server.
	if status, _, header := f.request(http.MethodPost, target[len(prefix):], "Accept", "text/html"); status != http.StatusSeeOther || header.Get("Location") != prefix+"/?repo=acme%2Fblue" {
		f.t.Errorf("a second click got %d, and went to %q", status, header.Get("Location"))
	}
	if actions := must(f.Actions(f.t.Context(), store.AuditFilter{Repo: "acme/blue", User: operator}))(f.t); len(actions) != 1 {
		f.t.Errorf("got %+v, want one release", actions)
	}

	lock := must(f.LocksOf(f.t.Context(), pullOf("acme/blue-eu", 6).PullRef))(f.t)[0]
	must(f.QueueRelease(f.t.Context(), lock, queue.Submission{EventID: rand.Text(), Subject: store.SubjectOf(lock.Ref()), Kind: store.Releasing, Payload: []byte("{}"), User: operator}))(f.t)
	f.fitPage(tab, "releasing", "/?repo=blue-eu")
	contains(f.t, tab.Text("#locks"), "Release pending: "+operator, "!Release prod")
	contains(f.t, tab.Text("#work"), "Release a lock", "!Cancel")
}
