package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/gitea/giteatest"
)

func shell(dir string, env []string, script string) (string, error) {
	cmd := exec.Command("sh", "-ec", script)
	cmd.Dir, cmd.Env = dir, env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func mustShell(t *testing.T, dir string, env []string, script string) {
	t.Helper()
	if out, err := shell(dir, env, script); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
}

func TestLFSAndSubmodulesOnGitea(t *testing.T) {
	t.Parallel()
	world := gitea(t)
	s := (&site{world: world, repos: `
repos:
  - {id: /.*/, module_repos: [127.0.0.1/` + world.org + `/modules-*], silence_pr_comments: [plan]}
`}).start(t)
	s.repo("modules-net", files{"main.tf": `resource "terraform_data" "a" { input = file("${path.module}/data.bin") }`})
	s.repo("payroll", files{"salaries": "private"})
	repo := s.repo("blue", files{
		"atlantis.yaml": `{version: 3, projects: [{dir: app, autoplan: {when_modified: ["*", ../vendor/net]}}]}`,
		"app/main.tf": `
module "vendored" { source = "../vendor/net" }
resource "terraform_data" "a" { input = [file("data.bin"), length(fileset("../vendor/payroll", "*"))] }`,
	})

	// The author works with git and git-lfs, and then the server's HOME has git-lfs's filter too.
	acme := strings.Replace(world.URL, "//", "//"+forgetest.Author+":"+giteatest.Password+"@", 1) + "/" + world.org + "/"
	author := append(forgetest.GitEnv(), "ACME="+acme, "GIT_CONFIG_GLOBAL="+s.path("home/.gitconfig"), "HOME="+s.path("home"))
	work := t.TempDir()
	const store = `store() { git lfs track '*.bin'; printf "$2" >$1; git add .; git commit -m store; git push origin HEAD; }; `
	mustShell(t, work, author, store+`git lfs install --skip-repo
		git clone ${ACME}modules-net.git; (cd modules-net; store data.bin "net 1")
		git clone ${ACME}blue.git; cd blue
		git submodule add ../modules-net.git vendor/net; git submodule add ../payroll.git vendor/payroll
		store app/data.bin "blue 1"`)

	p := s.open(repo, "work", files{"app/note": ""})
	p.expect("**Warning:** This ran with Git LFS pointers in place of the content of `app/data.bin`", "needs `--checkout-lfs`",
		"empty submodules: `vendor/net`, `vendor/payroll`", "needs `--checkout-submodules`", "Plan: 1 to add")

	check(t, s.server.Stop(syscall.SIGTERM))
	s.flags = []string{"--checkout-lfs", "--checkout-submodules"}
	s.start(t)
	p.say("atlantis plan").expect(`"blue 1"`, "+ 0,", `"net 1"`, "!LFS pointers", "empty submodules: `vendor/payroll`.", "what `module_repos` grants")
	p.say("atlantis apply").expect("Resources: 2 added")
	p.say("atlantis unlock").expect()

	// A pull request that only moves the submodule plans its caller.
	mustShell(t, work, author, store+`(cd modules-net; store data.bin "net 2")
		cd blue; git switch -c bump; git -C vendor/net pull; git commit -am bump; git push origin bump`)
	p = &pull{site: s, branch: "bump"}
	p.World, p.Ref = world, must(world.OpenPull(repo, "bump"))(t)
	p.expect(`"net 2"`)

	// Terraform's own clone gets a module's LFS files through the proxy.
	p.push(files{"app/main.tf": calling("git::" + world.URL + "/" + world.org + "/modules-net.git")["main.tf"]}).expect("module.m0.terraform_data.a", `"net 2"`)
	s.expectNoFileWith(world.Token)
}
