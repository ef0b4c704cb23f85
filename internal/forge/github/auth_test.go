package github_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/github"
	"github.com/sluice-tf/sluice/internal/forge/github/githubtest"
)

func tokenFor(t *testing.T, c *github.Client, repo forge.Repo) string {
	t.Helper()
	remote, err := c.Remote(t.Context(), repo)
	check(t, err)
	return remote.Password
}

func TestAppTokens(t *testing.T) {
	t.Parallel()
	w := start(t)
	ref := openPull(t, w, "acme", forgetest.Files{"main.tf": "\n"})
	other := openPull(t, w, "other", forgetest.Files{"main.tf": "\n"})

	t.Run("one is kept for each owner", func(t *testing.T) {
		c := connect(t, w, asApp(w))
		first := tokenFor(t, c, ref.Repo)
		check(t, c.Comment(t.Context(), other, "from the other installation"))
		if tokenFor(t, c, ref.Repo) != first || tokenFor(t, c, other.Repo) == first {
			t.Error("tokens are not kept by owner")
		}
	})

	t.Run("a refused one is replaced and the write repeated", func(t *testing.T) {
		c := connect(t, w, asApp(w))
		tokenFor(t, c, ref.Repo)
		w.ExpireTokens()
		check(t, c.Comment(t.Context(), ref, "once"))
		if own, err := c.OwnComments(t.Context(), ref); err != nil || len(own) != 1 || own[0].Body != "once" {
			t.Errorf("got %+v and %v", own, err)
		}
	})

	t.Run("a fixed installation serves every repository", func(t *testing.T) {
		cfg := asApp(w)
		cfg.InstallationID = w.InstallationID("acme")
		c := connect(t, w, cfg)
		_, err := c.Pull(t.Context(), ref)
		check(t, err)
		_, err = c.Pull(t.Context(), other)
		_ = forgetest.WantAPIError(t, err, http.StatusNotFound, false)
	})

	t.Run("a failed sign-in is not an answer", func(t *testing.T) {
		missing := forge.PullRef{Repo: forge.Repo{Owner: "nobody", Name: "infra"}}
		_, err := connect(t, w, asApp(w)).CanWrite(t.Context(), forge.Event{Pull: missing, User: forgetest.Author})
		if e := forgetest.WantAPIError(t, err, http.StatusNotFound, false); !strings.Contains(e.Error(), "installation") {
			t.Errorf("%q does not mention the installation", e)
		}
		_, err = connect(t, w, asApp(start(t))).Pull(t.Context(), ref) // another App's key
		_ = forgetest.WantAPIError(t, err, http.StatusUnauthorized, false)
	})

	t.Run("one is renewed early, and used on if that fails", func(t *testing.T) {
		w.SetTokenLifetime(20 * time.Minute)
		c := connect(t, w, asApp(w))
		first, second := tokenFor(t, c, ref.Repo), tokenFor(t, c, ref.Repo)
		if first == second {
			t.Error("a token with 20 minutes left is not renewed")
		}
		w.Fail(http.MethodPost, "/access_tokens", http.StatusServiceUnavailable, 1, false)
		if tokenFor(t, c, ref.Repo) != second {
			t.Error("the token in hand is not used")
		}
	})
}

func TestTokenFileIsReadAgain(t *testing.T) {
	t.Parallel()
	w := start(t)
	ref := openPull(t, w, "acme", forgetest.Files{"main.tf": "\n"})
	file := filepath.Join(t.TempDir(), "token")
	c := connect(t, w, github.Config{User: forgetest.Bot, TokenFile: file})

	if e := forgetest.WantAPIError(t, c.Comment(t.Context(), ref, "hello"), 0, true); !strings.Contains(e.Error(), "--gh-token-file") {
		t.Errorf("%q does not name the flag", e)
	}
	check(t, os.WriteFile(file, []byte("expired\n"), 0o600))
	_ = forgetest.WantAPIError(t, c.Comment(t.Context(), ref, "hello"), http.StatusUnauthorized, false)
	check(t, os.WriteFile(file, []byte(githubtest.Token+"\n"), 0o600))
	check(t, c.Comment(t.Context(), ref, "hello"))
}

func TestTokenDoesNotFollowARedirectElsewhere(t *testing.T) {
	t.Parallel()
	received := make(chan string, 1)
	elsewhere := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		received <- r.Header.Get("Authorization")
		http.NotFound(w, r)
	}))
	defer elsewhere.Close()
	host := httptest.NewTLSServer(http.RedirectHandler(elsewhere.URL, http.StatusTemporaryRedirect))
	defer host.Close()

	c, err := github.New(github.Config{Hostname: host.Listener.Addr().String(), User: "u", Token: "t", WebhookSecret: "s", HTTPClient: host.Client()})
	check(t, err)
	_, err = c.Pull(t.Context(), forge.PullRef{Repo: forge.Repo{Owner: "o", Name: "r"}, Number: 1})
	_ = forgetest.WantAPIError(t, err, http.StatusNotFound, false)
	if got := <-received; got != "" {
		t.Errorf("the other host received %q", got)
	}
}
