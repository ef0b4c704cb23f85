package github_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/github"
	"github.com/sluice-tf/sluice/internal/forge/github/githubtest"
)

func offline(t *testing.T) *github.Client {
	t.Helper()
	c, err := github.New(github.Config{User: "u", Token: "t", WebhookSecret: forgetest.Secret})
	check(t, err)
	return c
}

func payload(action, issue string) string {
	return fmt.Sprintf(`{"action":%q,"sender":{"login":"u"},"repository":{"name":"r","owner":{"login":"o"}},
		"pull_request":{"number":1,"head":{"sha":%q}},"issue":{%s},"comment":{"id":9,"body":"a+b","user":{"login":"u"}}}`,
		action, strings.Repeat("a", 40), issue)
}

// changed returns the payload of an edit.
func changed(changes string) string { return `{"changes":` + changes + "," + payload("edited", "")[1:] }

func signed(event, body string) http.Header {
	h := http.Header{"X-Github-Event": {event}}
	githubtest.Sign(h, []byte(body), forgetest.Secret)
	return h
}

const onPull = `"number":1,"pull_request":{}`

func TestWhichWebhooksCount(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		event, body string
		want        forge.EventKind // "" is ignored
	}{
		{"pull_request", payload("ready_for_review", ""), forge.Updated},
		{"pull_request", payload("reopened", ""), ""},
		{"pull_request", payload("labeled", ""), ""},
		{"pull_request", changed(`{"title":{"from":"old"}}`), ""},
		{"pull_request", changed(`{"base":{"ref":{"from":"old"},"sha":{"from":"abc"}}}`), forge.Updated},
		{"issue_comment", payload("created", onPull), forge.Commented},
		{"issue_comment", payload("created", `"number":1`), ""},
		{"issue_comment", payload("edited", onPull), ""},
		{"issue_comment", payload("deleted", onPull), ""},
		{"pull_request_review_comment", payload("created", onPull), ""},
		{"ping", `{"zen":"Keep it logically awesome."}`, ""},
	} {
		e, err := offline(t).ParseWebhook(signed(tc.event, tc.body), []byte(tc.body))
		if e.Kind != tc.want || (tc.want == "") != errors.Is(err, forge.ErrIgnored) {
			t.Errorf("%s %.30s: got %q and %v, want %q", tc.event, tc.body, e.Kind, err, tc.want)
		}
	}
}

func TestWebhookEncodings(t *testing.T) {
	t.Parallel()
	body := payload("created", onPull)
	form := url.Values{"payload": {body}}.Encode()
	same := func(http.Header) {}
	for name, tc := range map[string]struct {
		signed, sent string
		change       func(http.Header)
		want         error
	}{
		"a form":                       {form, form, func(h http.Header) { h.Set("Content-Type", "application/x-www-form-urlencoded") }, nil},
		"SHA-1 alone":                  {body, body, func(h http.Header) { h.Del("X-Hub-Signature-256") }, nil},
		"a wrong SHA-256 beside SHA-1": {body, body, func(h http.Header) { h.Set("X-Hub-Signature-256", "sha256=00") }, forge.ErrSignature},
		"a changed body":               {body, body + " ", same, forge.ErrSignature},
		"a form sent as JSON":          {form, form, same, forge.ErrMalformed},
	} {
		h := signed("issue_comment", tc.signed)
		tc.change(h)
		if e, err := offline(t).ParseWebhook(h, []byte(tc.sent)); !errors.Is(err, tc.want) || (err == nil && e.Comment != "a+b") {
			t.Errorf("%s: got %+v and %v, want %v", name, e, err, tc.want)
		}
	}
}

func TestAnOwnerHasNoSlash(t *testing.T) {
	t.Parallel()
	body := strings.Replace(payload("opened", ""), `"o"`, `"o/p"`, 1)
	if _, err := offline(t).ParseWebhook(signed("pull_request", body), []byte(body)); !errors.Is(err, forge.ErrMalformed) {
		t.Errorf("got %v, want ErrMalformed", err)
	}
}

func TestGiteaIsNotTakenForGitHub(t *testing.T) {
	t.Parallel()
	if offline(t).Sent(http.Header{"X-Github-Event": {"pull_request"}, "X-Gitea-Event": {"pull_request"}}) {
		t.Error("Sent is true for Gitea's headers")
	}
}

func TestRedeliveryIsTheSameEvent(t *testing.T) {
	t.Parallel()
	w := start(t)
	c := connect(t, w, asUser(w))
	inbox := forgetest.NewInbox(t, c)
	repo, err := w.CreateRepo("acme", "infra", nil, inbox.URL)
	check(t, err)
	ref, err := w.OpenForkPull(repo, forgetest.Files{"main.tf": "\n"})
	check(t, err)
	check(t, w.Say(ref, forgetest.Author, "atlantis plan"))
	check(t, c.Comment(t.Context(), ref, "Done."))
	check(t, w.Redeliver())

	fromAuthor := func(e forge.Event) bool { return e.User == forgetest.Author }
	first, _ := inbox.Await(t, fromAuthor)
	if second, _ := inbox.Await(t, fromAuthor); first != second {
		t.Errorf("got %+v, and then %+v", first, second)
	}
}
