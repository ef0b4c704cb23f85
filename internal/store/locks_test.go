package store

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/db"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/queue"
)

func project(dir string) config.Key { return config.Key{Dir: dir, Workspace: "default"} }

// claim asks for the projects whose directories are the letters of dirs, and checks what blocks them.
func (s site) claim(store *Store, ref forge.PullRef, dirs, want string) {
	s.Helper()
	c := Claim{Pull: forge.Pull{PullRef: ref}, User: "dana", Resume: func(config.Key) []byte { return fmt.Append(nil, "resume ", ref.Number) }}
	for _, dir := range dirs {
		c.Keys = append(c.Keys, project(string(dir)))
	}
	var got []string
	for key, b := range must(store.Acquire(s.Context(), c))(s) {
		text := fmt.Sprintf("%s: #%d, place %d", key.Dir, b.Holder.Pull, b.Place)
		if b.Yielded {
			text += ", yielded"
		}
		if b.Stuck {
			text += ", stuck"
		}
		got = append(got, text)
	}
	if slices.Sort(got); strings.Join(got, "; ") != want {
		s.Errorf("#%d asked for %s: %q, want %q", ref.Number, dirs, got, want)
	}
}

func locksPassToTheFirstWaiter(s site) {
	store, otherCase := s.open(), pull(2)
	otherCase.Repo.Owner = "acme"
	s.claim(store, pull(1), "ab", "")
	s.claim(store, otherCase, "a", "a: #1, place 1")
	s.claim(store, pull(3), "abc", "a: #1, place 2; b: #1, place 1")
	s.claim(store, pull(2), "a", "a: #1, place 1")
	s.claim(store, pullOf("green", 4), "a", "")
	call := must(store.Acquire(s.Context(), Claim{Pull: forge.Pull{PullRef: pull(0)}, Keys: []config.Key{project("a")}}))(s)
	locks := must(store.Locks(s.Context()))(s)
	if call[project("a")].Holder.Pull != 1 || len(locks) != 4 || len(locks[0].Waiters) != 2 || locks[0].Ref() != pull(1) {
		s.Errorf("a claim that does not wait got %+v, and the locks are %+v", call, locks)
	}

	for _, dir := range []string{"caf\xe9", "a\x00"} {
		if _, err := store.Acquire(s.Context(), Claim{Pull: forge.Pull{PullRef: pull(1)}, Keys: []config.Key{project(dir)}}); err == nil {
			s.Errorf("%q, which cannot be stored as it is, was locked", dir)
		}
	}

	check(s, store.Unlock(s.Context(), pull(2), project("a"), project("b")))
	s.claim(store, pull(3), "a", "a: #1, place 1")
	check(s, store.Unlock(s.Context(), pull(1), project("a"), project("b")))
	s.expectQueued(store, "unblocked resume 3")

	check(s, store.SavePlan(s.Context(), pull(3), Plan{Key: project("a"), State: Planned, Command: 1}, Sealed{}))
	check(s, store.db.Write(s.Context(), func(t *db.Tx) { store.ClearResumes(t, pull(3), 1) }))
	if locks = must(store.LocksOf(s.Context(), pull(3)))(s); locks[0].Resume != nil || !locks[1].Held || locks[1].Resume == nil {
		s.Errorf("after the plan of a: %+v", locks)
	}
}

func crossedClaimsDoNotDeadlock(s site) {
	store := s.open()
	s.claim(store, pull(1), "a", "")
	s.claim(store, pull(2), "bc", "")
	check(s, store.SavePlan(s.Context(), pull(2), Plan{Key: project("b"), State: Planned}, Sealed{File: []byte("plan")}))
	s.claim(store, pull(1), "b", "b: #2, place 1")
	s.claim(store, pull(2), "a", "a: #1, place 1; b: #1, place 1, yielded")
	s.expectQueued(store, "unblocked resume 1")
	if plans := must(store.Plans(s.Context(), pull(2)))(s); plans[0].State != Waiting {
		s.Errorf("the plan whose lock was given up is %s", plans[0].State)
	}

	s.claim(store, pull(3), "x", "")
	s.claim(store, pull(4), "y", "")
	if store.BeginApply(s.Context(), 1, pull(2), project("b")) == nil {
		s.Error("an apply began with no lock and no plan")
	}
	must(store.Acquire(s.Context(), Claim{Pull: forge.Pull{PullRef: pull(4)}, Keys: []config.Key{project("y")}, Changes: true}))(s)
	s.claim(store, pull(3), "y", "y: #4, place 1")
	s.claim(store, pull(4), "x", "x: #3, place 1, stuck")
}

func dormantPullsAreFound(s site) {
	store, ctx := s.open(), s.Context()
	s.claim(store, pull(1), "a", "")
	s.claim(store, pull(2), "b", "")
	check(s, store.SavePlan(ctx, pull(3), Plan{Key: project("c")}, Sealed{}))
	for _, n := range []int{1, 2, 4} {
		must(store.commands.Enqueue(ctx, queue.Submission{EventID: fmt.Sprint(n), Subject: SubjectOf(pull(n)), Payload: []byte("{}")}))(s)
	}
	s.Exec(store.db, `UPDATE commands SET received_at = 1 WHERE pull <> 2`)
	if got := must(store.Dormant(ctx, time.Hour))(s); len(got) != 2 || got[0].Subject != SubjectOf(pull(3)) || got[1] != (Dormant{SubjectOf(pull(1)), time.UnixMicro(1).UTC()}) {
		s.Errorf("dormant: %v", got)
	}
}

// Whatever pull requests claim and in whatever order, one of them waits for no one.
func TestWaitersAlwaysDrain(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	for round := range 300 {
		all := waiters{}
		for range 30 {
			me := random.IntN(6)
			for range 1 + random.IntN(3) {
				if key := project(string(rune('a' + random.IntN(5)))); all.place(key, me) < 0 {
					all[key] = append(all[key], Lock{Pull: me})
				}
			}
			if moved := all.breakDeadlock(me); len(moved) > len(all) {
				t.Fatalf("round %d: moved %v", round, moved)
			}
		}
		for left := []int{0, 1, 2, 3, 4, 5}; len(left) > 0; {
			i := slices.IndexFunc(left, func(pull int) bool {
				return !slices.ContainsFunc(all.keys(), func(key config.Key) bool { return all.place(key, pull) > 0 })
			})
			if i < 0 {
				t.Fatalf("round %d: each of %v waits: %v", round, left, all)
			}
			for key, line := range all {
				all[key] = slices.DeleteFunc(line, func(l Lock) bool { return l.Pull == left[i] })
			}
			left = slices.Delete(left, i, i+1)
		}
	}
}
