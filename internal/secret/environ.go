package secret

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// environ is a set of environment variables by name.
type environ map[string]string

func parseEnviron(pairs []string) environ {
	env := make(environ, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

// paths returns the absolute paths that the variables name, and those of the
// given entries of the home folder.
func (e environ) paths(variables, inHome []string) []string {
	var paths []string
	add := func(path string) {
		if abs, err := filepath.Abs(path); err == nil {
			paths = append(paths, volumeOrFile(abs))
		}
	}
	for _, name := range variables {
		if e[name] != "" {
			add(e[name])
		}
	}
	if home := e["HOME"]; home != "" {
		for _, name := range inHome {
			add(filepath.Join(home, name))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// volumeOrFile widens a file of a Kubernetes secret volume to the volume. Such
// a file is a link into a hidden folder that changes with every rotation, so
// hiding the link alone would hide nothing.
func volumeOrFile(path string) string {
	dir := filepath.Dir(path)
	if _, err := os.Lstat(filepath.Join(dir, "..data")); err == nil {
		return dir
	}
	return path
}
