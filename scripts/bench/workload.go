package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

const (
	latency     = 50 * time.Millisecond
	repoFiles   = 4000
	repoBytes   = 20e6
	maxProjects = 200
	lockFile    = ".terraform.lock.hcl"
)

// multienvStep begins each workflow. Its script marks when it ran.
const multienvStep = `
        - multienv: ': >"$MARKS/${REPO_REL_DIR##*/}"; echo "TF_VAR_token=token-of-$REPO_REL_DIR,TF_VAR_region=north-west"'`

const terraformSteps = multienvStep + `
        - init
        - plan`

func projectDir(i int) string { return fmt.Sprintf("projects/p%03d", i) }

// configuration is a project's main.tf. Its plan shows the revision.
func configuration(revision string) string {
	return fmt.Sprintf(`variable "token" { default = "" }
variable "region" { default = "" }

resource "random_id" "name" { byte_length = 8 }

resource "null_resource" "release" {
  triggers = { revision = %q, region = var.region }
}

resource "local_file" "settings" {
  filename = "${random_id.name.hex}.txt"
  content  = var.token
}
`, revision)
}

// change edits the first so many projects.
func change(projects int, revision string) forgetest.Files {
	files := forgetest.Files{}
	for i := range projects {
		files[projectDir(i)+"/main.tf"] = configuration(revision)
	}
	return files
}

// repository returns the projects, and modules that make up the size.
func (b *bench) repository() forgetest.Files {
	files, size := change(maxProjects, "main"), 0
	for i := range maxProjects {
		files[projectDir(i)+"/"+lockFile] = b.lock
	}
	for _, content := range files {
		size += len(content)
	}
	rng, each := rand.New(rand.NewPCG(1, 2)), (repoBytes-size)/(repoFiles-len(files))
	for i := 0; len(files) < repoFiles; i++ {
		var text strings.Builder
		for text.Len() < each {
			fmt.Fprintf(&text, "# %016x%016x%016x\n", rng.Uint64(), rng.Uint64(), rng.Uint64())
		}
		files[fmt.Sprintf("modules/m%03d/f%02d.tf", i/20, i%20)] = text.String()
	}
	return files
}

// environ is what Terraform needs, in the floor and below the server alike.
func (b *bench) environ() []string {
	return []string{"PATH=" + os.Getenv("PATH"), "HOME=" + filepath.Join(b.dir, "home"), "CHECKPOINT_DISABLE=1"}
}

func (b *bench) floorDir(i int) string { return filepath.Join(b.dir, "floor", projectDir(i)) }

// prepare readies the floor's directories and the lock file, and names the Terraform in use.
func (b *bench) prepare(ctx context.Context) (version string, err error) {
	// With a mirror and no direct method, Terraform asks no registry.
	config := fmt.Sprintf("provider_installation {\n  filesystem_mirror { path = %q }\n}\n", b.plugins)
	if err := write(filepath.Join(b.dir, "home", ".terraformrc"), config); err != nil {
		return "", err
	}
	for i := range 8 {
		if err := write(filepath.Join(b.floorDir(i), "main.tf"), configuration("floor")); err != nil {
			return "", err
		}
		if _, err := b.terraform(ctx, i, "init", "-input=false"); err != nil {
			return "", err
		}
	}
	lock, err := os.ReadFile(filepath.Join(b.floorDir(0), lockFile))
	out, versionErr := b.terraform(ctx, 0, "version")
	b.lock = string(lock)
	version, _, _ = strings.Cut(out, "\n")
	return version, errors.Join(err, versionErr)
}

// floor times bare `terraform plan` on ready directories, one for each core at once.
func (b *bench) floor(ctx context.Context, projects int) (sample, error) {
	var pool errgroup.Group
	pool.SetLimit(runtime.NumCPU())
	_, before := processorTime(os.Getpid())
	started := time.Now()
	for i := range projects {
		pool.Go(func() error {
			_, err := b.terraform(ctx, i, "plan", "-input=false", "-no-color")
			return err
		})
	}
	err := pool.Wait()
	took := time.Since(started)
	_, after := processorTime(os.Getpid())
	return sample{{"the floor's processor time, ms", milliseconds(after - before)}, {floorTime, milliseconds(took)}}, err
}

func (b *bench) terraform(ctx context.Context, project int, args ...string) (string, error) {
	cmd := exec.CommandContext(ctx, "terraform", args...)
	cmd.Dir, cmd.Env = b.floorDir(project), b.environ()
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("terraform %s: %w\n%s", args[0], err, out)
	}
	return string(out), nil
}

func write(path, content string) error {
	if err := os.MkdirAll(filepath.Dir(path), 0o700); err != nil {
		return err
	}
	return os.WriteFile(path, []byte(content), 0o600)
}
