package project

import (
	"iter"
	"os"
	"path"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/terraform"
)

// maxInputs bounds the paths that are kept for one project. One that names more
// is taken to read every file.
const maxInputs = 5000

// usage is what a project's configuration refers to, at any depth.
type usage struct {
	inputs  []input
	modules []string // the directories of local modules
	files   []string // the configuration files, with those of modules and Terragrunt's includes
}

// input is a pattern of files that a project reads.
type input struct {
	dir, pattern string // the pattern is relative to dir
	exact        bool   // it has no wildcards, and does not take the files below it
	guessed      bool   // a wildcard stands for a value that Sluice does not know
}

func (in input) path() string { return path.Join(in.dir, in.pattern) }

// usage reads the configuration of the project in dir.
func (c *Catalog) usage(dir string) *usage {
	if u, ok := c.usages[dir]; ok {
		return u
	}
	u := &usage{files: c.projectFiles(dir)}
	c.usages[dir] = u
	for i := 0; i < len(u.files); i++ { // which grows
		file := u.files[i]
		if _, ok := c.paths[file]; !ok {
			c.paths[file] = terraform.ReadPaths(c.files, file)
		}
		for _, p := range c.paths[file] {
			for _, from := range c.bases(p, dir, file) {
				c.addPath(u, dir, input{dir: from, pattern: p.Pattern, guessed: p.Guessed}, p.Module)
			}
			if len(u.inputs) > maxInputs {
				u.inputs = []input{{dir: ".", pattern: "**"}}
				return u
			}
		}
	}
	return u
}

// bases returns the directories that a path in a file of a project may start from.
func (c *Catalog) bases(p terraform.Path, projectDir, file string) (dirs []string) {
	switch p.Base {
	case terraform.FileDir:
		return []string{path.Dir(file)}
	case terraform.RepoRoot:
		return []string{"."}
	case terraform.NearestParent:
		// A nearer directory counts too, since the change may have deleted the file from it.
		for dir := range upwards(path.Dir(projectDir)) {
			dirs = append(dirs, dir)
			if _, err := c.files.Stat(path.Join(dir, p.Pattern)); err == nil {
				break
			}
		}
		return dirs
	}
	return []string{projectDir}
}

func (c *Catalog) addPath(u *usage, projectDir string, in input, isSource bool) {
	name := in.path()
	switch {
	case isSource && !in.guessed && name != projectDir && !slices.Contains(u.modules, name):
		u.modules, u.files = append(u.modules, name), append(u.files, c.projectFiles(name)...)
	case path.Ext(name) == ".hcl" && !slices.Contains(u.files, name):
		u.files = append(u.files, name)
	}
	// The files of a module count by --autoplan-modules, but a link or a
	// submodule that it lies in counts like any other file.
	in.exact = isSource && c.holdsProject(name)
	if takesAll := name == in.dir || within(projectDir, name); !takesAll && !slices.Contains(u.inputs, in) {
		u.inputs = append(u.inputs, in)
	}
}

// workflowInputs returns the files that a project's workflow reads or mentions.
func workflowInputs(p config.Project) (inputs []input, references []string) {
	inputs = []input{
		{dir: p.Dir, pattern: "terraform.tfvars*"},
		{dir: p.Dir, pattern: "*.auto.tfvars*"},
		{dir: p.Dir, pattern: "env/" + p.Workspace + ".tfvars", exact: true},
	}
	expand := func(text string) string {
		return os.Expand(text, func(name string) string {
			switch name {
			case "WORKSPACE":
				return p.Workspace
			case "PROJECT_NAME":
				return p.Name
			case "DIR":
				return "."
			}
			return "*"
		})
	}
	for _, step := range p.Workflow.Steps() {
		read := step.Inputs()
		references = append(references, read.References...)
		if read.File != "" {
			inputs = append(inputs, input{dir: p.Dir, pattern: read.File, exact: true})
		}
		words := strings.FieldsFunc(expand(read.Command), func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"`=;&|<>()", r) })
		for _, arg := range read.Args {
			words = append(words, strings.SplitN(expand(arg), "=", 2)...)
		}
		for _, word := range words {
			in := input{dir: p.Dir, pattern: word, guessed: strings.Contains(word, "*")}
			if strings.ContainsAny(word, "./") && !path.IsAbs(word) && path.Base(word) != "*" && !within(p.Dir, in.path()) {
				inputs = append(inputs, in)
			}
		}
	}
	return inputs, references
}

// used yields the changed files that a project's configuration or workflow
// reads, whatever its when_modified lists, unless that excludes them. It may
// yield one several times.
func (c *Catalog) used(changed *changes, p config.Project) iter.Seq[string] {
	return func(yield func(string) bool) {
		if len(changed.files) == 0 || len(p.WhenModified) == 0 {
			return
		}
		inputs, references := workflowInputs(p)
		for _, name := range references {
			inputs = append(inputs, c.nearest(changed, p.Dir, name)...)
		}
		// A project's own list knows better than a guess.
		mayGuess := slices.Equal(p.WhenModified, config.DefaultWhenModified())
		for _, in := range slices.Concat(inputs, c.usage(p.Dir).inputs) {
			if in.guessed && !mayGuess {
				continue
			}
			in.pattern = strings.ReplaceAll(in.pattern, terraform.WorkspaceMark, p.Workspace)
			for _, file := range in.matches(changed) {
				if !changed.excludes(p.Dir, p.WhenModified, file) && !yield(file) {
					return
				}
			}
		}
	}
}

// matches returns the changed files that an input takes, and any changed link
// or submodule on the way to it.
func (in input) matches(changed *changes) (files []string) {
	for name := range upwards(in.path()) {
		if changed.has(name) {
			files = append(files, name)
		}
	}
	if in.exact {
		return files
	}
	return slices.AppendSeq(files, changed.each(in.dir, []string{"./" + in.pattern}))
}

// nearest returns the changed reference files of a name that a step in dir
// reads, or would read had they not been deleted.
func (c *Catalog) nearest(changed *changes, dir, name string) (inputs []input) {
	candidates := changed.named(name)
	if len(candidates) == 0 {
		return nil
	}
	for dir := range upwards(dir) {
		for _, file := range candidates {
			if path.Dir(file) == dir {
				inputs = append(inputs, input{dir: ".", pattern: file, exact: true})
			}
		}
		if slices.ContainsFunc(c.fileNames(dir), func(other string) bool { return strings.EqualFold(other, name) }) {
			break
		}
	}
	return inputs
}

// callsChanged reports whether the project in dir calls a changed module, at any depth.
func (c *Catalog) callsChanged(changed *changes, dir string) bool {
	return slices.ContainsFunc(c.usage(dir).modules, func(module string) bool { return changed.any(module, []string{"."}) })
}
