package gitea_test

import (
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/gitea"
)

func TestNewRefuses(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		flag string
		cfg  gitea.Config
	}{
		{"--gitea-webhook-secret", gitea.Config{User: "u", Token: "t"}},
		{"--gitea-token", gitea.Config{User: "u", WebhookSecret: "s"}},
		{"--gitea-page-size", gitea.Config{User: "u", Token: "t", WebhookSecret: "s", PageSize: -1}},
		{"--gitea-base-url", gitea.Config{User: "u", Token: "t", WebhookSecret: "s", BaseURL: "gitea.example.com"}},
		{"--gitea-base-url", gitea.Config{User: "u", Token: "t", WebhookSecret: "s", BaseURL: "https://me:hunter2@example.com"}},
	} {
		if _, err := gitea.New(tc.cfg); err == nil || !strings.Contains(err.Error(), tc.flag) || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("got %v, want an error that names %s", err, tc.flag)
		}
	}
}

func TestRemoteKeepsASubpath(t *testing.T) {
	t.Parallel()
	c := connect(t, "https://example.com:3000/git/", "t", 0)
	remote, err := c.Remote(t.Context(), forge.Repo{Host: "ignored.example", Owner: "o", Name: "r"})
	if err != nil || remote.URL != "https://example.com:3000/git/o/r.git" || c.Host() != "example.com:3000" {
		t.Errorf("got %q on %q, and %v", remote.URL, c.Host(), err)
	}
}

// payload grants admin access, as Gitea's own does for a push by anyone.
func payload(action string, isPull bool) []byte {
	return fmt.Appendf(nil, `{"action":%q,"sender":{"login":"u"},"is_pull":%t,"issue":{"number":1},"comment":{"id":9,"body":"a+b"},
		"repository":{"name":"r","owner":{"login":"o"},"permissions":{"admin":true,"push":true}},
		"changes":{"title":{"from":"Old title"}},"pull_request":{"number":1,"head":{"sha":%q}}}`, action, isPull, strings.Repeat("a", 40))
}

func TestWhichWebhooksCount(t *testing.T) {
	t.Parallel()
	c := connect(t, "https://example.com", "t", 0)
	for _, tc := range []struct {
		event, action string
		want          forge.EventKind // "" is ignored
	}{
		{"pull_request_sync", "synchronized", forge.Updated},
		{"pull_request", "reopened", ""},
		{"pull_request", "edited", ""},
		{"pull_request_label", "label_updated", ""},
		{"pull_request_review_comment", "reviewed", ""},
		{"pull_request_comment", "created", forge.Commented},
		{"pull_request_comment", "edited", ""},
		{"issue_comment", "created", ""},
		{"push", "", ""},
	} {
		h, body := http.Header{"X-Gitea-Event-Type": {tc.event}}, payload(tc.action, tc.event == "pull_request_comment")
		sign(h, body, forgetest.Secret)
		e, err := c.ParseWebhook(h, body)
		if e.Kind != tc.want || (tc.want == "") != errors.Is(err, forge.ErrIgnored) || e.UserCanWrite != (tc.want == forge.Commented) {
			t.Errorf("%s %s: got %+v and %v, want %q", tc.event, tc.action, e, err, tc.want)
		}
	}
}

func TestWebhookInAForm(t *testing.T) {
	t.Parallel()
	c, body := connect(t, "https://example.com", "t", 0), payload("created", true)
	h := http.Header{"X-Gitea-Event-Type": {"pull_request_comment"}, "Content-Type": {"application/x-www-form-urlencoded"}}
	sign(h, body, forgetest.Secret)
	if e, err := c.ParseWebhook(h, []byte(url.Values{"payload": {string(body)}}.Encode())); err != nil || e.Comment != "a+b" {
		t.Errorf("got %+v and %v", e, err)
	}
	changed := strings.Replace(string(body), "a+b", "apply", 1)
	if _, err := c.ParseWebhook(h, []byte(url.Values{"payload": {changed}}.Encode())); !errors.Is(err, forge.ErrSignature) {
		t.Errorf("a changed body: got %v, want ErrSignature", err)
	}
}
