// Package e2e drives the built binary with real git and Terraform, against a
// real Gitea and fakes of GitHub and GitLab.
package e2e

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime/debug"
	"slices"
	"testing"
)

const binaryVariable = "E2E_SLUICE"

func TestMain(m *testing.M) {
	dir, err := install()
	if err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	defer os.RemoveAll(dir)
	defer shared.gitea.close()
	defer shared.postgres.close()
	m.Run()
}

// install installs the server as a user would, where any user can run it.
func install() (dir string, err error) {
	for _, program := range []string{"git", "terraform", "tofu", "terragrunt", "gitea", "vault"} {
		if _, err := exec.LookPath(program); err != nil {
			return "", fmt.Errorf("%w; `make test` installs it", err)
		}
	}
	if dir, err = os.MkdirTemp("", "sluice-e2e-"); err != nil {
		return "", err
	}
	cmd := exec.Command("go", "install", "../cmd/sluice")
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		cmd.Args = slices.Insert(cmd.Args, 2, "-race")
	}
	cmd.Env = append(os.Environ(), "GOBIN="+dir)
	if out, err := cmd.CombinedOutput(); err != nil {
		return "", fmt.Errorf("%w: %s", err, out)
	}
	if err := os.Chmod(dir, 0o755); err != nil {
		return "", err
	}
	return dir, os.Setenv(binaryVariable, filepath.Join(dir, "sluice"))
}
