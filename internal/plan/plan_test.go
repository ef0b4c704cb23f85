package plan_test

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-tf/sluice/internal/plan"
	"github.com/sluice-tf/sluice/internal/redact"
)

// canary needs escaping in JSON, YAML and HCL, and is long enough for YAML to fold.
const canary = `canary "one" <&> ${two} it's \ canary three, canary four, canary five, canary six, canary seven, é canary`

func masker() func(string) string {
	return redact.NewSet(redact.Secret{Name: "KEY", Value: canary}).Mask
}

const (
	common = `
variable "injected" {}
variable "password" { sensitive = true }
variable "unused" { default = "canary-unused" }
resource "terraform_data" "same" {}
`
	before = common + `
resource "terraform_data" "edited" { input = { keep = 1, size = 9007199254740993, list = ["a", "b"] } }
resource "terraform_data" "swapped" { triggers_replace = "old" }
resource "terraform_data" "old_name" {}
resource "terraform_data" "dropped" {}
resource "terraform_data" "keyed" { for_each = toset([var.injected]) }
resource "terraform_data" "marked" { input = var.password }
resource "terraform_data" "gone" { input = "copy of ${terraform_data.marked.output}" }
output "gone" { value = 1 }
`
	after = common + `
resource "terraform_data" "edited" { input = { keep = 1, size = 9007199254740994, list = ["a"], "a b" = "" } }
resource "terraform_data" "swapped" { triggers_replace = "new" }
resource "terraform_data" "new_name" {}
moved {
  from = terraform_data.old_name
  to   = terraform_data.new_name
}
removed {
  from = terraform_data.dropped
  lifecycle { destroy = false }
}
resource "terraform_data" "adopted" {}
import {
  to = terraform_data.adopted
  id = "id-${var.injected}"
}
resource "terraform_data" "encoded" {
  input = {
    (var.injected) = 1
    json           = jsonencode({ a = var.injected })
    nested         = jsonencode(jsonencode(jsonencode([var.injected])))
    yaml           = yamlencode({ a = var.injected })
  }
  depends_on = [module.each]
}
module "each" {
  source   = "./child"
  for_each = toset(["a.b", "c"])
  id       = terraform_data.swapped.id
}
resource "terraform_data" "user" { triggers_replace = module.each["c"].first }
output "secret" {
  value     = var.password
  sensitive = true
}
`
	child = `
variable "id" {}
resource "terraform_data" "first" { triggers_replace = var.id }
resource "terraform_data" "second" { depends_on = [terraform_data.first] }
output "first" { value = terraform_data.first.id }
`
	want = `destroy gone it is not in the configuration [marked]
  input: "copy of [masked:sensitive]" ->
  output: "copy of [masked:sensitive]" ->
destroy keyed["[masked:KEY]"] it is not in the configuration
destroy marked it is not in the configuration
  input:  -> (sensitive)
  output:  -> (sensitive)
replace swapped the provider cannot change it in place
  triggers_replace: "old" -> "new"(forces)
forget dropped it is not in the configuration
change edited
  input["a b"]:  -> ""
  input.list[1]: "b" ->
  input.size: 9007199254740993 -> 9007199254740994
  output.keep: 1 -> (unknown)
  output.list[0]: "a" -> (unknown)
  output.list[1]: "b" -> (unknown)
  output.size: 9007199254740993 -> (unknown)
add encoded [module.each["a.b"].first module.each["c"].first module.each["a.b"].second module.each["c"].second]
  input["[masked:KEY]"]:  -> 1
  input.json:  -> "{"a":"[masked:KEY]"}"
  input.nested:  -> "[masked:sensitive]"
  input.yaml:  -> +["a": "[masked:KEY]"]
  output:  -> (unknown)
add user [module.each["a.b"].first module.each["c"].first]
  triggers_replace:  -> (unknown)
add module.each["a.b"].first [swapped]
  triggers_replace:  -> (unknown)
add module.each["a.b"].second [module.each["a.b"].first]
add module.each["c"].first [swapped]
  triggers_replace:  -> (unknown)
add module.each["c"].second [module.each["c"].first]
import adopted id-[masked:KEY]
move new_name old_name
destroy output gone
  gone: 1 ->
add output secret
  secret:  -> (sensitive)
`
)

// outline has a line for each resource, output and attribute, but for the ids
// that Terraform makes up.
func outline(p *plan.Plan) string {
	var b strings.Builder
	diff := func(d plan.Diff) {
		for _, a := range d.Attributes {
			if a.Path == "id" {
				continue
			}
			fmt.Fprintf(&b, "  %s: %s -> %s", a.Path, a.Before, a.After)
			for _, run := range a.Runs {
				fmt.Fprint(&b, run.Sign, run.Lines)
			}
			for i, set := range []bool{a.Unknown, a.Sensitive, a.ForcesReplacement} {
				if set {
					b.WriteString([]string{"(unknown)", "(sensitive)", "(forces)"}[i])
				}
			}
			b.WriteString("\n")
		}
	}
	for _, r := range p.Resources {
		fmt.Fprintln(&b, strings.Join(strings.Fields(fmt.Sprintln(r.Action, r.Address, r.PreviousAddress, r.ImportID, r.Reason, r.DependsOn)), " "))
		diff(r.Diff)
	}
	for _, o := range p.Outputs {
		fmt.Fprintln(&b, o.Action, "output", o.Name)
		diff(o.Diff)
	}
	return strings.NewReplacer("terraform_data.", "", " []\n", "\n", " \n", "\n").Replace(b.String())
}

func TestRealPlans(t *testing.T) {
	t.Parallel()
	for _, tool := range []string{"terraform", "tofu"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			dir := t.TempDir()
			write := func(name, text string) {
				_ = os.MkdirAll(filepath.Dir(filepath.Join(dir, name)), 0o700)
				if err := os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600); err != nil {
					t.Fatal(err)
				}
			}
			run := func(args ...string) []byte {
				cmd := exec.CommandContext(t.Context(), tool, args...)
				cmd.Dir, cmd.Stderr = dir, t.Output()
				cmd.Env = append(os.Environ(), "CHECKPOINT_DISABLE=1", "TF_CLI_CONFIG_FILE="+os.DevNull, "TF_VAR_injected="+canary, "TF_VAR_password=canary-password")
				out, err := cmd.Output()
				if err != nil {
					t.Fatal(args, err)
				}
				return out
			}
			write("main.tf", before)
			run("apply", "-auto-approve")
			write("main.tf", after)
			write("child/main.tf", child)
			run("get")
			run("plan", "-out=plan")
			p, err := plan.Read(bytes.NewReader(run("show", "-json", "plan")), masker())
			if err != nil {
				t.Fatal(err)
			}
			if stored, _ := json.Marshal(p); bytes.Contains(stored, []byte("canary")) {
				t.Errorf("a secret is in %s", stored)
			}
			if diff := cmp.Diff(plan.Counts{Add: 6, Change: 1, Replace: 1, Destroy: 3, Move: 1, Import: 1, Forget: 1}, p.Counts); diff != "" {
				t.Error(diff)
			}
			if diff := cmp.Diff(want, outline(p)); diff != "" {
				t.Error(diff)
			}
		})
	}
}

// document returns a plan's JSON with the given members.
func document(members string) *strings.Reader {
	return strings.NewReader(`{"format_version":"1.2","planned_values":{},` + members + `}`)
}

func update(before, after any) string {
	values, _ := json.Marshal(map[string]any{"actions": []string{"update"}, "before": before, "after": after})
	return fmt.Sprintf(`[{"address":"a.b","change":%s}]`, values)
}

// The JSON is in the form that Terraform 1.15 prints.
func TestInvokedActionsAreListed(t *testing.T) {
	t.Parallel()
	p, err := plan.Read(document(`"action_invocations":[
		{"address":"action.local_command.notify","type":"local_command",
		 "config_values":{"arguments":["--token=a-token",null],"command":"notify","environment":null,"stdin":"a-token"},
		 "config_sensitive":{"arguments":[false,false],"stdin":true},"config_unknown":{"arguments":[false,true]},
		 "lifecycle_action_trigger":{"triggering_resource_address":"a.b","action_trigger_event":"AfterCreate"}},
		{"address":"action.local_command.solo","config_values":{"command":"true"},"invoke_action_trigger":{}}]`), masker())
	if err != nil {
		t.Fatal(err)
	}
	const want = `invoke action.local_command.notify a.b triggers it on after_create
  arguments[0]:  -> "--token=[masked:sensitive]"
  arguments[1]:  -> (unknown)
  command:  -> "notify"
  stdin:  -> (sensitive)
invoke action.local_command.solo -invoke names it
  command:  -> "true"
`
	if got := outline(p); got != want || p.Counts != (plan.Counts{Invoke: 2}) {
		t.Errorf("got %+v and:\n%s", p.Counts, got)
	}
}

func TestLongValuesAndDrift(t *testing.T) {
	t.Parallel()
	long := strings.Repeat("é", plan.MaxLength)
	p, err := plan.Read(document(`"resource_drift":`+update(map[string]any{"v": 1}, map[string]any{"v": []int{2}})+`,"resource_changes":`+update(
		map[string]any{"b": long + "old" + long},
		map[string]any{"a": long[:plan.MaxLength+300] + canary, "b": long + "new" + long, "c": make([]int, plan.MaxAttributes)},
	)), masker())
	if err != nil {
		t.Fatal(err)
	}
	r := p.Resources[0]
	if a := strings.Join(r.Attributes[0].Runs[0].Lines, ""); !strings.HasSuffix(a, "é[masked:KEY]") {
		t.Errorf("a secret across a break: %s", a)
	}
	if b := changedLines(r.Attributes[1]); !strings.Contains(b, "éoldé") || !strings.Contains(b, "énewé") || len(b) > plan.MaxLength {
		t.Errorf("a difference in a long line: %s", b)
	}
	if len(r.Attributes) != plan.MaxAttributes || r.Omitted != 2 {
		t.Errorf("%d attributes, and %d omitted", len(r.Attributes), r.Omitted)
	}
	if diff := cmp.Diff([]plan.Attribute{{Path: "v", Before: "1"}, {Path: "v[0]", After: "2"}}, p.Drift[0].Attributes); diff != "" {
		t.Error(diff)
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for input, want := range map[string]string{
		"":                                "not a plan",
		"canary":                          "not a plan",
		`{"format_version":"1.0"}`:        "not a plan", // a state
		`{"resource_changes":["canary"]}`: "not a plan",
		strings.Repeat("[", 201):          "nested more than 200 deep",
		`{"format_version":"2.0","planned_values":{}}`: "upgrade Sluice",
	} {
		if _, err := plan.Read(strings.NewReader(input), masker()); err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "canary") {
			t.Errorf("%.40s: %v", input, err)
		}
	}
}

// BenchmarkRead reads 5,000 new resources of 40 attributes, one of them sensitive.
func BenchmarkRead(b *testing.B) {
	var changes []string
	for i := range 5000 {
		after := map[string]string{"password": fmt.Sprint("password-", i), "policy": "{\n  \"Version\": \"2012-10-17\"\n}"}
		for len(after) < 40 {
			after[fmt.Sprint("attribute_", len(after))] = fmt.Sprint("an ordinary value of resource ", i)
		}
		values, _ := json.Marshal(after)
		changes = append(changes, fmt.Sprintf(`{"address":"a.r%d[%d]","change":{"actions":["create"],"after":%s,"after_sensitive":{"password":true}}}`, i%2, i, values))
	}
	members := `"configuration":{"root_module":{"resources":[{"address":"a.r1","depends_on":["a.r0"]}]}},"resource_changes":[` + strings.Join(changes, ",") + "]"
	for b.Loop() {
		if p, err := plan.Read(document(members), masker()); err != nil || p.Resources[4999].Omitted > 0 || len(p.Resources[4999].DependsOn) != plan.MaxDependencies {
			b.Fatal(err)
		}
	}
}

func TestDifferences(t *testing.T) {
	t.Parallel()
	const reviewed = `"variables":{"region":{"value":"north"},"TFC_RUN_ID":{"value":"run-1"}},
"output_changes":{"url":{"actions":["create"],"after":"blue"}},
"resource_changes":[
  {"address":"a.edited","change":{"actions":["update"],"before":{"id":"i-1","backup":"noon","key":"k1"},"after":{"id":"i-1","backup":"noon","key":"k2"},"after_sensitive":{"key":true}}},
  {"address":"a.swapped","change":{"actions":["delete","create"],"before":{"zone":"z1"},"after":{"zone":"z1"}}},
  {"address":"a.adopted","change":{"actions":["no-op"],"importing":{"id":"first"}}},
  {"address":"a.same","change":{"actions":["no-op"],"before":{"seen":"today"},"after":{"seen":"today"}}}]`
	for edit, want := range map[[2]string]string{
		{"noon", "dusk"}:      "",
		{"today", "tomorrow"}: "",
		{"run-1", "run-2"}:    "",
		{"north", "south"}:    "var.region",
		{"blue", "green"}:     "output.url",
		{"k2", "k3"}:          "a.edited",
		{"i-1", "i-2"}:        "a.edited",
		{`"noon","key":"k1"`, `"dawn","key":"k1"`}: "a.edited",
		{"z1", "z2"}: "a.swapped",
		{`"delete","create"`, `"create","delete"`}:    "a.swapped",
		{"first", "second"}:                           "a.adopted",
		{"a.swapped", "a.other"}:                      "a.other, a.swapped",
		{`["no-op"],"before"`, `["delete"],"before"`}: "a.same",
		{`"variables"`, `"action_invocations":[{"address":"action.a.b"}],"variables"`}: "the actions that it invokes",
	} {
		found, err := plan.Differences(document(reviewed), document(strings.ReplaceAll(reviewed, edit[0], edit[1])))
		if got := strings.Join(found, ", "); err != nil || got != want {
			t.Errorf("%q: %q, %v", edit, got, err)
		}
	}
}
