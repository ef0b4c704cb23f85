package project

import (
	"maps"
	"path"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/config"
)

// emptied returns the directories from which changed files took the last project file.
func (c *Catalog) emptied(files []string) map[string]bool {
	dirs := map[string]bool{}
	for _, file := range files {
		if dir := path.Dir(file); isProjectFile(file) && !c.holdsProject(dir) && !slices.ContainsFunc(strings.Split(dir, "/"), isToolDir) {
			dirs[dir] = true
		}
	}
	return dirs
}

// deleted reports whether a change deletes the configuration in dir. A listed
// project need not have had any, since its workflow may generate it.
func (c *Catalog) deleted(d *diff, dir string) bool {
	return d.emptied[dir] || len(input{dir: dir, pattern: "."}.matches(d.all)) > 0 && noDirectory(c.files.Stat(dir))
}

// before returns the catalog as it was before a change. It has the present
// files, and counts the emptied directories among its projects.
func (c *Catalog) before(change Change, d *diff) (*Catalog, error) {
	if change.Before == nil || len(d.emptied) == 0 && !d.all.has(c.layout.ConfigFile) {
		return c, nil
	}
	layout, err := change.Before()
	if err != nil {
		return nil, err
	}
	dirs := slices.AppendSeq(slices.Clone(c.contents().projectDirs), maps.Keys(d.emptied))
	before := emptyCatalog(c.files, layout, c.options)
	before.walked = &contents{projectDirs: dirs}
	before.expandGlobs()
	return before, nil
}

// at returns the projects that a directory with project files is.
func (c *Catalog) at(dir string) []config.Project {
	if _, inModules := aboveModules(dir); !inModules && c.discovers(dir) {
		return []config.Project{c.discovered(dir)}
	}
	return c.byDir[dir]
}

// removed returns the projects that lose their configuration or their entry.
func (c *Catalog) removed(before *Catalog, d *diff) (keys []config.Key) {
	dirs := maps.Clone(d.emptied)
	for _, p := range slices.Concat(before.listed, c.listed) {
		dirs[p.Dir] = true
	}
	for _, dir := range slices.Sorted(maps.Keys(dirs)) {
		switch {
		case c.deleted(d, dir):
			was := before.at(dir)
			if !before.lists(dir) && c.lists(dir) { // a hook writes the config file
				was = c.at(dir)
			}
			for _, p := range was {
				keys = append(keys, p.Key)
			}
		case d.all.has(c.layout.ConfigFile) && !noDirectory(c.files.Stat(dir)):
			for _, p := range before.byDir[dir] {
				if !slices.ContainsFunc(c.at(dir), func(q config.Project) bool { return q.Workspace == p.Workspace }) {
					keys = append(keys, p.Key)
				}
			}
		}
	}
	return keys
}

// redefined reports whether an edit of the config file adds a listed project, or
// gives it another tool or workflow.
func (c *Catalog) redefined(before *Catalog, d *diff, p config.Project) bool {
	// A file that is new may be a hook's, and then it is new in every pull request.
	if !d.all.has(c.layout.ConfigFile) || before.layout.File.Version == 0 {
		return false
	}
	return !slices.ContainsFunc(before.at(p.Dir), func(was config.Project) bool {
		return was.Workspace == p.Workspace && was.Terraform == p.Terraform && was.Workflow.Fingerprint() == p.Workflow.Fingerprint()
	})
}
