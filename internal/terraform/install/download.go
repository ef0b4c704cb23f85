package install

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/hashicorp/go-version"
	"golang.org/x/sync/singleflight"
)

const (
	listTimeout     = 2 * time.Minute
	downloadTimeout = 15 * time.Minute

	// stagingPrefix starts the name of a download's directory, which lies in Dir
	// so that a rename can publish the program.
	stagingPrefix = ".download-"
)

// source is where a distribution's releases come from.
type source interface {
	versions(ctx context.Context) ([]*version.Version, error)
	// unpack downloads a release, verifies the signature on its checksums and
	// its own checksum, and writes its program into dir.
	unpack(ctx context.Context, v *version.Version, dir string) (path string, err error)
	// hint says what to check when the source fails.
	hint() string
}

func (f *Finder) source(d Distribution) (source, error) {
	if d == OpenTofu {
		site, err := parseSite(f.config.OpenTofuURL)
		if err != nil {
			return nil, fmt.Errorf("the OpenTofu mirror %w", err)
		}
		return openTofuSource{site, f.config.SigningKey}, nil
	}
	site, err := parseSite(f.config.TerraformURL)
	if err != nil {
		return nil, fmt.Errorf("--tf-download-url %w", err)
	}
	return terraformSource{site, f.config.SigningKey}, nil
}

func (f *Finder) newestRelease(ctx context.Context, d Distribution, c version.Constraints) (*version.Version, error) {
	src, err := f.source(d)
	if err != nil {
		return nil, err
	}
	all, err := share(ctx, &f.flights, "list "+d.Command(), listTimeout, src.versions)
	if err != nil {
		return nil, fmt.Errorf("listing the releases of %s: %w; %s", d.Command(), brief{err}, src.hint())
	}
	matches := slices.DeleteFunc(slices.Clone(all), func(v *version.Version) bool { return v.Prerelease() != "" || !c.Check(v) })
	if len(matches) == 0 {
		return nil, fmt.Errorf("no release of %s satisfies %q: correct required_version, or name a pre-release in the project's terraform_version", d.Command(), c)
	}
	return slices.MaxFunc(matches, (*version.Version).Compare), nil
}

func (f *Finder) download(ctx context.Context, d Distribution, v *version.Version) (Binary, error) {
	src, err := f.source(d)
	if err != nil {
		return Binary{}, err
	}
	name := d.fileName(v)
	path, err := share(ctx, &f.flights, name, downloadTimeout, func(ctx context.Context) (string, error) {
		path, _, done := executable(f.config.Dir, name)
		if done { // by a caller who finished after this one looked
			return path, nil
		}
		return path, publish(path, func(staging string) (string, error) { return src.unpack(ctx, v, staging) })
	})
	if err == nil {
		return Binary{d, v, path}, nil
	}

	hint := src.hint()
	if status, ok := errors.AsType[statusError](err); ok && status == http.StatusNotFound {
		hint = "check that this version exists, and that the release server has it for this platform"
	} else if _, ok := errors.AsType[*os.PathError](err); ok {
		hint = "check that the server can write to " + f.config.Dir + " and to its temporary directory, and that the disk has room"
	}
	return Binary{}, fmt.Errorf("downloading %s %s: %w; %s", d.Command(), v, brief{err}, hint)
}

// publish has a program written in a private directory, then moves it to path,
// whole and read-only.
func publish(path string, write func(staging string) (program string, err error)) error {
	dir := filepath.Dir(path)
	if err := os.MkdirAll(dir, 0o755); err != nil {
		return err
	}
	removeAbandoned(dir)
	staging, err := os.MkdirTemp(dir, stagingPrefix)
	if err != nil {
		return err
	}
	defer os.RemoveAll(staging)

	program, err := write(staging)
	if err != nil {
		return err
	}
	file, err := os.Open(program)
	if err != nil {
		return err
	}
	// Without the sync, a power cut could leave half a program under the final name.
	if err := errors.Join(file.Chmod(0o555), file.Sync(), file.Close()); err != nil {
		return err
	}
	return os.Rename(program, path)
}

// removeAbandoned clears up after servers that died during a download. A
// younger directory may belong to another server that shares dir.
func removeAbandoned(dir string) {
	entries, _ := os.ReadDir(dir) // Clearing up is optional.
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), stagingPrefix) {
			continue
		}
		if info, err := entry.Info(); err == nil && time.Since(info.ModTime()) > 2*downloadTimeout {
			_ = os.RemoveAll(filepath.Join(dir, entry.Name()))
		}
	}
}

// share runs work once for all who ask for key at the same time. A caller that
// gives up leaves the work running for the others.
func share[T any](ctx context.Context, flights *singleflight.Group, key string, timeout time.Duration, work func(context.Context) (T, error)) (value T, _ error) {
	done := flights.DoChan(key, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), timeout)
		defer cancel()
		return work(ctx)
	})
	select {
	case result := <-done:
		return result.Val.(T), result.Err
	case <-ctx.Done():
		return value, ctx.Err()
	}
}

// brief cuts an error short, since hc-install quotes a whole response that it
// cannot parse.
type brief struct{ error }

func (b brief) Error() string { return fmt.Sprintf("%.400s", b.error.Error()) }
func (b brief) Unwrap() error { return b.error }
