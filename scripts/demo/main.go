// Demo runs Sluice beside a real Gitea on loopback, and plays three teams.
package main

import (
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/gitea/giteatest"
	"github.com/sluice-tf/sluice/internal/testbed"
)

const pagesUser = "demo"

func main() {
	keep := flag.Bool("keep", false, "leave everything up until interrupted")
	images := flag.String("images", "", "save the README's pictures in this directory; needs Chromium")
	flag.Parse()
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, flag.Arg(0), *keep, *images)
	if stop(); err != nil {
		fmt.Fprintln(os.Stderr, "demo:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, binary string, keep bool, images string) error {
	dir, err := os.MkdirTemp("", "sluice-demo-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	platform, err := filepath.Abs("testdata/demo")
	if err != nil {
		return err
	}

	fmt.Println("Starting Gitea and Sluice on loopback.")
	gitea, err := giteatest.Start(ctx, dir)
	if err != nil {
		return err
	}
	defer gitea.Stop()
	password := rand.Text()
	server, err := startSluice(binary, dir, platform, password, gitea)
	if err != nil {
		return err
	}
	defer func() { _ = server.Stop(syscall.SIGTERM) }()

	p := play{gitea, "http://" + server.Address, password, platform}
	if err = p.all(ctx); err == nil {
		err = p.drift(ctx, filepath.Join(dir, "state"))
	}
	if err == nil && images != "" {
		err = p.saveImages(ctx, images, filepath.Join(dir, "state"))
	}
	if err != nil {
		return fmt.Errorf("%w\nThe server's log:\n%s", err, server.Log())
	}
	if !keep {
		fmt.Println("\nDone. `make demo KEEP=1` leaves it all up, to try in a browser.")
		return nil
	}
	fmt.Printf("\nOpen %s/acme/blue/pulls/1 and sign in as %s with the password %s.\nComment `atlantis help`.\n",
		gitea.URL, forgetest.Author, giteatest.Password)
	fmt.Printf("Sluice's pages are at %s/. Sign in as %s with the password %s.\nCtrl-C stops everything.\n", p.sluice, pagesUser, password)
	<-ctx.Done()
	return nil
}

func startSluice(binary, dir, platform, password string, gitea *giteatest.World) (*testbed.Server, error) {
	vaults, repos := filepath.Join(platform, "vaults"), filepath.Join(dir, "repos.yaml")
	template, err := os.ReadFile(filepath.Join(platform, "repos.yaml"))
	if err != nil {
		return nil, err
	}
	if err := os.WriteFile(repos, []byte(strings.ReplaceAll(string(template), "VAULTS", fmt.Sprintf("%q", vaults))), 0o600); err != nil {
		return nil, err
	}
	state := filepath.Join(dir, "state")
	if err := os.Mkdir(state, 0o700); err != nil {
		return nil, err
	}
	// With a mirror and no direct method, Terraform asks no registry.
	providers, err := filepath.Abs(".tools/plugins")
	cliConfig := filepath.Join(state, "terraformrc")
	if err := errors.Join(err, os.WriteFile(cliConfig, fmt.Appendf(nil, "provider_installation {\n  filesystem_mirror { path = %q }\n}\n", providers), 0o600)); err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, append([]string{"server", "--listen-host=127.0.0.1", "--port=0", "--repo-allowlist=127.0.0.1/acme/*",
		"--repo-config=" + repos, "--data-dir=" + filepath.Join(dir, "data"), "--private-path=" + vaults, "--tf-download=false",
		"--sandbox-write=" + state, "--web-basic-auth", "--web-username=" + pagesUser}, gitea.Flags()...)...)
	cmd.Env = append(os.Environ(), "PLATFORM="+platform, "SLUICE_WEB_PASSWORD="+password, "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+cliConfig)
	return testbed.Start(cmd)
}

type play struct {
	world    *giteatest.World
	sluice   string // its address
	password string // of its pages
	platform string
}

func (p play) all(ctx context.Context) error {
	var repo forge.Repo
	for _, team := range []string{"blue", "green"} {
		var err error
		if repo, err = p.world.CreateRepo("acme", team, forgetest.Files{"KeyVault.ref": "kv-" + team + "\n"}, p.sluice+"/events"); err != nil {
			return err
		}
		thread, err := p.open(ctx, repo, "database", "kv-"+team, "Plan: 1 to add")
		if err != nil {
			return err
		}
		for _, turn := range [][2]string{{"atlantis plan", "[masked:TF_VAR_db_password]"}, {"atlantis apply", "Apply complete!"}} {
			fmt.Printf("\n=== %s comments on %s: %s\n", forgetest.Author, thread.Ref, turn[0])
			reply, err := thread.Ask(ctx, forgetest.Author, turn[0])
			if err := show(reply, turn[1], err); err != nil {
				return err
			}
		}
		if team == "green" { // which frees the lock
			if _, err := thread.Ask(ctx, forgetest.Author, "atlantis unlock"); err != nil {
				return err
			}
		}
	}
	_, err := p.open(ctx, repo, "broken-reference", "kv-blue", "this team's vault is kv-green")
	return err
}

// open opens a pull request that adds a database, and shows its autoplan.
func (p play) open(ctx context.Context, repo forge.Repo, branch, vault, want string) (*testbed.Thread, error) {
	config, err := os.ReadFile(filepath.Join(p.platform, "main.tf"))
	if err != nil {
		return nil, err
	}
	if _, err := p.world.Push(repo, branch, forgetest.Files{"main.tf": string(config), "KeyVault.ref": vault + "\n"}); err != nil {
		return nil, err
	}
	ref, err := p.world.OpenPull(repo, branch)
	if err != nil {
		return nil, err
	}
	fmt.Printf("\n=== %s opens %s, whose KeyVault.ref names %s\n", forgetest.Author, ref, vault)
	thread := &testbed.Thread{World: p.world, Ref: ref}
	reply, err := thread.Next(ctx)
	return thread, show(reply, want, err)
}

// show prints a reply, and fails unless it says what it should.
func show(reply, want string, err error) error {
	if err != nil {
		return err
	}
	fmt.Println()
	for line := range strings.Lines(strings.TrimSpace(regexp.MustCompile(`<!--.*-->`).ReplaceAllString(reply, "")) + "\n") {
		fmt.Print("  | ", line)
	}
	if !strings.Contains(reply, want) {
		return errors.New("the reply lacks " + want)
	}
	return nil
}
