package config

import (
	"cmp"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/terraform"
)

// Project is one directory and workspace, with everything that governs it.
type Project struct {
	Key
	Settings
	Terraform    terraform.Want
	Autoplan     bool
	WhenModified []string // relative to Dir
	Group        int
	DependsOn    []string
}

// Key tells a repository's projects apart.
type Key struct {
	Dir       string
	Workspace string
	Name      string // may be empty
}

// ID names the project in a commit status.
func (k Key) ID() string { return cmp.Or(k.Name, k.Dir+"/"+k.Workspace) }

// Layout is a repository's atlantis.yaml under the server's Policy.
type Layout struct {
	File       *RepoFile
	ConfigFile string // where File is, or would be, in the repository
	// Projects are those listed for the base branch. A Dir may be a glob.
	Projects     []Project
	Autodiscover Autodiscover // an empty Mode leaves it to the flag

	defaults Settings
}

// Layout checks a repository's file against the policy. The file can narrow
// what the server grants, or use an override, and nothing else.
func (p Policy) Layout(f *RepoFile, baseBranch string) (Layout, error) {
	return p.layout(f, func(e projectEntry) bool { return e.Branch.matches(baseBranch) })
}

// FormerLayout is Layout for the text of an earlier commit's file. One that was
// missing or invalid lists no project, so that a pull request can fix it.
func (p Policy) FormerLayout(data []byte, baseBranch string) Layout {
	if f, err := LoadRepoFile(p.ConfigFile, data); err == nil {
		if l, err := p.Layout(f, baseBranch); err == nil {
			return l
		}
	}
	l, _ := p.Layout(new(RepoFile), baseBranch) // with no file there is nothing to refuse
	return l
}

// Validate is Layout for every base branch at once.
func (p Policy) Validate(f *RepoFile) error {
	_, err := p.layout(f, func(e projectEntry) bool { return !e.Has("branch") })
	return err
}

func (p Policy) layout(f *RepoFile, onBranch func(projectEntry) bool) (Layout, error) {
	if len(f.Workflows) > 0 && !p.customWorkflows {
		return Layout{}, f.At("workflows").Errorf("this repository may not define workflows; remove them, or ask the platform team for `allow_custom_workflows`")
	}
	l := Layout{File: f, ConfigFile: p.ConfigFile, defaults: p.defaults, Autodiscover: f.Autodiscover}
	l.Autodiscover.Mode = cmp.Or(p.autodiscover.Mode, f.Autodiscover.Mode)
	if p.autodiscover.IgnorePaths != nil {
		l.Autodiscover.IgnorePaths = p.autodiscover.IgnorePaths
	}
	l.defaults.override(overridable{repoWide: f.repoWide}, func(key string) bool { return f.Has(key) && p.allows(key) })
	l.defaults.ReplanDependents = l.defaults.ReplanDependents || f.ReplanDependents

	var active []*projectEntry
	l.Projects = slices.Grow(l.Projects, len(f.Projects))
	for i, e := range f.Projects {
		project, err := p.project(l, e)
		if err != nil {
			return Layout{}, err
		}
		if onBranch(e) {
			active, l.Projects = append(active, &f.Projects[i]), append(l.Projects, project)
		}
	}
	return l, checkUnique(active)
}

func (p Policy) allows(key string) bool { return slices.Contains(p.overrides, key) }

// Unlisted returns the project that a directory is when the file does not list it.
func (l Layout) Unlisted(dir, workspace string) Project {
	return Project{Key: Key{Dir: dir, Workspace: workspace}, Settings: l.defaults, Autoplan: true, WhenModified: DefaultWhenModified()}
}

// DefaultWhenModified returns the patterns of a project that sets none.
func DefaultWhenModified() []string {
	return []string{"**/*.tf*", "**/*.tofu", "**/*.tofu.json", "**/terragrunt.hcl", "**/.terraform.lock.hcl"}
}

func (p Policy) project(l Layout, e projectEntry) (Project, error) {
	for _, key := range overridableKeys() {
		if e.Has(key) && !p.allows(key) && key != "policy_check" {
			return Project{}, e.At(key).Errorf("this repository may not set this key; remove it, or ask the platform team to add it to `allowed_overrides`")
		}
	}
	project := l.Unlisted(e.Dir, e.Workspace)
	project.Name, project.Group, project.DependsOn = e.Name, e.ExecutionOrderGroup, e.DependsOn
	project.Terraform = terraform.Want{Distribution: e.TerraformDistribution, Version: e.TerraformVersion}
	project.Autoplan = e.Autoplan.Enabled == nil || *e.Autoplan.Enabled
	if e.Autoplan.Has("when_modified") {
		project.WhenModified = e.Autoplan.WhenModified
	}
	project.override(e.overridable, func(key string) bool { return e.Has(key) && p.allows(key) })
	if !e.Has("workflow") {
		return project, nil
	}

	if own, ok := l.File.Workflows[e.Workflow]; ok {
		project.Workflow, project.ownWorkflow = own.withDefaults(), true
		if !p.allows("policy_check") && !p.allows("custom_policy_check") {
			project.Workflow.PolicyCheck = p.defaults.Workflow.PolicyCheck
		}
		return project, nil
	}
	if len(p.allowedWorkflows) > 0 && !slices.Contains(p.allowedWorkflows, e.Workflow) {
		return Project{}, e.At("workflow").Errorf("this repository may not use the workflow %q; use one of %s", e.Workflow, strings.Join(p.allowedWorkflows, ", "))
	}
	var ok bool
	if project.Workflow, ok = p.server.workflow(e.Workflow); !ok {
		return Project{}, p.server.noWorkflow(e.At("workflow"), e.Workflow)
	}
	return project, nil
}
