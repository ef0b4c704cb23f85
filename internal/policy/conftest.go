package policy

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/workflow"
)

// ErrNoConftest is a server that has no conftest, and asks for no version of it.
var ErrNoConftest = errors.New("conftest is not installed")

// MissingVersion is a version of conftest that is wanted, and not installed.
type MissingVersion struct {
	*version.Version
}

func (m MissingVersion) Error() string {
	return fmt.Sprintf("conftest %s is not installed; put it on the server's PATH, or in the data directory's `bin`, as `conftest%[1]s`", m.Version)
}

// Conftest returns the path of the wanted conftest. It looks on the PATH of
// the server's environment, never a step's, and then in bin.
func (c Config) Conftest(ctx context.Context, environ []string, bin string) (string, error) {
	env := workflow.Inherit(environ)
	searchPath, _ := env.Lookup("PATH")
	fallback, _ := env.Lookup("DEFAULT_CONFTEST_VERSION")
	dirs := append(filepath.SplitList(searchPath.Value), bin)
	plain := programs(dirs, "conftest")

	wanted := cmp.Or(c.ConftestVersion, fallback.Value)
	if wanted == "" && len(plain) == 0 {
		return "", fmt.Errorf("%w; put it on the server's PATH, or in the data directory's `bin`", ErrNoConftest)
	} else if wanted == "" {
		return plain[0], nil
	}
	want, err := version.NewVersion(wanted)
	if err != nil {
		return "", errors.New("DEFAULT_CONFTEST_VERSION must be an exact version such as 0.68.0")
	}
	if named := programs(dirs, "conftest"+want.String()); len(named) > 0 {
		return named[0], nil
	}
	for _, path := range plain {
		if want.Equal(versionOf(ctx, path, environ)) {
			return path, nil
		}
	}
	return "", MissingVersion{want}
}

// programs returns the executable files of a name in the absolute ones of dirs.
func programs(dirs []string, name string) (paths []string) {
	for _, dir := range dirs {
		if path, err := exec.LookPath(filepath.Join(dir, name)); err == nil && filepath.IsAbs(dir) {
			paths = append(paths, path)
		}
	}
	return paths
}

// versionOf returns nil for a build that does not know its version.
func versionOf(ctx context.Context, path string, environ []string) *version.Version {
	var out strings.Builder
	_ = proc.RunTrusted(ctx, proc.Command{Path: path, Args: []string{"--version"}, Dir: "/", Env: environ, Stdout: &out}) // then it prints none
	match := regexp.MustCompile(`(?m)^(?:Conftest|Version): (\S+)`).FindStringSubmatch(out.String())
	if match == nil {
		return nil
	}
	v, _ := version.NewVersion(match[1])
	return v
}
