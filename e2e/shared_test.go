package e2e

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge/gitea/giteatest"
	"github.com/sluice-tf/sluice/internal/testbed"
)

// shared holds the servers that are slow to start. Each is started for the
// first test that needs it, and stopped by TestMain.
var shared struct { //nolint:gochecknoglobals // TestMain has no other way to hand the tests anything
	gitea    lazy[*giteatest.World]
	postgres lazy[*testbed.Postgres]
}

type lazy[T any] struct {
	once  sync.Once
	value T
	err   error
	stop  func()
}

func (l *lazy[T]) get(t *testing.T, start func() (T, error), stop func(T)) T {
	t.Helper()
	l.once.Do(func() {
		if l.value, l.err = start(); l.err == nil {
			l.stop = func() { stop(l.value) }
		}
	})
	return must(l.value, l.err)(t)
}

func (l *lazy[T]) close() {
	if l.stop != nil {
		l.stop()
	}
}

// giteaOrg is the shared Gitea, and the organisation that one test has there.
type giteaOrg struct {
	*giteatest.World
	org string
}

func gitea(t *testing.T) giteaOrg {
	start := func() (*giteatest.World, error) {
		return giteatest.Start(context.Background(), os.Getenv(binaryVariable)+"-gitea") // in the directory that TestMain removes
	}
	return giteaOrg{shared.gitea.get(t, start, (*giteatest.World).Stop), unique("acme-")}
}

// sharedPostgres is for a test that does not crash it.
func sharedPostgres(t *testing.T) *testbed.Postgres {
	start := func() (*testbed.Postgres, error) { return testbed.StartPostgres(context.Background()) }
	return shared.postgres.get(t, start, (*testbed.Postgres).Remove)
}

func unique(prefix string) string { return prefix + strings.ToLower(rand.Text()[:8]) }
