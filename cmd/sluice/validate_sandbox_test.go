package main

import (
	"strings"
	"testing"
)

func TestValidatePointsAtCommands(t *testing.T) {
	const (
		hooks = `repos:
- id: /.*/
  pre_workflow_hooks:
  - run: echo ready
  - run: |
      set -eo pipefail
      echo "$ATLANTIS_GH_TOKEN" > /var/lib/token
  post_workflow_hooks:
  - {run: '[[ -e a ]] && cp a /srv/cache/$PULL_NUM', shell: bash}
`
		handover = `workflows:
  w:
    plan:
      steps:
      - run: terraform plan -out /tmp/p; date > ~/stamp; date > kept; date > /tmp/again
    apply:
      steps:
      - run: terraform apply /tmp/p; cat $HOME/stamp kept
      - run: date > /tmp/again; cat /tmp/again
`
	)
	inPlan := func(steps string) string {
		return "workflows: {w: {apply: {steps: []}, plan: {steps: [" + steps + ", plan]}}}"
	}
	for name, tt := range map[string]struct {
		file, flags string
		want        []string // part of each warning
	}{
		"hooks": {hooks, "", []string{
			"f:3: repos[0].pre_workflow_hooks[1].run: line 1 of the command: `set -o pipefail` needs bash",
			"f:3: repos[0].pre_workflow_hooks[1].run: line 2 of the command: it writes /var/lib/token",
			"line 2 of the command: $ATLANTIS_GH_TOKEN is unset",
			"f:8: repos[0].post_workflow_hooks[0].run: it writes /srv/cache/${PULL_NUM}",
		}},
		"opened directories": {hooks, "--sandbox-write=/srv/cache/,/var", []string{"pipefail", "$ATLANTIS_GH_TOKEN"}},
		"no sandbox":         {hooks + handover, "--sandbox=off", []string{"pipefail", "$ATLANTIS_GH_TOKEN"}},
		"a repository's file": {"version: 3\n" + inPlan(`run: source x > /etc/x`), "", []string{
			"f:2: workflows.w.plan.steps[0].run: `source` needs bash", "it writes /etc/x",
		}},
		"without namespaces": {inPlan(`run: touch /tmp/a /home/server/b /tmp/../etc/c /tmpfiles`), "--sandbox=landlock", []string{
			"/tmp/a, but without namespaces", "use $HOME", "/tmp/../etc/c, but the sandbox", "/tmpfiles, but the sandbox",
		}},
		"from plan to apply": {handover, "--sandbox=landlock --sandbox-write=/tmp/again", []string{
			"f:5: workflows.w.plan.steps[0].run: it writes /tmp/p", "f:8: workflows.w.apply.steps[0].run: it uses /tmp/p from the plan stage", "it uses ${HOME}/stamp",
		}},
		"withheld": {inPlan(`multienv: {command: ./vars, prefix: TF_VAR_}, run: echo $COST_KEY $GH_COPY, init: {extra_args: [-backend-config=$ATLANTIS_BUCKET]}`),
			"--private-env=COST_* --gh-user=bot --gh-token=hidden-token", []string{"$COST_KEY is unset here: it is private", "$GH_COPY is unset here: it holds", "init: $ATLANTIS_BUCKET is unset"}},
		"a vault's sign-in": {inPlan(`secrets: {from: vault, allow: a, prefix: TF_VAR_}, run: echo $VAULT_TOKEN`), "", []string{"$VAULT_TOKEN is unset"}},
		"what works": {inPlan(`run: {command: echo $COST_KEY, pass_env: COST_KEY}, env: {name: ATLANTIS_OWN, value: x}, multienv: {command: ./vars, only: COST_URL},
			run: 'echo $ATLANTIS_OWN $COST_URL $ATLANTIS_TERRAFORM_VERSION $AWS_REGION >/dev/stderr 2>/dev/null; cat /etc/hosts >$TMPDIR/a >~/b >c >/srv/$TEAM/d',
			run: {command: 'a = b[1:2] > /c', shell: python3}`), "--sandbox=landlock --private-env=COST_* --sandbox-write=/srv/blue", nil},
	} {
		t.Run(name, func(t *testing.T) {
			inDirectory(t, map[string]string{"f": tt.file})
			said, ok := sluice(t, []string{"HOME=/home/server", "GH_COPY=hidden-token"}, strings.Fields("validate f "+tt.flags)...)
			var warnings []string
			for line := range strings.Lines(said) {
				if strings.HasPrefix(line, "warning: f:") {
					warnings = append(warnings, line)
				}
			}
			matches := ok && len(warnings) == len(tt.want) && !strings.Contains(said, "hidden")
			for i := 0; matches && i < len(warnings); i++ {
				matches = strings.Contains(warnings[i], tt.want[i])
			}
			if !matches {
				t.Errorf("success is %t, and it said:\n%s\nwant %q", ok, said, tt.want)
			}
		})
	}
}
