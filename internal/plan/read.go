package plan

import (
	"cmp"
	"io"
	"maps"
	"slices"
	"strings"
	"unique"

	tfjson "github.com/hashicorp/terraform-json"

	"github.com/sluice-tf/sluice/internal/redact"
)

// Read reads what `terraform show -json` prints for a saved plan. Every string
// of the result has been through mask, decoded and before it was cut.
func Read(r io.Reader, mask func(string) string) (*Plan, error) {
	return ReadHiding(r, mask, redact.Rules{})
}

// ReadHiding is Read that also treats the attributes that the rules name as sensitive.
func ReadHiding(r io.Reader, mask func(string) string, rules redact.Rules) (*Plan, error) {
	doc, err := decode(r)
	if err != nil {
		return nil, err
	}
	var (
		p       Plan
		d       = &differ{censor: newCensor(doc, mask, rules), room: MaxText, paths: map[step]string{}}
		changes = touched(doc.ResourceChanges)
		graph   = newGraph(doc, changes)
	)
	p.Resources, p.Effects = slices.Grow(p.Resources, len(changes)), slices.Grow(p.Effects, len(changes))
	for i, rc := range changes {
		values := resourcePair(rc)
		r := d.resource(rc, values)
		p.Resources, p.Effects = append(p.Resources, r), append(p.Effects, Effect{r.Address, r.Action, resourceDigest(rc, values)})
		p.Counts.add(rc)
		changes[i].Change = nil // so that the values and their diffs are not all in memory together
	}
	for i := range p.Resources {
		for _, j := range graph.dependencies(i) {
			p.Resources[i].DependsOn = append(p.Resources[i].DependsOn, p.Resources[j].Address)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(doc.OutputChanges)) {
		change := doc.OutputChanges[name]
		if action := actionOf(tfjson.ResourceChange{Change: &change}); action != "" {
			name, values := d.name(name), pairOf(&change)
			p.Outputs = append(p.Outputs, Output{name, action, d.diff(name, d.named(name, values))})
			p.Effects = append(p.Effects, Effect{"output." + name, action, digest(values.before, values.after, values.unknown)})
		}
	}
	for _, invocation := range doc.Invocations {
		r := d.invocation(invocation)
		p.Resources, p.Effects = append(p.Resources, r), append(p.Effects, Effect{r.Address, r.Action, digest(invocation)})
		p.Counts.Invoke++
	}
	for _, rc := range touched(doc.ResourceDrift) {
		// Terraform lists a move here too, and a provider's first refresh turns many a null into {}.
		if r := d.resource(rc, resourcePair(rc)); r.Action != Move && !fillsNulls(r) {
			p.Drift = append(p.Drift, r)
		}
	}
	p.Hidden, p.Unsought = d.values, len(d.sensitive)-len(d.values)
	return &p, nil
}

// fillsNulls reports whether all that happens is that nulls become empty collections.
func fillsNulls(r Resource) bool {
	return r.Action == Change && r.Omitted == 0 && len(r.Attributes) > 0 &&
		!slices.ContainsFunc(r.Attributes, func(a Attribute) bool { return a.Before != "" || a.Runs != nil || a.After != "{}" && a.After != "[]" })
}

// touched leaves in a slice the changes that do something, the gravest first.
func touched(changes []tfjson.ResourceChange) []tfjson.ResourceChange {
	order := Actions()
	changes = slices.DeleteFunc(changes, func(rc tfjson.ResourceChange) bool { return actionOf(rc) == "" })
	slices.SortStableFunc(changes, func(a, b tfjson.ResourceChange) int {
		return slices.Index(order, actionOf(a)) - slices.Index(order, actionOf(b))
	})
	return changes
}

// actionOf returns "" if nothing happens.
func actionOf(rc tfjson.ResourceChange) Action {
	if rc.Change == nil {
		return ""
	}
	switch a := rc.Change.Actions; {
	case len(a) > 1:
		return Replace
	case a.Delete():
		return Destroy
	case a.Forget():
		return Forget
	case a.Create():
		return Add
	case a.Read():
		return LookUp
	case !a.NoOp():
		return Change
	case rc.Change.Importing != nil:
		return Import
	case moves(rc):
		return Move
	}
	return ""
}

func orderOf(replacement tfjson.Actions) Order {
	switch {
	case replacement.CreateBeforeDestroy():
		return CreateFirst
	case replacement.DestroyBeforeCreate():
		return DestroyFirst
	}
	return KeepOld
}

func moves(rc tfjson.ResourceChange) bool {
	return rc.PreviousAddress != "" && rc.PreviousAddress != rc.Address
}

func (c *Counts) add(rc tfjson.ResourceChange) {
	counts := map[Action]*int{Add: &c.Add, Change: &c.Change, Replace: &c.Replace, Destroy: &c.Destroy, Forget: &c.Forget, LookUp: &c.Read}
	if n, ok := counts[actionOf(rc)]; ok {
		*n++
	}
	if moves(rc) {
		c.Move++
	}
	if rc.Change.Importing != nil {
		c.Import++
	}
}

func (d *differ) resource(rc tfjson.ResourceChange, values pair) Resource {
	r := Resource{
		Address: d.address(rc.Address), Type: unique.Make(d.name(rc.Type)).Value(), Module: d.address(rc.ModuleAddress),
		Action: actionOf(rc), Reason: d.name(reason(rc)),
	}
	if r.Action == Replace {
		r.Order = orderOf(rc.Change.Actions)
	}
	if moves(rc) {
		r.PreviousAddress = d.address(rc.PreviousAddress)
	}
	if importing := rc.Change.Importing; importing != nil {
		r.ImportID = cut(d.text(cmp.Or(importing.ID, "(by its identity)")))
	}
	if r.Action != Forget { // which leaves the object as it is
		r.Diff = d.diff("", values)
	}
	return r
}

func reason(rc tfjson.ResourceChange) string {
	if rc.DeposedKey != "" {
		return "it is left over from a replacement that failed part of the way"
	}
	return cmp.Or(map[tfjson.ActionReason]string{
		tfjson.ActionReasonReplaceBecauseCannotUpdate:    "the provider cannot change it in place",
		tfjson.ActionReasonReplaceBecauseTainted:         "it is tainted",
		tfjson.ActionReasonReplaceByRequest:              "-replace names it",
		tfjson.ActionReasonReplaceByTriggers:             "something in its replace_triggered_by changes",
		tfjson.ActionReasonDeleteBecauseNoResourceConfig: "it is not in the configuration",
		tfjson.ActionReasonDeleteBecauseWrongRepetition:  "its count or for_each was added or removed",
		tfjson.ActionReasonDeleteBecauseCountIndex:       "its index is past the count",
		tfjson.ActionReasonDeleteBecauseEachKey:          "its key is not in for_each",
		tfjson.ActionReasonDeleteBecauseNoModule:         "its module is not in the configuration",
		tfjson.ActionReasonDeleteBecauseNoMoveTarget:     "it is moved to an address that is not in the configuration",
		tfjson.ActionReasonReadBecauseConfigUnknown:      "its arguments are not known yet",
		tfjson.ActionReasonReadBecauseDependencyPending:  "something that it depends on changes",
		tfjson.ActionReasonReadBecauseCheckNested:        "a check block needs it",
	}[rc.ActionReason], strings.ReplaceAll(string(rc.ActionReason), "_", " "))
}
