package proc

import (
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// jail is what a confined process may touch. It reads everything but Hidden;
// Read and Write open paths, hidden or not.
type jail struct {
	Hidden []string
	Read   []string
	Write  []string
}

// readable lists paths that cover the file system less the hidden ones.
// Landlock can only allow, so each folder above a hidden path gives way to
// its other entries.
func (j *jail) readable() []string {
	hidden := resolveAll(j.Hidden)
	var paths []string
	var visit func(path string)
	visit = func(path string) {
		switch {
		case slices.Contains(hidden, path):
		case slices.ContainsFunc(hidden, func(h string) bool { return within(h, path) }):
			entries, _ := os.ReadDir(path) // what the server cannot list stays closed
			for _, e := range entries {
				// A rule on a link would open its target, which may be hidden.
				if e.Type()&fs.ModeSymlink == 0 {
					visit(filepath.Join(path, e.Name()))
				}
			}
		default:
			paths = append(paths, path)
		}
	}
	visit("/")
	return append(paths, j.Read...)
}

// resolveAll returns the real paths of those that exist.
func resolveAll(paths []string) []string {
	var real []string
	for _, path := range paths {
		if abs, err := filepath.Abs(path); err == nil {
			if resolved, err := filepath.EvalSymlinks(abs); err == nil {
				real = append(real, resolved)
			}
		}
	}
	return real
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
