package project

import (
	"fmt"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/prose"
)

// Change is what a pull request does to a repository.
type Change struct {
	// Files are the paths that it adds, edits or deletes.
	Files []string
	// Before returns the layout at the newest commit of the base that the checkout
	// contains. It is called only if a project or the config file may have changed,
	// and may be nil.
	Before func() (config.Layout, error)
}

// Selection is what a Change means for the projects.
type Selection struct {
	// Projects are to be planned: the listed ones in their order, then the discovered ones.
	Projects []config.Project
	// Removed are the projects whose configuration, or entry in the config file, is deleted.
	Removed []config.Key
	// Callers call a changed module and are not among Projects.
	Callers []config.Key
	// Uncovered are the changed Terraform files that no project uses.
	Uncovered []string
}

// Warnings tells a pull request's author what the plans leave out. The command
// function spells the comment that runs a command on a project.
func (s Selection) Warnings(command func(name string, key config.Key) string) (warnings []string) {
	if len(s.Removed) > 0 {
		its, it, example := "its", "it", ""
		if len(s.Removed) > 1 {
			its, it, example = "their", "each", ", for example,"
		}
		warnings = append(warnings, fmt.Sprintf(
			"This pull request removes %s. Merging destroys nothing: %s resources remain, unless they have been destroyed already. "+
				"To destroy them first, restore %s, comment%s `%s -- -destroy` and then `%s`, and remove it afterwards. "+
				"If a project has only moved, do not destroy it: check that the plan at its new place uses the same state.",
			enumerate("the project", ids(s.Removed)), its, it, example, command("plan", s.Removed[0]), command("apply", s.Removed[0])))
	}
	if len(s.Callers) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"This pull request changes a module, but did not plan %s. To plan a caller now, comment `%s`. "+
				"To have callers planned on every change, add the module to their `when_modified`, or ask the platform team for `--autoplan-modules`.",
			enumerate("its caller", ids(s.Callers)), command("plan", s.Callers[0])))
	}
	if len(s.Uncovered) > 0 {
		warnings = append(warnings, fmt.Sprintf(
			"No project covers %s, so this change is in no plan. In the repository's config, add a project or extend a `when_modified`; "+
				"or, if no plan is needed, add the directory to `autodiscover.ignore_paths`.",
			enumerate("the changed file", s.Uncovered)))
	}
	return warnings
}

func ids(keys []config.Key) (ids []string) {
	for _, key := range keys {
		ids = append(ids, key.ID())
	}
	return ids
}

// enumerate puts the first few names after a noun.
func enumerate(noun string, names []string) string {
	if len(names) > 1 {
		noun += "s"
	}
	return noun + " " + prose.List(names, 20)
}
