package web

import (
	"context"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/plan"
	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/internal/store"
)

// standing is what has become of a plan, or else a job's own state.
type standing struct {
	Name string
	Tone store.JobState // for its colour and icon
	Text string         // "" if the Name says all; `code` is its only markup
}

func (v *jobView) isPlan() bool { return v.Verb == "plan" && v.State == store.JobSucceeded }

func (v *jobView) readLineage(ctx context.Context) (err error) {
	if v.Verb == "plan" && v.State.Done() || v.Verb == "apply" && len(v.Steps) > 0 {
		v.Lineage, err = v.scope.Lineage(ctx, v.Job)
		v.policyFailure = policy.Decode(v.Lineage.Policies).Failure()
	}
	return err
}

// Standing never shows a plan that can no longer be applied as one that succeeded.
func (v *jobView) Standing() standing {
	switch l := v.Lineage; {
	case v.Stopping:
		return standing{"Stopping", v.State, ""}
	case !v.isPlan():
	case l.Apply.State == store.JobSucceeded:
		return standing{"Applied", "apply", "This plan has been applied."}
	case l.Apply.State == store.JobRunning:
		return standing{"Applying", store.JobRunning, "This plan is being applied."}
	case l.Apply.ID != "":
		return standing{"Apply " + strings.ToLower(stateName(l.Apply.State)), store.JobFailed, "The apply of this plan did not succeed, and may have made some of its changes."}
	case l.Next.ID != "":
		return standing{"Replaced", store.JobSuperseded, "The project has been planned again, so this plan cannot be applied."}
	case !l.Stored.Appliable():
		return standing{"Discarded", store.JobCancelled, "This plan has been discarded, and cannot be applied."}
	case l.Outdated:
		return standing{"Outdated", store.JobSuperseded, "The pull request now has another commit or base branch, so this plan cannot be applied."}
	case v.pushWaits:
		return standing{"May be outdated", "waiting", "The pull request has been updated since this plan was made."}
	case v.policyFailure != nil:
		return standing{"Policy check failed", store.JobFailed, capital(clip(v.policyFailure.Error(), 1000)) + ". As it is, it cannot be applied."}
	case l.Commit != v.Commit:
		return standing{stateName(v.State), v.State, fmt.Sprintf("This plan is kept for the later commit %.7s.", l.Commit)}
	}
	return standing{stateName(v.State), v.State, ""}
}

// Settled reports whether the Standing is the job's last, so that an open page need not ask again.
func (v *jobView) Settled() bool {
	l := v.Lineage
	return v.State.Done() && (!v.isPlan() || l.Next.ID != "" || l.Stored == "" || l.Apply.State == store.JobSucceeded)
}

// maxCompared is how many differences from the previous plan a page names.
const maxCompared = 50

// comparison is how a plan differs from its project's previous one.
type comparison struct {
	Path       string // of that one's job
	Commit     string
	Unreadable bool // that job has no plan as data
	Rows       []difference
	Count      int
	Hidden     bool // some values that count as equal cannot be seen
}

type difference struct {
	Address string
	Was, Is plan.Action // "" in the plan that lacks it
}

// compare leaves out drift, which is not the plan's doing.
func (c *comparison) compare(previous, current *plan.Plan) {
	intended := func(p *plan.Plan) []change {
		return slices.DeleteFunc(changesOf(p), func(c change) bool { return c.kind == "drift" })
	}
	// An address need not be unique, so each has a queue.
	before, unmatched := intended(previous), map[string][]change{}
	for _, was := range before {
		unmatched[was.Address] = append(unmatched[was.Address], was)
	}
	for _, is := range intended(current) {
		var was change
		if queue := unmatched[is.Address]; len(queue) > 0 {
			was, unmatched[is.Address] = queue[0], queue[1:]
		}
		was.DependsOn, was.Reason = is.DependsOn, is.Reason
		if !reflect.DeepEqual(was.Resource, is.Resource) {
			c.add(difference{is.Address, was.Action, is.Action})
		} else if is.Omitted > 0 || slices.ContainsFunc(is.Attributes, isPartlyHidden) {
			c.Hidden = true
		}
	}
	for _, was := range before {
		for _, gone := range unmatched[was.Address] {
			c.add(difference{Address: gone.Address, Was: gone.Action})
		}
		delete(unmatched, was.Address)
	}
}

func (c *comparison) add(d difference) {
	if c.Count++; c.Count <= maxCompared {
		c.Rows = append(c.Rows, d)
	}
}

// LeftOut counts the differences that Rows lacks.
func (c *comparison) LeftOut() int { return c.Count - len(c.Rows) }

func isPartlyHidden(a plan.Attribute) bool {
	masked := func(text string) bool { return strings.Contains(text, "[masked:") }
	return a.Sensitive || a.Note != "" || masked(a.Before+a.After) ||
		slices.ContainsFunc(a.Runs, func(r plan.Run) bool { return slices.ContainsFunc(r.Lines, masked) })
}
