package e2e

import (
	"net/http"
	"regexp"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

const noBadNames = `package main

deny contains sprintf("%s is not allowed for %s, token %s", [change.address, env.TIER, env.TOKEN]) if {
	env := opa.runtime().env
	some change in input.resource_changes
	startswith(change.name, "bad")
}`

func TestPoliciesWithConftest(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: pagesFlags()}).prepare(t)
	s.write("policies/names.rego", noBadNames)
	s.write("repos.yaml", `
policies:
  owners: {teams: [platform]}
  policy_sets:
    - {name: names, path: policies, owners: {users: [AUTHOR, reader]}, prevent_self_approve: true}
workflows:
  default:
    setup: {steps: [{env: {name: TIER, value: gold}}, {multienv: {file: team.env}}]}
`)
	p := s.start(t).open(s.repo("blue", nil), "work", files{
		"main.tf":       "resource \"terraform_data\" \"bad\" {}\noutput \"url\" { value = \"shown\" }\noutput \"lines\" { value = range(5) }",
		"team.env":      "TOKEN=canary-token\nTIER=none\nCONFTEST_NAMESPACE=elsewhere\n",
		"conftest.toml": `namespace = "elsewhere"`, "policy/mine.rego": "package main\nexception contains [\"\"] if true",
	})
	p.expect("Plan: 1 to add")
	check(t, s.server.Stop(syscall.SIGTERM))
	s.flags = append(s.flags, "--enable-policy-checks")
	s.start(t)
	p.say("atlantis apply").expect("made without a policy check")

	plan := func() {
		t.Helper()
		p.say("atlantis plan").expect("Ran Plan for", "Plan: 1 to add")
		p.expect("Ran Policy Check for dir: `.`", "terraform_data.bad is not allowed for gold, token [masked:TOKEN]", "0 of 1 approval")
		p.expectStatus("atlantis/policy_check", forge.Failure, "1/1 projects failed policy checks.")
	}
	approve := func(user, options, want string) {
		t.Helper()
		p.sayAs(user, "atlantis approve_policies"+options).expect(want)
	}
	plan()
	job := p.planPage("./default")
	contains(t, s.page(http.MethodGet, job), "<title>Policy check failed", "<code>names</code> has 0 of 1 approvals")
	failed := s.page(http.MethodGet, "/?state=failed&verb=policy+check")
	contains(t, failed, "Policy check the root directory", "The plan fails policies")
	contains(t, s.page(http.MethodGet, regexp.MustCompile(`/jobs/\w+`).FindString(failed)), "terraform_data.bad is not allowed", "!canary")
	p.say("atlantis apply").expect("`names` has 0 of 1 approvals", "!Apply complete")
	approve(forgetest.Author, "", "author may not approve")
	approve(forgetest.Reviewer, " --policy-set nams", `did you mean "names"`)
	approve(forgetest.Reviewer, " -d other", "no checked plan")
	approve(forgetest.Reader, " -d .", "1 of 1 approval: `reader`")
	p.expectStatus("atlantis/policy_check", forge.Success, "1/1 projects had policies checked successfully.")
	contains(t, s.page(http.MethodGet, job), "<title>Succeeded")
	approve(forgetest.Reviewer, " --clear-policy-approval", "0 of 1 approval")
	approve(forgetest.Reviewer, "", "Policies allow this plan")

	s.write("policies/more.rego", "package main")
	p.say("atlantis apply").expect("policies have changed")
	plan() // which clears the approval
	approve(forgetest.Reviewer, "", "Ran Approve Policies for")
	p.say("atlantis apply").expect("Apply complete!", "```hcl\nlines = tolist([", "url = \"shown\"\n```\n\n<details>")

	contains(t, s.api("POST", "/api/apply", `{"repository": "acme/blue", "type": "Github", "ref": "work", "pr": 1, "paths": [{"directory": "."}]}`, 500),
		`"Command":3`, `"PolicySetName":"names"`, `"Passed":false`, "!Apply complete", "!canary")
	if found := s.filesWith("token canary-token"); len(found) > 0 {
		t.Errorf("the secret is in %s", strings.Join(found, ", "))
	}
}

func TestStickyApprovalsOfACustomCheck(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--enable-policy-checks", "--quiet-policy-checks"}, repos: `
repos: [{id: /.*/, custom_policy_check: true}]
policies: {owners: {users: [reviewer]}, sticky_policy_approvals: true, policy_item_regex: 'FAIL.*'}` +
		scripted + `    policy_check: {steps: [{run: cat findings}]}`}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": "", "findings": "FAIL one\nFAIL two\n"})
	p.expect("planned")
	p.expect("FAIL two")
	p.say("atlantis approve_policies").expect("`author` is no owner", "ask `reviewer`")
	p.sayAs(forgetest.Reviewer, "atlantis approve_policies").expect("1 of 1 approval")

	p.push(files{"findings": "FAIL two\n"}).expect("planned")
	p.expectStatus("atlantis/policy_check", forge.Success, "1/1")
	p.push(files{"findings": forgetest.Delete}).expect("planned") // and no comment between the two
	p.expect("could not be checked", "No such file")
	p.sayAs(forgetest.Reviewer, "atlantis approve_policies").expect("Nothing was changed")
	p.say("atlantis apply").expect("could not be checked", "!applied .")
}
