package proc

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func TestJail(t *testing.T) {
	for _, mode := range []Mode{Required, Landlock, Off} {
		t.Run(string(mode), func(t *testing.T) {
			root := t.TempDir()
			write(t, root, "data/db", "data/mine/f", "data/theirs/f", "data/bin/tool", "etc/config", "etc/script", "keys/k",
				"home/.gitconfig", "home/.aws/config", "home/.aws/private", "home/notes", "shared/f")
			if err := os.Symlink("data", filepath.Join(root, "alias")); err != nil {
				t.Fatal(err)
			}
			s := open(t, Config{
				Mode:         mode,
				Environ:      []string{"R=" + root, "HOME=" + root + "/home"},
				Hidden:       []string{root + "/alias", root + "/etc/config"},
				PrivatePaths: []string{root + "/keys", root + "/home/.aws/private"},
				Readable:     []string{root + "/data/bin"},
				Writable:     []string{root + "/shared"},
			})
			other, err := s.sandbox.Open()
			if err != nil {
				t.Fatal(err)
			}
			defer other.Close()
			tree := root + "/data/mine"
			for _, allowed := range []string{
				"cat f $R/etc/script $R/data/bin/tool ~/notes ~/.aws/config /proc/self/status",
				"mkdir a b && touch a/x && mv a/x b/ && mv b/x $TMPDIR && touch $R/shared/new ~/.aws/new",
				"git config --global user.name me && ls $R/etc",
			} {
				if out, err := sh(t, s, tree, allowed); err != nil {
					t.Errorf("%s: %v: %s", allowed, err, out)
				}
			}
			for _, probe := range []string{
				"cat $R/data/db", "cat $R/alias/db", "cat $R/data/theirs/f", "ls $R/data/theirs", "cat $R/etc/config",
				"cat $R/keys/k", "cat ~/.aws/private", "ln $R/data/db stolen", "ls " + other.TempDir(),
				"touch $R/data/bin/new", "mv $R/data/mine $R/data/moved",
				fmt.Sprintf("cat /proc/%d/environ", os.Getpid()),
				fmt.Sprintf("kill -0 %d", os.Getpid()), "kill -0 $PPID",
			} {
				if out, err := sh(t, s, tree, probe); (err == nil) != (mode == Off) {
					t.Errorf("%s: %v: %.200s", probe, err, out)
				}
				_ = os.Rename(root+"/data/moved", tree)
			}
			// Where these succeed in a sandbox, they must change only the session's copy.
			_, _ = sh(t, s, tree, "echo x >>~/notes; truncate -s0 $R/etc/script")
			for _, name := range []string{"home/.gitconfig", "home/notes", "etc/script"} {
				if got, _ := os.ReadFile(filepath.Join(root, name)); (string(got) != "# text\n") != (mode == Off) {
					t.Errorf("the server's %s holds %q", name, got)
				}
			}

			p, err := s.Privileged(nil, []string{root + "/keys/k"})
			if err != nil {
				t.Fatal(err)
			}
			defer p.Close()
			if out, err := sh(t, p, tree, "cat $R/keys/k"); err != nil {
				t.Errorf("pass_paths: %v: %s", err, out)
			}
			if _, err := s.Privileged(nil, []string{root + "/data"}); err == nil {
				t.Error("pass_paths opened the data directory")
			}
		})
	}
}

func TestWritablePathCannotHoldAHiddenOne(t *testing.T) {
	root := t.TempDir()
	write(t, root, "data/db")
	_, err := New(Config{Temp: t.TempDir(), Hidden: []string{root + "/data"}, Writable: []string{root}})
	if err == nil || !strings.Contains(err.Error(), "narrower") {
		t.Errorf("New = %v", err)
	}
}

func TestDaemonInItsOwnSessionIsKilled(t *testing.T) {
	inEachMode(t, func(t *testing.T, mode Mode) {
		s := open(t, Config{Mode: mode})
		pid, err := sh(t, s, t.TempDir(), `setsid sh -c 'echo $$; exec sleep 600 >/dev/null 2>&1' &`)
		if err != nil || !alive(t, s, pid) {
			t.Fatalf("after the step: %q, %v", pid, err)
		}
		if err := s.Close(); err != nil || alive(t, s, pid) {
			t.Errorf("after Close (%v) the daemon lives", err)
		}
	})
}
