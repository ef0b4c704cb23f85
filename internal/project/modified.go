package project

import (
	"path"

	"github.com/sluice-tf/sluice/internal/config"
)

// diff is a list of changed files, with the other names that links give them.
type diff struct {
	aliases []alias
	all     *changes // every name
	// data holds the names that are not code. Only these call for a look into
	// every project's configuration, which is slow in a large repository.
	data *changes
	// emptied holds the directories that lost their last project file.
	emptied map[string]bool
}

func (c *Catalog) diff(files []string) (*diff, error) {
	aliases, err := c.aliases(files)
	if err != nil {
		return nil, err
	}
	var all, data []string
	for _, a := range aliases {
		all = append(all, a.name)
		if !isModuleFile(a.name) && path.Base(a.name) != ".terraform.lock.hcl" {
			data = append(data, a.name)
		}
	}
	return &diff{aliases: aliases, all: newChanges(all), data: newChanges(data), emptied: c.emptied(files)}, nil
}

// Select works out which projects a change touches, and what their plans leave out.
func (c *Catalog) Select(change Change) (Selection, error) {
	d, err := c.diff(change.Files)
	if err != nil {
		return Selection{}, err
	}
	before, err := c.before(change, d)
	if err != nil {
		return Selection{}, err
	}

	var s Selection
	for _, p := range c.listed {
		touched := c.touches(d, p, c.followsModules(p.Dir)) || c.redefined(before, d, p)
		if touched && !c.deleted(d, p.Dir) && !noDirectory(c.files.Stat(p.Dir)) {
			s.Projects = append(s.Projects, p)
		}
	}
	s.Projects = append(s.Projects, c.discover(d)...)
	s.Removed = c.removed(before, d)
	s.Callers, s.Uncovered = c.leftOut(d, s.Projects)
	return s, nil
}

// Touches reports whether a change to files bears on a project: through its own
// patterns, a file that it reads or a local module that it calls.
func (c *Catalog) Touches(p config.Project, files []string) bool {
	d, err := c.diff(files)
	return err != nil || c.touches(d, p, true) // too many links to rule it out
}

// Unaffected returns the test of whether a change to files leaves a project's
// plan as it is. It is stricter than Touches: all in the project's directory counts,
// and so does all that it may read, whatever its when_modified leaves out.
func (c *Catalog) Unaffected(files []string) func(config.Project) bool {
	d, err := c.diff(files)
	return func(p config.Project) bool {
		if err != nil || d.all.any(p.Dir, []string{"."}) || d.all.any(p.Dir, p.WhenModified) {
			return false
		}
		p.WhenModified = config.DefaultWhenModified()
		return !c.reads(&diff{all: d.all, data: d.all}, p, true)
	}
}

func (c *Catalog) touches(d *diff, p config.Project, followModules bool) bool {
	return d.all.any(p.Dir, p.WhenModified) || c.reads(d, p, followModules)
}

// reads is touches without the project's own patterns.
func (c *Catalog) reads(d *diff, p config.Project, followModules bool) bool {
	for range c.used(d.data, p) {
		return true
	}
	return followModules && c.callsChanged(d.all, p.Dir)
}

func (c *Catalog) followsModules(dir string) bool {
	if len(c.options.ModuleCallers) == 0 {
		return c.options.FollowModules
	}
	files := []string{dir}
	for _, name := range c.fileNames(dir) {
		files = append(files, path.Join(dir, name))
	}
	return newChanges(files).any(".", c.options.ModuleCallers)
}
