package main

import (
	"strings"
	"testing"
)

func TestValidate(t *testing.T) {
	const (
		grants   = "repos:\n- id: h/acme/blue\n  allowed_overrides: [workflow]\nworkflows:\n  shared: {}\n"
		picks    = "version: 3\nprojects:\n- dir: .\n  workflow: shared\n"
		pathless = "policies: {owners: {users: [u]}, policy_sets: [{name: scan, source: local}]}"
		complete = "repo-allowlist: h/acme/*\ngh-user: bot\ngh-token: t\ngh-webhook-secret: s\n"
	)
	type files = map[string]string
	for _, tt := range []struct {
		name  string
		files files
		args  string
		ok    bool
		want  string // the start of each line
	}{
		{"the directory's own file", files{"atlantis.yaml": picks}, "", true, "atlantis.yaml is valid"},
		{"no file", nil, "", false, "open atlantis.yaml: no such file"},
		{"kinds by key", files{"a": picks, "b": grants, "c": complete + "sandbox: off\nallow-any-commenter: true"}, "a b c", true,
			"differs from Atlantis: steps do not inherit\nc is valid\nb is valid\na is valid"},
		{"kinds in JSON and UTF-16", files{"a": "\xff\xfe" + strings.Join(strings.Split("version: 3\n", ""), "\x00") + "\x00", "b": `{"repos": []}`}, "a b", true,
			"b is valid\na is valid"},
		{"JSON text", nil, `--repo-config-json={"repos":[{"id":"\/.*\/"}]}`, true, "--repo-config-json is valid"},
		{"a server config by another name", files{"atlantis.yaml": complete}, "atlantis.yaml", true,
			"differs from Atlantis: a command needs write access\ndiffers from Atlantis: steps write only\ndiffers from Atlantis: steps do not inherit\natlantis.yaml is valid"},
		{"an incomplete server config", files{"c": "redis-host: r\nrepo-allowlist: '*'\nsandbox: off\nallow-any-commenter: true"}, "c", true,
			"warning: --redis-host is ignored\nwarning: unless the server's environment has it, a forge is required\ndiffers\nc is valid"},
		{"two of a kind", files{"a": grants, "b": grants}, "a b", false, "b would be a second --repo-config"},
		{"the wrong extension", files{"atlantis.yml": picks}, "atlantis.yml", true, "warning: atlantis.yml: the server does not read this name\natlantis.yml is valid"},

		{"a misspelt flag", files{"c": "port: 1\nrepo-alowlist: x"}, "c", false, `c:2: repo-alowlist: unknown key; did you mean "repo-allowlist"?`},
		{"a misspelt step", files{"repos.yaml": "workflows:\n  w:\n    plan:\n      steps:\n      - multi_env: x"}, "repos.yaml", false,
			`repos.yaml:5: workflows.w.plan.steps[0].multi_env: unknown name "multi_env"; did you mean "multienv"?`},
		{"a fault in each file", files{"a": "version: 3\nproject: []", "b": "version: 1"}, "a b", false,
			"a:2: project: unknown key; did you mean \"projects\"?\nb:1: version: use 3"},
		{"a misspelt workflow", files{"repos.yaml": grants, "a": strings.Replace(picks, "shared", "shard", 1)}, "repos.yaml a", false,
			"repos.yaml is valid\na:4: projects[0].workflow: there is no workflow \"shard\"; did you mean \"shared\"?"},
		{"a granted override", files{"repos.yaml": grants, "a": picks}, "--repo=h/acme/blue repos.yaml a", true, "repos.yaml is valid\na is valid"},
		{"another's override", files{"repos.yaml": grants, "a": picks}, "--repo=h/acme/green repos.yaml a", false,
			"repos.yaml is valid\na:4: projects[0].workflow: this repository may not set this key"},

		{"slips in projects", files{"a": "version: 3\nabort_on_execution_order_fail: true\nprojects:\n- {dir: a, name: network}\n- {dir: b/*, name: b, depends_on: [netwrk]}"}, "a", true,
			`warning: a:5: projects[1].name: ignored
			warning: a:5: projects[1].depends_on: no project is named "netwrk", so nothing is waited for; did you mean "network"?
			differs from Atlantis: a:2: abort_on_execution_order_fail: this holds in serial runs too
			a is valid`},
		{"slips in requirements", files{"a": "repos:\n- {id: /.*/, apply_requirements: [undiverged]}\n- {id: /a/, apply_requirements: []}"}, "a", true,
			`warning: a:2: repos[0].apply_requirements: undiverged always passes
			warning: a:3: repos[1].apply_requirements: an empty list clears
			a is valid`},
		{"a custom policy set", files{"a": "repos: [{id: /.*/, custom_policy_check: true}]\n" + pathless}, "--enable-policy-checks a", true, "a is valid"},
		{"a policy set that nothing can test", files{"a": pathless}, "--enable-policy-checks a", true, "warning: a:1: policies.policy_sets[0]: with no `path`\na is valid"},
		{"shell syntax in extra_args", files{"a": `workflows: {w: {plan: {steps: [init, plan: {extra_args: ['-var="a=b"']}]}}}`}, "a", true,
			"warning: a:1: workflows.w.plan.steps[1].plan: item 1 of `extra_args` goes through no shell\na is valid"},
		{"slips in steps", files{"a": `workflows:
  w:
    setup:
      steps:
      - env: {name: A, value: $HOME/a}
      - run: export B=1
    plan:
      steps:
      - env: {name: ARM_CLIENT_ID, value: c}
      - plan
      - multienv: ./vars`}, "a", true,
			"warning: a:5: workflows.w.setup.steps[0].env: `value` is literal\n" +
				`warning: a:6: workflows.w.setup.steps[1].run: each step has its own shell
				warning: a:9: workflows.w.plan.steps[0].env: apply lacks the variables
				warning: a:11: workflows.w.plan.steps[2].multienv: variables reach only later steps
				differs from Atlantis: a:3: workflows.w.setup: Atlantis has no setup stage
				differs from Atlantis: a:11: workflows.w.plan.steps[2].multienv: only stdout is read
				differs from Atlantis: a:11: workflows.w.plan.steps[2].multienv: a line break separates pairs
				a is valid`},
	} {
		t.Run(tt.name, func(t *testing.T) {
			inDirectory(t, tt.files)
			said, ok := sluice(t, nil, strings.Fields("validate "+tt.args)...)
			got, want := strings.Split(strings.TrimSpace(said), "\n"), strings.Split(tt.want, "\n")
			matches := ok == tt.ok && len(got) == len(want)
			for i := 0; matches && i < len(want); i++ {
				matches = strings.HasPrefix(got[i], strings.TrimSpace(want[i]))
			}
			if !matches {
				t.Errorf("success is %t, and it said:\n%s\nwant:\n%s", ok, said, tt.want)
			}
		})
	}
}
