package project

import (
	"path"
	"slices"
	"strings"

	"github.com/moby/patternmatcher"
)

// changes answers which changed files a list of .dockerignore patterns takes.
//
// A monorepo has thousands of projects and files but few distinct patterns, so
// each pattern is split into a literal directory, found by binary search, and a
// glob that is compiled once; and its result is kept.
type changes struct {
	files   []string // sorted
	globs   map[string]func(file string) bool
	matched map[[2]string][]int // by directory and glob, indexes into files
	byName  map[string][]string // by the last element of the path, in lower case
}

func newChanges(files []string) *changes {
	return &changes{
		files:   slices.Compact(slices.Sorted(slices.Values(files))),
		globs:   map[string]func(file string) bool{},
		matched: map[[2]string][]int{},
	}
}

// each yields the files that patterns take, relative to dir. The last pattern
// that matches a file decides, and one that starts with ! excludes.
func (c *changes) each(dir string, patterns []string) func(yield func(string) bool) {
	return func(yield func(string) bool) {
		var decided [][]int
		for _, pattern := range slices.Backward(patterns) {
			pattern, excludes := strings.CutPrefix(strings.TrimSpace(pattern), "!")
			if pattern == "" {
				continue
			}
			indexes := c.match(dir, pattern)
			for i := 0; !excludes && i < len(indexes); i++ {
				has := func(sorted []int) bool { _, ok := slices.BinarySearch(sorted, indexes[i]); return ok }
				if !slices.ContainsFunc(decided, has) && !yield(c.files[indexes[i]]) {
					return
				}
			}
			decided = append(decided, indexes)
		}
	}
}

func (c *changes) any(dir string, patterns []string) bool {
	for range c.each(dir, patterns) {
		return true
	}
	return false
}

// excludes reports whether the last of the patterns to match a changed file starts with !.
func (c *changes) excludes(dir string, patterns []string, file string) bool {
	i, _ := slices.BinarySearch(c.files, file)
	for _, pattern := range slices.Backward(patterns) {
		pattern, excludes := strings.CutPrefix(strings.TrimSpace(pattern), "!")
		if _, matches := slices.BinarySearch(c.match(dir, pattern), i); matches && pattern != "" {
			return excludes
		}
	}
	return false
}

func (c *changes) has(file string) bool {
	_, found := slices.BinarySearch(c.files, file)
	return found
}

// named returns the changed files of a name, in any directory and letter case.
func (c *changes) named(name string) []string {
	if c.byName == nil {
		c.byName = map[string][]string{}
		for _, file := range c.files {
			key := strings.ToLower(path.Base(file))
			c.byName[key] = append(c.byName[key], file)
		}
	}
	return c.byName[strings.ToLower(name)]
}

func (c *changes) match(dir, pattern string) []int {
	glob := strings.TrimPrefix(path.Clean(pattern), "/")
	for glob != "" {
		first, rest, _ := strings.Cut(glob, "/")
		if strings.ContainsAny(first, `*?[\`) {
			break
		}
		dir, glob = path.Join(dir, first), rest
	}
	key := [2]string{dir, glob}
	indexes, known := c.matched[key]
	if known {
		return indexes
	}

	if i, found := slices.BinarySearch(c.files, dir); found && glob == "" {
		indexes = append(indexes, i)
	}
	prefix, matches := strings.TrimPrefix(dir+"/", "./"), c.matcher(glob)
	i, _ := slices.BinarySearch(c.files, prefix)
	for ; i < len(c.files) && strings.HasPrefix(c.files[i], prefix); i++ {
		if glob == "" || matches(c.files[i][len(prefix):]) {
			indexes = append(indexes, i)
		}
	}
	c.matched[key] = indexes
	return indexes
}

// matcher returns the test of whether a glob takes a file or a directory above it.
func (c *changes) matcher(glob string) func(file string) bool {
	if matches, ok := c.globs[glob]; ok {
		return matches
	}
	pattern := glob
	if strings.HasPrefix(glob, "!") { // a name here, since it followed a directory
		pattern = `\` + glob
	}
	compiled, err := patternmatcher.New([]string{pattern}) // validated when it was read
	// Looking for the glob's plain text first spares most files its regexp.
	plain := strings.FieldsFunc(glob[:strings.IndexAny(glob+"[", `[\`)], func(r rune) bool { return strings.ContainsRune("*?/", r) })
	c.globs[glob] = func(file string) bool {
		if err != nil || slices.ContainsFunc(plain, func(text string) bool { return !strings.Contains(file, text) }) {
			return false
		}
		matches, _ := compiled.MatchesOrParentMatches(file)
		return matches
	}
	return c.globs[glob]
}
