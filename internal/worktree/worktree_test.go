package worktree_test

import (
	"errors"
	"io/fs"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/worktree"
)

func TestHostileNames(t *testing.T) {
	dir, outside := t.TempDir(), t.TempDir()+"/secret"
	err := errors.Join(
		os.WriteFile(outside, []byte("theirs"), 0o600),
		os.WriteFile(dir+"/file", []byte("ours"), 0o600),
		os.WriteFile(dir+"/big", make([]byte, 1025), 0o600),
		os.Symlink("file", dir+"/inside"),
		os.Symlink(outside, dir+"/out"),
		syscall.Mkfifo(dir+"/pipe", 0o600),
	)
	if err != nil {
		t.Fatal(err)
	}
	tree, err := worktree.Open(dir)
	if err != nil {
		t.Fatal(err)
	}
	defer tree.Close()

	if data, err := tree.ReadFile("inside", 1024); string(data) != "ours" {
		t.Errorf("a link that stays inside: %q, %v", data, err)
	}
	if _, err := tree.ReadFile("none", 1024); !errors.Is(err, fs.ErrNotExist) {
		t.Errorf("a missing file: %v", err)
	}
	for name, want := range map[string]string{"out": "leads out", "../x": "leads out", "pipe": "not a regular file", "big": "limit of 1 KiB"} {
		if _, err := tree.ReadFile(name, 1024); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: %v, want %q", name, err, want)
		}
	}
	if _, err := tree.ReadDir("pipe"); err == nil {
		t.Error("listed a pipe")
	}
	if err := tree.WriteFile("out", []byte("new")); err != nil {
		t.Fatal(err)
	}
	if data, _ := os.ReadFile(outside); string(data) != "theirs" {
		t.Error("wrote through a link")
	}
}
