package command

import (
	"context"
	"log/slog"
	"testing"

	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/store"
)

// onePull is a forge with one open pull request.
type onePull struct {
	forge.Forge
	base   string
	merged bool
}

func (f *onePull) CommentLimit() int { return 1 << 16 }

func (f *onePull) Pull(context.Context, forge.PullRef) (forge.Pull, error) {
	return forge.Pull{Open: true, BaseBranch: f.base}, nil
}

func (f *onePull) Merge(context.Context, forge.Pull, forge.MergeOptions) error {
	f.merged = true
	return nil
}

func TestAutomergeKeepsToTheBaseThatWasPlanned(t *testing.T) {
	log := slog.New(slog.DiscardHandler)
	db, err := store.Open(t.Context(), store.Config{Dir: t.TempDir(), Workers: 1, Log: log})
	if err != nil {
		t.Fatal(err)
	}
	defer db.Close()
	s := &Service{Store: db, Comments: comment.NewRenderer(comment.Style{}), Log: log}
	for base, want := range map[string]bool{"main": true, "release": false} {
		f := &onePull{base: base}
		if err := s.merge(t.Context(), Host{Forge: f}, forge.PullRef{}, merge{BaseBranch: "main"}); err != nil || f.merged != want {
			t.Errorf("with the base at %s: merged = %t, %v", base, f.merged, err)
		}
	}
}
