package project_test

import (
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/project"
)

type files = map[string]string

// scenario is a checkout after a change. In changed and the wanted results,
// names are separated by spaces.
type scenario struct {
	files        files
	keys, before string // of atlantis.yaml, at the head and at the fork point
	workflow     string // the steps of the server's plan stage
	options      project.Options
	changed      string

	planned, removed, callers, uncovered string
}

func (s scenario) run(t *testing.T) {
	t.Helper()
	server, err := config.LoadServer("repos.yaml", fmt.Appendf(nil,
		"{repos: [{id: /.*/, allowed_overrides: [workflow]}], workflows: {default: {plan: {steps: [%s]}}, other: {plan: {steps: [init]}}}}", s.workflow))
	if err != nil {
		t.Fatal(err)
	}
	load := func(keys string) config.Layout {
		f, err := new(config.RepoFile), error(nil)
		if keys != "" {
			f, err = config.LoadRepoFile("atlantis.yaml", []byte("{version: 3, "+keys+"}"))
		}
		if err != nil {
			t.Fatal(err)
		}
		l, err := server.Permissive().Layout(f, "main")
		if err != nil {
			t.Fatal(err)
		}
		return l
	}
	s.options.FileList = project.DefaultFileList()
	got, err := project.NewCatalog(checkout(t, s.files), load(s.keys), s.options).Select(project.Change{
		Files:  strings.Fields(s.changed),
		Before: func() (config.Layout, error) { return load(s.before), nil },
	})
	if err != nil {
		t.Fatal(err)
	}
	const format = "planned [%s], removed [%s], callers [%s], uncovered [%s]"
	have := fmt.Sprintf(format, ids(got.Projects), keyIDs(got.Removed), keyIDs(got.Callers), strings.Join(got.Uncovered, " "))
	if want := fmt.Sprintf(format, s.planned, s.removed, s.callers, s.uncovered); have != want {
		t.Errorf("with {%s} and %s changed:\n got %s\nwant %s", s.keys, s.changed, have, want)
	}
}

func keyIDs(keys []config.Key) string {
	var projects []config.Project
	for _, key := range keys {
		projects = append(projects, config.Project{Key: key})
	}
	return ids(projects)
}

func with(base, more files) files {
	all := maps.Clone(base)
	maps.Copy(all, more)
	return all
}

// Each case must give the same projects with no atlantis.yaml, with listed
// projects, and with a glob.
func TestAChangedFileCountsForTheProjectsThatUseIt(t *testing.T) {
	const (
		dev, both = "envs/dev", "envs/dev envs/prod"
		secrets   = "{secrets: {from: azure-keyvault, allow: '*'}}"
	)
	main := func(text string) files { return files{"envs/dev/main.tf": text} }
	for name, s := range map[string]scenario{
		"link to a file":      {files: files{"envs/dev/a.auto.tfvars": link("../../config/a"), "config/a": ""}, changed: "config/a", planned: dev},
		"link to a .tf file":  {files: files{"envs/dev/c.tf": link("../prod/main.tf")}, changed: "envs/prod/main.tf", planned: both},
		"deleted target":      {files: files{"envs/dev/c.tf": link("../../config/c")}, changed: "config/c", planned: dev},
		"link to a directory": {files: files{"envs/dev/vars": link("../../vars"), "vars/a.tfvars": ""}, changed: "vars/a.tfvars", planned: dev},
		"chain of links": {files: files{"envs/dev/c.tf": link("../../current/c"), "current": link("v2"), "v2/c": link("../base/c"), "base/c": ""},
			changed: "base/c", planned: dev},
		"link in a chain moves":     {files: files{"envs/dev/c.tf": link("../../current/c"), "current": link("v2"), "v2/c": ""}, changed: "current", planned: dev},
		"link to a directory moves": {files: files{"envs/dev/vars": link("../../v2"), "v2/a.tfvars": ""}, changed: "envs/dev/vars", planned: dev},
		"links in circles": {files: files{"a/b": link("../b"), "b/a": link("../a"), "a/up": link(".."), "b/up": link(".."), "c": link("c"), "d": link("/etc")},
			changed: "a/x b/y c d"},

		"tfvars in a subdirectory": {files: files{"envs/dev/vars/eu/a.tfvars": ""}, changed: "envs/dev/vars/eu/a.tfvars", planned: dev},
		"shared tfvars": {files: files{"vars/default.tfvars": ""}, workflow: "{plan: {extra_args: [-var-file, '../../vars/${WORKSPACE}.tfvars']}}",
			changed: "vars/default.tfvars", planned: both},
		"another workspace's tfvars": {files: files{"vars/eu.tfvars": ""}, workflow: "{plan: {extra_args: ['-var-file=../../vars/$WORKSPACE.tfvars']}}",
			changed: "vars/eu.tfvars", uncovered: "vars/eu.tfvars"},
		"backend config": {workflow: "{init: {extra_args: [-backend-config=backend.conf]}}", changed: "envs/dev/backend.conf", planned: dev},
		"script":         {workflow: `{run: 'sh "../../bin/plan.sh" >"$PLANFILE"'}`, changed: "bin/plan.sh", planned: both},
		"not a script":   {workflow: `{run: 'cd ../.. && docs "$PLANFILE" ./$X'}`, changed: "envs/dev/docs/a.md README.md"},
		"multienv file":  {workflow: "{multienv: {file: team env}}, {multienv: {file: vars}}", changed: "envs/dev/vars", planned: dev},

		"template":           {files: main(`x = templatefile("${path.module}/t/a.tftpl", {})`), changed: "envs/dev/t/a.tftpl", planned: dev},
		"template elsewhere": {files: main("x = yamldecode(file(\n\"../../data/a.yaml\"))"), changed: "data/a.yaml", planned: dev},
		"plain name":         {files: main(`x = filebase64("a.zip")`), changed: "envs/dev/a.zip", planned: dev},
		"computed name":      {files: main(`x = file("${path.root}/c/${lower(var.env)}.json")`), changed: "envs/dev/c/dev.json", planned: dev},
		"source directory":   {files: main(`source_dir = "${path.module}/../../src"`), changed: "src/lib/a.py", planned: dev},
		"source file":        {files: main(`source = "${path.module}/index.html"`), changed: "envs/dev/index.html", planned: dev},
		"command":            {files: main("command = <<E\n  sh ${path.module}/a.sh now\nE\n"), changed: "envs/dev/a.sh", planned: dev},
		"fileset":            {files: main(`x = fileset(path.module, "p/*.{yml,yaml}")`), changed: "envs/dev/p/a.yml", planned: dev},
		"outside a fileset":  {files: main(`x = fileset("${path.module}/p", "*.yml")`), changed: "envs/dev/p/a.md"},
		"JSON":               {files: files{"envs/dev/a.tf.json": `{"locals": {"x": "${file(\"a.txt\")}"}}`}, changed: "envs/dev/a.txt", planned: dev},
		"linked template": {files: files{"envs/dev/main.tf": `x = file("a.txt")`, "envs/dev/a.txt": link("../../b.txt"), "b.txt": ""},
			changed: "b.txt", planned: dev},
		"template of a module": {files: files{"envs/dev/main.tf": calls("../../lib/m"), "lib/m/main.tf": `x = file("${path.module}/a.txt")`},
			changed: "lib/m/a.txt", planned: dev},
		"README of a module": {files: files{"envs/dev/main.tf": calls("../../lib/m"), "lib/m/main.tf": ""}, changed: "lib/m/README.md"},
		"submodule":          {files: main(calls("../../vendor/m/net")), changed: "vendor/m", planned: dev},
		"unused files":       {files: main("# file(\"README.md\")\nname = \"docs\"\ndir = \"${path.module}/\""), changed: "envs/dev/README.md envs/dev/docs"},

		"reference":          {files: files{"envs/dev/keyvault.REF": ""}, workflow: secrets, changed: "envs/dev/keyvault.REF", planned: dev},
		"reference above":    {files: files{"KeyVault.ref": "", "lib/m/main.tf": "", "envs/dev/main.tf": calls("../../lib/m")}, workflow: secrets, changed: "KeyVault.ref", planned: both},
		"shadowed reference": {files: files{"KeyVault.ref": "", "envs/prod/keyvault.ref": ""}, workflow: secrets, changed: "KeyVault.ref", planned: dev},
		"deleted reference":  {files: files{"KeyVault.ref": ""}, workflow: secrets, changed: "envs/dev/KeyVault.ref", planned: dev},
		"linked reference":   {files: files{"envs/dev/KeyVault.ref": link("../../v"), "v": ""}, workflow: secrets, changed: "v", planned: dev},
		"Vault.ref":          {workflow: "{secrets: {from: vault, allow: '*'}}", changed: "envs/dev/Vault.ref envs/prod/KeyVault.ref", planned: dev},
		"custom reference":   {workflow: "{secrets: {from: vault, allow: '*', file: 'my[1].txt'}}", changed: "envs/dev/my[1].txt envs/prod/Vault.ref", planned: dev},
		"script's reference": {workflow: "{multienv: /opt/secrets.sh}", changed: "envs/dev/KeyVault.ref", planned: dev},
		"unread reference":   {changed: "envs/dev/KeyVault.ref"},

		"Terragrunt include": {files: files{"envs/dev/terragrunt.hcl": `path = find_in_parent_folders("root.hcl")`, "root.hcl": ""}, changed: "root.hcl", planned: dev},
		"Terragrunt's unnamed include": {files: files{"envs/dev/terragrunt.hcl": `path = find_in_parent_folders()`, "terragrunt.hcl": ""},
			changed: "terragrunt.hcl", planned: dev},
		"file of a Terragrunt include": {files: files{
			"envs/dev/terragrunt.hcl": `path = "${dirname(find_in_parent_folders("root.hcl"))}/common/a.hcl"`,
			"common/a.hcl":            `x = file("${get_repo_root()}/a.yaml")`,
		}, changed: "a.yaml", planned: dev},
		"Terragrunt dependency": {files: files{"envs/dev/terragrunt.hcl": `config_path = "../prod"`}, changed: "envs/prod/README.md"},
	} {
		t.Run(name, func(t *testing.T) {
			s.files = with(files{"envs/dev/main.tf": "", "envs/prod/main.tf": ""}, s.files)
			for _, s.keys = range []string{"", "projects: [{dir: envs/dev}, {dir: envs/prod}]", "projects: [{dir: envs/*}]"} {
				s.run(t)
			}
		})
	}
}

func TestWhenModifiedAndUsedFiles(t *testing.T) {
	tree := files{"a/main.tf": `x = [file("a.txt"), file("${var.env}.yaml")]`, "a/c.tf": link("../c"), "c": "", "a/eu.tfvars": "", "a/terraform.tfvars": ""}
	only := func(patterns string) string {
		return "projects: [{dir: a, autoplan: {when_modified: [" + patterns + "]}}]"
	}
	for _, s := range []scenario{
		{keys: only("'*.tf'"), changed: "c", planned: "a"},
		{keys: only("'*.tf'"), changed: "a/a.txt", planned: "a"},
		{keys: only("'*.tf'"), changed: "a/terraform.tfvars", planned: "a"},
		{keys: only("'*.tf'"), changed: "a/eu.tfvars", uncovered: "a/eu.tfvars"},
		{keys: only("'*.tf'"), changed: "a/prod.yaml"}, // the list knows better than a guess
		{keys: only("'*.tf', '!*.txt', '!*.tfvars'"), changed: "a/a.txt a/eu.tfvars"},
		{keys: only(""), changed: "a/a.txt"},
	} {
		s.files = tree
		s.run(t)
	}
}

func TestOnlyADirectoryWithConfigurationIsDiscovered(t *testing.T) {
	for _, s := range []scenario{
		{files: files{"vars/a.tfvars": ""}, changed: "vars/a.tfvars", uncovered: "vars/a.tfvars"},
		{files: files{"main.tf": ""}, changed: "main.tf", planned: "."},
		{files: files{"main.tf": ""}, keys: "autodiscover: {ignore_paths: [.]}", changed: "main.tf"},
		{files: files{"main.tf": "", "vars/a.tfvars": ""}, changed: "vars/a.tfvars", planned: "."},
		{files: files{"env/main.tf": ""}, changed: "env/main.tf", planned: "env"},
		{files: files{"main.tf": "", "env/main.tf": ""}, changed: "env/main.tf", planned: "env"},
		{files: files{"main.tf": calls("./env"), "env/main.tf": ""}, changed: "env/main.tf", planned: "."},
		{files: files{"v2/main.tf": "", "current": link("v2")}, changed: "v2/main.tf", planned: "v2"},
		{files: files{"config/c.tf": "", "dev/c.tf": link("../config/c.tf")}, changed: "config/c.tf", planned: "config dev"},
	} {
		s.run(t)
	}
}

func TestRemovedProjects(t *testing.T) {
	const a, ab = "projects: [{dir: a}]", "projects: [{dir: a}, {dir: b, name: bee}]"
	for _, s := range []scenario{
		{changed: "b/main.tf b/vars/x.tfvars b/.terraform.lock.hcl", removed: "b"},
		{files: files{"main.tf": ""}, changed: "b/main.tf b/x.tfvars", removed: "b"},
		{files: files{"b/README.md": "", "b/x.tfvars": ""}, changed: "b/main.tf", removed: "b"},
		{files: files{"c/main.tf": ""}, changed: "b/main.tf c/main.tf", planned: "c", removed: "b"},
		{changed: "a/other.tf", planned: "a"},
		{changed: "modules/m/main.tf"},
		{keys: "autodiscover: {ignore_paths: [b]}", before: "autodiscover: {ignore_paths: [b]}", changed: "b/main.tf"},

		{keys: ab, before: ab, changed: "b/main.tf", removed: "bee"},
		{keys: ab, before: ab, files: files{"b/x.tfvars": ""}, changed: "b/main.tf", removed: "bee"},
		{keys: ab, before: ab, changed: "b", removed: "bee"}, // it was a link
		{keys: ab, before: ab, changed: "b/main.ts", removed: "bee"},
		{keys: a, before: ab, changed: "atlantis.yaml b/main.tf", removed: "bee"},
		{keys: a, before: ab, files: files{"b/main.tf": ""}, changed: "atlantis.yaml", removed: "bee"},
		{keys: a, before: ab, changed: "atlantis.yaml"}, // its directory went earlier
		{keys: a, before: a, changed: "lib/main.tf"},
		{keys: a, changed: "b/main.tf", removed: "b"}, // a hook writes the file
		{keys: "projects: [{dir: '*'}]", before: "projects: [{dir: '*'}]", changed: "b/main.tf", removed: "b"},
		{keys: a, before: "projects: [{dir: a}, {dir: a, workspace: eu}]", changed: "atlantis.yaml", removed: "a/eu"},
		{before: "projects: [{dir: a}, {dir: a, workspace: eu}]", changed: "atlantis.yaml", removed: "a/eu"},
		{keys: "projects: [{dir: a, name: new}]", before: a, changed: "atlantis.yaml"},
	} {
		s.files = with(files{"a/main.tf": ""}, s.files)
		s.run(t)
	}
}

func TestAChangedEntryPlansItsProject(t *testing.T) {
	const before = "projects: [{dir: a}, {dir: b}]"
	for keys, want := range map[string]string{
		"projects: [{dir: a, terraform_version: 1.9.0}, {dir: b}]": "a",
		"projects: [{dir: a}, {dir: b, workflow: other}]":          "b",
		"projects: [{dir: a}, {dir: b}, {dir: b, workspace: eu}]":  "b/eu",
		"projects: [{dir: b, execution_order_group: 1}, {dir: a}]": "",
	} {
		scenario{files: files{"a/main.tf": "", "b/main.tf": ""}, keys: keys, before: before, changed: "atlantis.yaml", planned: want}.run(t)
	}
}

func TestChangesThatNoProjectCovers(t *testing.T) {
	const ab, module = "projects: [{dir: a}, {dir: b}]", "modules/m/main.tf"
	tree := files{
		"a/main.tf": calls("../modules/m"), "b/terragrunt.hcl": `source = "../modules//m"`, "new/main.tf": "", module: "", "modules/unused/main.tf": "",
	}
	for _, s := range []scenario{
		{changed: module, callers: "a b"},
		{changed: module + " a/main.tf", planned: "a", callers: "b"},
		{changed: module, options: project.Options{FollowModules: true}, planned: "a b"},
		{changed: "modules/unused/main.tf README.md", uncovered: "modules/unused/main.tf"},
		{keys: ab, changed: module, callers: "a b"},
		{keys: ab, changed: "new/main.tf a/main.tf", planned: "a", uncovered: "new/main.tf"},
		{keys: ab, changed: "new/deleted.tf", uncovered: "new/deleted.tf"},
		{keys: ab + ", autodiscover: {ignore_paths: [new, modules/**]}", changed: "new/main.tf modules/unused/main.tf"},
		{keys: ab, changed: "new/main.tf", options: project.Options{OnlyListed: true}}, // another server may have it
	} {
		s.files = tree
		s.run(t)
	}
}

func TestLinksThatMultiplyAreRefused(t *testing.T) {
	tree := files{"main.tf": "", "0/x": ""}
	for level := range 8 {
		for i := range 10 {
			tree[fmt.Sprintf("%d/%s%d", level+1, strings.Repeat("n", 200), i)] = link(fmt.Sprint("../", level))
		}
	}
	_, err := project.NewCatalog(checkout(t, tree), layout(t, ""), project.Options{}).Select(project.Change{Files: []string{"0/x"}})
	if !strings.Contains(fmt.Sprint(err), "symbolic links") {
		t.Errorf("got %v", err)
	}
}

func TestAProjectWithTooManyPathsReadsEveryFile(t *testing.T) {
	var text strings.Builder
	for i := range 5001 {
		fmt.Fprintf(&text, "x%d = file(\"%[1]d\")\n", i)
	}
	scenario{files: files{"a/main.tf": text.String()}, changed: "README.md", planned: "a"}.run(t)
}

func TestWarnings(t *testing.T) {
	s := project.Selection{Callers: []config.Key{{Dir: "a", Workspace: "eu"}}, Uncovered: []string{"new/main.tf"}}
	for i := range 100 {
		s.Removed = append(s.Removed, config.Key{Dir: fmt.Sprint("old", i), Workspace: "default"})
	}
	got := s.Warnings(func(command string, key config.Key) string { return "atlantis " + command + " -d " + key.Dir })
	for _, want := range []string{
		"`old0/default`", "resources remain", "`atlantis plan -d old0 -- -destroy`", "`atlantis apply -d old0`", "and 80 more",
		"`a/eu`", "`atlantis plan -d a`", "`new/main.tf`",
	} {
		if len(got) != 3 || !strings.Contains(strings.Join(got, "\n"), want) {
			t.Errorf("got %q, want three warnings with %q", got, want)
		}
	}
	if got := (project.Selection{}).Warnings(nil); len(got) > 0 {
		t.Errorf("with nothing to say, got %q", got)
	}
}
