package e2e

import (
	"crypto/hmac"
	"crypto/sha256"
	"fmt"
	"net/http"
	"os"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/testbed"
)

func digest(value string) string { return fmt.Sprintf("%x", sha256.Sum256([]byte(value))) }

func sign(body, secret string) string {
	mac := hmac.New(sha256.New, []byte(secret))
	mac.Write([]byte(body))
	return fmt.Sprintf("sha256=%x", mac.Sum(nil))
}

func onEveryForge(t *testing.T, test func(*testing.T, forgetest.World)) {
	t.Parallel()
	t.Run("gitea", func(t *testing.T) { t.Parallel(); test(t, gitea(t)) })
	t.Run("github", func(t *testing.T) { t.Parallel(); test(t, github(t)) })
	t.Run("gitlab", func(t *testing.T) { t.Parallel(); test(t, gitlab(t)) })
}

const teamWorkflow = `
workflows:
  default:
    setup:
      steps:
        - env: {name: VAULTS, command: 'echo "$SHARED/vaults"', sensitive: false}
        - multienv: echo "signing in, a=b" >&2; cat "$VAULTS/$(cat KeyVault.ref)"; echo "C=stray" >&2
`

func TestPlanThenApply(t *testing.T) {
	onEveryForge(t, func(t *testing.T, world forgetest.World) {
		const password, key = `pa$HOME,b=c #"d" \n 密`, "-----BEGIN-----\nQUJDREVG==\n-----END-----\n"
		s := (&site{world: world, repos: teamWorkflow}).start(t)
		s.write("shared/vaults/kv-blue", "TF_VAR_password="+password+"\nTF_VAR_key='"+key+"'\n")
		repo := s.repo("blue", nil)
		p := s.open(repo, "first", files{"app/KeyVault.ref": "kv-blue", "app/main.tf": `
variable "password" {}
variable "key" {}
resource "terraform_data" "db" { input = [sha256(var.password), sha256(var.key)] }`})

		const heading = " for dir: `app` workspace: `default`\n"
		p.expect("Ran Plan"+heading, "**Plan: 1 to add", digest(password), digest(key), "`atlantis apply -d app`", "!`C`", "!signing in")
		p.expectStatus("atlantis/plan", forge.Success, "1/1 projects planned successfully.")
		p.expectStatus("atlantis/plan: app/default", forge.Success, "Plan: 1 to add, 0 to change, 0 to destroy.")
		if status, ok := p.statuses()["atlantis/apply"]; ok {
			t.Errorf("a plan with changes set %+v", status)
		}

		p.sayAs(forgetest.Reader, "atlantis apply").expect("`reader` has no write access")
		if found := s.filesWith("QUJDREVG"); found != nil {
			t.Errorf("a secret or a plan lies in clear in %q", found)
		}
		p.say("looks good").say("`Atlantis APPLY -d ./app/`  \r\n").expect("Ran Apply"+heading, "Apply complete! Resources: 1 added")
		p.expectStatus("atlantis/apply", forge.Success, "1/1 projects applied successfully.")
		p.say("atlantis apply").expect("applied already")
		p.say("atlantis help").expect("atlantis unlock")

		other := s.open(repo, "second", files{"app/KeyVault.ref": "kv-blue", "app/main.tf": trivial})
		other.expect(fmt.Sprintf("locked by pull request #%d", p.Ref.Number))
		other.expectStatus("atlantis/plan", forge.Failure, "1/1 projects are waiting for a lock.")
		check(t, world.Close(p.Ref))
		p.expect("closed", "dir: `app`")
		if _, err := os.Stat(s.path(fmt.Sprintf("data/trees/127.0.0.1/%s/blue/%d", s.org(), p.Ref.Number))); err == nil {
			t.Error("the closed pull request's trees are still there")
		}
		other.expect("Plan: 1 to add", "lock has come free")
		other.say("atlantis unlock").expect("Unlocked", "dir: `app`")
		other.say("atlantis apply").expect("no plan to apply")

		fork := &pull{site: s, Thread: testbed.Thread{World: world, Ref: must(world.OpenForkPull(repo, files{"main.tf": trivial}))(t)}}
		fork.expect("from a fork")
		fork.say("atlantis plan").expect("from a fork")
	})
}

func TestApplyTakesOnlyThePlanOfThisCommit(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--disable-autoplan"}}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": trivial + "\n" + `resource "terraform_data" "b" {}`})
	p.say("atlantis plan -w staging -- -target=terraform_data.a").expect("workspace: `staging`", "Plan: 1 to add", "`atlantis apply -d . -w staging`")
	p.say("atlantis apply -w staging").expect("terraform_data.a: Creating", "!terraform_data.b")

	p.say("atlantis plan -w staging -- -destroy").expect("**This plan destroys 1 resource.**", "- `terraform_data.a` will be destroyed")
	p.push(files{"README.md": "changed"})
	p.say("atlantis apply").expect("was planned for commit", p.head[:7])
	p.say("atlantis apply -w staging").expect("was planned for commit")
	p.say("atlantis plan -w staging -- -target=terraform_data.a").expect("No changes.")
	p.expectStatus("atlantis/apply", forge.Success, "1/1 projects up to date.")
}

func TestSecretChangesBetweenPlanAndApply(t *testing.T) {
	t.Parallel()
	for _, distribution := range []string{"terraform", "opentofu"} {
		t.Run(distribution, func(t *testing.T) {
			t.Parallel()
			s := (&site{world: github(t), repos: teamWorkflow, flags: []string{"--default-tf-distribution=" + distribution}}).start(t)
			rotate := func(version string) {
				s.write("shared/vaults/kv", fmt.Sprintf("TF_VAR_plain=plain-%s\nTF_VAR_token=token-%[1]s\nCLOUD_KEY=key-%[1]s\n", version))
			}
			rotate("old")
			p := s.open(s.repo("blue", nil), "work", files{"KeyVault.ref": "kv", "main.tf": `
variable "plain" {}
variable "token" { ephemeral = true }
resource "terraform_data" "a" {
  provisioner "local-exec" {
    command     = "echo $PLAIN $TOKEN $CLOUD_KEY >$SHARED/applied"
    environment = { PLAIN = var.plain, TOKEN = var.token }
  }
}`})
			p.expect("Plan: 1 to add")
			rotate("new")
			p.say("atlantis apply").expect("Apply complete!", "!Warning")
			if got := s.untilWritten("shared/applied"); got != "plain-old token-new key-new" {
				t.Errorf("the apply saw %q", got)
			}
		})
	}
}

func TestVariablesStayInTheirProject(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--parallel-plan"}, env: []string{"ALIAS=" + forgetest.Secret, "KEPT=inherited"}, repos: `
workflows:
  default:
    plan:
      steps:
        - run: echo "before=[$FROM_A$FROM_B]"
        - multienv: {file: app.env, sensitive: false}
        - env: {name: LAST, command: 'echo "$FROM_A$FROM_B-$KEPT"', sensitive: false}
        - run: echo "$REPO_REL_DIR=[$LAST] server=[$ALIAS$SLUICE_DATA_DIR] stdin=[$(cat)]"
`}).start(t)
	s.open(s.repo("blue", nil), "work", files{"a/main.tf": "", "a/app.env": "FROM_A=1", "b/main.tf": "", "b/app.env": "\ufeffFROM_B=2\r\n"}).
		expect("Ran Plan for 2 projects:\n", "before=[]\na=[1-inherited] server=[] stdin=[]", "before=[]\nb=[2-inherited] server=[] stdin=[]")
}

// TestCanary has a secret printed in every way that a workflow can print it.
func TestCanary(t *testing.T) {
	t.Parallel()
	const canary = `CANARY "one" sings/at+dawn`
	s := (&site{world: github(t), repos: `
workflows:
  default:
    plan:
      steps:
        - multienv: sh ./fetch.sh
        - run: {command: 'set -x; : "$TF_VAR_secret"; printf %s "$TF_VAR_secret" | base64', shell: bash}
        - init
        - plan
`}).start(t)
	s.write("shared/canary", canary)
	const fetch, declare = `echo "TF_VAR_secret=$(cat "$SHARED/canary")"`, "variable \"secret\" {}\n"
	p := s.open(s.repo("blue", nil), "work", files{
		"diff/fetch.sh": "set -x\n" + fetch,
		"diff/main.tf": declare + `resource "terraform_data" "a" {
  input = [var.secret, jsonencode({ k = var.secret }), urlencode(var.secret), base64encode(var.secret)]
  provisioner "local-exec" { command = "echo '${var.secret}'" }
}`,
		"error/fetch.sh":     fetch,
		"error/main.tf":      declare + `output "n" { value = tonumber(var.secret) }`,
		"failing/fetch.sh":   "set -x\n" + `value=$(cat "$SHARED/canary"); echo "the vault is sealed" >&2; exit 3`,
		"failing/main.tf":    "",
		"partial/fetch.sh":   fetch + ` | tee /dev/stderr; exit 4`,
		"partial/main.tf":    "",
		"malformed/fetch.sh": "set -x\n" + fetch + `; cat "$SHARED/canary"`,
		"malformed/main.tf":  "",
	})
	seen := p.expect("4 of 5 failed", "[masked:TF_VAR_secret]", "Invalid function argument", "the vault is sealed", "exit status 4", "line 2")
	seen += p.say("atlantis apply -d diff").expect("Apply complete!", "(local-exec): [masked:TF_VAR_secret]")
	p.expectStatus("atlantis/apply: diff/default", forge.Success, "")
	seen += fmt.Sprint(p.statuses()) + s.server.Log()
	contains(t, seen, `"msg":"step"`, "!CANARY", "!Q0FOQVJZ", "!dawn")
}

func TestTerragruntProviderAndGitModuleUnderTheSandbox(t *testing.T) {
	t.Parallel()
	// The data directory is the default one, inside the HOME that steps are offered.
	s := (&site{world: github(t), flags: []string{"--write-git-creds", "--data-dir=~/.atlantis"}, repos: `
workflows:
  default:
    plan:
      steps:
        - multienv: echo TF_VAR_name=from-multienv,TF_VAR_size=3
        - run: terragrunt plan -input=false -out "$PLANFILE"
    apply:
      steps:
        - run: terragrunt apply "$PLANFILE"
`}).start(t)
	modules := s.repo("modules", files{"main.tf": `
variable "label" {}
resource "null_resource" "a" { triggers = { label = var.label } }`})
	p := s.open(s.repo("blue", nil), "work", files{
		"live/terragrunt.hcl": `inputs = { root = basename(get_repo_root()) }`,
		"live/main.tf": `
variable "name" {}
variable "size" {}
variable "root" {}
module "m" {
  source = "git::https://` + modules.Host + `/acme/modules.git?ref=main"
  label  = "${sha256(var.name)}-${var.size}-${var.root}"
}`})
	p.expect("**Plan: 1 to add", "module.m.null_resource.a", digest("from-multienv")+"-3-default")
	p.say("atlantis apply").expect("**Apply complete! Resources: 1 added")
}

func TestBadCommandsRunNothing(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), flags: []string{"--disable-autoplan"}, repos: `
workflows:
  default:
    plan: {steps: [{run: 'echo "$REPO_REL_DIR" >>"$SHARED/ran"; eval echo "$COMMENT_ARGS"'}, plan]}
`}).start(t)
	p := s.open(s.repo("blue", nil), "work", files{
		"ok/main.tf": "variable \"v\" {}\noutput \"v\" { value = var.v }", "a&b/main.tf": trivial, "out": forgetest.Symlink(s.path("shared")),
		"cloud/main.tf": "terraform {\n  cloud {\n    workspaces { name = \"../../x\" }\n  }\n}",
	})
	for comment, want := range map[string]string{
		"atlantis plan -d ../x":                        "leaves the repository",
		"atlantis plan -d 'a&b'":                       "not allowed",
		"atlantis plan -d out":                         "leads out of the repository",
		"atlantis plan -d missing":                     "no directory `missing`",
		"atlantis plan -w ../x":                        "not allowed",
		"atlantis plan -d ok -- -chdir=/":              "does not allow",
		"atlantis plan -d ok -- -var-file /etc/passwd": "outside the repository",
		"atlantis paln":                                `did you mean "plan"`,
		"atlantis plan":                                "3 of 3 failed", // ok lacks its variable
	} {
		p.say(comment).expect(want)
	}
	if got := s.read("shared/ran"); got != "ok\n" {
		t.Errorf("steps ran in %q", got)
	}
	p.say(`atlantis plan -d ok -- -var 'v=$(touch $SHARED/pwned); * & ls'`).expect(`+ v = "$(touch $SHARED/pwned); * & ls"`)
	if _, err := os.Stat(s.path("shared/pwned")); err == nil {
		t.Error("an argument went through a shell")
	}
}

func TestBadWebhooksAreRefused(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: scripted}).start(t)
	for name, tt := range map[string]struct {
		body, secret string
		want         int
	}{
		"ping":            {`{}`, forgetest.Secret, http.StatusOK},
		"wrong signature": {`{}`, "guess", http.StatusBadRequest},
		"malformed":       {`{"action":`, forgetest.Secret, http.StatusBadRequest},
		"oversized":       {strings.Repeat(" ", 25<<20+1), forgetest.Secret, http.StatusRequestEntityTooLarge},
	} {
		header := http.Header{"Content-Type": {"application/json"}, "X-Github-Event": {"issue_comment"}, "X-Hub-Signature-256": {sign(tt.body, tt.secret)}}
		if name == "ping" {
			header.Set("X-Github-Event", "ping")
		}
		if got, reply := s.request(http.MethodPost, "/events", tt.body, header); got != tt.want {
			t.Errorf("%s: %d %s", name, got, reply)
		}
	}
	stranger := must(s.world.CreateRepo("strangers", "repo", files{"README.md": ""}, s.url("/events")))(t)
	s.open(stranger, "work", files{"main.tf": ""}).expect("--repo-allowlist", "!planned")
}

func TestLongOutputIsSplitWithinGitHubsLimit(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), repos: `
workflows:
  default:
    plan: {steps: [{run: cat output}]}
`}).start(t)
	output := "```\n@everyone </details>\n" + strings.Repeat("密", 30_000) + "\n" + strings.Repeat("a line of the plan\n", 4000) + "the end\n"
	p := s.open(s.repo("blue", nil), "work", files{"main.tf": "", "output": output})
	var all string
	for !strings.Contains(all, "atlantis unlock") {
		part := p.expect()
		outside := strings.Split(part, "```")
		if !utf8.ValidString(part) || len(outside) != 3 || strings.Contains(outside[0]+outside[2], "@") {
			t.Fatalf("a part is not valid UTF-8 with one closed fence: %.300q", part)
		}
		all += part
	}
	if strings.Count(all, "密") != 30_000 || strings.Count(all, "a line of the plan\n") != 4000 || !strings.Contains(all, "the end") {
		t.Error("output was lost")
	}
}
