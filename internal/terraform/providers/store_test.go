package providers

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"syscall"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/internal/worktree"
)

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// packageOf returns a tree with a package in the directory p.
func packageOf(t *testing.T, content string) *worktree.Tree {
	tree, err := worktree.Open(t.TempDir())
	check(t, err)
	t.Cleanup(func() { _ = tree.Close() })
	check(t, errors.Join(tree.MkdirAll("p"), tree.WriteFile("p/terraform-provider-a", []byte(content))))
	return tree
}

func locked(hashes ...string) terraform.Locked {
	return terraform.Locked{Address: "example.com/acme/a", Version: "1.0.0", Hashes: hashes}
}

func TestWhatATeamBringsServesOnlyItsOwnPins(t *testing.T) {
	store := New(t.TempDir())
	client := func(repo string) Client {
		return Client{Store: store, LinkDir: t.TempDir(), Repo: repo, CLIConfig: "s", Fetch: func(context.Context, terraform.Locked, func(Files, string) error) error {
			return errors.New("unauthorised")
		}}
	}
	blue, err := client("blue").Add(packageOf(t, "blue's"), "p")
	check(t, err)
	forked, err := client("").Add(packageOf(t, "a fork's"), "p")
	check(t, err)
	for _, tt := range []struct {
		repo, hash string
		want       bool
	}{
		{"blue", blue.Hash, true}, {"blue", "zh:00", false}, {"green", blue.Hash, false}, {"", blue.Hash, false}, {"", forked.Hash, false}, {"blue", forked.Hash, false},
	} {
		if _, got := client(tt.repo).Find(t.Context(), locked(tt.hash)); got != tt.want {
			t.Errorf("%+v: got %v", tt, got)
		}
	}
	if offers := client("blue").LinkPublic(t.TempDir()); len(offers) > 0 {
		t.Errorf("offered %v", offers)
	}
}

func TestOnlyPlainFilesAreTaken(t *testing.T) {
	c := Client{Store: New(t.TempDir()), LinkDir: t.TempDir(), Repo: "blue"}
	private, err := c.Add(packageOf(t, "private"), "p")
	check(t, err)
	for name, spoil := range map[string]func(*worktree.Tree) error{
		"link to a package": func(tree *worktree.Tree) error { return tree.Symlink(private.Dir, "p") },
		"link to a file":    func(tree *worktree.Tree) error { return tree.Symlink(private.Dir+"/terraform-provider-a", "p/x") },
		"pipe":              func(tree *worktree.Tree) error { return syscall.Mkfifo(tree.Path("p/x"), 0o600) },
		"huge":              func(tree *worktree.Tree) error { return os.Truncate(tree.Path("p/terraform-provider-a"), 5<<30) },
		"empty":             func(tree *worktree.Tree) error { return tree.Remove("p/terraform-provider-a") },
	} {
		tree := packageOf(t, "x")
		check(t, spoil(tree))
		if _, err := c.Add(tree, "p"); err == nil {
			t.Errorf("%s: it was taken", name)
		}
	}
}

func TestADamagedPackageIsReplaced(t *testing.T) {
	c := Client{Store: New(t.TempDir()), LinkDir: t.TempDir()}
	pkg, err := c.Add(packageOf(t, "sound"), "p")
	check(t, err)
	file := filepath.Join(pkg.Dir, "terraform-provider-a")
	check(t, errors.Join(os.Chmod(file, 0o600), os.Truncate(file, 1)))
	_, err = c.Add(packageOf(t, "sound"), "p")
	if got, _ := os.ReadFile(file); err != nil || string(got) != "sound" {
		t.Errorf("got %q, %v", got, err)
	}
}

func TestUnusedPackagesAreFreed(t *testing.T) {
	store := New(t.TempDir())
	open, closed := Client{Store: store, LinkDir: t.TempDir(), Repo: "blue"}, Client{Store: store, LinkDir: t.TempDir(), Repo: "blue"}
	_, err := open.Add(packageOf(t, "in use"), "p")
	check(t, err)
	_, err = closed.Add(packageOf(t, "unused"), "p")
	check(t, errors.Join(err, os.RemoveAll(closed.LinkDir)))
	for _, tt := range []struct{ days, want int }{{13, 2}, {15, 1}} {
		store.sweep(time.Now().AddDate(0, 0, tt.days))
		packages, _ := os.ReadDir(filepath.Join(store.dir, "packages"))
		marks, _ := os.ReadDir(filepath.Join(store.dir, repoIndex))
		if len(packages) != tt.want || len(marks) != tt.want {
			t.Errorf("after %d days there are %d packages and %d marks, not %d", tt.days, len(packages), len(marks), tt.want)
		}
	}
}
