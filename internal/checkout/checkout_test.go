package checkout_test

import (
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/checkout"
	"github.com/sluice-tf/sluice/internal/forge"
)

func sh(t *testing.T, dir, script string) string {
	t.Helper()
	cmd := exec.Command("sh", "-ec", `git() { command git -c user.name=t -c user.email=t@localhost "$@"; }; `+script)
	cmd.Dir = dir
	out, err := cmd.CombinedOutput()
	if err != nil {
		t.Fatalf("%s: %v: %s", script, err, out)
	}
	return strings.TrimSpace(string(out))
}

func pull() forge.PullRef {
	return forge.PullRef{Repo: forge.Repo{Host: "forge", Owner: "acme", Name: "blue"}, Number: 1}
}

func TestTreeFollowsTheHeadAndTrustsNothingInIt(t *testing.T) {
	origin, outside := t.TempDir(), t.TempDir()
	sh(t, origin, `git init -qb main; mkdir app; echo 1 >app/a; echo 1 >gone; echo 1 >same; git add .; git commit -qm 1; git checkout -qb work`)
	c := checkout.NewCache(t.TempDir(), os.Environ()).For(pull())
	checkOut := func() string {
		head, base, err := c.Fetch(t.Context(), forge.Remote{URL: origin}, sh(t, origin, "git rev-parse work"), "main")
		if err != nil {
			t.Fatal(err)
		}
		tree, err := c.Tree(t.Context(), "default", checkout.Revision{Commit: head, Branch: "work", BaseBranch: "main", BaseCommit: base})
		if err != nil {
			t.Fatal(err)
		}
		defer tree.Close()
		return tree.Path(".")
	}

	sh(t, checkOut(), `echo state >untracked; echo edited >same; rm -r app .git; ln -s `+outside+` app; ln -s `+outside+` .git`)
	sh(t, origin, `echo 2 >app/a; git rm -q gone; git commit -qam 2`)
	got := sh(t, checkOut(), `cat app/a same untracked; git branch --show-current; git status --short; git diff --name-only origin/main`)
	if want := "2\n1\nstate\nwork\n?? untracked\napp/a\ngone"; got != want {
		t.Errorf("the tree shows:\n%s\nwant:\n%s", got, want)
	}
	if written, _ := filepath.Glob(outside + "/*"); written != nil {
		t.Errorf("git wrote %q, through a link", written)
	}
	if err := c.Remove(t.Context()); err != nil || c.Current("default") != "" {
		t.Errorf("after Remove (%v) the tree is there", err)
	}
}

func TestFetchHonoursTheProxyAndKeepsTheTokenOutOfErrors(t *testing.T) {
	asked := make(chan string, 8)
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		_, password, _ := r.BasicAuth()
		asked <- r.Host + " " + password
		http.Error(w, "refused "+password, http.StatusForbidden)
	}))
	defer proxy.Close()
	c := checkout.NewCache(t.TempDir(), []string{"PATH=" + os.Getenv("PATH"), "http_proxy=" + proxy.URL}).For(pull())
	_, _, err := c.Fetch(t.Context(), forge.Remote{URL: "http://forge.invalid/acme/blue.git", User: "bot", Password: "forge-token"}, "main", "")
	if err == nil || !strings.Contains(err.Error(), "refused [masked:forge token]") || len(asked) == 0 || <-asked != "forge.invalid forge-token" {
		t.Errorf("Fetch = %v", err)
	}
}
