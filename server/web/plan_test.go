package web

import (
	"crypto/rand"
	"fmt"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/plan"
	"github.com/sluice-tf/sluice/internal/queue"
	"github.com/sluice-tf/sluice/internal/store"
)

func TestAWidePlanIsPaged(t *testing.T) {
	t.Parallel()
	f, p := newFixture(t), widePlan(maxBoxes+10)
	for i := range listedAttributes {
		p.Resources[3].Attributes = append(p.Resources[3].Attributes, plan.Attribute{Path: fmt.Sprint("extra_", i), After: "1"})
	}
	p.Resources[3].Omitted, p.Drift = 7, []plan.Resource{{Address: "aws_instance.drifted", Action: plan.Destroy}}
	route := f.save(newJob("acme/app", 1, "."), "", p)

	first := f.get(route, "1–100 of 161", "<code>module.fleet.aws_instance.node_0099", "!<code>module.fleet.aws_instance.node_0100", "leaves out 10", "!extra_49")
	if boxes := strings.Count(first, "<rect width"); boxes != maxBoxes {
		t.Errorf("the picture has %d boxes", boxes)
	}
	f.get(linkIn(first, "Next"), "101–161 of 161", "<code>module.fleet.aws_instance.node_0100", "Previous", "!>Next<", "<code>aws_instance.drifted")
	f.get(linkIn(first, "Show 12 more attributes"), "extra_49", "The log shows 7 more attributes", "1 of 161")
	f.get(route+"?page=999", "101–161 of 161")
	f.get(route+"?q=015+FLEET", "11 of 161", "!leaves out")
	f.get(route+"?action=drift", "1 of 161", "!Dependencies")
	f.get(route+"?q=none&page=2", "Nothing matches")
	f.get(f.save(newJob("acme/app", 2, "."), "", new(plan.Plan)), "Nothing would change")
}

func TestAPlanThatOnlyInvokesAnAction(t *testing.T) {
	t.Parallel()
	f, p := newFixture(t), &plan.Plan{Counts: plan.Counts{Invoke: 1}}
	p.Resources = []plan.Resource{{Address: "action.local_command.wipe", Type: "local_command", Action: plan.Invoke}}
	f.get(f.save(newJob("acme/app", 1, "."), "", p), "<b>1</b> to invoke", `id="group-invoke"`, "action.local_command.wipe", "!Nothing would change")
}

func TestAPlanIsInDoubtWhileAPushWaits(t *testing.T) {
	t.Parallel()
	f, j := newFixture(t), newJob("acme/app", 1, ".")
	push := func(pull int) int64 {
		subject := store.SubjectOf(pullOf("acme/app", pull).PullRef)
		return must(f.queue.Commands().Enqueue(t.Context(), queue.Submission{EventID: rand.Text(), Subject: subject, Kind: store.Pushed, Payload: []byte("{}")}))(t)
	}
	j.Command = push(1)
	push(2)
	route := f.save(j, "", nil)
	f.get(route, "<title>Succeeded")
	push(1)
	f.get(route, "<title>May be outdated")
}

func TestBlock(t *testing.T) {
	for address, want := range map[string]string{
		`a.b`: `a.b`, `a.b[12]`: `a.b`, `module.m["x.y"].a.b["q\"]"]`: `module.m.a.b`, `a.b["[masked:NAME]"]`: `a.b`,
	} {
		if got := block(address); got != want {
			t.Errorf("%s: got %s, want %s", address, got, want)
		}
	}
}

func TestContrast(t *testing.T) {
	for _, c := range []struct {
		before, after string
		want          contrast
	}{
		{"a\nb\nc", "a\nx\nc", contrast{"a\n", "b", "x", "\nc"}},
		{"\naa", "\naaa", contrast{"\naa", "", "a", ""}},
		{"\né", "\nè", contrast{"\n", "é", "è", ""}},
	} {
		if got := contrastOf(plan.Attribute{Before: c.before, After: c.after}); got == nil || *got != c.want {
			t.Errorf("%q and %q: got %q, want %q", c.before, c.after, got, c.want)
		}
	}
}

func TestATeamsTextCannotReorderAPage(t *testing.T) {
	t.Parallel()
	const override = "\u202e"
	f, j, p := newFixture(t), newJob("acme/app", 1, "."), widePlan(1)
	j.Branch, p.Resources[0].Attributes[0].After = "fix"+override, `"public`+override+`"`
	route := f.save(j, "", p)
	for _, route := range []string{"/", route, route + "/events"} {
		f.get(route, "fix\ufffd", "!"+override)
	}
}
