package project

import (
	"cmp"
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/terraform"
)

// discovers reports whether a directory may be a project without being listed.
func (c *Catalog) discovers(dir string) bool {
	mode := cmp.Or(c.layout.Autodiscover.Mode, c.options.DiscoverMode, "auto")
	return (mode == "enabled" || mode == "auto" && len(c.layout.Projects) == 0) && !c.lists(dir) && !c.ignores(dir)
}

// discovered returns the project that an unlisted directory is.
func (c *Catalog) discovered(dir string) config.Project {
	workspace, ok := c.workspaces[dir]
	if !ok {
		workspace = cmp.Or(terraform.ReadCloudWorkspace(c.files, dir), config.DefaultWorkspace)
		c.workspaces[dir] = workspace
	}
	return c.layout.Unlisted(dir, workspace)
}

// discover returns the unlisted projects that hold or read a changed file.
func (c *Catalog) discover(d *diff) (projects []config.Project) {
	dirs := map[string]bool{}
	listed := c.inFileList(d.all)
	for _, a := range d.aliases {
		if !listed[a.name] {
			continue
		}
		if dir, found := c.owner(d, a); found && c.discovers(dir) {
			dirs[dir] = true
		}
	}
	if len(d.data.files) > 0 || c.options.FollowModules || len(c.options.ModuleCallers) > 0 {
		for _, dir := range c.roots() {
			dirs[dir] = dirs[dir] || c.reads(d, c.discovered(dir), c.followsModules(dir))
		}
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		if dirs[dir] {
			projects = append(projects, c.discovered(dir))
		}
	}
	return projects
}

// inFileList returns the changed files that --autoplan-file-list takes.
func (c *Catalog) inFileList(changed *changes) map[string]bool {
	taken := map[string]bool{}
	for file := range changed.each(".", c.options.FileList) {
		taken[file] = !strings.Contains(file, "terraform.tfstate") && !strings.Contains(file, "tflint.hcl")
	}
	return taken
}

// owner returns the directory of the project that a changed file belongs to by its place.
func (c *Catalog) owner(d *diff, a alias) (dir string, found bool) {
	dir = path.Dir(a.entry) // a directory behind a link is no project of its own
	if above, inModules := aboveModules(dir); inModules {
		return above, c.holdsProject(above)
	}
	switch parent := path.Dir(dir); {
	case path.Base(dir) == "env" && c.holdsProject(parent) && slices.Contains(c.usage(parent).modules, dir):
		return parent, true
	case path.Base(a.name) == "terragrunt.hcl" && c.isShared(dir) && !slices.ContainsFunc(c.fileNames(dir), isModuleFile):
		return "", false
	case a.name != a.entry, isProjectFile(a.name):
		return dir, c.holdsProject(dir)
	}
	for dir := range upwards(dir) {
		if c.holdsProject(dir) || d.emptied[dir] || c.ignores(dir) {
			return dir, c.holdsProject(dir)
		}
	}
	return "", false
}

// roots lists the unlisted directories that can be discovered and are not modules.
func (c *Catalog) roots() (dirs []string) {
	for _, dir := range c.contents().projectDirs {
		if _, inModules := aboveModules(dir); !inModules && c.discovers(dir) && !c.isShared(dir) {
			dirs = append(dirs, dir)
		}
	}
	return dirs
}

// isShared reports whether a directory serves other projects: as a module that
// they call, or with a terragrunt.hcl that those below it include.
func (c *Catalog) isShared(dir string) bool {
	if c.shared != nil {
		return c.shared[dir]
	}
	c.shared = map[string]bool{}
	for _, user := range c.contents().projectDirs {
		u := c.usage(user)
		for _, module := range u.modules {
			// A call from below is an example or a test of the directory.
			c.shared[module] = c.shared[module] || !within(user, module)
		}
		for _, file := range u.files {
			if above := path.Dir(file); path.Base(file) == "terragrunt.hcl" && above != user && within(user, above) {
				c.shared[above] = true
			}
		}
	}
	return c.shared[dir]
}
