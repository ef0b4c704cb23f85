package forge_test

import (
	"context"
	"errors"
	"net/http"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/sluice-tf/sluice/internal/forge"
)

func TestRepoValidate(t *testing.T) {
	for repo, want := range map[forge.Repo]bool{
		{Owner: "acme", Name: ".github"}:       true,
		{Owner: "acme/sub.group", Name: "a-b"}: true,
		{Owner: "", Name: "r"}:                 false,
		{Owner: "o", Name: ""}:                 false,
		{Owner: "o", Name: "."}:                false,
		{Owner: "o", Name: "a..b"}:             false,
		{Owner: "o", Name: "a/b"}:              false,
		{Owner: "o", Name: "a\x00"}:            false,
		{Owner: "o", Name: "\xff"}:             false,
		{Owner: "/o", Name: "r"}:               false,
		{Owner: "o//p", Name: "r"}:             false,
		{Owner: "o/..", Name: "r"}:             false,
	} {
		if err := repo.Validate(); (err == nil) != want {
			t.Errorf("%q: got %v, want valid to be %t", repo.FullName(), err, want)
		}
	}
}

func TestIsCommit(t *testing.T) {
	a := strings.Repeat("a", 19)
	for s, want := range map[string]bool{
		a + "09" + a:            true,
		strings.Repeat("f", 64): true,
		a + " 0" + a:            false,
		a + "FF" + a:            false,
		a:                       false,
		"":                      false,
	} {
		if forge.IsCommit(s) != want {
			t.Errorf("IsCommit(%q) is not %t", s, want)
		}
	}
}

func TestStatusFit(t *testing.T) {
	fits := forge.Status{Context: strings.Repeat("é", 20), Description: "ééééé"}
	if got := fits.Fit(20, 5); got != fits {
		t.Errorf("got %+v, want it unchanged", got)
	}
	// The digest starts that of `printf abcdefghijklmnopqrstuvwxyz | sha256sum`.
	got := forge.Status{Context: "abcdefghijklmnopqrstuvwxyz", Description: "éééééé"}.Fit(20, 5)
	if want := (forge.Status{Context: "abcdefg-71c480df93d6", Description: "éé..."}); got != want {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestRetryAfter(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		inAMinute := time.Now().Add(time.Minute).UTC().Format(http.TimeFormat)
		for value, want := range map[string]time.Duration{"": 0, "soon": 0, "0": time.Second, "30": 30 * time.Second, inAMinute: time.Minute} {
			if got := forge.RetryAfter(http.Header{"Retry-After": {value}}); got != want {
				t.Errorf("%q: got %s, want %s", value, got, want)
			}
		}
	})
}

func TestPollEnds(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		never := func() (bool, error) { return false, nil }
		start := time.Now()
		if err := forge.Poll(t.Context(), never); err != nil || time.Since(start) != 6300*time.Millisecond {
			t.Errorf("got %v after %s on the fake clock", err, time.Since(start))
		}
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		if err := forge.Poll(ctx, never); !errors.Is(err, context.DeadlineExceeded) {
			t.Errorf("got %v, want the context's error", err)
		}
	})
}
