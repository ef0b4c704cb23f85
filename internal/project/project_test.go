package project_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/project"
	"github.com/sluice-tf/sluice/internal/worktree"
)

func checkout(t testing.TB, files map[string]string) *worktree.Tree {
	t.Helper()
	tree, err := worktree.Open(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { tree.Close() })
	for name, text := range files {
		if err := tree.MkdirAll(filepath.Dir(name)); err != nil {
			t.Fatal(err)
		}
		if target, isLink := strings.CutPrefix(text, link("")); isLink {
			err = tree.Symlink(target, name)
		} else {
			err = tree.WriteFile(name, []byte(text))
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	return tree
}

// link returns the content that makes a file of a checkout a symbolic link.
func link(target string) string { return "\x00link:" + target }

func calls(source string) string { return "module \"m\" {\n  source = \"" + source + "\"\n}\n" }

func monorepo(t *testing.T) *worktree.Tree {
	t.Helper()
	return checkout(t, map[string]string{
		"envs/dev/main.tf":                      calls("../../modules/app"),
		"envs/dev/.terraform/modules/m/main.tf": "",
		"envs/dev/.terragrunt-cache/m/main.tf":  "",
		"envs/prod/main.tf":                     calls("../../modules/net"),
		"envs/docs/README.md":                   "",
		"modules/app/main.tf":                   calls("../net"),
		"modules/net/main.tf":                   calls("../app"),
		"modules/unused/main.tf":                "",
		"own/main.tofu":                         "",
		"own/modules/m/main.tf":                 "",
		"grunt/terragrunt.hcl":                  "",
		".infra/a/main.tf.json":                 "{}",
		"cloud/main.tf":                         "terraform {\n  cloud {\n    workspaces {\n      name = \"remote\"\n    }\n  }\n}\n",
		"now-a-file":                            "",
	})
}

// layout reads the keys of an atlantis.yaml, less its version.
func layout(t testing.TB, keys string) config.Layout {
	t.Helper()
	f, err := config.LoadRepoFile("atlantis.yaml", []byte("{version: 3, "+keys+"}"))
	if err != nil {
		t.Fatal(err)
	}
	l, err := config.Trusting(f).Layout(f, "main")
	if err != nil {
		t.Fatal(err)
	}
	return l
}

// ids names projects as statuses do, less the default workspace.
func ids(projects []config.Project) string {
	var ids []string
	for _, p := range projects {
		ids = append(ids, strings.TrimSuffix(p.ID(), "/default"))
	}
	return strings.Join(ids, " ")
}

func TestModified(t *testing.T) {
	const (
		dev     = "projects: [{dir: envs/dev}]"
		both    = "envs/dev/main.tf envs/prod/main.tf"
		net     = "modules/net/main.tf"
		shared  = "projects: [{dir: envs/dev, autoplan: {when_modified: ['*.tf', '../../modules/**', '!../../**/*.md']}}]"
		enabled = ", autodiscover: {mode: enabled}"
	)
	follow, onlyProd := project.Options{FollowModules: true}, project.Options{ModuleCallers: []string{"**/*.tf", "!envs/dev"}}
	tree := monorepo(t)
	for _, tt := range []struct {
		keys          string
		options       project.Options
		changed, want string
	}{
		{changed: "own/main.tofu grunt/terragrunt.hcl own/a.tfvars", want: "grunt own"},
		{changed: "own/README.md own/terraform.tfstate.tf own/.tflint.hcl"},
		{changed: "own/env/prod.tfvars", want: "own"},
		{changed: "own/modules/m/main.tf", want: "own"},
		{changed: net},
		{changed: "deleted/main.tf now-a-file/main.tf now-a-file/a/main.tf"},
		{changed: "cloud/main.tf", want: "cloud/remote"},
		{options: project.Options{FileList: []string{"**/*.md", "!own"}}, changed: "envs/docs/README.md envs/dev/README.md own/a.md main.tf", want: "envs/dev"},

		{keys: dev, changed: both, want: "envs/dev"},
		{keys: dev, changed: "envs/dev/a/b.tfvars", want: "envs/dev"},
		{keys: dev, changed: "envs/dev/README.md envs/dev2/main.tf " + net},
		{keys: "projects: [{dir: deleted}]", changed: "deleted/main.tf"},
		{keys: "projects: [{dir: own, workspace: b}, {dir: own, workspace: a}]", changed: "own/main.tofu", want: "own/b own/a"},
		{keys: shared, changed: net, want: "envs/dev"},
		{keys: shared, changed: "modules/net/README.md envs/dev/a.tfvars"},

		{keys: "projects: [{dir: envs/prod, name: p}]" + enabled, changed: both, want: "p envs/dev"},
		{keys: dev, options: project.Options{DiscoverMode: "enabled"}, changed: both, want: "envs/dev envs/prod"},
		{keys: "autodiscover: {mode: disabled}", options: project.Options{DiscoverMode: "enabled"}, changed: both},
		{keys: "autodiscover: {ignore_paths: [envs/d*/**]}", changed: both, want: "envs/prod"},
		{keys: "autodiscover: {ignore_paths: [., ./envs/dev/]}", changed: both + " main.tf", want: "envs/prod"},
		{keys: dev + ", autodiscover: {mode: enabled, ignore_paths: ['**']}", changed: both, want: "envs/dev"},

		{keys: "projects: [{dir: envs/*}]", changed: both + " envs/docs/a.tf", want: "envs/dev envs/prod"},
		{keys: "projects: [{dir: envs/*}, {dir: envs/dev, name: d}, {dir: envs/p*}]", changed: both, want: "envs/prod d"},
		{keys: "projects: [{dir: 'envs/dev/**', autoplan: {when_modified: ['**']}}]", changed: "envs/dev/.terraform/modules/m/a envs/dev/.terragrunt-cache/m/a", want: "envs/dev"},
		{keys: "projects: [{dir: .infra/*}]", changed: ".infra/a/main.tf.json", want: ".infra/a"},

		{options: follow, changed: net, want: "envs/dev envs/prod"},
		{options: follow, changed: "modules/unused/main.tf"},
		{options: onlyProd, changed: net, want: "envs/prod"},
		{keys: dev, options: follow, changed: "modules/net/templates/a.tpl", want: "envs/dev"},
		{keys: "projects: [{dir: envs/*}]", options: onlyProd, changed: net, want: "envs/prod"},
	} {
		if tt.options.FileList == nil {
			tt.options.FileList = project.DefaultFileList()
		}
		selection, err := project.NewCatalog(tree, layout(t, tt.keys), tt.options).Select(project.Change{Files: strings.Fields(tt.changed)})
		if got := ids(selection.Projects); got != tt.want || err != nil {
			t.Errorf("%s with %s changed: got %q and %v, want %q", tt.keys, tt.changed, got, err, tt.want)
		}
	}
}

func TestTouchesFollowsModules(t *testing.T) {
	l := layout(t, "projects: [{dir: envs/dev}]")
	c := project.NewCatalog(monorepo(t), l, project.Options{})
	for file, want := range map[string]bool{"envs/dev/a.tf": true, "modules/net/a.tf": true, "modules/unused/a.tf": false, "envs/prod/a.tf": false} {
		if got := c.Touches(l.Projects[0], []string{file}); got != want {
			t.Errorf("%s: got %t", file, got)
		}
	}
}

const listed = `allowed_regexp_prefixes: [env-], autodiscover: {ignore_paths: [grunt, own]}, projects: [
	{dir: envs/dev, name: env-dev}, {dir: envs/prod, name: env-prod}, {dir: envs/prod, name: eu, workspace: eu},
	{dir: own, name: a}, {dir: own, name: b}]`

func TestNamed(t *testing.T) {
	type target = project.Target
	regexps, onlyListed := project.Options{NameRegexps: true}, project.Options{OnlyListed: true}
	tree := monorepo(t)
	if err := tree.WriteFile("main.tf", nil); err != nil {
		t.Fatal(err)
	}
	for _, tt := range []struct {
		target        target
		options       project.Options
		want, refusal string
	}{
		{target: target{Dir: "./envs/prod/"}, want: "env-prod"},
		{target: target{Dir: "envs/prod", Workspace: "eu"}, want: "eu"},
		{target: target{Dir: "envs/*"}, want: "env-dev env-prod"},
		{target: target{Workspace: "x"}, want: "./x"},
		{target: target{Dir: "cloud"}, want: "cloud/remote"},
		{target: target{Dir: "cloud"}, options: onlyListed},
		{target: target{Dir: "grunt"}},
		{target: target{Name: "b"}, want: "b"},
		{target: target{Name: "c"}, options: onlyListed},
		{target: target{Name: "env-.*"}, options: regexps, want: "env-dev env-prod"},
		{target: target{Name: ".*prod"}, options: regexps, want: "env-prod"},

		{target: target{Dir: "envs/dev", Workspace: "eu"}, refusal: "give `-w` one of `default`"},
		{target: target{Dir: "own"}, refusal: "name one with `-p`"},
		{target: target{Dir: "envs/docs"}, refusal: "holds no Terraform"},
		{target: target{Dir: "none/*"}, refusal: "matches no listed project"},
		{target: target{Dir: "../x"}, refusal: "leaves the repository"},
		{target: target{Workspace: "a/b"}, refusal: "is not allowed"},
		{target: target{Name: "a", Dir: "own"}, refusal: "leave out `-d`"},
		{target: target{Name: "env-prd"}, refusal: `did you mean "env-prod"?`},
		{target: target{Name: "env-.*"}, refusal: "no project is named"},
		{target: target{Name: "env"}, options: regexps, refusal: "no project is named"},
		{target: target{Name: "e.*"}, options: regexps, refusal: "must start with one of `env-`"},
		{target: target{Name: "("}, options: regexps, refusal: "not a valid regular expression"},
	} {
		var got []config.Project
		clean, err := tt.target.Clean()
		if err == nil {
			got, err = project.NewCatalog(tree, layout(t, listed), tt.options).Named(clean)
		}
		if ids(got) != tt.want || (err == nil) != (tt.refusal == "") || !strings.Contains(fmt.Sprint(err), tt.refusal) {
			t.Errorf("%+v: got %q, %v; want %q, %s", tt.target, ids(got), err, tt.want, tt.refusal)
		}
	}
}

func TestLookup(t *testing.T) {
	c := project.NewCatalog(monorepo(t), layout(t, listed), project.Options{})
	got, err := c.Lookup([]config.Key{{Dir: "cloud", Workspace: "x"}, {Dir: "own", Workspace: "default", Name: "b"}, {Dir: "envs/prod", Workspace: "eu", Name: "eu"}})
	if want := "eu b cloud/x"; err != nil || ids(got) != want {
		t.Errorf("got %q, %v; want %q", ids(got), err, want)
	}
	// Such a plan would otherwise be applied without its project's requirements.
	for _, gone := range []config.Key{{Dir: "cloud", Workspace: "default", Name: "c"}, {Dir: "envs/dev", Workspace: "default"}} {
		if _, err := c.Lookup([]config.Key{gone}); !strings.Contains(fmt.Sprint(err), "no longer has the project") {
			t.Errorf("%+v: got %v", gone, err)
		}
	}
}

func TestCheck(t *testing.T) {
	tree := monorepo(t)
	if err := os.Symlink(t.TempDir(), tree.Path("link")); err != nil {
		t.Fatal(err)
	}
	for dir, want := range map[string]string{
		"own": "<nil>", "absent": "there is no directory", "now-a-file": "there is no directory", "link": "leads out of the repository", "a&b": "not allowed",
	} {
		if err := project.Check(tree, config.Key{Dir: dir, Workspace: "default"}); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%s: got %v, want %s", dir, err, want)
		}
	}
}
