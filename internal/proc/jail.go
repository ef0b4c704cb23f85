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
	Views  []view   // empty without namespaces
	Ports  []uint16 // the TCP ports it may connect to; all if empty
}

// readable returns paths that cover the file system less the hidden ones.
// Landlock can only allow, so each directory above a hidden path gives way to its
// other entries. Such a directory may still be listed, as Python lists a script's,
// unless that would extend to a hidden directory below it.
func (j *jail) readable() (paths, listable []string) {
	hidden := resolveAll(j.Hidden)
	hiddenDirs := slices.DeleteFunc(slices.Clone(hidden), func(path string) bool {
		info, err := os.Stat(path)
		return err == nil && !info.IsDir()
	})
	var visit func(path string)
	visit = func(path string) {
		below := func(h string) bool { return within(h, path) }
		switch {
		case slices.Contains(hidden, path):
		case slices.ContainsFunc(hidden, below):
			if !slices.ContainsFunc(hiddenDirs, below) {
				listable = append(listable, path)
			}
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
	return append(paths, j.Read...), listable
}

// resolveAll returns the real paths of those that exist.
func resolveAll(paths []string) []string {
	var existing []string
	for _, path := range paths {
		if abs, err := filepath.Abs(path); err == nil && path != "" {
			if resolved, err := filepath.EvalSymlinks(abs); err == nil {
				existing = append(existing, resolved)
			}
		}
	}
	return existing
}

// resolve returns the real path, or "" if there is no such file.
func resolve(path string) string {
	return strings.Join(resolveAll([]string{path}), "")
}

// liesIn reports whether path exists and really is in one of the directories.
func liesIn(path string, dirs []string) bool { return withinAny(resolve(path), resolveAll(dirs)) }

func withinAny(path string, dirs []string) bool {
	return slices.ContainsFunc(dirs, func(dir string) bool { return within(path, dir) })
}

// holdsAny reports whether one of the paths lies strictly below dir.
func holdsAny(dir string, paths []string) bool {
	return slices.ContainsFunc(paths, func(path string) bool { return path != dir && within(path, dir) })
}

// within reports whether path is dir or lies below it.
func within(path, dir string) bool {
	return path == dir || strings.HasPrefix(path, strings.TrimSuffix(dir, "/")+"/")
}
