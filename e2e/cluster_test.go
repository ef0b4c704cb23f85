package e2e

import (
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/db/dbtest"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/testbed"
)

// cluster is sites that share a forge, a PostgreSQL and $SHARED, but no data directory.
type cluster struct {
	sites    []*site
	postgres *testbed.Postgres
	url      string
}

func startCluster(t *testing.T, size int, like site) cluster {
	return startClusterOn(t, sharedPostgres(t), size, like)
}

func startClusterOn(t *testing.T, postgres *testbed.Postgres, size int, like site) cluster {
	c := cluster{postgres: postgres}
	c.url = must(c.postgres.NewDatabase(t.Context()))(t)
	for range size {
		s := like
		c.sites = append(c.sites, s.prepare(t))
		dir := c.sites[0].path("shared")
		s.write("key", "the same on every server, 32 bytes or more")
		s.env = append(slices.Clone(s.env),
			"SLUICE_DATABASE_URL="+c.url, "SLUICE_ENCRYPTION_KEY_FILE="+s.path("key"), "SHARED="+dir, "SLUICE_SANDBOX_WRITE="+dir)
	}
	return c
}

// kill ends the server as a crash would.
func (s *site) kill() {
	_ = s.server.Stop(syscall.SIGKILL)
	s.t.Cleanup(func() {
		if s.server != nil && syscall.Kill(s.server.Pid(), 0) != nil {
			s.server = nil // it was not started again, so there is nothing to stop
		}
	})
}

// relayTo returns an address for webhooks that passes them to the site that to returns.
func relayTo(t *testing.T, to func() *site) string {
	return startRelay(t, func(d delivery) int { return d.send(to().url("/events")) })
}

func TestAPlanMadeOnOneServerAppliesOnAnother(t *testing.T) {
	t.Parallel()
	c := startClusterOn(t, dbtest.StartPostgres(t), 2, site{world: github(t), repos: `
workflows:
  default:
    plan: {steps: [{run: 'mkdir -p ../build; echo "made by $$" >../build/archive'}, init, plan]}
`})
	first, second := c.sites[0].start(t), c.sites[1]
	serving := first
	repo := must(first.world.CreateRepo("acme", "blue", files{".gitignore": "build\n"}, relayTo(t, func() *site { return serving })))(t)
	p := first.open(repo, "work", files{"app/main.tf": `
module "part" { source = "../part" }
resource "null_resource" "a" {
  provisioner "local-exec" { command = "cat ../build/archive" }
}`, "part/README.md": "", "app/part.auto.tfvars": ""})
	p.expect("Plan: 1 to add")

	check(t, first.server.Stop(syscall.SIGTERM))
	serving = second.start(t)
	p.say("atlantis apply").expect("Apply complete! Resources: 1 added", "made by ")

	c.postgres.Crash()
	if status, _ := second.request(http.MethodGet, "/readyz", "", nil); status != http.StatusServiceUnavailable {
		t.Errorf("with no database, /readyz is %d", status)
	}
	p.say("atlantis unlock")
	redeliver := first.world.(interface{ Redeliver() error }).Redeliver
	if err := redeliver(); err == nil || !strings.Contains(err.Error(), "503") {
		t.Errorf("with no database, a webhook got %v", err)
	}
	check(t, c.postgres.Start(t.Context()))
	second.until("the webhook is stored", func() bool { return redeliver() == nil })
	p.expect("Unlocked")
}

func TestOneServerStopsAndFinishesAnothersWork(t *testing.T) {
	t.Parallel()
	c := startCluster(t, 2, site{world: github(t), repos: waiting, flags: []string{"--takeover-after=5s"}})
	first, second := c.sites[0].start(t), c.sites[1]
	serving := first
	p := first.open(must(first.world.CreateRepo("acme", "blue", files{"README.md": ""}, relayTo(t, func() *site { return serving })))(t), "work", files{"main.tf": ""})
	pid := first.untilWritten("shared/plan")
	serving = second.start(t)
	p.say("atlantis cancel").expect("Cancelling", "`plan`")
	p.expect("cancelled by `author`")
	first.untilGone(pid)

	check(t, second.server.Stop(syscall.SIGTERM))
	serving = first
	first.write("shared/plan", "")
	p.say("atlantis plan")
	first.untilWritten("shared/plan")
	second.start(t)
	first.kill()
	first.write("shared/go-plan", "")
	p.expect("planned")
	p.expectStatus("atlantis/plan", forge.Success, "1/1")
}
