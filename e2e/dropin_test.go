package e2e

import (
	"fmt"
	"strings"
	"testing"

	sdk "code.gitea.io/sdk/gitea"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/forgetest/fakehost"
)

// TestMonorepo has four projects on three tools share a module.
func TestMonorepo(t *testing.T) {
	t.Parallel()
	s := (&site{world: gitea(t), flags: []string{"--autoplan-modules", "--api-secret=api-secret"}, repos: `
repos:
  - id: /.*/
    allowed_overrides: [workflow]
    allow_custom_workflows: true
`}).start(t)
	module := func(revision string) string {
		return `variable "name" {}
resource "terraform_data" "a" {
  input = "` + revision + `"
  provisioner "local-exec" { command = "echo ${var.name}/${terraform.workspace} $(terraform version | head -1 | cut -d' ' -f1) >>$SHARED/order" }
}`
	}
	caller := func(name string) string {
		return "module \"m\" {\n  source = \"../modules/m\"\n  name = \"" + name + "\"\n}"
	}
	repo := s.repo("mono", files{
		"atlantis.yaml": `
version: 3
automerge: true
parallel_plan: true
parallel_apply: true
projects:
  - {name: app-prod, dir: app, workspace: prod, execution_order_group: 3, depends_on: [app-staging], terraform_distribution: opentofu}
  - {name: app-staging, dir: app, workspace: staging, execution_order_group: 2, terraform_distribution: opentofu}
  - {name: edge, dir: edge, execution_order_group: 1, workflow: terragrunt}
  - {name: network, dir: network}
  - {dir: "teams/*"}
workflows:
  terragrunt:
    plan: {steps: [{run: terragrunt plan -input=false -out $PLANFILE}]}
    apply: {steps: [{run: terragrunt apply $PLANFILE}]}
`,
		"modules/m/main.tf": module("1"), "app/main.tf": caller("app"), "network/main.tf": caller("network"),
		"edge/terragrunt.hcl": "", "edge/main.tf": strings.ReplaceAll(module("1"), `variable "name" {}`, `variable "name" { default = "edge" }`),
		"teams/a/main.tf": trivial, "teams/b/main.tf": trivial,
	})
	p := s.open(repo, "work", files{"modules/m/main.tf": module("2"), "edge/terragrunt.hcl": "# changed", "teams/a/main.tf": trivial + "\n"})
	p.expect("Ran Plan for 5 projects:", "project: `network`", "dir: `teams/a`", "!teams/b", "!failed", "OpenTofu will perform")
	contains(t, s.locks(), `"ProjectRepoPath":"teams/a"`)

	p.push(files{"teams/a/main.tf": trivial}).expect("Ran Plan for 4 projects:", "!teams/a")
	contains(t, s.locks(), `"Name":"`+s.org()+`/mono/app/prod/app-prod"`, "!teams/a")
	p.say("atlantis apply -d teams/a").expect("has no plan")
	p.say("atlantis apply -p app-prod").expect("depends on `app-staging`")

	p.say("atlantis apply").expect("Ran Apply for 4 projects:", "!failed", "will now be merged")
	const order = "network/default Terraform\nedge/default Terraform\napp/staging OpenTofu\napp/prod OpenTofu\n"
	if got := s.read("shared/order"); got != order {
		t.Errorf("applied in the order:\n%s", got)
	}
	p.expect("closed", "project: `edge`")
	if !must(s.world.Merged(p.Ref))(t) {
		t.Error("the pull request is not merged")
	}
}

func TestUndivergedAndTheMergeStrategy(t *testing.T) {
	t.Parallel()
	s := (&site{world: gitea(t), flags: []string{"--checkout-strategy=merge", "--disable-autoplan"}, repos: `
repos:
  - {id: /.*/, apply_requirements: [undiverged]}
`}).start(t)
	repo := s.repo("blue", files{"a/main.tf": "", "b/main.tf": ""})
	p := s.open(repo, "work", files{"a/main.tf": trivial, "b/main.tf": trivial})
	p.say("atlantis plan").expect("Ran Plan for 2 projects:")

	must(s.world.Push(repo, "main", files{"a/base.tf": `resource "terraform_data" "from_base" {}`}))(t)
	p.say("atlantis apply").expect("1 of 2 failed", "the requirement `undiverged` is not met", "Apply complete!")
	p.say("atlantis plan -d a").expect("Plan: 2 to add", "from_base")
	p.say("atlantis apply").expect("Resources: 2 added")

	must(s.world.Push(repo, "main", files{"b/main.tf": "# another change"}))(t)
	p.say("atlantis plan").expect("conflicts with its base in `b/main.tf`")
	p.expectStatus("atlantis/plan", forge.Failure, "Plan failed.")
}

func TestApprovedAndMergeable(t *testing.T) {
	onEveryForge(t, func(t *testing.T, world forgetest.World) {
		s := (&site{world: world, flags: []string{"--pending-apply-status", "--automerge"}, repos: `
repos:
  - {id: /.*/, apply_requirements: [approved, mergeable]}
workflows:
  default:
    plan: {steps: []}
    apply: {steps: [{run: echo "approved=$ATLANTIS_PR_APPROVED mergeable=$ATLANTIS_PR_MERGEABLE"}]}
`}).start(t)
		repo := s.repo("blue", nil)
		p := s.open(repo, "work", files{"main.tf": ""})
		check(t, world.RequireChecks(repo, "ci/test", "atlantis/apply"))
		ci := forge.Status{Commit: p.head, Branch: p.branch, Context: "ci/test", State: forge.Pending}
		check(t, world.SetStatus(repo, ci))
		p.expect("Plan succeeded.")
		p.expectStatus("atlantis/plan", forge.Success, "")
		p.expectStatus("atlantis/apply", forge.Pending, "")

		check(t, world.Review(p.Ref, true))
		check(t, world.Review(p.Ref, false))
		p.say("atlantis apply").expect("the requirement `approved` is not met")
		check(t, world.Review(p.Ref, true))
		p.say("atlantis apply").expect("the requirement `mergeable` is not met", "ci/test")
		ci.State = forge.Success
		check(t, world.SetStatus(repo, ci))
		p.say("atlantis apply").expect("approved=true mergeable=true")
		s.until("it is merged", func() bool { return must(world.Merged(p.Ref))(t) })
	})
}

func TestHooksAndRepoConfig(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--fail-on-pre-workflow-hook-error"}, repos: `
repos:
  - id: /.*/
    pre_workflow_hooks:
      - run: sh ./generate.sh && echo "generated for $COMMAND_NAME" >"$OUTPUT_STATUS_FILE"
        description: Generate
    post_workflow_hooks:
      - run: echo "$COMMAND_NAME $COMMAND_HAS_ERRORS $(cat app/generated-default.tfplan) $(cat "$SHARED/../repos.yaml" 2>/dev/null)" >"$SHARED/post"
        commands: plan
` + scripted}).start(t)
	generate := func(project string) files {
		return files{"app/main.tf": "", "generate.sh": "printf 'version: 3\\nprojects:\\n- {" + project + "}\\n' >atlantis.yaml"}
	}
	p := s.open(s.repo("blue", nil), "work", generate("name: generated, dir: app"))
	p.expect("Ran Plan for project: `generated` dir: `app` workspace: `default`\n", "`atlantis apply -p generated`")
	p.expectStatus("atlantis/pre_workflow_hook: Generate", forge.Success, "generated for plan")
	p.expectStatus("atlantis/post_workflow_hook: Post workflow hook #0", forge.Success, "succeeded.")
	if got := s.untilWritten("shared/post"); got != "plan false saved" {
		t.Errorf("the post hook saw %q", got)
	}

	p.push(generate("dir: app, worksapce: x")).expect("atlantis.yaml:3", `did you mean "workspace"`)
	p.push(generate("dir: app, apply_requirements: []")).expect("atlantis.yaml:3", "allowed_overrides")
	p.push(files{"generate.sh": "echo no generator >&2; false"}).expect("hook `Generate` failed", "no generator")
	p.expectStatus("atlantis/pre_workflow_hook: Generate", forge.Failure, "failed.")
}

func TestTeamAuthorisation(t *testing.T) {
	t.Parallel()
	for name, s := range map[string]*site{
		"allowlist": {repos: scripted, flags: []string{"--gh-team-allowlist=*:plan, " + forgetest.Team + ":apply"}},
		"script":    {repos: scripted + "team_authz: {command: sh, args: [$SHARED/authz.sh]}"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			s.world = github(t)
			s.start(t).write("shared/authz.sh", `echo checking; case "$*" in "plan acme/blue"* | "apply acme/blue "*acme/platform*) echo PASS;; esac`)
			p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
			p.expect("planned")
			p.say("atlantis apply").expect("Apply failed", "`author`", "!applied")
			p.sayAs(forgetest.Reviewer, "atlantis apply").expect("applied")
		})
	}
}

func TestOpeningUpToAnyCommenter(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: scripted, flags: []string{"--allow-any-commenter", "--disable-autoplan", "--disable-apply-all", "--restrict-file-list"}}).start(t)
	p := s.open(s.repo("blue", files{"old/main.tf": ""}), "work", files{"new/main.tf": ""})
	p.sayAs(forgetest.Reader, "atlantis plan --verbose").expect("planned new/default", "| `new/default` | plan | run |")
	p.say("atlantis plan -d old").expect("does not change `old`")
	p.say("atlantis apply").expect("one project at a time")
}

func TestGitHubAppAndMoreFilesThanGitHubLists(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, login: world.AppFlags(), repos: scripted}).start(t)
	change := files{"zzz/main.tf": ""}
	for i := range 3000 {
		change[fmt.Sprintf("docs/%d.md", i)] = ""
	}
	p := s.open(s.repo("blue", nil), "work", change)
	p.expect("planned zzz/default")
	world.ExpireTokens()
	p.say("atlantis apply").expect("applied zzz/default")
}

func TestNoProjects(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: scripted}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"notes.md": ""})
	for _, context := range []string{"plan", "apply", "policy_check"} {
		p.expectStatus("atlantis/"+context, forge.Success, "0/0 projects")
	}
	p.say("atlantis plan").expect("Ran Plan for 0 projects:", "No project matches")
}

func TestOrderGroupsAbortAndSilence(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: `
repos:
  - {id: /.*/, silence_pr_comments: [plan], repo_locks: {mode: on_apply}}
workflows:
  default:
    plan: {steps: []}
    apply: {steps: [{run: 'echo "applied $PROJECT_NAME"; test "$PROJECT_NAME" != first'}]}
`, flags: []string{"--api-secret=api-secret"}}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"a/main.tf": "", "b/main.tf": "", "atlantis.yaml": `
version: 3
abort_on_execution_order_fail: true
projects: [{name: second, dir: b, execution_order_group: 1}, {name: first, dir: a}]`})
	p.expectStatus("atlantis/plan", forge.Success, "2/2 projects planned successfully.")
	contains(t, s.locks(), `{"Locks":null}`)
	p.say("atlantis apply").expect("Ran Apply", "applied first", "!applied second", "an earlier `execution_order_group` failed")
	contains(t, s.locks(), "first", "!second")
}

func TestHidingAndReactionsOnGitea(t *testing.T) {
	t.Parallel()
	world := gitea(t)
	s := (&site{world: world, repos: scripted, flags: []string{"--hide-prev-plan-comments", "--emoji-reaction=eyes"}}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
	p.expect("planned")
	p.say("atlantis apply").expect("applied")
	p.say("atlantis plan").expect("planned")
	for i, reply := range must(world.Replies(p.Ref))(t) {
		if strings.HasPrefix(reply, "Ran ") == (i == 0) {
			t.Errorf("reply %d starts %.40q", i, reply)
		}
	}
	s.until("the command has a reaction", func() bool {
		api := world.As(forgetest.Author)
		comments, _, _ := api.ListIssueComments(world.org, "blue", int64(p.Ref.Number), sdk.ListIssueCommentOptions{})
		for _, c := range comments {
			if reactions, _, _ := api.GetIssueCommentReactions(world.org, "blue", c.ID); len(reactions) > 0 {
				return reactions[0].Reaction == "eyes"
			}
		}
		return false
	})
}

func TestDraftsLabelsAndNames(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, repos: scripted, flags: []string{
		"--executable-name=Infra", "--vcs-status-name=infra", "--disable-repo-locking", "--discard-approval-on-plan", "--automerge",
		"--disable-autoplan-label=manual", "--disable-unlock-label=manual", "--disable-automerge-label=manual",
	}}).start(t)
	repo := s.repo("blue", nil)
	s.open(repo, "other", files{"main.tf": "# other"}).expect("planned")
	p := s.open(repo, "work", files{"main.tf": ""})
	p.expect("planned", "`Infra apply -d .`")
	p.expectStatus("infra/plan", forge.Success, "")

	// Commands run in order, so a plan that should not run would come before the help.
	check(t, world.WithPull(p.Ref, func(pull *fakehost.Pull) error { pull.Draft = true; return nil }))
	p.push(files{"main.tf": "# draft"}).say("atlantis plan").say("infra help").expect("Comment one of these")
	check(t, world.WithPull(p.Ref, func(pull *fakehost.Pull) error { pull.Draft, pull.Labels = false, []string{"manual"}; return nil }))
	p.push(files{"main.tf": "# labelled"}).say("infra unlock").expect("the label `manual` forbids it")
	p.say("@" + forgetest.Bot + " plan").expect("planned")
	p.say("run apply").expect("applied", "!merged")
}

func TestSilence(t *testing.T) {
	t.Parallel()
	world := github(t)
	s := (&site{world: world, flags: []string{"--silence-no-projects", "--silence-vcs-status-no-projects", "--allow-draft-prs", "--include-git-untracked-files"}, repos: `
repos:
  - id: /.*/
    pre_workflow_hooks: [{run: "test ! -e generate || { mkdir -p made; touch made/main.tf; }"}]
` + scripted}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"notes.md": ""})
	p.say("atlantis plan").say("atlantis apply").say("atlantis unlock").say("atlantis help").expect("Comment one of these")
	if status, ok := p.statuses()["atlantis/plan"]; ok {
		t.Errorf("it set %+v", status)
	}
	check(t, world.WithPull(p.Ref, func(pull *fakehost.Pull) error { pull.Draft = true; return nil }))
	p.push(files{"generate": ""}).expect("planned made/default")
}

func TestAFailedApplyIsRetriedOnlyByALaterComment(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: strings.Replace(waiting, "echo applied", `test -e "$SHARED/fixed"`, 1)}).start(t)
	s.write("shared/go-plan", "")
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": ""})
	p.expect("planned")
	p.say("atlantis apply").say("atlantis apply").write("shared/go-apply", "")
	p.expect("Apply failed", "exit status 1")
	p.expect("had not been posted")
	s.write("shared/fixed", "")
	p.say("atlantis apply").expect("Apply succeeded.")
}
