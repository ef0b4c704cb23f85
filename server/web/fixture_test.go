package web

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"log/slog"
	"net/http"
	"net/http/cookiejar"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/drift"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/plan"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/internal/testbed"
	"github.com/sluice-tf/sluice/internal/testbed/browser"
	"github.com/sluice-tf/sluice/server/web/internal/oidctest"
	"github.com/sluice-tf/sluice/server/web/signin"
)

const (
	operator, password = "operator", "correct horse"
	prefix             = "/tools/sluice"
	markup             = `<img src=x onerror="alert(1)">`
)

func must[T any](value T, err error) func(testing.TB) T {
	return func(t testing.TB) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// contains wants each text, and none of those that start with "!".
func contains(t testing.TB, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if want, absent := strings.CutPrefix(text, "!"); strings.Contains(got, want) == absent {
			t.Fatalf("expected %q of:\n%.6000s", text, got)
		}
	}
}

// fixture is a site on a real store, behind a proxy that strips a prefix.
type fixture struct {
	*store.Store
	db      *db.DB
	queue   *queue.Queue
	key     store.Key
	t       testing.TB
	url     string
	cut     func()         // breaks every connection
	session []*http.Cookie // nil without OpenID Connect
}

func newFixture(t testing.TB, options ...func(*Config)) *fixture {
	c := db.Config{Dir: t.TempDir()}
	database := must(db.Open(t.Context(), c))(t)
	t.Cleanup(func() { check(t, database.Close()) })
	q, key := must(queue.New(database, queue.Config{Log: slog.New(slog.DiscardHandler)}))(t), must(store.LoadKey("", c))(t)
	return (&fixture{Store: store.New(database, key, q.Commands()), db: database, queue: q, key: key, t: t}).another(options...)
}

// another starts one more site on the same store.
func (f *fixture) another(options ...func(*Config)) *fixture {
	proxy := httptest.NewUnstartedServer(nil)
	next := &fixture{f.Store, f.db, f.queue, f.key, f.t, "http://" + proxy.Listener.Addr().String() + prefix, proxy.CloseClientConnections, nil}
	c := Config{Store: f.Store, Actions: next, Log: slog.New(slog.NewTextHandler(f.t.Output(), nil)), SignIn: signin.Config{
		Basic: &signin.Basic{User: operator, Password: password}, URL: next.url + "/", Key: f.key.Derive("sign-in"),
	}}
	for _, option := range options {
		option(&c)
	}
	proxy.Config.Handler = http.StripPrefix(prefix, must(New(f.t.Context(), c))(f.t))
	proxy.Start()
	f.t.Cleanup(proxy.Close)
	return next
}

func noSignIn(c *Config) { c.SignIn.Basic = nil }

// withTeams returns a site on the same store to which people sign in through a
// provider, and a function that replaces its repos.yaml.
func (f *fixture) withTeams(p *oidctest.Provider, repos string, options ...func(*Config)) (_ *fixture, reload func(repos string)) {
	var teams atomic.Pointer[config.Teams]
	reload = func(repos string) { teams.Store(must(config.LoadServer("repos.yaml", []byte(repos)))(f.t).Teams()) }
	reload(repos)
	return f.another(append(options, func(c *Config) {
		c.SignIn.Basic, c.SignIn.OIDC, c.Teams, c.Log = nil, p.Client(), teams.Load, slog.New(slog.DiscardHandler)
	})...), reload
}

// as returns the site as a member of some groups has it, who has signed in.
func (f fixture) as(p *oidctest.Provider, groups ...string) *fixture {
	f.t.Helper()
	p.Claims = map[string]any{"groups": groups}
	client := http.Client{Jar: must(cookiejar.New(nil))(f.t)}
	req := must(http.NewRequest(http.MethodGet, f.url+"/audit", nil))(f.t)
	req.Header.Set("Accept", "text/html")
	resp, err := client.Do(req)
	check(f.t, err)
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		f.t.Fatalf("signing in as a member of %q: %s", groups, resp.Status)
	}
	f.session = client.Jar.Cookies(req.URL)
	return &f
}

// ReleaseLock is the pipeline's, without its comment.
func (f *fixture) ReleaseLock(ctx context.Context, l store.Lock, user string) error {
	_, err := f.Release(ctx, l.Ref(), l.Key, user)
	return err
}

func (*fixture) ChecksDrift(repo forge.Repo) bool { return repo.Name != "unwatched" }

// CheckDrift queues a check that nothing runs.
func (f *fixture) CheckDrift(ctx context.Context, repo forge.Repo, user string) error {
	check := queue.Submission{EventID: rand.Text(), Subject: queue.Subject{Repo: repo.Key()}, Payload: []byte{}, Title: "drift check", Background: true}
	return f.QueueDriftCheck(ctx, check, store.Action{User: user, Kind: store.CheckedDrift, Repo: repo.ID()})
}

// saveDrift stores a full check of a repository's main branch.
func (f *fixture) saveDrift(repo, failure string, results ...drift.Result) {
	for i := range results {
		results[i].Ref, results[i].Commit, results[i].CheckedAt = "main", "9f2c41d7e0b3", time.Now().Add(-time.Minute)
	}
	c := drift.Check{Ref: "main", Watched: true, Full: true, Error: failure, Results: results}
	check(f.t, f.db.Write(f.t.Context(), func(t *db.Tx) { store.SaveDrift(t, pullOf(repo, 0).Repo, c) }))
}

// request asks as a script would, with the password or the session. Headers come as names and values.
func (f *fixture) request(method, route string, headers ...string) (status int, body string, header http.Header) {
	f.t.Helper()
	resp := f.send(method, route, headers...)
	defer resp.Body.Close()
	return resp.StatusCode, string(must(io.ReadAll(resp.Body))(f.t)), resp.Header
}

func (f *fixture) send(method, route string, headers ...string) *http.Response {
	f.t.Helper()
	req := must(http.NewRequest(method, f.url+route, nil))(f.t)
	req.SetBasicAuth(operator, password)
	for _, cookie := range f.session {
		req.AddCookie(cookie)
	}
	for ; len(headers) > 0; headers = headers[2:] {
		req.Header.Set(headers[0], headers[1])
	}
	resp, err := http.DefaultTransport.RoundTrip(req)
	check(f.t, err)
	return resp
}

func (f *fixture) expect(method, route string, status int, texts ...string) string {
	f.t.Helper()
	got, body, _ := f.request(method, route)
	if got != status {
		f.t.Fatalf("%s %s: got %d, want %d:\n%.2000s", method, route, got, status, body)
	}
	contains(f.t, body, texts...)
	return body
}

func (f *fixture) get(route string, texts ...string) string {
	f.t.Helper()
	return f.expect(http.MethodGet, route, http.StatusOK, texts...)
}

// browse opens a browser that has signed in, and fails if any page meets an error.
func (f *fixture) browse() *browser.Tab {
	tab := must(browser.Start(context.WithoutCancel(f.t.Context()), func(err error) { f.t.Fatal(err) }))(f.t)
	f.t.Cleanup(func() {
		for _, complaint := range tab.Complaints() {
			if !strings.Contains(complaint, "net::ERR_") || !strings.HasSuffix(complaint, "/events") { // a stream that was cut
				f.t.Error(complaint)
			}
		}
		tab.Close()
	})
	tab.SignIn(f.url+"/audit", operator, password)
	return tab
}

func pullOf(repo string, number int) forge.Pull {
	return forge.Pull{
		PullRef: forge.PullRef{Repo: forge.NewRepo("git.example.com", repo), Number: number},
		URL:     fmt.Sprintf("https://git.example.com/%s/pulls/%d", repo, number),
	}
}

func key(dir string) config.Key { return config.Key{Dir: dir, Workspace: config.DefaultWorkspace} }

// newJob returns a plan that succeeded an hour ago.
func newJob(repo string, number int, dir string) store.Job {
	pull, start := pullOf(repo, number), time.Now().Add(-time.Hour)
	return store.Job{
		ID: rand.Text(), Pull: pull.PullRef, PullURL: pull.URL, Branch: "resize-database", Commit: "9f2c41d7e0b3", User: "author", Verb: "plan",
		Key: key(dir), State: store.JobSucceeded, StartedAt: start, FinishedAt: start.Add(14 * time.Second),
	}
}

// save stores a job with its log and any plan, and returns its route.
func (f *fixture) save(j store.Job, output string, p *plan.Plan) string {
	ctx := f.t.Context()
	if j.Verb == "plan" && j.State == store.JobSucceeded {
		check(f.t, f.SavePlan(ctx, j.Pull, store.Plan{Key: j.Key, State: store.Planned, HeadCommit: j.Commit}, store.Sealed{}))
	}
	check(f.t, f.SaveJob(ctx, j))
	log := f.Log(ctx, j.ID, store.Output)
	must(io.WriteString(log, output))(f.t)
	check(f.t, log.Close())
	if p != nil {
		check(f.t, f.SaveJobPlan(ctx, j.ID, must(json.Marshal(p))(f.t)))
	}
	return "/jobs/" + j.ID
}

func (f *fixture) enqueue(pull forge.Pull, title string) int64 {
	return must(f.queue.Commands().Enqueue(f.t.Context(), queue.Submission{EventID: rand.Text(), Subject: store.SubjectOf(pull.PullRef), Kind: "comment", Payload: []byte("{}"), User: "author", Title: title}))(f.t)
}

func (f *fixture) claim(pull forge.Pull, k config.Key) {
	must(f.Acquire(f.t.Context(), store.Claim{Pull: pull, User: "author", Keys: []config.Key{k}, Resume: func(config.Key) []byte { return []byte("{}") }}))(f.t)
}

// endless runs each command until it is stopped.
type endless struct{}

func (endless) Place(queue.Subject) queue.Placement { return queue.Placement{} }

func (endless) Stranded(*db.Tx, queue.Command, string) {}

func (endless) Ended(*db.Tx, queue.Subject) {}

func (endless) Run(ctx context.Context, _ queue.Command) (queue.Answer, error) {
	<-ctx.Done()
	return queue.Answer{}, nil
}

// work starts the queue, and waits until some commands run.
func (f *fixture) work(running int) {
	stopped := make(chan error)
	f.queue.Commands().Handle(endless{}, 2)
	go func() { stopped <- f.queue.Run(f.t.Context()) }()
	f.t.Cleanup(func() { check(f.t, <-stopped) })
	check(f.t, testbed.Until(f.t.Context(), func() (bool, error) { return f.queue.Commands().Running() == running, nil }))
}

// widePlan changes n resources, each with twelve attributes and its own block.
func widePlan(n int) *plan.Plan {
	p := &plan.Plan{Counts: plan.Counts{Change: n}}
	address := func(i int) string { return fmt.Sprintf("module.fleet.aws_instance.node_%04d", i) }
	for i := range n {
		r := plan.Resource{Address: address(i), Type: "aws_instance", Module: "module.fleet", Action: plan.Change, DependsOn: []string{address(i / 3), address(i / 7)}}
		for j := range 12 {
			r.Attributes = append(r.Attributes, plan.Attribute{Path: fmt.Sprint("tags.label_", j), Before: `"before"`, After: `"after"`})
		}
		p.Resources = append(p.Resources, r)
	}
	return p
}
