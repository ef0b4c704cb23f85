package e2e

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge/azuredevops/azuredevopstest"
	"github.com/sluice-tf/sluice/internal/forge/bitbucket/cloud/cloudtest"
	"github.com/sluice-tf/sluice/internal/forge/bitbucket/datacenter/datacentertest"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

func (s *site) doctor(wantSuccess bool, args ...string) string {
	s.t.Helper()
	said := s.maintain(wantSuccess, slices.Concat([]string{"doctor", s.allowlist()}, s.world.Flags(), args)...)
	return strings.Join(strings.Fields(said), " ")
}

func TestDoctor(t *testing.T) {
	t.Parallel()
	world := gitea(t)
	c := startCluster(t, 1, site{world: world})
	s := c.sites[0]
	s.env = nil
	contains(t, s.doctor(true), "will make a SQLite database", "will make one", "ok tools git", "runs in a step", "as sluice-bot", "name one with --repo")
	if _, err := os.Stat(s.path("data/sluice.db")); err == nil {
		t.Error("the doctor made a database")
	}

	repo := "--repo=" + s.start(t).repo("blue", nil).ID()
	s.request(http.MethodGet, "/.well-known/jwks.json", "", nil) // stores a signing key
	contains(t, s.doctor(true, repo), "sluice.db is in format", "opens every stored value (1)", world.org+"/blue can be fetched")

	contains(t, s.doctor(false, repo, "--repo=127.0.0.1/"+world.org+"/missing", "--repo=127.0.0.1/other/blue", "--repo=localhost/acme/blue", "--gitea-user="+forgetest.Author,
		"--encryption-key-file=key", "--default-tf-version=1.0.99", "--sandbox=off"),
		"FAIL key no key in key opens 1", "FAIL tools", "1.0.99", "warn sandbox the sandbox is off", "set --gitea-user",
		"check that it exists", "not in --repo-allowlist", "none of the forges", "6 of the checks failed")

	s.write("key", s.read("key")+"\n"+s.read("data/encryption.key"))
	contains(t, s.doctor(false, "--encryption-key-file=key", "--gitea-token=wrong-token"), "run `sluice key reencrypt`", "check --gitea-token", "!wrong-token", "1 of the checks failed")

	guest := unique("guest_")
	check(t, c.postgres.Exec(t.Context(), c.url, "CREATE USER "+guest))
	contains(t, s.doctor(true, "--database-url="+c.url, "--encryption-key-file=key"), "will make its tables", "sluice db copy")
	contains(t, s.doctor(false, "--database-url="+strings.Replace(c.url, "sluice@", guest+"@", 1)+"&search_path=none"), "may not make tables", "needs --encryption-key-file")
	contains(t, s.doctor(false, "--database-url="+strings.Replace(c.url, "sluice@", "nobody:hunter2@", 1), "--sandbox-write=missing"),
		"user and password of --database-url", "!hunter2", "FAIL sandbox --sandbox-write")
}

func TestDoctorOnAzureDevOpsAndBitbucket(t *testing.T) {
	t.Parallel()
	cloud, dataCenter := must(cloudtest.Start(t.TempDir()))(t), must(datacentertest.Start(t.TempDir()))(t)
	t.Cleanup(cloud.Stop)
	t.Cleanup(dataCenter.Stop)
	for _, c := range []struct {
		world        forgetest.World
		owner, token string
	}{
		{azureDevOps(t, azuredevopstest.Settings{}), "acme/Cloud Platform", "--azuredevops-token"},
		{cloud, "acme", "--bitbucket-token"},
		{dataCenter, "acme", "--bitbucket-token"},
	} {
		s := (&site{world: c.world, env: []string{"SLUICE_SANDBOX=off"}}).prepare(t)
		hook := startRelay(t, func(delivery) int { return http.StatusOK })
		exact := "--repo-allowlist=" + must(c.world.CreateRepo(c.owner, "blue", files{"README.md": ""}, hook))(t).ID()
		contains(t, s.doctor(true, exact), "blue can be fetched")
		contains(t, s.doctor(false, exact, c.token+"=wrong-token"), "FAIL forge", c.token, "!wrong-token")
	}
}
