package project

import (
	"cmp"
	"errors"
	"io/fs"
	"path"
	"slices"
	"strings"
	"syscall"

	"github.com/sluice-tf/sluice/internal/config"
)

// Modified returns the projects that a change to files touches: the listed
// ones in their order, then the discovered ones. A deleted one is left out.
func (c *Catalog) Modified(files []string) []config.Project {
	changed := newChanges(files)
	var projects []config.Project
	listedDirs := map[string]bool{}
	for _, p := range c.listed {
		if listedDirs[p.Dir] = true; c.touches(changed, p, c.followsModules(p.Dir)) {
			projects = append(projects, p)
		}
	}
	mode := cmp.Or(c.layout.Autodiscover.Mode, c.options.DiscoverMode, "auto")
	if mode == "enabled" || mode == "auto" && len(c.layout.Projects) == 0 {
		for _, dir := range c.discover(changed) {
			if !listedDirs[dir] && !c.ignores(dir) {
				projects = append(projects, c.layout.Unlisted(dir, cmp.Or(c.module(dir).Workspace, config.DefaultWorkspace)))
			}
		}
	}
	return slices.DeleteFunc(projects, func(p config.Project) bool { return noFolder(c.files.Stat(p.Dir)) })
}

func noFolder(info fs.FileInfo, err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir()
}

// Touches reports whether a change to files bears on a project, through its
// own patterns or a local module that it calls.
func (c *Catalog) Touches(p config.Project, files []string) bool {
	return c.touches(newChanges(files), p, true)
}

func (c *Catalog) touches(changed *changes, p config.Project, followModules bool) bool {
	return changed.any(p.Dir, p.WhenModified) || followModules && c.callsChanged(changed, p.Dir)
}

func (c *Catalog) followsModules(dir string) bool {
	if len(c.options.ModuleCallers) == 0 {
		return c.options.FollowModules
	}
	files := []string{dir}
	entries, _ := c.files.ReadDir(dir)
	for _, e := range entries {
		files = append(files, path.Join(dir, e.Name()))
	}
	return newChanges(files).any(".", c.options.ModuleCallers)
}

// callsChanged reports whether dir calls a changed module, at any depth.
func (c *Catalog) callsChanged(changed *changes, dir string) bool {
	seen := map[string]bool{dir: true}
	for queue := slices.Clone(c.module(dir).Calls); len(queue) > 0; queue = queue[1:] {
		if module := queue[0]; !seen[module] {
			if seen[module] = true; changed.any(module, []string{"."}) {
				return true
			}
			queue = append(queue, c.module(module).Calls...)
		}
	}
	return false
}

// discover maps changed files to the folders of their projects.
func (c *Catalog) discover(changed *changes) []string {
	var dirs, orphans []string
	for file := range changed.each(".", c.options.FileList) {
		if strings.Contains(file, "terraform.tfstate") || strings.Contains(file, "tflint.hcl") {
			continue
		}
		dir := path.Dir(file)
		above, inModules := aboveModules(dir)
		switch {
		case path.Base(dir) == "env":
			dirs = append(dirs, path.Dir(dir))
		case !inModules:
			dirs = append(dirs, dir)
		case c.holdsProject(above):
			dirs = append(dirs, above)
		default:
			orphans = append(orphans, file)
		}
	}
	if len(orphans) > 0 && (c.options.FollowModules || len(c.options.ModuleCallers) > 0) {
		modules := newChanges(orphans)
		for _, dir := range c.projectDirs() {
			if _, inModules := aboveModules(dir); !inModules && c.followsModules(dir) && c.callsChanged(modules, dir) {
				dirs = append(dirs, dir)
			}
		}
	}
	slices.Sort(dirs)
	return slices.Compact(dirs)
}

// aboveModules returns the folder above the first one named "modules".
func aboveModules(dir string) (above string, found bool) {
	above, _, found = strings.Cut("/"+dir+"/", "/modules/")
	return path.Join(".", above), found
}

func (c *Catalog) holdsProject(dir string) bool {
	entries, _ := c.files.ReadDir(dir)
	return slices.ContainsFunc(entries, isProjectFile)
}
