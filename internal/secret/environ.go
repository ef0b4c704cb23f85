package secret

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Environ is a set of environment variables by name.
type Environ map[string]string

// ParseEnviron reads NAME=value pairs.
func ParseEnviron(pairs []string) Environ {
	env := make(Environ, len(pairs))
	for _, pair := range pairs {
		if name, value, ok := strings.Cut(pair, "="); ok {
			env[name] = value
		}
	}
	return env
}

// FirstSet returns the first of the names that has a value, or "".
func (e Environ) FirstSet(names ...string) string {
	for _, name := range names {
		if e[name] != "" {
			return name
		}
	}
	return ""
}

// Paths returns the absolute paths that the variables name, and those of the
// given entries of the home directory.
func (e Environ) Paths(variables, inHome []string) []string {
	var files []string
	for _, name := range variables {
		files = append(files, e[name])
	}
	if home := e["HOME"]; home != "" {
		for _, name := range inHome {
			files = append(files, filepath.Join(home, name))
		}
	}
	return Paths(files)
}

// Paths returns the absolute paths to hide so that steps cannot read some files.
// It passes over an empty name.
func Paths(files []string) (paths []string) {
	for _, file := range files {
		if abs, err := filepath.Abs(file); err == nil && file != "" {
			paths = append(paths, volumeOrFile(abs))
		}
	}
	slices.Sort(paths)
	return slices.Compact(paths)
}

// volumeOrFile widens a file of a Kubernetes secret volume to the volume. Such
// a file is a link into a hidden directory that changes with every rotation, so
// hiding the link alone would hide nothing.
func volumeOrFile(path string) string {
	dir := filepath.Dir(path)
	if _, err := os.Lstat(filepath.Join(dir, "..data")); err == nil {
		return dir
	}
	return path
}
