package install

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// local lists the binaries on the host, in order of preference.
func (f *Finder) local(ctx context.Context, d Distribution) ([]Binary, error) {
	if err := d.check(); err != nil {
		return nil, err
	}
	var found []Binary
	// A default that is missing or broken, such as a version manager's shim
	// with nothing behind it, must not hide the other binaries.
	if b, err := f.Default(ctx, d); err == nil {
		found = append(found, b)
	}
	for _, dir := range append(f.pathDirs(), f.config.Dir) {
		found = append(found, versionedIn(dir, d)...)
	}
	return found, ctx.Err()
}

// pathDirs leaves out relative entries, whose meaning depends on the directory
// that a command runs in.
func (f *Finder) pathDirs() []string {
	return slices.DeleteFunc(filepath.SplitList(f.config.Path), func(dir string) bool { return !filepath.IsAbs(dir) })
}

// versionedIn lists the programs in dir with names like terraform1.9.0.
func versionedIn(dir string, d Distribution) []Binary {
	entries, _ := os.ReadDir(dir) // As for a shell, an unreadable directory holds no programs.
	var found []Binary
	for _, entry := range entries {
		suffix, ok := strings.CutPrefix(entry.Name(), d.Command())
		if !ok {
			continue
		}
		// The name must be exact: terraform1.9 is some 1.9.x, and not 1.9.0.
		v, err := version.NewVersion(suffix)
		if err != nil || d.fileName(v) != entry.Name() {
			continue
		}
		if path, _, ok := executable(dir, entry.Name()); ok {
			found = append(found, Binary{d, v, path})
		}
	}
	return found
}

// executable returns the absolute path of a program in dir, if it is there.
func executable(dir, name string) (path string, info fs.FileInfo, ok bool) {
	path, err := filepath.Abs(filepath.Join(dir, name))
	if err != nil {
		return "", nil, false
	}
	info, err = os.Stat(path)
	return path, info, err == nil && info.Mode().IsRegular() && info.Mode()&0o111 != 0
}

// probeCache remembers a program's version until its file changes.
type probeCache struct {
	probe func(ctx context.Context, path string) (*version.Version, error)

	lock  chan struct{} // held through a probe, so that callers share its answer
	known map[string]probed
}

type probed struct {
	file    fs.FileInfo
	version *version.Version
}

func newProbeCache(probe func(context.Context, string) (*version.Version, error)) *probeCache {
	return &probeCache{probe: probe, lock: make(chan struct{}, 1), known: map[string]probed{}}
}

func (c *probeCache) version(ctx context.Context, path string, file fs.FileInfo) (*version.Version, error) {
	select {
	case c.lock <- struct{}{}:
		defer func() { <-c.lock }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if last, ok := c.known[path]; ok && unchanged(last.file, file) {
		return last.version, nil
	}
	v, err := c.probe(ctx, path)
	if err != nil {
		return nil, err
	}
	c.known[path] = probed{file, v}
	return v, nil
}

func unchanged(a, b fs.FileInfo) bool {
	return os.SameFile(a, b) && a.Size() == b.Size() && a.ModTime().Equal(b.ModTime())
}
