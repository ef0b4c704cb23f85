package project

import (
	"maps"
	"path"
	"slices"

	"github.com/sluice-tf/sluice/internal/config"
)

// leftOut returns what the selected projects do not account for: the other
// callers of a changed module, and the changed files that no project uses.
func (c *Catalog) leftOut(d *diff, selected []config.Project) (callers []config.Key, uncovered []string) {
	isSelected, selectedDirs := map[config.Key]bool{}, map[string]bool{}
	for _, p := range selected {
		isSelected[p.Key], selectedDirs[p.Dir] = true, true
	}
	// Most changes are inside the selected projects, and need no look at the others.
	var names, elsewhere []string
	listed := c.inFileList(d.all)
	for _, a := range d.aliases {
		if listed[a.name] && (isProjectFile(a.name) || isVarFile(a.name)) {
			names = append(names, a.name)
			if !selectedDirs[path.Dir(a.name)] {
				elsewhere = append(elsewhere, a.name)
			}
		}
	}

	code, covered := newChanges(names), map[string]bool{}
	for _, p := range selected {
		for name := range code.each(p.Dir, p.WhenModified) {
			covered[name] = true
		}
		for name := range c.used(d.data, p) {
			covered[name] = true
		}
	}
	if len(elsewhere) > 0 {
		callers = slices.DeleteFunc(c.callers(newChanges(elsewhere), covered), func(key config.Key) bool { return isSelected[key] })
	}
	if c.options.OnlyListed { // another server may have a project for them
		return callers, nil
	}
	return callers, c.uncovered(d, code, covered)
}

// callers returns the projects that call a module with a changed file, and marks such files as covered.
func (c *Catalog) callers(changed *changes, covered map[string]bool) (keys []config.Key) {
	projects := slices.Clone(c.listed)
	for _, dir := range c.roots() {
		projects = append(projects, c.discovered(dir))
	}
	for _, p := range projects {
		calls := false
		for _, module := range c.usage(p.Dir).modules {
			for name := range changed.each(module, []string{"*.*"}) {
				covered[name] = true
				calls = calls || !changed.excludes(p.Dir, p.WhenModified, name)
			}
		}
		if calls {
			keys = append(keys, p.Key)
		}
	}
	return keys
}

// uncovered returns the changed files among code that are covered under none of
// their names, and that the configuration does not leave out on purpose.
func (c *Catalog) uncovered(d *diff, code *changes, covered map[string]bool) []string {
	files := map[string]bool{}
	for _, a := range d.aliases {
		if a.name == a.file && code.has(a.name) {
			files[a.file] = true
		}
	}
	for _, a := range d.aliases {
		if covered[a.name] {
			delete(files, a.file)
		}
	}
	return slices.DeleteFunc(slices.Sorted(maps.Keys(files)), func(file string) bool {
		dir := path.Dir(file)
		deletedWithDirectory := !c.holdsProject(dir) && !slices.Contains(c.fileNames(dir), path.Base(file))
		return deletedWithDirectory || d.emptied[dir] || c.ignores(dir) ||
			slices.ContainsFunc(c.listed, func(p config.Project) bool { return code.excludes(p.Dir, p.WhenModified, file) })
	})
}
