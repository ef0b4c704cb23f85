package install_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/hashicorp/go-version"

	"github.com/sluice-tf/sluice/internal/terraform/install"
	"github.com/sluice-tf/sluice/internal/terraform/install/installtest"
)

// host has two directories on its PATH, a data directory and a release server. Its
// programs are text files that hold their version.
type host struct {
	t             *testing.T
	server        *installtest.Server
	first, second string
	config        install.Config
	probes        atomic.Int32
}

func newHost(t *testing.T) *host {
	h := &host{t: t, server: installtest.Start(t), first: t.TempDir(), second: t.TempDir()}
	h.config = h.server.Config(filepath.Join(t.TempDir(), "bin"))
	h.config.Path = strings.Join([]string{h.first, filepath.Join(h.first, "missing"), h.second}, string(filepath.ListSeparator))
	h.config.Probe = func(_ context.Context, path string) (*version.Version, error) {
		h.probes.Add(1)
		text, err := os.ReadFile(path)
		if err != nil {
			return nil, err
		}
		return version.NewVersion(string(text))
	}
	return h
}

func (h *host) put(dir, name, content string) (path string) {
	h.t.Helper()
	path = filepath.Join(dir, name)
	must(h.t, os.MkdirAll(dir, 0o755))
	must(h.t, os.WriteFile(path, []byte(content), 0o755))
	return path
}

func (h *host) exact(d install.Distribution, text string) (install.Binary, error) {
	return install.New(h.config).Exact(h.t.Context(), d, v(text))
}

func (h *host) matching(d install.Distribution, constraint string) (install.Binary, error) {
	return install.New(h.config).Matching(h.t.Context(), d, version.MustConstraints(version.NewConstraint(constraint)))
}

// finds returns a check on the result of a lookup.
func (h *host) finds(wantVersion, wantPath string) func(install.Binary, error) {
	return func(got install.Binary, err error) {
		h.t.Helper()
		if err != nil || got.Version.String() != wantVersion || got.Path != wantPath {
			h.t.Errorf("got %v, error %v; want %s at %s", got, err, wantVersion, wantPath)
		}
	}
}

// fails returns a check on the result of a lookup.
func (h *host) fails(phrases ...string) func(install.Binary, error) {
	return func(got install.Binary, err error) {
		h.t.Helper()
		if err == nil {
			h.t.Fatalf("got %v, want an error", got)
		}
		for _, phrase := range phrases {
			if !strings.Contains(strings.ToLower(err.Error()), strings.ToLower(phrase)) {
				h.t.Errorf("error lacks %q: %v", phrase, err)
			}
		}
	}
}

func v(text string) *version.Version { return version.Must(version.NewVersion(text)) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eachDistribution(t *testing.T, test func(*testing.T, *host, install.Distribution)) {
	for _, d := range []install.Distribution{install.Terraform, install.OpenTofu} {
		t.Run(string(d), func(t *testing.T) { test(t, newHost(t), d) })
	}
}

func TestDefault(t *testing.T) {
	h := newHost(t)
	finder := install.New(h.config)
	h.fails("tofu is not on the server's PATH", "--default-tf-version")(finder.Default(t.Context(), install.OpenTofu))

	must(t, os.Mkdir(filepath.Join(h.first, "tofu"), 0o755))
	must(t, os.Chmod(h.put(h.first, "terraform", "1.0.0"), 0o644))
	h.finds("1.8.0", h.put(h.second, "tofu", "1.8.0"))(finder.Default(t.Context(), install.OpenTofu))
	h.finds("1.9.0", h.put(h.second, "terraform", "1.9.0"))(finder.Default(t.Context(), install.Terraform))
}

func TestRelativePathEntriesAreIgnored(t *testing.T) {
	h := newHost(t)
	h.put(h.first, "terraform", "1.9.0")
	h.put(h.first, "terraform1.9.0", "")
	t.Chdir(h.first)
	h.config.Path, h.config.Download = ".::", false
	h.fails("not installed")(h.exact(install.Terraform, "1.9.0"))
}

func TestProbeIsCachedUntilTheFileChanges(t *testing.T) {
	h := newHost(t)
	finder := install.New(h.config)
	then := time.Now().Add(-time.Hour)
	for i, step := range []struct {
		version  string
		modified time.Time
	}{
		{"1.8.0", then},
		{"1.9.0", then.Add(time.Second)},  // the same size
		{"1.10.0", then.Add(time.Second)}, // the same time
	} {
		path := h.put(h.first, "terraform", step.version)
		must(t, os.Chtimes(path, step.modified, step.modified))
		var callers sync.WaitGroup
		for range 4 {
			callers.Go(func() { h.finds(step.version, path)(finder.Default(t.Context(), install.Terraform)) })
		}
		callers.Wait()
		if got := int(h.probes.Load()); got != i+1 {
			t.Errorf("%d probes of %d versions", got, i+1)
		}
	}
}

func TestExactPrefersThePathThenTheDataDirectory(t *testing.T) {
	eachDistribution(t, func(t *testing.T, h *host, d install.Distribution) {
		name := d.Command() + "1.9.0"
		h.put(h.first, d.Command(), "1.8.0")
		h.finds("1.9.0", h.put(h.config.Dir, name, ""))(h.exact(d, "1.9.0"))
		h.finds("1.9.0", h.put(h.second, name, ""))(h.exact(d, "v1.9"))
		h.finds("1.9.0", h.put(h.first, d.Command(), "1.9.0"))(h.exact(d, "1.9.0"))
		if n := h.server.Requests(); n != 0 {
			t.Errorf("sent %d requests", n)
		}
	})
}

func TestBrokenDefaultHidesNothing(t *testing.T) {
	h := newHost(t)
	shim := h.put(h.first, "terraform", "no version is selected")
	h.fails("finding the version of " + shim)(install.New(h.config).Default(t.Context(), install.Terraform))
	h.finds("1.9.0", h.put(h.second, "terraform1.9.0", ""))(h.exact(install.Terraform, "1.9.0"))
}

func TestMatchingTakesTheNewestLocalBinary(t *testing.T) {
	h := newHost(t)
	h.publish(install.Terraform, "1.12.0")
	plain := h.put(h.first, "terraform", "1.9.0")
	h.put(h.first, "terraform1.9.0", "")
	older, newer := h.put(h.second, "terraform1.5.7", ""), h.put(h.config.Dir, "terraform1.10.0", "")
	for _, other := range []string{"terraform-docs", "terraform12", "terraform1.11", "terraform1.11.0-rc1", "terraform1.11.0.bak", "tofu1.11.0"} {
		h.put(h.second, other, "")
	}

	h.finds("1.10.0", newer)(h.matching(install.Terraform, ">= 1.0"))
	h.finds("1.9.0", plain)(h.matching(install.Terraform, ">= 1.0, < 1.10"))
	h.finds("1.5.7", older)(h.matching(install.Terraform, "~> 1.5.0"))
	if n := h.server.Requests(); n != 0 {
		t.Errorf("sent %d requests", n)
	}
}

func TestDownloadsOff(t *testing.T) {
	eachDistribution(t, func(t *testing.T, h *host, d install.Distribution) {
		h.publish(d, "1.9.0")
		h.put(h.first, d.Command(), "1.5.7")
		h.config.Download = false
		h.fails("--tf-download=true", h.config.Dir, d.Command()+"1.9.0", "1.5.7")(h.exact(d, "1.9.0"))
		h.fails("--tf-download=true", h.config.Dir, `">= 1.9"`)(h.matching(d, ">= 1.9"))
		if n := h.server.Requests(); n != 0 {
			t.Errorf("sent %d requests", n)
		}
	})
}

func TestUnknownDistribution(t *testing.T) {
	h := newHost(t)
	h.put(h.first, "terraform", "1.9.0")
	h.fails(`"tofu"`, `"opentofu"`)(install.New(h.config).Default(t.Context(), "tofu"))
	h.fails(`"tofu"`, `"opentofu"`)(h.exact("tofu", "1.9.0"))
}

func TestCancelledLookupDownloadsNothing(t *testing.T) {
	h := newHost(t)
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	_, err := install.New(h.config).Exact(ctx, install.Terraform, v("1.9.0"))
	if !errors.Is(err, context.Canceled) || h.server.Requests() != 0 {
		t.Errorf("error %v after %d requests, want the context's after none", err, h.server.Requests())
	}
}
