package project

import (
	"fmt"
	"path"
	"slices"
	"strings"
)

// Links to directories can multiply a file's names without end.
const (
	maxLinkChain  = 8 // the most that os.Root follows in one path
	maxAliasBytes = 32 << 20
)

var errTooManyAliases = fmt.Errorf("through symbolic links the changed files have over %d MiB of other names; use fewer links to directories", maxAliasBytes>>20)

// link is a symbolic link. Both paths are from the root of the checkout.
type link struct {
	name, target string
}

// alias is a name under which a change can be seen.
type alias struct {
	name string
	// entry is the start of name up to its first link or submodule, or all of it.
	entry string
	// file is the changed file, as git names it.
	file string
}

// aliasSearch collects the names that lead to changed files.
type aliasSearch struct {
	files    Files
	byTarget map[string][]link
	through  map[string][]link // by each directory on the way to their target

	found []alias
	seen  map[alias]bool
	size  int
}

// aliases returns files, and every other name that symbolic links give them.
func (c *Catalog) aliases(files []string) ([]alias, error) {
	s := &aliasSearch{files: c.files, byTarget: map[string][]link{}, through: map[string][]link{}, seen: map[alias]bool{}}
	for _, l := range c.contents().links {
		s.byTarget[l.target] = append(s.byTarget[l.target], l)
		for dir := range upwards(path.Dir(l.target)) {
			s.through[dir] = append(s.through[dir], l)
		}
	}
	for _, file := range files {
		s.add(alias{name: file, entry: file, file: file}, nil)
	}
	// Git names a link to a directory, or a submodule, but not the files in it.
	for _, a := range slices.Clone(s.found) {
		s.addBelow(a)
	}
	if s.size > maxAliasBytes {
		return nil, errTooManyAliases
	}
	return s.found, nil
}

// record reports whether an alias is new, and within the limit.
func (s *aliasSearch) record(a alias) bool {
	if s.seen[a] || s.size > maxAliasBytes {
		return false
	}
	const overhead = 64
	s.found, s.seen[a] = append(s.found, a), true
	if a.name != a.file {
		s.size += len(a.name) + overhead
	}
	return true
}

// add records an alias that the links in chain led to, and follows the other links back from it.
func (s *aliasSearch) add(a alias, chain []link) {
	if !s.record(a) || len(chain) == maxLinkChain {
		return
	}
	follow := func(l link, name string) {
		next := alias{name: name, entry: l.name, file: a.file}
		switch {
		case slices.Contains(chain, l):
		case within(l.name, l.target): // a link to a directory above itself would combine with every other
			s.record(next)
		default:
			s.add(next, append(slices.Clip(chain), l))
		}
	}
	for target := range upwards(a.name) {
		for _, l := range s.byTarget[target] {
			follow(l, path.Join(l.name, relative(a.name, target)))
		}
	}
	for _, l := range s.through[a.name] {
		follow(l, l.name)
	}
}

// addBelow records the files below an alias, if it is a directory.
func (s *aliasSearch) addBelow(a alias) {
	entries, _ := s.files.ReadDir(a.name)
	for _, e := range entries {
		below := alias{name: path.Join(a.name, e.Name()), entry: a.entry, file: a.file}
		switch {
		case !e.IsDir():
			s.record(below)
		case !isToolDir(e.Name()) && s.size <= maxAliasBytes:
			s.addBelow(below)
		}
	}
}

// relative returns the path of name from dir, which it is within.
func relative(name, dir string) string {
	if dir == "." {
		return name
	}
	return strings.TrimPrefix(name[len(dir):], "/")
}
