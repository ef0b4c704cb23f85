package e2e

import (
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
)

func TestAPushKeepsThePlansThatItHasNoBearingOn(t *testing.T) {
	t.Parallel()
	s := (&site{world: gitea(t), flags: []string{"--enable-policy-checks", "--hide-prev-plan-comments"}}).prepare(t)
	s.write("policies/names.rego", "package main\ndeny contains \"bad\" if input.resource_changes[_].name == \"bad\"")
	s.write("repos.yaml", `
policies: {owners: {users: [reviewer]}, policy_sets: [{name: names, path: policies}]}
repos: [{id: /.*/, replan: changed}]
workflows:
  default:
    plan: {steps: [init, plan, run: 'echo "made at plan" >made.txt']}
    apply: {steps: [run: cat made.txt, apply]}
`)
	p := s.start(t).open(s.repo("blue", nil), "work", files{
		"a/main.tf": s.stateful("a", data("a", `"a1"`)), "b/main.tf": s.stateful("b", data("b", `file("../b.txt")`)), "b.txt": "b1",
	})
	planned := func(texts ...string) {
		t.Helper()
		p.expect(texts...)
		p.expect("Ran Policy Check")
	}
	planned("2 projects")

	p.push(files{"a/main.tf": s.stateful("a", data("a", `"a2"`))})
	planned("Ran Plan for dir: `a`", "a2", "Kept 1 plan", "dir: `b` workspace: `default` — Plan: 1 to add", "Planned at "+p.commits[0][:7])
	p.expectStatus("atlantis/plan: b/default", forge.Success, "Plan: 1 to add")
	contains(t, s.expectStanding(p.planPage("b/default"), "Succeeded"), "is kept for the later commit "+p.head[:7])
	p.expectStatus("atlantis/plan", forge.Success, "2/2 projects planned")
	p.expectStatus("atlantis/policy_check", forge.Success, "2/2 projects had")

	p.push(files{"b.txt": "b2"})
	planned("Ran Plan for dir: `b`", "b2", "Kept 1 plan")

	s.write("policies/more.rego", "package main\ndeny contains \"never\" if false")
	p.push(files{"README.md": "1"})
	planned("2 projects", "!Kept")

	p.push(files{"README.md": "2"}).expect("Kept 2 plans", "To apply every plan")
	p.say("atlantis apply -d b").expect("made at plan", "1 added")
	contains(t, s.read("shared/b.tfstate"), `"b2"`)

	p.push(files{"README.md": "3"}) // a may read what b's apply has changed
	planned("2 projects", "!Kept")
}

func TestWhatKeepsAPlanFromBeingKept(t *testing.T) {
	t.Parallel()
	const repos = `
repos:
  - id: /.*/
    replan: changed
    pre_workflow_hooks: [run: 'cat "$SHARED/generated" >generated.txt || true']
workflows:
  default:
    setup: {steps: [multienv: echo A=1]}
    plan: {steps: [run: 'test ! -e "$SHARED/fail-$REPO_REL_DIR" && echo "planned $REPO_REL_DIR"']}
    apply: {steps: [run: 'echo "applied $REPO_REL_DIR"']}
`
	s := (&site{world: github(t), repos: repos, flags: []string{"--checkout-strategy=merge"}}).start(t)
	repo := s.repo("blue", nil)
	p := s.open(repo, "work", files{"a/main.tf": "", "b/main.tf": ""})
	p.expect("planned a", "planned b")
	push := func(texts ...string) {
		t.Helper()
		p.push(files{"README.md": p.head}).expect(texts...)
	}
	push("Kept 2 plans", "!planned ")

	p.say("atlantis plan").expect("planned a", "planned b", "!Kept")
	p.say("atlantis plan -d a -- -target=x").expect("planned a")
	push("planned a", "!planned b", "Kept 1 plan")

	p.push(files{"KeyVault.ref": "other"}).expect("planned a", "planned b")

	must(s.world.Push(repo, "main", files{"b/more.tf": ""}))(t)
	push("planned b", "!planned a")

	s.write("shared/generated", "new")
	s.write("shared/fail-a", "")
	push("1 of 2 failed", "planned b")
	check(t, os.Remove(s.path("shared/fail-a")))
	push("planned a", "!planned b")

	p.say("atlantis unlock").expect("nlock")
	push("planned a", "planned b")

	check(t, s.server.Stop(syscall.SIGTERM))
	s.write("repos.yaml", strings.Replace(repos, "A=1", "A=$HEAD_COMMIT", 1))
	s.start(t)
	push("planned a", "planned b")
	push("planned a", "planned b")
}

func TestAChangeWithNoProjectWritesNoTree(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: scripted}).start(t)
	p := s.open(s.repo("blue", files{"app/main.tf": `locals { a = file("../read.txt") }`}), "work", files{"README.md": "a text of the tree"})
	p.expectStatus("atlantis/plan", forge.Success, "0/0 projects")
	if found := s.filesWith("a text of the tree"); len(found) > 0 {
		t.Errorf("wrote %s", found)
	}
	p.push(files{"read.txt": ""}).expect("Ran Plan for dir: `app`")
	if len(s.filesWith("a text of the tree")) == 0 {
		t.Error("there is no tree for the project")
	}
}
