package store

import (
	"log/slog"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/db/dbtest"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/queue"
)

func check(t testing.TB, err error) {
	t.Helper()
	dbtest.Check(t, err)
}

func must[T any](value T, err error) func(testing.TB) T { return dbtest.Must(value, err) }

func pull(n int) forge.PullRef { return pullOf("blue", n) }

func pullOf(repo string, n int) forge.PullRef {
	return forge.PullRef{Repo: forge.Repo{Host: "forge:3000", Owner: "Acme", Name: repo}, Number: n}
}

type site struct{ dbtest.Site }

// open opens the store of a server in the site's data directory.
func (s site) open() *Store {
	store, _ := s.openWithQueue()
	return store
}

func (s site) openWithQueue() (*Store, *queue.Queue) {
	s.Helper()
	database, keyFile := s.Open(), ""
	if s.Postgres != nil {
		keyFile = filepath.Join(s.Config.Dir, "encryption.key")
		check(s, os.WriteFile(keyFile, []byte(strings.Repeat("key ", 10)), 0o600))
	}
	q := must(queue.New(database, queue.Config{Log: slog.New(slog.DiscardHandler)}))(s)
	return New(database, must(LoadKey(keyFile, s.Config))(s), q.Commands()), q
}

// beside returns a second server's store where there can be one, and else the first.
func (s site) beside(first *Store) *Store {
	if s.Postgres == nil {
		return first
	}
	return site{s.Elsewhere()}.open()
}

// expectQueued checks the kind and payload of every stored command.
func (s site) expectQueued(store *Store, want ...string) {
	s.Helper()
	type command struct{ kind, payload string }
	var got []string
	for _, c := range must(db.Fetch(s.Context(), store.db, func(c *command) []any { return []any{&c.kind, &c.payload} }, `SELECT kind, payload FROM commands ORDER BY id`))(s) {
		got = append(got, c.kind+" "+c.payload)
	}
	if strings.Join(got, "; ") != strings.Join(want, "; ") {
		s.Errorf("queued %q, want %q", got, want)
	}
}

// TestBothDatabases holds SQLite and PostgreSQL to one contract.
func TestBothDatabases(t *testing.T) {
	t.Parallel()
	tests := map[string]func(dbtest.Site){}
	for name, test := range map[string]func(site){
		"locks pass to the first waiter":   locksPassToTheFirstWaiter,
		"crossed claims do not deadlock":   crossedClaimsDoNotDeadlock,
		"dormant pull requests are found":  dormantPullsAreFound,
		"plans are sealed to their place":  plansAreSealedToTheirPlace,
		"a reset keeps policy approvals":   resetKeepsPolicyApprovals,
		"applied secrets are remembered":   appliedSecretsAreRemembered,
		"jobs and logs":                    jobsAndLogs,
		"freeze and audit":                 freezeAndAudit,
		"audit filters pick":               auditFiltersPick,
		"lists keep to their repositories": listsKeepToTheirRepos,
		"a set's jobs are found far back":  jobsOfASetAreFoundFarBack,
		"retention":                        retentionDeletes,
		"every format opens":               everyFormatOpens,
		"signing keys":                     signingKeysAreSharedAndSealed,
		"a drift slot is queued once":      driftSlotIsQueuedOnce,
		"projects gather their records":    projectsGatherTheirRecords,
		"keys rotate":                      keysRotate,
	} {
		tests[name] = func(s dbtest.Site) { test(site{s}) }
	}
	dbtest.Both(t, tests)
}
