package comment

import (
	"errors"
	"math/rand/v2"
	"os"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/workflow"
)

func project(dir, output string, err error) Project {
	return Project{Key: config.Key{Dir: dir, Workspace: "default"}, Err: err, Steps: []workflow.Result{
		{Stage: "setup", Number: 1, Kind: "multienv", Notes: []string{"`multienv` set `A`."}, Set: []string{"A"}, Took: time.Second},
		{Stage: "plan", Number: 1, Kind: "plan", Output: output, Err: err},
	}}
}

// TestReport compares with testdata/report.md, which UPDATE=1 rewrites.
func TestReport(t *testing.T) {
	destroys := "  # aws_db.main will be destroyed\n  - resource {\n      - size = 1\n" + strings.Repeat("  ...\n", 10) +
		"  # aws_vm.web must be replaced\nPlan: 1 to add, 0 to change, 2 to destroy.\n"
	named := project("my app", "No changes. Fine.\n", nil)
	named.Name, named.Workspace = "app", "prod"
	broken := project("broken", "Error: boom\n", errors.New("exit status 1"))
	broken.Steps[0].Output = "from an earlier step"
	halfApplied := project("db", "Error: quota\n", errors.New("exit status 1"))
	halfApplied.Steps[1].Stage, halfApplied.Steps[1].Kind = "apply", "apply"
	locked := Project{Key: config.Key{Dir: "a b", Workspace: "w"}, Err: errors.New("it is locked")}

	waiting := Project{Key: locked.Key, Err: errors.New("#7 has it."), Waiting: true}
	teardown := project("db", "Plan: 0 to add, 0 to change, 1 to destroy.\n", nil)
	teardown.Destroy, teardown.URL, teardown.Steps[1].Link = true, "https://sluice.example.com/jobs/1", "https://app.terraform.io/app/a/b/runs/run-1"
	applied := project(".", strings.Repeat("...\n", 12)+"Apply complete! Resources: 1 added.\n\nOutputs:\n\na = 1\nb = <sensitive>\nc = \""+strings.Repeat("x", 2000)+"\"\n", nil)
	checked := func(dir string, v policy.Verdict) Project {
		v.Basis.Terms = "any"
		return Project{Key: config.Key{Dir: dir, Workspace: "default"}, Policies: &v}
	}
	checks := []Project{
		checked("a", policy.Verdict{Sets: []policy.Result{{Name: "tags", Passed: true, Output: "1 passed"}, {Name: "cost", Required: 2, Output: "FAIL - @all", Approvals: []policy.Approval{{User: "x"}}}}}),
		checked("b", policy.Verdict{Sets: []policy.Result{{Name: "cost", Required: 2, Approvals: []policy.Approval{{User: "x"}, {User: "y"}}}}}),
		checked("c", policy.Verdict{Error: "exit status 1", Output: "Error: no policies found"}),
	}
	refused := checks[0]
	refused.Err = errors.New("`z` is no owner.")

	r := NewRenderer(Style{Wake: "atlantis"})
	got := strings.Join([]string{
		r.Report(Report{Command: "plan", Projects: []Project{project("db", destroys, nil), named, broken, locked}, Verbose: true}),
		NewRenderer(Style{Wake: "infra", NoFolding: true, DiffMarks: true, HideUnchanged: true}).
			Report(Report{Command: "plan", Projects: []Project{project("db", "      ~ a = 1\n"+destroys, nil), named}, Notes: []string{"A note."}}),
		r.Report(Report{Command: "apply", Projects: []Project{project(".", "", nil)}}),
		r.Report(Report{Command: "apply", Projects: []Project{halfApplied}}),
		r.Report(Report{Command: "plan", Projects: []Project{teardown, waiting}}),
		strings.Replace(r.Report(Report{Command: "apply", Projects: []Project{applied}}), strings.Repeat("x", 2000), "x...", 1),
		r.Report(Report{Command: "policy_check", Projects: checks}),
		r.Report(Report{Command: "approve_policies", Projects: []Project{refused}}),
		r.Report(Report{Command: "state rm", Projects: []Project{locked}}),
		r.Notice(Notice{Title: "Unlocked.", Text: "These:", Locks: []config.Key{named.Key}}),
	}, "\n========\n\n")
	if os.Getenv("UPDATE") != "" {
		if err := os.WriteFile("testdata/report.md", []byte(got), 0o644); err != nil {
			t.Fatal(err)
		}
	}
	want, _ := os.ReadFile("testdata/report.md")
	if diff := cmp.Diff(string(want), got); diff != "" {
		t.Error(diff)
	}
}

func TestWarningsLeadTheReply(t *testing.T) {
	warned := func(dir string) Project {
		p := project(dir, "Plan: 1 to add, 0 to change, 0 to destroy.\n", nil)
		p.Steps[0].Warnings = []string{"A value may be cut, @all."}
		p.Steps[0].Notes = append(p.Steps[0].Warnings, p.Steps[0].Notes...)
		return p
	}
	const hook, cut = "⚠️ **Warning:** A hook failed.\n\n", ":** A value may be cut, @\u200ball.\n\n"
	for want, projects := range map[string][]Project{
		"Ran Plan for 0 projects:\n\n" + strings.TrimSpace(hook):                                        nil,
		"Ran Plan for dir: `a` workspace: `default`\n\n" + hook + "⚠️ **Warning" + cut + "**Plan: 1 to": {warned("a")},
		"Ran Plan for 3 projects:\n\n" + hook + "⚠️ **Warning for `a/default`, `c/default`" + cut + "**1 of 3 failed": {
			warned("a"), project("b", "", errors.New("exit status 1")), warned("c"),
		},
	} {
		got := NewRenderer(Style{Wake: "atlantis"}).Report(Report{Command: "plan", Projects: projects, Warnings: []string{"A hook failed."}})
		if !strings.HasPrefix(got, want) || strings.Count(got, "may be cut") > 1 {
			t.Errorf("got:\n%s\nwant each warning once, and the start:\n%s", got, want)
		}
	}
}

func TestNextCommandAfterAFailure(t *testing.T) {
	for next, want := range map[Next]string{
		NextSame:  "When that is fixed, comment `atlantis apply -d db`.",
		NextApply: "When that is fixed, comment `atlantis apply -d db`.",
		NextPlan:  "When that is fixed, comment `atlantis plan -d db`.",
		NextNone:  "**Apply failed:** no",
	} {
		failed := Project{Key: config.Key{Dir: "db", Workspace: "default"}, Err: errors.New("no"), Next: next}
		got := NewRenderer(Style{Wake: "atlantis"}).Report(Report{Command: "apply", Projects: []Project{failed}})
		if !strings.HasSuffix(got, "\n\n"+want+"\n") {
			t.Errorf("with %q, got:\n%s\nwant the last line %q", next, got, want)
		}
	}
}

func TestProse(t *testing.T) {
	for text, want := range map[string]string{
		"ask @team about `@x <b>` and TF_VAR_a": "ask @\u200bteam about `@\u200bx <b>` and TF_VAR_a",
		"<img src=x> [a](http://b) *c* &#64;d":  `&lt;img src=x> [a]\(http://b) \*c\* &amp;#64;d`,
		"one\n/merge\x00\u202e":                 "one /merge",
		"a `b``c` d ` @e":                       "a `b` `c` d ' @\u200be",
		"\\`@a`":                                "\\\\`@\u200ba`",
	} {
		if got := prose(text); got != want {
			t.Errorf("prose(%q) = %q, want %q", text, got, want)
		}
	}
}

func TestLink(t *testing.T) {
	for address, want := range map[string]string{
		"https://h/a?b=c#d":      "[run](https://h/a?b=c#d)",
		"https://h/a) @all <b>`": "[run](https://h/a%29%20%40all%20%3Cb%3E%60)",
		"javascript://h/a":       "", "https://user:pw@h": "", "https://h/\n# x": "", "/jobs/1": "", "": "",
	} {
		if got := link("run", address); got != want {
			t.Errorf("link to %q = %q, want %q", address, got, want)
		}
	}
}

// TestSplitProperties splits reports of hostile output at small limits.
func TestSplitProperties(t *testing.T) {
	pieces := []string{"\n", "\n", "`", "```", "\r", "x", "密", "\xff", "@all", "</details>", "<details>", strings.Repeat("😀", 300)}
	rng, r := rand.New(rand.NewPCG(7, 8)), NewRenderer(Style{Wake: "atlantis"})
	for range 300 {
		var output strings.Builder
		for range rng.IntN(400) {
			output.WriteString(pieces[rng.IntN(len(pieces))])
		}
		limit := 1000 + rng.IntN(2000)
		parts := Split(r.Report(Report{Command: "plan", Projects: []Project{project(".", output.String(), nil)}}), limit, 0)
		for _, part := range parts {
			var between []string
			blocks := strings.Split(part, "\n```")
			for i := 0; i < len(blocks); i += 2 {
				between = append(between, blocks[i])
			}
			outside := strings.Join(between, "")
			if len(part) > limit || !utf8.ValidString(part) || len(blocks)%2 == 0 || strings.Count(part, "```") != len(blocks)-1 ||
				strings.Contains(outside, "@") || strings.Count(outside, "<details>") != strings.Count(outside, "</details>") {
				t.Fatalf("at limit %d, a part is %q", limit, part)
			}
		}
		if got, want := strings.Count(strings.Join(parts, ""), "😀"), strings.Count(output.String(), "😀"); got != want {
			t.Fatalf("%d of %d characters are left", got, want)
		}
	}
}

func TestSplitKeepsBothEnds(t *testing.T) {
	parts := Split("Ran Plan for x\n"+fence("diff", "first\n"+strings.Repeat("middle\n", 2000)+"last"), 1000, 3)
	if len(parts) != 3 || !strings.Contains(parts[0], "first") || !strings.Contains(parts[1], "left out here") || !strings.Contains(parts[2], "last") {
		t.Fatalf("got %q", parts)
	}
	if first, _, _ := strings.Cut(parts[2], "\n"); !IsResultOf(first, "plan") || IsResultOf(first, "apply") {
		t.Errorf("a later part starts %q", first)
	}
}
