package e2e

import (
	"database/sql"
	"fmt"
	"net/http"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/azuredevops/azuredevopstest"
	"github.com/sluice-tf/sluice/internal/forge/bitbucket/cloud/cloudtest"
	"github.com/sluice-tf/sluice/internal/forge/bitbucket/datacenter/datacentertest"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/github/githubtest"
)

// data returns a resource that holds an expression's value.
func data(name, input string) string {
	return fmt.Sprintf("resource \"terraform_data\" %q { input = %s }\n", name, input)
}

func (p *pull) merge(method string) *pull {
	p.t.Helper()
	check(p.t, p.world.Merge(p.Ref, method))
	return p
}

func (s *site) untilUnlocked() {
	s.t.Helper()
	s.until("no lock is left", func() bool { return strings.Contains(s.locks(), `"Locks":null`) })
}

func TestApplyOnMerge(t *testing.T) {
	t.Parallel()
	s := &site{world: gitea(t), flags: append(pagesFlags(), "--enable-policy-checks"), repos: `
repos:
  - {id: /.*/, branch: /.*/, apply_on: merge, custom_policy_check: true}
  - {id: /strict$/, apply_requirements: [approved, mergeable]}
policies:
  owners: {users: [` + forgetest.Reviewer + `]}
  policy_sets: [{name: names}]
workflows:
  default:
    policy_check: {steps: [run: 'if [ -e forbidden ]; then echo 1 failure; exit 1; fi; echo passed']}
`}
	s.flags = append(s.flags, "--quiet-policy-checks")
	notifications := s.notifying(t, "apply")
	s.write("shared/size", "small")
	repo := s.start(t).repo("blue", files{"app/main.tf": s.stateful("app", "")})

	for _, method := range []string{"merge", "squash", "rebase"} {
		p := s.open(repo, method, files{"app/" + method + ".tf": data(method, "1")})
		p.expect("Plan: 1 to add", "Merging this pull request applies", "!atlantis apply")
		if method == "rebase" { // whose last commit is not the one that changes the project
			p.say("atlantis apply").expect("`apply_on: merge`")
			p.push(files{"README.md": ""}).expect("Plan: 1 to add")
			must(s.world.Push(repo, "main", files{"NEWS.md": ""}))(t)
		}
		p.merge(method).expect("Ran Apply", "1 added")
		notifications.expect(`"Success":true`, `"Username":"reviewer"`)
		s.untilUnlocked()
		if method == "rebase" {
			p.say("atlantis plan").expect("has been merged; open a new one")
		}
	}

	closed := s.open(repo, "closed", files{"app/closed.tf": data("closed", "1")})
	closed.expect("Plan: 1 to add")
	check(t, s.world.Close(closed.Ref))
	closed.expect("is closed")

	changed := s.open(repo, "changed", files{"app/changed.tf": data("sized", fmt.Sprintf("sensitive(file(%q))", s.path("shared/size")))})
	changed.expect("Plan: 1 to add")
	s.write("shared/size", "large")
	changed.merge("squash").expect("Ran Plan", "it would add `terraform_data.sized` with other values", "Nothing was applied", "`atlantis apply`", "!large")
	notifications.expect(`"Success":false`, "with other values")
	contains(t, s.read("shared/app.tfstate"), "!sized", "!closed")
	changed.say("atlantis apply").expect("1 added")
	notifications.expect(`"Success":true`, `"Username":"author"`)
	s.untilUnlocked()

	frozen := s.open(repo, "frozen", files{"app/frozen.tf": data("frozen", "1"), "app/forbidden": ""})
	frozen.expect("Plan: 1 to add")
	frozen.expect("fails policies")
	frozen.merge("merge").expect("fails a policy", "Nothing was applied")
	frozen.expect("fails policies", "approve_policies")
	notifications.expect(`"Success":false`, "fails a policy")
	frozen.say("atlantis unlock").expect("Unlocked")
	frozen.say("atlantis plan").expect("has been merged")

	// An approval of the policies outlasts the merge, so only the freeze stops this one.
	frozen = s.open(repo, "again", files{"app/frozen.tf": data("frozen", "2")})
	frozen.expect("Plan: 1 to add")
	frozen.expect("fails policies")
	frozen.sayAs(forgetest.Reviewer, "atlantis approve_policies").expect("Policies allow")
	s.page(http.MethodPost, "/apply/lock")
	frozen.merge("merge").expect("applies are frozen", "`atlantis apply`")
	notifications.expect(`"Success":false`, "frozen")
	s.page(http.MethodPost, "/apply/unlock")
	frozen.say("atlantis apply").expect("1 added")
	notifications.expect(`"Success":true`)

	strict := s.repo("strict", files{"main.tf": s.stateful("strict", "")})
	approved := s.open(strict, "approved", files{"a.tf": data("a", "1")})
	approved.expect("Plan: 1 to add")
	check(t, s.world.Review(approved.Ref, true))
	approved.merge("squash").expect("1 added")
	notifications.expect(`"Success":true`)
	s.untilUnlocked()
	unapproved := s.open(strict, "unapproved", files{"b.tf": data("b", "1")})
	unapproved.expect("Plan: 1 to add")
	unapproved.merge("squash").expect("`approved` is not met", "`atlantis unlock`")
	notifications.expect(`"Success":false`, "is not met")
}

func TestApplyOnMergeOnEveryOtherForge(t *testing.T) {
	t.Parallel()
	cloud, dataCenter := must(cloudtest.Start(t.TempDir()))(t), must(datacentertest.Start(t.TempDir()))(t)
	t.Cleanup(cloud.Stop)
	t.Cleanup(dataCenter.Stop)
	for name, world := range map[string]forgetest.World{ // GitHub has the next test
		"GitLab": gitlab(t), "Azure DevOps": azureDevOps(t, azuredevopstest.Settings{}), "Bitbucket Cloud": cloud, "Bitbucket Data Center": dataCenter,
	} {
		t.Run(name, func(t *testing.T) {
			s := (&site{world: world, repos: "repos: [{id: /.*/, apply_on: merge, apply_requirements: [approved, mergeable]}]"}).start(t)
			owner := map[bool]string{true: "acme/Cloud", false: "acme"}[name == "Azure DevOps"]
			p := s.open(must(world.CreateRepo(owner, "blue", files{"README.md": ""}, s.url("/events")))(t), "work", files{"main.tf": trivial})
			p.expect("Plan: 1 to add")
			check(t, world.Review(p.Ref, true))
			p.merge("squash").expect("Ran Apply", "1 added")
		})
	}
}

func TestMergesApplyInOrderAndWithoutTheirWebhooks(t *testing.T) {
	t.Parallel()
	s := (&site{world: gitea(t), repos: "repos: [{id: /.*/, apply_on: merge, repo_locks: {mode: on_apply}}]"}).start(t)
	var deaf atomic.Bool
	relay := startRelay(t, func(d delivery) int {
		if strings.Contains(string(d.body), `"action": "closed"`) && deaf.Swap(false) {
			return http.StatusBadGateway
		}
		return d.send(s.url("/events"))
	})
	repo := must(s.world.CreateRepo(s.org(), "blue", files{"main.tf": s.stateful("app", "")}, relay))(t)
	planned := func(name, input string) *pull {
		p := s.open(repo, name, files{name + ".tf": data(name, input)})
		p.expect("Plan: 1 to add")
		return p
	}
	mergeUnheard := func(p *pull) {
		deaf.Store(true)
		p.merge("merge")
		s.until("the merge's webhook is lost", func() bool { return !deaf.Load() })
	}

	// The second's plan equals the one shown only once the first is applied.
	first, second := planned("first", "1"), planned("second", "1")
	mergeUnheard(first)
	second.merge("squash")
	first.expect("Ran Apply", "1 added")
	second.expect("Ran Apply", "1 added")

	// A later merge, applied with the changes of one that stopped, must not be undone.
	s.write("shared/size", "small")
	stopped, later := planned("stopped", fmt.Sprintf("file(%q)", s.path("shared/size"))), planned("later", "1")
	s.write("shared/size", "large")
	stopped.merge("merge").expect("with other values")
	later.merge("merge").expect("it would also add `terraform_data.stopped`")
	later.say("atlantis apply").expect("2 added")
	stopped.say("atlantis apply").expect("this plan would undo it")
	stopped.say("atlantis plan").expect("is left out", "holds this pull request's changes")
	stopped.say("atlantis plan").expect("has been merged")

	forgotten := planned("forgotten", "1")
	mergeUnheard(forgotten)
	check(t, s.server.Stop(syscall.SIGTERM))
	db := must(sql.Open("sqlite", "file:"+s.path("data/sluice.db")))(t)
	must(db.Exec(`UPDATE commands SET received_at = received_at - 6 * 60 * 1000000`))(t)
	check(t, db.Close())
	s.start(t)
	forgotten.expect("Ran Apply", "1 added")
}

func TestAMergeIntoAnotherBranchAppliesNothing(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, repos: "repos: [{id: /.*/, branch: /.*/, apply_on: merge}]" + scripted}).start(t)
	repo := s.repo("blue", nil)
	must(world.Push(repo, "trunk", files{"NEWS.md": ""}))(t)
	check(t, world.SetDefaultBranch(repo, "trunk"))
	p := s.open(repo, "work", files{"main.tf": ""})
	p.expect("planned")
	p.merge("merge").expect("Merged, but not applied", "Only a merge into the default branch")
}

func TestMergeQueueAndAMergeWithoutApply(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, repos: scripted, flags: []string{"--automerge"}}).start(t)
	repo := s.repo("blue", nil)
	check(t, world.Configure(repo, githubtest.Settings{MergeQueue: true}))
	p := s.open(repo, "work", files{"a/main.tf": ""})
	p.expect("planned")
	p.say("atlantis apply").expect("will now be merged")
	s.until("it joins the queue", func() bool {
		p.head = must(world.QueuedCommit(p.Ref))(t)
		return p.head != ""
	})
	p.expectStatus("atlantis/plan", forge.Success, "1/1")
	p.expectStatus("atlantis/apply", forge.Success, "1/1")
	p.expectStatus("atlantis/apply: a/default", forge.Success, "")
	p.merge("merge").expect("is closed", "!not applied")

	partly := s.open(repo, "partly", files{"b/main.tf": "", "c/main.tf": ""})
	partly.expect("planned")
	partly.say("atlantis apply -d b").expect("applied")
	partly.merge("squash").expect("Merged, but not applied", "dir: `c`", "!dir: `b`")
}

func TestReplanDependents(t *testing.T) {
	t.Parallel()
	s := (&site{world: gitea(t), repos: `
workflows:
  default:
    plan: {steps: [run: 'terragrunt plan -input=false -no-color -out "$PLANFILE" && terragrunt show -json "$PLANFILE" >"$SHOWFILE"']}
    apply: {steps: [run: 'terragrunt apply -input=false -no-color "$PLANFILE"']}
`, env: []string{"TG_TF_PATH=terraform"}}).start(t)
	user := func(name, mock string) (config, code string) {
		return fmt.Sprintf(`
dependency "vpc" {
  config_path  = "../vpc"
  mock_outputs = { id = %q }
}
inputs = { vpc = dependency.vpc.outputs.id }`, mock), s.stateful(name, "variable \"vpc\" {}\n"+data(name, "var.vpc"))
	}
	content := files{"vpc/terragrunt.hcl": "", "vpc/main.tf": s.stateful("vpc", trivial+"\n"+`output "id" { value = "vpc-real" }`), "atlantis.yaml": `
version: 3
replan_dependents: true
projects:
  - {name: vpc, dir: vpc}
  - {name: mocked, dir: mocked, depends_on: [vpc], execution_order_group: 1}
  - {name: exact, dir: exact, depends_on: [vpc], execution_order_group: 1}
`}
	content["mocked/terragrunt.hcl"], content["mocked/main.tf"] = user("mocked", "vpc-mock")
	content["exact/terragrunt.hcl"], content["exact/main.tf"] = user("exact", "vpc-real")
	p := s.open(s.repo("blue", nil), "work", content)
	p.expect("3 projects", "vpc-mock")

	p.say("atlantis apply").expect("Ran Apply for project: `vpc`", "`exact`, `mocked` will be planned again")
	p.expect("Ran Plan for project: `mocked`", "with other values", "vpc-real", "atlantis apply -p mocked")
	p.expect("Ran Apply for project: `exact`", "1 added")
	p.expectStatus("atlantis/apply", forge.Pending, "2/3")
	contains(t, s.read("shared/mocked.tfstate"), "!vpc-")
	p.say("atlantis apply").expect("Ran Apply for project: `mocked`", "1 added")
	contains(t, s.read("shared/mocked.tfstate"), "vpc-real", "!vpc-mock")
	p.expectStatus("atlantis/apply", forge.Success, "3/3")
}
