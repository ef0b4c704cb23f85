// Package project decides which of a repository's projects a change touches
// or a comment names.
package project

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"
	"syscall"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/terraform"
)

// Files is a checkout.
type Files interface {
	terraform.Files
	Stat(name string) (fs.FileInfo, error)
	// ReadDirs lists every directory at once. It may leave out those whose names skip takes.
	ReadDirs(skip func(name string) bool) map[string][]fs.DirEntry
	// Readlink returns what a link says, or "" if the name is no link.
	Readlink(name string) string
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

// DefaultFileList returns the patterns of the files whose change plans the project that holds them.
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

	listed []config.Project // with globs expanded
	byDir  map[string][]config.Project

	// The rest is read from the checkout when it is first needed.
	walked     *contents
	names      map[string][]string         // the files of a directory
	paths      map[string][]terraform.Path // by configuration file
	usages     map[string]*usage           // by directory
	workspaces map[string]string           // by directory
	shared     map[string]bool             // see isShared
}

// NewCatalog expands a layout's globs against a checkout.
func NewCatalog(files Files, layout config.Layout, options Options) *Catalog {
	c := emptyCatalog(files, layout, options)
	c.expandGlobs()
	return c
}

func emptyCatalog(files Files, layout config.Layout, options Options) *Catalog {
	return &Catalog{
		files: files, layout: layout, options: options, byDir: map[string][]config.Project{},
		names: map[string][]string{}, paths: map[string][]terraform.Path{}, usages: map[string]*usage{}, workspaces: map[string]string{},
	}
}

func (c *Catalog) expandGlobs() {
	taken := map[[2]string]bool{} // an entry of its own beats a glob, and a glob those after it
	for _, p := range c.layout.Projects {
		taken[[2]string{p.Dir, p.Workspace}] = true
	}
	for _, p := range c.layout.Projects {
		if !config.IsGlob(p.Dir) {
			c.listed = append(c.listed, p)
			continue
		}
		for _, dir := range c.contents().projectDirs {
			if place := [2]string{dir, p.Workspace}; !taken[place] && matchDir(p.Dir, dir) {
				match := p
				match.Dir, taken[place] = dir, true
				c.listed = append(c.listed, match)
			}
		}
	}
	for _, p := range c.listed {
		c.byDir[p.Dir] = append(c.byDir[p.Dir], p)
	}
}

func matchDir(glob, dir string) bool {
	return doublestar.MatchUnvalidated(glob, dir) && (dir != "." || glob == "." || glob == "**")
}

// contents is what a walk of the checkout finds, outside the directories that tools
// fill. The walk follows no links.
type contents struct {
	projectDirs []string // the directories that hold a project file
	links       []link
}

func (c *Catalog) contents() *contents {
	if c.walked == nil {
		c.walked = new(contents)
		c.walk(c.files.ReadDirs(isToolDir), ".")
	}
	return c.walked
}

func (c *Catalog) walk(dirs map[string][]fs.DirEntry, dir string) {
	entries := dirs[dir]
	c.names[dir] = fileNames(entries)
	if c.holdsProject(dir) {
		c.walked.projectDirs = append(c.walked.projectDirs, dir)
	}
	for _, e := range entries {
		switch name := path.Join(dir, e.Name()); {
		case e.IsDir() && !isToolDir(e.Name()):
			c.walk(dirs, name)
		case e.Type()&fs.ModeSymlink != 0:
			if target := c.files.Readlink(name); !path.IsAbs(target) {
				c.walked.links = append(c.walked.links, link{name: name, target: path.Join(dir, target)})
			}
		}
	}
}

// fileNames lists the files and links in a directory.
func (c *Catalog) fileNames(dir string) []string {
	if _, ok := c.names[dir]; !ok {
		entries, _ := c.files.ReadDir(dir)
		c.names[dir] = fileNames(entries)
	}
	return c.names[dir]
}

func fileNames(entries []fs.DirEntry) (names []string) {
	for _, e := range entries {
		if !e.IsDir() {
			names = append(names, e.Name())
		}
	}
	return names
}

// projectFiles returns the paths of a directory's Terraform, OpenTofu and Terragrunt files.
func (c *Catalog) projectFiles(dir string) (files []string) {
	for _, name := range c.fileNames(dir) {
		if isProjectFile(name) {
			files = append(files, path.Join(dir, name))
		}
	}
	return files
}

func (c *Catalog) holdsProject(dir string) bool {
	return slices.ContainsFunc(c.fileNames(dir), isProjectFile)
}

// All returns every project: the listed ones in their order, then those that can be discovered.
func (c *Catalog) All() []config.Project {
	projects := slices.Clone(c.listed)
	for _, dir := range c.roots() {
		projects = append(projects, c.discovered(dir))
	}
	return projects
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

func (c *Catalog) lists(dir string) bool { return len(c.byDir[dir]) > 0 }

func (c *Catalog) ignores(dir string) bool {
	return slices.ContainsFunc(c.layout.Autodiscover.IgnorePaths, func(glob string) bool { return matchDir(path.Clean(glob), dir) })
}

// Check verifies that a project's names are safe and its directory is in the checkout.
func Check(files Files, key config.Key) error {
	if _, err := config.CleanDir(key.Dir); err != nil {
		return err
	}
	if err := config.CheckWorkspace(key.Workspace); err != nil {
		return err
	}
	info, err := files.Stat(key.Dir)
	if noDirectory(info, err) {
		return fmt.Errorf("there is no directory `%s` at this commit; give its path from the repository's root", key.Dir)
	}
	return err
}

func noDirectory(info fs.FileInfo, err error) bool {
	return errors.Is(err, fs.ErrNotExist) || errors.Is(err, syscall.ENOTDIR) || err == nil && !info.IsDir()
}
