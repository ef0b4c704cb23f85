// Package project decides which of a repository's projects a change touches
// or a comment names.
package project

import (
	"fmt"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/terraform"
)

// Files is a checkout.
type Files interface {
	terraform.Files
	Stat(name string) (fs.FileInfo, error)
}

// Options are the server's flags that bear on selection.
type Options struct {
	DiscoverMode  string   // --autodiscover-mode
	FileList      []string // --autoplan-file-list
	FollowModules bool     // --autoplan-modules
	ModuleCallers []string // --autoplan-modules-from-projects
	NameRegexps   bool     // --enable-regexp-cmd
	OnlyListed    bool     // --silence-no-projects: pass over a -d that the file does not list
}

// DefaultFileList returns the patterns of the files that make a folder a project.
func DefaultFileList() []string {
	return []string{
		"**/*.tf", "**/*.tf.json", "**/*.tfvars", "**/*.tfvars.json", "**/*.tofu", "**/*.tofu.json",
		"**/terragrunt.hcl", "**/.terraform.lock.hcl",
	}
}

// Catalog is the projects of one checkout. It is not safe for concurrent use.
type Catalog struct {
	files   Files
	layout  config.Layout
	options Options

	listed  []config.Project // with globs expanded
	modules map[string]terraform.Module
	dirs    []string // see projectDirs
}

// NewCatalog expands a layout's globs against a checkout.
func NewCatalog(files Files, layout config.Layout, options Options) *Catalog {
	c := &Catalog{files: files, layout: layout, options: options, modules: map[string]terraform.Module{}}
	taken := map[[2]string]bool{} // an entry of its own beats a glob, and a glob those after it
	for _, p := range layout.Projects {
		taken[[2]string{p.Dir, p.Workspace}] = true
	}
	for _, p := range layout.Projects {
		if !config.IsGlob(p.Dir) {
			c.listed = append(c.listed, p)
			continue
		}
		for _, dir := range c.projectDirs() {
			if place := [2]string{dir, p.Workspace}; !taken[place] && matchDir(p.Dir, dir) {
				match := p
				match.Dir, taken[place] = dir, true
				c.listed = append(c.listed, match)
			}
		}
	}
	return c
}

func matchDir(glob, dir string) bool {
	return doublestar.MatchUnvalidated(glob, dir) && (dir != "." || glob == "." || glob == "**")
}

// projectDirs lists the folders that hold a project file, outside those that
// tools fill. It follows no links.
func (c *Catalog) projectDirs() []string {
	var walk func(dir string)
	walk = func(dir string) {
		entries, _ := c.files.ReadDir(dir)
		if slices.ContainsFunc(entries, isProjectFile) {
			c.dirs = append(c.dirs, dir)
		}
		for _, e := range entries {
			if e.IsDir() && !slices.Contains([]string{".git", ".terraform", ".terragrunt-cache"}, e.Name()) {
				walk(path.Join(dir, e.Name()))
			}
		}
	}
	if c.dirs == nil {
		c.dirs = []string{}
		walk(".")
	}
	return c.dirs
}

func isProjectFile(e fs.DirEntry) bool {
	ext := path.Ext(strings.TrimSuffix(e.Name(), ".json"))
	return !e.IsDir() && (ext == ".tf" || ext == ".tofu" || e.Name() == "terragrunt.hcl")
}

func (c *Catalog) module(dir string) terraform.Module {
	m, ok := c.modules[dir]
	if !ok {
		m = terraform.ReadModule(c.files, dir, true)
		c.modules[dir] = m
	}
	return m
}

// Lookup returns the projects that saved plans were made for: the listed ones
// in their order, then the others.
func (c *Catalog) Lookup(keys []config.Key) ([]config.Project, error) {
	projects := c.filter(func(p config.Project) bool { return slices.Contains(keys, p.Key) })
	for _, key := range keys {
		switch {
		case slices.ContainsFunc(projects, func(p config.Project) bool { return p.Key == key }):
		case key.Name != "" || c.lists(key.Dir):
			return nil, fmt.Errorf("the repository's config no longer has the project `%s`; plan again", key.ID())
		default:
			projects = append(projects, c.layout.Unlisted(key.Dir, key.Workspace))
		}
	}
	return projects, nil
}

func (c *Catalog) lists(dir string) bool {
	return slices.ContainsFunc(c.listed, func(p config.Project) bool { return p.Dir == dir })
}

func (c *Catalog) ignores(dir string) bool {
	return slices.ContainsFunc(c.layout.Autodiscover.IgnorePaths, func(glob string) bool { return matchDir(path.Clean(glob), dir) })
}

// Check verifies that a project's names are safe and its folder is in the checkout.
func Check(files Files, key config.Key) error {
	if _, err := config.CleanDir(key.Dir); err != nil {
		return err
	}
	if err := config.CheckWorkspace(key.Workspace); err != nil {
		return err
	}
	info, err := files.Stat(key.Dir)
	if noFolder(info, err) {
		return fmt.Errorf("there is no folder `%s` at this commit; give its path from the repository's root", key.Dir)
	}
	return err
}
