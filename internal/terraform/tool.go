package terraform

import (
	"bytes"
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"

	"github.com/hashicorp/go-version"
	tfjson "github.com/hashicorp/terraform-json"

	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/internal/terraform/install"
)

// MinVersion is the oldest supported Terraform: the first with lock files.
const MinVersion = "0.14.0"

// Tool is a Terraform or OpenTofu binary.
type Tool struct {
	install.Binary
	// Links is a directory in which each of the Commands leads to the binary.
	Links string
}

// Commands returns the names by which a step can run the tool: "terraform", the
// distribution's own command, and each with the version appended.
func (t Tool) Commands() []string {
	own, version := t.Distribution.Command(), t.Version.String()
	return []string{"terraform", "terraform" + version, own, own + version}
}

func (t Tool) String() string { return t.Distribution.Command() + " " + t.Version.String() }

// Want is a project's choice of tool. Its zero value takes the server's.
type Want struct {
	Distribution install.Distribution
	Version      string
}

// WantOf returns the Want for the very tool whose String is given.
func WantOf(tool string) Want {
	command, version, _ := strings.Cut(tool, " ")
	if command == install.OpenTofu.Command() {
		return Want{install.OpenTofu, version}
	}
	return Want{install.Terraform, version}
}

// Toolbox chooses and installs tools. It is safe for concurrent use.
type Toolbox struct {
	finder   *install.Finder
	dir      string
	fallback Want
	linking  sync.Mutex
}

// NewToolbox returns a Toolbox that falls back on the given choice, and then
// on the binary on PATH.
func NewToolbox(c install.Config, fallback Want) *Toolbox {
	c.Probe = probe
	fallback.Distribution = cmp.Or(fallback.Distribution, install.Terraform)
	return &Toolbox{finder: install.New(c), dir: c.Dir, fallback: fallback}
}

func probe(ctx context.Context, path string) (*version.Version, error) {
	var out bytes.Buffer
	err := proc.RunTrusted(ctx, proc.Command{
		Path: path, Args: []string{"version", "-json"}, Dir: "/", Stdout: &out, Stderr: new(bytes.Buffer),
		Env: append(os.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+os.DevNull, "TF_CLI_ARGS="),
	})
	if err != nil {
		return nil, fmt.Errorf("%s version: %w", path, err)
	}
	var v tfjson.VersionOutput
	if json.Unmarshal(out.Bytes(), &v) != nil {
		return nil, fmt.Errorf("%s does not report its version as JSON; install Terraform %s or later", path, MinVersion)
	}
	return version.NewVersion(v.Version)
}

// Default returns the tool of a project that states no wish.
func (b *Toolbox) Default(ctx context.Context) (Tool, error) { return b.choose(ctx, b.fallback, nil) }

// Choose returns the wanted version; else one that meets the required_version
// of the module in dir, the server's default for choice; else that default.
func (b *Toolbox) Choose(ctx context.Context, want Want, files Files, dir string) (Tool, error) {
	if want.Distribution = cmp.Or(want.Distribution, b.fallback.Distribution); want.Version != "" {
		return b.choose(ctx, want, nil)
	}
	return b.choose(ctx, want, ReadModule(files, dir, want.Distribution == install.OpenTofu).Required)
}

func (b *Toolbox) choose(ctx context.Context, want Want, required version.Constraints) (Tool, error) {
	binary, err := b.find(ctx, want.Distribution, want.Version, required)
	if err != nil {
		return Tool{}, err
	}
	if binary.Version.Core().LessThan(version.Must(version.NewVersion(MinVersion))) {
		return Tool{}, fmt.Errorf("Terraform %s is too old; use %s or later", binary.Version, MinVersion)
	}
	tool := Tool{binary, filepath.Join(b.dir, "links", binary.Distribution.Command()+binary.Version.String())}
	return tool, b.link(tool)
}

func (b *Toolbox) find(ctx context.Context, d install.Distribution, exact string, required version.Constraints) (install.Binary, error) {
	if exact == "" && d == b.fallback.Distribution {
		if v, err := version.NewVersion(b.fallback.Version); b.fallback.Version != "" && (err != nil || required.Check(v)) {
			exact = b.fallback.Version
		}
	}
	if exact != "" {
		v, err := version.NewVersion(exact)
		if err != nil {
			return install.Binary{}, fmt.Errorf("%q is not a version; write one such as 1.9.0", exact)
		}
		return b.finder.Exact(ctx, d, v)
	}
	binary, err := b.finder.Default(ctx, d)
	if len(required) == 0 || err == nil && required.Check(binary.Version.Core()) {
		return binary, err
	}
	return b.finder.Matching(ctx, d, required)
}

func (b *Toolbox) link(t Tool) error {
	b.linking.Lock()
	defer b.linking.Unlock()
	errs := []error{os.MkdirAll(t.Links, 0o755)}
	for _, name := range t.Commands() {
		link := filepath.Join(t.Links, name)
		if target, _ := os.Readlink(link); target != t.Path {
			_ = os.Remove(link)
			errs = append(errs, os.Symlink(t.Path, link))
		}
	}
	return errors.Join(errs...)
}
