package command

import (
	"fmt"
	"slices"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/grammar"
	"github.com/sluice-tf/sluice/internal/project"
	"github.com/sluice-tf/sluice/internal/prose"
	"github.com/sluice-tf/sluice/internal/store"
)

// The rules of `replan_dependents`: a plan that was made before a project that
// it depends on was applied may hold that project's old, or mock, outputs.

func (all plans) dependenciesOf(p config.Project) plans {
	return all.where(func(other store.Plan) bool { return slices.Contains(p.DependsOn, other.Name) })
}

// isOutdated reports whether a dependency has been applied since a project was planned.
func isOutdated(p config.Project, current plans) bool {
	return p.ReplanDependents && slices.ContainsFunc(current.dependenciesOf(p), func(d store.Plan) bool {
		return d.State == store.Applied && d.ShownBy >= current.find(p.Key).Command
	})
}

// isDueForReplan reports whether it is outdated, and no dependency is yet to be applied.
func isDueForReplan(p config.Project, current plans) bool {
	return isOutdated(p, current) && len(current.dependenciesOf(p).unapplied()) == 0
}

// postpone divides an apply's projects into those to apply now, and those that
// need a new plan first or must follow one that does.
func postpone(projects []config.Project, current plans) (now, later []config.Project) {
	var waiting []config.Key
	anyDue := false
	for _, p := range projects {
		due := isDueForReplan(p, current)
		if anyDue = anyDue || due; due || p.ReplanDependents && slices.ContainsFunc(projects, func(d config.Project) bool {
			return slices.Contains(p.DependsOn, d.Name) && d.Group <= p.Group
		}) {
			waiting = append(waiting, p.Key)
		}
	}
	later = behind(projects, waiting)
	if len(later) == len(projects) && !anyDue { // they depend on each other, and the apply will say so
		return projects, nil
	}
	held := keysOf(later)
	return slices.DeleteFunc(slices.Clone(projects), func(p config.Project) bool { return slices.Contains(held, p.Key) }), later
}

// behind returns those of the projects that are blocked, depend on one that is,
// directly or not, or are in a later execution_order_group.
func behind(projects []config.Project, blocked []config.Key) (held []config.Project) {
	rest := slices.Clone(projects)
	for count := -1; count != len(held); {
		count = len(held)
		rest = slices.DeleteFunc(rest, func(p config.Project) bool {
			follows := slices.Contains(blocked, p.Key) || slices.ContainsFunc(held, func(h config.Project) bool {
				return p.Group > h.Group || slices.Contains(p.DependsOn, h.Name)
			})
			if follows {
				held = append(held, p)
			}
			return follows
		})
	}
	return held
}

// replanDependents follows an apply that has left some projects for later. It
// queues the plan of all that are now outdated, and returns notes for the reply.
func replanDependents(x *execution, current plans, later []config.Project) (notes []string) {
	next := sequel{Apply: x.Invocation}
	next.Apply.Target = project.Target{}
	var due []config.Key
	for _, p := range current {
		shown := shownPlanOf(p)
		if p.State.Appliable() || p.State == store.PlanFailed {
			dependent, exists := x.work.Find(p.Key)
			shown.Replan = exists && isDueForReplan(dependent, current)
		}
		if p.ShownAt.IsZero() && x.Sequel.find(p.Key).Command != p.Command { // so nobody has read it
			shown.Effects = nil
		}
		if shown.Apply = !x.failed && slices.Contains(keysOf(later), p.Key); shown.Replan || shown.Apply {
			next.Plans = append(next.Plans, shown)
		}
		if shown.Replan {
			due = append(due, p.Key)
		}
	}
	if len(due) > 0 {
		x.next = x.followedBy(grammar.Invocation{Verb: grammar.Plan, Verbose: x.Invocation.Verbose}, next)
		notes = append(notes, fmt.Sprintf("A dependency has been applied, so %s will be planned again. A plan that differs from the one shown is posted, and waits for a new apply.", listKeys(due)))
	}
	if len(later) > 0 && (x.failed || len(due) == 0) {
		notes = append(notes, fmt.Sprintf("The apply did not get to %s.", listKeys(keysOf(later))))
	}
	return notes
}

// listKeys names the first few projects, and counts the rest.
func listKeys(keys []config.Key) string {
	names := make([]string, len(keys))
	for i, key := range keys {
		names[i] = key.ID()
	}
	return prose.List(names, 10)
}
