package e2e

import (
	"cmp"
	"context"
	"database/sql"
	"fmt"
	"math/rand/v2"
	"net/http"
	"os"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/sluice-tf/sluice/internal/db/dbtest"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/testbed"
)

// chaosWorkflow keeps a ledger of applies. Each plan is a random number, and an
// apply writes its end however it ends. It does not end while $SHARED/hold exists.
// Merges and drift checks each have a repository and a ledger of their own.
const chaosWorkflow = `
repos:
  - {id: 127.0.0.1/acme/merging, workflow: merging, apply_on: merge}
  - {id: 127.0.0.1/acme/drifting, workflow: drifting, drift: {schedule: "@every 4s"}}
workflows:
  merging:
    apply: {steps: [run: 'echo "start $REPO_REL_DIR $PULL_NUM" >>"$SHARED/merges"; sleep 0.8', apply]}
  drifting:
    plan:
      steps:
        - run: |
            note() { echo "$1 drifting $(od -An -N8 -tx8 /dev/urandom)" >>"$SHARED/checks"; }
            trap 'exit 1' INT TERM PIPE
            trap 'note end' EXIT
            note start; sleep 0.8; echo "No changes. None."
  default:
    plan: {steps: [{run: 'od -An -N8 -tx8 /dev/urandom >"$PLANFILE"; sleep 0.3; echo planned'}]}
    apply:
      steps:
        - run: |
            read -r plan <"$PLANFILE"
            note() { echo "$1 $BASE_REPO_NAME/$REPO_REL_DIR $plan $DIR" >>"$SHARED/ledger"; }
            trap 'exit 1' INT TERM PIPE
            trap 'note end' EXIT
            note start; sleep 0.8
            while [ -e "$SHARED/hold" ]; do sleep 0.1; done
            echo "applied $plan"
`

// chaos is a cluster under strain.
type chaos struct {
	*testing.T
	cluster
	seed  uint64
	db    *sql.DB
	hooks []string // the servers' addresses, which outlast them

	sent, repeats, kills, restarts atomic.Int64
}

// chaosLoad is the size of a run.
type chaosLoad struct {
	pulls, commands int
	// padding is the number of `atlantis help` comments after each other command.
	// They pass through the whole queue, at a small part of a plan's cost.
	padding int
}

// chosenLoad returns the short run's load, unless COMMANDS asks for another.
func chosenLoad(t *testing.T) chaosLoad {
	const unpadded = 300 // about a minute's work
	commands := must(strconv.Atoi(cmp.Or(os.Getenv("COMMANDS"), "36")))(t)
	switch {
	case commands < 1 || commands > 100_000:
		t.Fatal("COMMANDS must be from 1 to 100000")
	case commands > unpadded:
		return chaosLoad{pulls: 48, commands: commands, padding: min((commands-1)/unpadded, 9)}
	}
	return chaosLoad{pulls: min((commands+5)/6, 30), commands: commands}
}

// TestChaos sends commands to three servers while they are killed, PostgreSQL
// crashes, deliveries repeat and a tenth of forge calls fail. It runs once for
// each number in SEED. A seed fixes each actor's choices, but not how they
// interleave. `make chaos` sets SEED and COMMANDS.
func TestChaos(t *testing.T) {
	t.Parallel()
	load := chosenLoad(t)
	for seed := range strings.FieldsSeq(cmp.Or(os.Getenv("SEED"), "0")) {
		t.Run("seed "+seed, func(t *testing.T) { runChaos(t, load, must(strconv.ParseUint(seed, 10, 64))(t)) })
	}
}

func runChaos(t *testing.T, load chaosLoad, seed uint64) {
	const takeover = 5 * time.Second
	world, start := github(t), time.Now()
	c := &chaos{T: t, seed: seed, cluster: startClusterOn(t, dbtest.StartPostgres(t), 3, site{world: world, repos: chaosWorkflow, flags: []string{"--takeover-after=" + takeover.String(), "--workers=4"}})}
	c.db = must(sql.Open("pgx", c.url))(t)
	defer c.db.Close()
	for _, s := range c.sites {
		c.hooks = append(c.hooks, s.start(t).url("/events"))
	}
	relay := startRelay(t, c.deliverer())
	var repos []forge.Repo
	for i := range (load.pulls + 5) / 6 {
		repos = append(repos, must(world.CreateRepo("acme", fmt.Sprint("team", i), files{"README.md": ""}, relay))(t))
	}
	certain := c.killDuringApply(must(world.CreateRepo("acme", "certain", files{"README.md": ""}, relay))(t))
	merging := must(world.CreateRepo("acme", "merging", files{"README.md": ""}, relay))(t)
	drifting := must(world.CreateRepo("acme", "drifting", files{"main.tf": ""}, ""))(t)
	merges := []*pull{c.merge(merging, 0)} // before the faults, so that one is certain to be applied
	world.FailAtRandom(0.1, c.seed)

	var authors sync.WaitGroup
	authors.Go(func() {
		for n := range min(load.commands/30, 20) {
			merges = append(merges, c.merge(merging, n+1))
		}
	})
	threads := make([]*pull, load.pulls)
	for i := range threads {
		share := (load.commands + i) / load.pulls // the shares add up to load.commands
		authors.Go(func() { threads[i] = c.author(repos[i/6], i, share, load.padding) })
	}
	storm, calm := context.WithCancel(t.Context())
	go func() { authors.Wait(); calm() }()
	c.wreak(storm, takeover)

	c.sites[0].until("all work is done", func() bool {
		return c.count(`SELECT (SELECT count(*) FROM commands WHERE finished_at IS NULL) + (SELECT count(*) FROM messages) + (SELECT count(*) FROM leases)`) == 0
	})
	t.Logf("seed %d, %s: %d commands on %d pull requests; %d repeated deliveries, %d servers killed, %d crashes of PostgreSQL",
		c.seed, time.Since(start).Round(time.Second), c.sent.Load(), load.pulls+1, c.repeats.Load(), c.kills.Load(), c.restarts.Load())
	c.checkAnswers(append(threads, certain))
	// killDuringApply makes two. A long run must also have one among the random faults.
	if applies := c.checkLedger("ledger"); applies < 2 || applies == 2 && c.sent.Load() >= 300 {
		c.Error("too little was applied to show that nothing is applied twice")
	}
	c.checkMerges(merges)
	c.checkSlots(drifting)
}

func (c *chaos) random(actor int) *rand.Rand { return rand.New(rand.NewPCG(c.seed, uint64(actor))) }

// count returns -1 while the database is away.
func (c *chaos) count(query string, args ...any) (n int) {
	if c.db.QueryRowContext(c.Context(), query, args...).Scan(&n) != nil {
		return -1
	}
	return n
}

// deliverer tries servers until one acknowledges a webhook, and sends one in five again.
func (c *chaos) deliverer() func(delivery) int {
	random := c.random(-1) // the forge delivers one at a time
	return func(d delivery) int {
		for times := 1 + random.IntN(5)/4; times > 0 && c.Context().Err() == nil; {
			if d.send(c.hooks[random.IntN(len(c.hooks))]) != http.StatusOK {
				time.Sleep(20 * time.Millisecond)
			} else if times--; times > 0 {
				c.repeats.Add(1)
			}
		}
		return http.StatusOK
	}
}

// killDuringApply kills a server in the middle of an apply, and then has another
// apply finish. It runs before the random faults begin, so that every run has both.
func (c *chaos) killDuringApply(repo forge.Repo) *pull {
	shared := c.sites[0]
	p := shared.open(repo, "work", files{"p0/main.tf": ""})
	p.expect("planned")
	shared.write("shared/hold", "")
	p.say("atlantis apply")
	victim := c.serverIn(shared.untilWritten("shared/ledger"))
	if victim == nil {
		c.Fatalf("the ledger names no server: %s", shared.read("shared/ledger"))
	}
	_ = victim.server.Stop(syscall.SIGKILL)
	c.kills.Add(1)
	victim.start(c.T)
	p.expect("Apply was cut off")
	shared.until("the apply has died with its server", func() bool { return strings.Contains(shared.read("shared/ledger"), "end ") })

	check(c.T, os.Remove(shared.path("shared/hold")))
	p.say("atlantis plan").expect("planned")
	p.say("atlantis apply").expect("Ran Apply", "applied ", "!failed")
	c.sent.Add(4)
	return p
}

// author opens a pull request on two of a repository's ten projects, and sends
// it commands, sometimes without waiting for an answer.
func (c *chaos) author(repo forge.Repo, actor, commands, padding int) *pull {
	random := c.random(actor)
	dirs := random.Perm(10)[:2]
	change := func() files {
		text := fmt.Sprint("# ", random.Uint64())
		return files{fmt.Sprint("p", dirs[0], "/main.tf"): text, fmt.Sprint("p", dirs[1], "/main.tf"): text}
	}
	p := c.sites[0].open(repo, fmt.Sprint("work", actor), change())
	for i := 1; i < commands; i++ {
		if i%(padding+1) != 0 {
			p.say("atlantis help")
			continue
		}
		if time.Sleep(time.Duration(random.IntN(1000)) * time.Millisecond); random.IntN(4) > 0 {
			_ = testbed.Until(c.Context(), func() (bool, error) { // the next command is welcome either way
				time.Sleep(200 * time.Millisecond)
				return c.count(`SELECT (SELECT count(*) FROM commands WHERE repo = $1 AND pull = $2 AND finished_at IS NULL)
					+ (SELECT count(*) FROM messages WHERE repo = $1 AND pull = $2 AND lane = 'comments')`, repo.ID(), p.Ref.Number) == 0, nil
			})
		}
		switch n := random.IntN(20); {
		case n < 3:
			p.push(change())
		case n < 7:
			p.say("atlantis plan")
		case n < 15:
			p.say(fmt.Sprint("atlantis apply -d p", dirs[n%2]))
		case n < 17:
			p.say("atlantis apply")
		case n < 19:
			p.say("atlantis unlock")
		default:
			p.say("atlantis cancel")
		}
	}
	c.sent.Add(int64(commands))
	return p
}

// wreak breaks things until the storm ends, and in any case kills one server and
// crashes PostgreSQL once. A server stays dead for a moment, or for long enough
// that the others take its work.
func (c *chaos) wreak(storm context.Context, takeover time.Duration) {
	random := c.random(-2)
	for round := 0; round < 2 || storm.Err() == nil; round++ {
		time.Sleep(time.Duration(500+random.IntN(2000)) * time.Millisecond)
		if round%6 == 1 {
			c.postgres.Crash()
			time.Sleep(time.Duration(random.IntN(3000)) * time.Millisecond)
			check(c.T, c.postgres.Start(c.Context()))
			c.restarts.Add(1)
			continue
		}
		victim := c.sites[random.IntN(len(c.sites))]
		if round%2 == 0 {
			victim = cmp.Or(c.applying(), victim)
		}
		_ = victim.server.Stop(syscall.SIGKILL)
		if c.kills.Add(1); round%3 == 2 {
			time.Sleep(takeover + 2*time.Second)
		}
		victim.start(c.T)
	}
}

// applying returns a server that has just begun an apply, if one does so soon.
func (c *chaos) applying() *site {
	seen := len(c.sites[0].read("shared/ledger"))
	for range 60 {
		time.Sleep(50 * time.Millisecond)
		_, begun, _ := strings.Cut(c.sites[0].read("shared/ledger")[seen:], "start ")
		if s := c.serverIn(begun); s != nil {
			return s
		}
	}
	return nil
}

// serverIn returns a server whose data directory some lines of the ledger name, or nil.
func (c *chaos) serverIn(lines string) *site {
	for _, s := range c.sites {
		if strings.Contains(lines, s.dir+"/") {
			return s
		}
	}
	return nil
}

// checkAnswers holds each command to its record: one answer, or none if it was superseded.
func (c *chaos) checkAnswers(threads []*pull) {
	answers, marker := map[string]int{}, regexp.MustCompile(`<!-- sluice (\d+) `)
	cutOff := 0
	for _, p := range threads {
		for _, reply := range must(p.world.Replies(p.Ref))(c.T) {
			answers[marker.FindStringSubmatch(reply)[1]]++
			cutOff += strings.Count(reply, "Apply was cut off")
		}
		for _, commit := range p.commits {
			for context, status := range must(p.world.Statuses(p.Ref.Repo, commit))(c.T) {
				if strings.Contains(status.Description, "in progress") {
					c.Errorf("%s at %.7s: %s is still in progress", p.Ref, commit, context)
				}
			}
		}
	}
	rows, err := c.db.QueryContext(c.Context(), `SELECT id, outcome, title, attempts, event_id LIKE '127.0.0.1%' FROM commands WHERE repo NOT LIKE '%ing'`)
	check(c.T, err)
	defer rows.Close()
	outcomes, again := map[string]int{}, 0
	for rows.Next() {
		var (
			id, outcome, title string
			attempts           int
			delivered          bool // and not made by a server, as when a lock comes free
		)
		check(c.T, rows.Scan(&id, &outcome, &title, &attempts, &delivered))
		if want := map[string]int{"answered": 1}[outcome]; answers[id] != want || delivered && outcome == "passed_over" {
			c.Errorf("command %s (%s) is recorded as %s, and has %d answers", id, title, outcome, answers[id])
		}
		if again += min(attempts-1, 1); delivered {
			outcomes[outcome]++
		}
	}
	check(c.T, rows.Err())
	if stored := outcomes["answered"] + outcomes["superseded"]; stored != int(c.sent.Load()) {
		c.Errorf("%d commands were acknowledged, and %d are accounted for", c.sent.Load(), stored)
	}
	c.Logf("%d answered, %d superseded; %d taken up again after a kill, of which %d were applies that were cut off", outcomes["answered"], outcomes["superseded"], again, cutOff)
}

// checkLedger returns how many runs have begun.
func (c *chaos) checkLedger(name string) int {
	started, running := map[string]bool{}, map[string]string{}
	for line := range strings.Lines(c.sites[0].read("shared/" + name)) {
		words := strings.Fields(line)
		event, project, plan := words[0], words[1], words[2]
		switch {
		case event == "end":
			delete(running, project)
		case started[plan]:
			c.Errorf("%s of %s began twice", plan, project)
		case running[project] != "":
			c.Errorf("%s was run by two at once", project)
		default:
			started[plan], running[project] = true, plan
		}
	}
	c.Logf("%s: %d began", name, len(started))
	return len(started)
}
