package config_test

import (
	"cmp"
	"fmt"
	"io/fs"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/config"
)

func TestRepositoryGetsOnlyWhatIsGranted(t *testing.T) {
	const (
		strict = `{workflows: {a: {}, b: {}}, repos: [{id: /.*/, plan_requirements: [mergeable], apply_requirements: [approved], %s}]}`
		kept   = "plan=[mergeable] apply=[approved]"
		custom = "allowed_overrides: [workflow], allow_custom_workflows: true"
	)
	for _, tt := range []struct{ grant, top, project, want, refusal string }{
		{want: kept},
		{top: "repo_locks: {mode: disabled}, silence_pr_comments: [plan], delete_source_branch_on_merge: true", want: kept},
		{project: "apply_requirements: ~, policy_check: false", want: kept},
		{grant: "allowed_overrides: [apply_requirements]", project: "apply_requirements: []", want: "plan=[mergeable]"},
		{grant: "allowed_overrides: [repo_locks]", top: "repo_locks: {mode: disabled}, silence_pr_comments: [plan]", want: kept + " locks=disabled"},
		{grant: "allowed_overrides: [repo_locks]", top: "repo_locks: {mode: disabled}", project: "repo_locks: {mode: on_apply}", want: kept + " locks=on_apply"},
		{grant: "allowed_overrides: [workflow]", project: "workflow: b", want: kept + " workflow=b"},
		{grant: "allowed_overrides: [workflow], allowed_workflows: [a]", project: "workflow: a", want: kept + " workflow=a"},
		{grant: custom, top: "workflows: {own: {}}", project: "workflow: own", want: kept + " workflow=own"},

		{project: "<<: {apply_requirements: []}", refusal: "may not set this key"},
		{project: "branch: /other/, workflow: a", refusal: "may not set this key"},
		{grant: "allowed_overrides: [workflow]}, {id: /blue/, allowed_overrides: []", project: "workflow: a", refusal: "may not set this key"},
		{grant: "allowed_overrides: [workflow], allowed_workflows: [a]", project: "workflow: b", refusal: "may not use the workflow"},
		{grant: "allowed_overrides: [workflow], allowed_workflows: [a]", project: "workflow: default", refusal: "may not use the workflow"},
		{grant: "allowed_overrides: [workflow]", project: "workflow: ''", refusal: "there is no workflow"},
		{grant: "allowed_overrides: [workflow]", top: "workflows: {a: {}}", refusal: "may not define workflows"},
		{grant: custom + "}, {id: /blue/, allow_custom_workflows: false", top: "workflows: {a: {}}", refusal: "may not define workflows"},
		{grant: "allow_custom_workflows: true", top: "workflows: {own: {}}", project: "workflow: own", refusal: "may not set this key"},
		{grant: custom, top: "workflows: {own: {setup: {steps: [secrets: {from: vault, allow: '*'}]}}}", refusal: "for the server's workflows"},
		{grant: custom, top: "workflows: {own: {plan: {steps: [run: {command: a, pass_env: A}]}}}", refusal: "for the server's workflows"},
		{grant: custom, top: "workflows: {own: {apply: {steps: [env: {name: A, command: a, pass_paths: /a}]}}}", refusal: "for the server's workflows"},
		{grant: custom, top: "workflows: {own: {apply: {steps: [multienv: {command: a, pass_env: A}]}}}", refusal: "for the server's workflows"},
	} {
		file := fmt.Sprintf("{version: 3, projects: [{dir: ., %s}], %s}", tt.project, tt.top)
		l, err := layout(t, fmt.Sprintf(strict, tt.grant), file)
		if tt.refusal != "" {
			wantError(t, tt.grant+" "+file, err, tt.refusal)
		} else if err != nil {
			t.Errorf("%s %s: %v", tt.grant, file, err)
		} else if got := settings(l.Projects[0].Settings); got != tt.want {
			t.Errorf("%s %s\n got %s\nwant %s", tt.grant, file, got, tt.want)
		}
	}
}

func TestEachOverrideNeedsItsOwnGrant(t *testing.T) {
	values := map[string]string{
		"plan_requirements": "[]", "apply_requirements": "[]", "import_requirements": "[]", "workflow": "default", "silence_pr_comments": "[]",
		"delete_source_branch_on_merge": "false", "repo_locking": "false", "repo_locks": "{}", "custom_policy_check": "false",
	}
	for granted := range values {
		for key, value := range values {
			_, err := layout(t, "repos: [{id: /.*/, allowed_overrides: ["+granted+"]}]", "{version: 3, projects: [{dir: ., "+key+": "+value+"}]}")
			if (err == nil) != (key == granted) {
				t.Errorf("%s with %s granted: %v", key, granted, err)
			}
		}
	}
}

func TestOwnWorkflowRunsOnlyWhereItIsNamed(t *testing.T) {
	l, err := layout(t,
		"{repos: [{id: /.*/, allowed_overrides: [workflow], allow_custom_workflows: true}], workflows: {default: {plan: {steps: [run: server]}}}}",
		"{version: 3, projects: [{dir: a}, {dir: b, workflow: default}], workflows: {default: {plan: {steps: [run: own]}}}}")
	if err != nil {
		t.Fatal(err)
	}
	for i, want := range []string{"server", "own"} {
		if got := stated(t, l.Projects[i].Workflow); got != `[["run",{"command":"`+want+`"}],["apply",{}]]` {
			t.Errorf("project %d runs %s, want %s", i, got, want)
		}
	}
}

func TestServerSettlesAutodiscover(t *testing.T) {
	for block, want := range map[string]string{"~": "{enabled [own]}", "{mode: disabled}": "{disabled [own]}", "{ignore_paths: [old]}": "{enabled [old]}"} {
		l, err := layout(t, "repos: [{id: /.*/, autodiscover: "+block+"}]", "{version: 3, autodiscover: {mode: enabled, ignore_paths: [own]}}")
		if got := fmt.Sprint(l.Autodiscover); err != nil || got != want {
			t.Errorf("%s: got %s, %v; want %s", block, got, err, want)
		}
	}
}

func TestProjects(t *testing.T) {
	l, err := layout(t, "{}", `version: "3"
projects:
- &a {dir: ./a/, name: a, branch: /^main$/, terraform_version: 1.10.0, autoplan: {when_modified: [x]}}
- {<<: *a, branch: /^dev$/}
- {<<: *a, name: 2024, workspace: 01, terraform_version: 1.10, terraform_distribution: opentofu, execution_order_group: 010, depends_on: [a]}
- {dir: /b/*, name: dropped, autoplan: {enabled: false, when_modified: []}}`)
	if err != nil {
		t.Fatal(err)
	}
	var got strings.Builder
	for _, p := range l.Projects {
		fmt.Fprintln(&got, p.ID(), p.Dir, p.Workspace, p.Terraform, p.Autoplan, p.WhenModified, p.Group, p.DependsOn)
	}
	const want = "a a default { 1.10.0} true [x] 0 []\n2024 a 01 {opentofu 1.10} true [x] 10 [a]\nb/*/default b/* default { } false [] 0 []\n"
	if got.String() != want {
		t.Errorf("got\n%swant\n%s", &got, want)
	}
}

func TestProjectFaults(t *testing.T) {
	for project, want := range map[string]string{
		"dir: b/../../c":                           "dir: the directory \"b/../../c\" leaves the repository",
		"dir: 'b['":                                "dir: \"b[\" is not a valid glob",
		"dir: ./a/":                                "dir: line 3 has this dir and workspace too",
		"dir: b, name: a":                          "name: line 3 has this name already",
		"dir: b, name: a b":                        "name: use only letters",
		"dir: b, workspace: ../x":                  "workspace: the workspace",
		"dir: b, terraform_version: ~> 1.9":        "terraform_version: give an exact version",
		"dir: b, autoplan: {when_modified: ['[']}": "autoplan.when_modified: syntax error",
	} {
		_, err := layout(t, "{}", "version: 3\nprojects:\n- {dir: a, name: a}\n- {"+project+"}")
		wantError(t, project, err, "atlantis.yaml:4: projects[1]."+want)
	}
}

type files map[string]string

func (f files) ReadFile(name string, _ int64) ([]byte, error) {
	if text, ok := f[name]; ok {
		return []byte(text), nil
	}
	return nil, fs.ErrNotExist
}

func TestReadRepoFile(t *testing.T) {
	for _, tt := range []struct {
		name    string
		files   files
		version int
		refusal string
	}{
		{},
		{files: files{"atlantis.yaml": "version: 3", "atlantis.yml": ""}, version: 3},
		{name: "ci/a.yaml", files: files{"atlantis.yaml": "version: 3", "ci/a.yaml": "version: 2"}, version: 2},
		{files: files{"atlantis.yml": "version: 3"}, refusal: "rename it to atlantis.yaml"},
		{files: files{"atlantis.yaml": ""}, refusal: "start it with `version: 3`"},
	} {
		policy := server(t, "repos: [{id: /.*/, repo_config_file: "+cmp.Or(tt.name, "~")+"}]").Policy(blue(), "main")
		if f, err := policy.ReadRepoFile(tt.files); tt.refusal != "" {
			wantError(t, fmt.Sprint(tt.files), err, tt.refusal)
		} else if err != nil || f.Version != tt.version {
			t.Errorf("%v: got %+v, %v", tt.files, f, err)
		}
	}
}

func TestMayMatchSeveral(t *testing.T) {
	f := config.RepoFile{AllowedRegexpPrefixes: []string{"dev/"}}
	for expr, want := range map[string]bool{"dev/.*": true, "dev/(a|b)": true, ".*": false, "dev/a|prod/.*": false, "dev/?.*": false, "dev/(": false} {
		if got := f.MayMatchSeveral(expr); got != want {
			t.Errorf("%s: got %t", expr, got)
		}
	}
}
