package e2e

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/secret/secrettest"
	"github.com/sluice-tf/sluice/internal/store"
	"github.com/sluice-tf/sluice/internal/testbed"
)

const usesPassword = `
variable "db_password" {}
resource "terraform_data" "a" { input = [var.db_password, sha256(var.db_password)] }`

func TestSecretsFromVault(t *testing.T) {
	t.Parallel()
	vault := secrettest.StartVault(t)
	vault.Put("secret/teams/blue", map[string]string{"db-password": "blue's\npassword"})
	vault.Put("secret/teams/green", map[string]string{"db-password": "green-password"})
	s := (&site{world: gitea(t), env: vault.AppRoleEnv("approle", "secret/data/teams/*"), flags: []string{"--allow-fork-prs"}, repos: `
workflows:
  default:
    setup:
      steps:
        - secrets: {from: vault, allow: ["secret/teams/${BASE_REPO_NAME}"], prefix: TF_VAR_}
        - run: echo "identity=[$VAULT_TOKEN$VAULT_SECRET_ID]"
`}).start(t)
	repo := s.repo("blue", nil)
	p := s.open(repo, "work", files{"Vault.ref": "secret/teams/blue\n", "envs/prod/main.tf": usesPassword})
	p.expect("Plan: 1 to add", digest("blue's\npassword"), "[masked:TF_VAR_db_password]", "!blue's", "identity=[]")
	planned := p.head
	p.push(files{"Vault.ref": "secret/teams/green\n"}).expect("`Vault.ref`, line 1", "does not allow this repository to use `secret/teams/green`", "!Plan:")

	fork := must(s.world.OpenForkPull(repo, files{"Vault.ref": "secret/teams/blue", "main.tf": usesPassword}))(t)
	(&pull{site: s, Thread: testbed.Thread{World: s.world, Ref: fork}}).expect("fork gets no secrets", "No value for required variable")

	var read store.SecretRead
	check(t, json.Unmarshal(must(s.command("audit", "--format=json").Output())(t), &read))
	want := store.SecretRead{
		Time: read.Time, User: forgetest.Author, Repo: "127.0.0.1/" + s.org() + "/blue", Pull: 1, Commit: planned, Project: "envs/prod/default",
		Kind: store.VaultRead, Stage: "plan", Job: read.Job, Service: "vault", Vault: "secret/teams/blue", Name: "db-password", Version: "1",
	}
	if read != want || read.Time.IsZero() {
		t.Errorf("the record is %+v", read)
	}
	contains(t, string(must(s.command("audit", "--repo=127.0.0.1:443/"+strings.ToUpper(s.org())+"/blue").Output())(t)), "VERSION", "db-password", planned[:12], "!blue's")
	contains(t, string(must(s.command("audit", "--repo=127.0.0.1/"+s.org()+"/green").Output())(t)), "!db-password")
}

func TestSecretsFromKeyVault(t *testing.T) {
	t.Parallel()
	azure := secrettest.StartKeyVault(t)
	server, own := azure.AddPrincipal(), azure.AddPrincipal()
	blue, green := azure.AddVault("kv-blue"), azure.AddVault("kv-green")
	blue.Grant(server)
	blue.PutSecret(secrettest.AzureSecret{Name: "DbPassword", Value: "blue-password", Tags: map[string]string{"env": "TF_VAR_db_password"}})
	blue.PutSecret(secrettest.AzureSecret{Name: "old", Value: "x", Disabled: true})
	green.Grant(own)
	green.Put("TF-VAR-db-password", "green-password")

	step := `        - secrets: {from: azure-keyvault, allow: ["kv-${BASE_REPO_NAME}"], vault_url: "` + azure.VaultURL() + `"}`
	s := (&site{world: gitea(t), env: append(azure.Env(), server.Env()...), repos: `
repos:
  - {id: /green$/, workflow: own-identity}
workflows:
  default:
    setup:
      steps:
` + step + `
        - run: echo "identity=[$ARM_CLIENT_SECRET$AZURE_CLIENT_SECRET]"
  own-identity:
    setup:
      steps:
        - multienv: cat "$SHARED/$BASE_REPO_NAME"
` + step}).start(t)
	s.write("shared/green", strings.Join(own.Env(), "\n"))

	p := s.open(s.repo("blue", nil), "work", files{"keyvault.REF": "\ufeffKV-Blue \r\n", "main.tf": usesPassword})
	p.expect(digest("blue-password"), "!blue-password", "Skipped `old`", "identity=[]")
	s.open(s.repo("green", nil), "work", files{"KeyVault.ref": "kv-green", "main.tf": usesPassword}).expect(digest("green-password"))

	blue.SetOutage(secrettest.Firewalled)
	p.say("atlantis plan").expect("step 1 of setup, `secrets`", "firewall", "!Plan:", "!"+secrettest.BodyMarker)
}

func TestRunPlanWithNoForge(t *testing.T) {
	t.Parallel()
	s := (&site{repos: teamWorkflow}).prepare(t)
	s.write("shared/vaults/kv-blue", "TF_VAR_db_password=blue-password\n")
	s.write("src/app/KeyVault.ref", "kv-blue")
	s.write("src/app/main.tf", usesPassword)
	s.write("src/app/default.json", "the user's own")
	out := must(s.command("run", "plan", "-d", "app", "src").CombinedOutput())(t)
	contains(t, string(out), "setup 2: multienv ok in ", ", set TF_VAR_db_password\n", "plan 2: plan ok in ", digest("blue-password"), "!blue-password")
	if _, err := os.Stat(s.path("src/app/default.tfplan")); err == nil || s.read("src/app/default.json") == "" {
		t.Error("the plan is left in the directory, or the user's file is not")
	}

	s.write("src/app/KeyVault.ref", "kv-none")
	s.write("repos.yaml", strings.ReplaceAll(teamWorkflow, `; echo "C=stray" >&2`, ""))
	out, err := s.command("run", "plan", "-d", "app", "src").CombinedOutput()
	if contains(t, string(out), "setup 2: multienv FAILED", "kv-none: No such file"); err == nil {
		t.Error("a failed plan exits with 0")
	}
}
