package project

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/schema"
	"github.com/sluice-tf/sluice/steps"
)

// Target is a comment's -d, -w and -p. The zero Target names nothing.
type Target struct {
	Dir       string `json:"dir,omitempty"`
	Workspace string `json:"workspace,omitempty"`
	Name      string `json:"name,omitempty"`
}

// Clean checks the names, and gives the directory its one spelling.
func (t Target) Clean() (_ Target, err error) {
	if t.Name != "" && t.Dir+t.Workspace != "" {
		return t, errors.New("`-p` names the directory and the workspace already; leave out `-d` and `-w`")
	}
	if t.Dir != "" {
		t.Dir, err = config.CleanDir(t.Dir)
	}
	if t.Workspace != "" && err == nil {
		err = config.CheckWorkspace(t.Workspace)
	}
	return t, err
}

// Named returns the projects that a target names. It returns none, and no
// error, for a target that the configuration says to pass over.
func (c *Catalog) Named(t Target) ([]config.Project, error) {
	if t.Name != "" {
		return c.byName(t.Name)
	}
	dir, workspace := cmp.Or(t.Dir, "."), cmp.Or(t.Workspace, config.DefaultWorkspace)
	matches := c.filter(func(p config.Project) bool {
		return p.Workspace == workspace && (p.Dir == dir || config.IsGlob(dir) && matchDir(dir, p.Dir))
	})
	switch {
	case len(matches) > 1 && !config.IsGlob(dir):
		return nil, fmt.Errorf("%d projects share the directory `%s` and the workspace `%s`; name one with `-p`", len(matches), dir, workspace)
	case len(matches) > 0:
		return matches, nil
	case c.options.OnlyListed && len(c.listed) > 0, c.ignores(dir) && !c.lists(dir):
		return nil, nil
	case c.lists(dir):
		var workspaces []string
		for _, p := range c.filter(func(p config.Project) bool { return p.Dir == dir }) {
			workspaces = append(workspaces, p.Workspace)
		}
		return nil, fmt.Errorf("the directory `%s` has no workspace `%s`; give `-w` one of `%s`", dir, workspace, strings.Join(workspaces, "`, `"))
	}
	info, err := c.files.Stat(dir)
	if err != nil && config.IsGlob(dir) {
		return nil, fmt.Errorf("`%s` matches no listed project in the workspace `%s`", dir, workspace)
	}
	p := c.discovered(dir)
	p.Workspace = cmp.Or(t.Workspace, p.Workspace)
	// A workflow's own commands may generate the configuration, or find it below.
	if err == nil && info.IsDir() && !c.holdsProject(dir) && !slices.ContainsFunc(p.Workflow.Steps(), steps.Spec.RunsCommand) {
		return nil, fmt.Errorf("`%s` holds no Terraform, OpenTofu or Terragrunt files; give `-d` the directory of a project", dir)
	}
	return []config.Project{p}, nil
}

func (c *Catalog) byName(name string) ([]config.Project, error) {
	matches := c.filter(func(p config.Project) bool { return p.Name == name })
	if len(matches) == 0 && c.options.NameRegexps {
		re, err := regexp.Compile("^(?:" + name + ")$")
		if err != nil {
			return nil, fmt.Errorf("`-p` is not a valid regular expression: %w", err)
		}
		matches = c.filter(func(p config.Project) bool { return p.Name != "" && re.MatchString(p.Name) })
		if file := c.layout.File; len(matches) > 1 && !file.MayMatchSeveral(name) {
			return nil, fmt.Errorf("a `-p` that matches several projects must start with one of `%s`", strings.Join(file.AllowedRegexpPrefixes, "`, `"))
		}
	}
	if len(matches) > 0 || c.options.OnlyListed {
		return matches, nil
	}
	var names []string
	for _, p := range c.filter(func(p config.Project) bool { return p.Name != "" }) {
		names = append(names, p.Name)
	}
	return nil, fmt.Errorf("no project is named `%s`; %s", name, schema.Suggest(name, names))
}

func (c *Catalog) filter(keep func(config.Project) bool) []config.Project {
	return slices.DeleteFunc(slices.Clone(c.listed), func(p config.Project) bool { return !keep(p) })
}
