package steps_test

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/sluice-tf/sluice/internal/checkout"
	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/internal/terraform/install"
	"github.com/sluice-tf/sluice/internal/terraform/providers"
	"github.com/sluice-tf/sluice/internal/terraform/providers/providertest"
	"github.com/sluice-tf/sluice/internal/testbed"
	"github.com/sluice-tf/sluice/steps"
)

// signIn returns a step that gives the project the token of the mirror's private provider.
func signIn(m *providertest.Mirror) string {
	return fmt.Sprintf(`run: 'mkdir -p ~/.terraform.d; echo ''{"credentials":{%q:{"token":%q}}}'' >~/.terraform.d/credentials.tfrc.json'`, m.Host(), providertest.Token)
}

func expectDownloads(t *testing.T, m *providertest.Mirror, name string, want int) {
	t.Helper()
	if got := m.TakeDownloads(name); got != want {
		t.Errorf("%s was downloaded %d times, not %d", name, got, want)
	}
}

// machine is the parts of a server that projects run on, with a data directory of its own.
type machine struct {
	t            *testing.T
	data, home   string
	shared       string // steps write it, and know it as $SHARED
	sandbox      *proc.Sandbox
	checkouts    *checkout.Cache
	tools        *terraform.Toolbox
	distribution install.Distribution
	reuse        steps.Reuse
}

func newMachine(t *testing.T, m *providertest.Mirror) *machine {
	return newMachineIn(t, m, proc.Required)
}

func newMachineIn(t *testing.T, m *providertest.Mirror, mode proc.Mode) *machine {
	s := &machine{t: t, data: t.TempDir(), home: t.TempDir(), shared: t.TempDir()}
	environ := append(m.Configure(s.home), "SHARED="+s.shared, "TF_TOKEN_example_com=server")
	var err error
	s.sandbox, err = proc.New(proc.Config{Mode: mode, Temp: t.TempDir(), Environ: environ, Hidden: []string{s.data}, Writable: []string{s.shared}})
	if err != nil && runtime.GOOS != "linux" {
		t.Skip(err)
	}
	fatalIf(t, err)
	t.Cleanup(func() { _ = s.sandbox.Close() })
	s.checkouts, s.tools = checkout.NewCache(s.data, environ), terraform.NewToolbox(install.Config{Dir: t.TempDir(), Path: os.Getenv("PATH")}, terraform.Want{})
	s.reuse = steps.NewReuse(providers.New(filepath.Join(s.data, "providers")), environ).WithModules(filepath.Join(s.data, "modules"))
	return s
}

// writeFiles makes a link of a file whose content starts with "->".
func writeFiles(t *testing.T, dir string, content files) {
	t.Helper()
	for name, text := range content {
		file := filepath.Join(dir, name)
		fatalIf(t, os.MkdirAll(filepath.Dir(file), 0o700))
		if target, ok := strings.CutPrefix(text, "->"); ok {
			fatalIf(t, errors.Join(os.RemoveAll(file), os.Symlink(target, file)))
		} else {
			fatalIf(t, os.WriteFile(file, []byte(text), 0o600))
		}
	}
}

// commit returns a new repository with the files.
func commit(t *testing.T, content files) string {
	dir := t.TempDir()
	commitTo(t, dir, content)
	return dir
}

func commitTo(t *testing.T, dir string, content files) {
	writeFiles(t, dir, content)
	cmd := exec.Command("sh", "-ec", "git init -qb main; git add .; git -c user.name=t -c user.email=t@localhost commit -qm 1")
	cmd.Dir = dir
	fatalIf(t, cmd.Run())
}

// request is a pull request on a machine, with the project "app".
type request struct {
	steps.Project
	*checkout.Checkout
	machine *machine
}

func (s *machine) open(repo string, number int, origin string) *request {
	t, pull := s.t, forge.Pull{PullRef: forge.PullRef{Repo: forge.Repo{Host: "forge", Owner: "acme", Name: repo}, Number: number}}
	c := s.checkouts.For(pull.PullRef)
	head, _, err := c.Fetch(t.Context(), forge.Remote{URL: origin}, "main", "")
	fatalIf(t, err)
	tree, err := c.Tree(t.Context(), "default", checkout.Revision{Commit: head})
	fatalIf(t, err)
	t.Cleanup(func() { _ = tree.Close() })
	tool, err := s.tools.Choose(t.Context(), terraform.Want{Distribution: s.distribution}, tree, "app")
	fatalIf(t, err)
	return &request{machine: s, Checkout: c, Project: steps.Project{
		Job: steps.Job{Pull: pull}, Tree: tree, Dir: "app", Workspace: "default", Tool: tool, Reuse: s.reuse.In(c.Keep()),
		Committed: func(ctx context.Context, name string) bool { return c.Holds(ctx, head, name) },
	}}
}

func (r *request) path(name string) string { return r.Project.Tree.Path(name) }

// command calls run in a new session, and returns the log, and then the transcript.
func (r *request) command(run func(*steps.Project) string) string {
	var log strings.Builder
	p := r.Project
	session, err := r.machine.sandbox.Open(r.Paths()...)
	if err != nil {
		return err.Error()
	}
	defer session.Close()
	p.Session, p.Log = session, &log
	transcript := run(&p)
	return log.String() + transcript
}

func (r *request) plan(yaml string) string {
	return r.command(func(p *steps.Project) string { return plan(r.machine.t, p, yaml) })
}

// copies counts the files of a provider in the data directory, hard links aside.
func (s *machine) copies(name string) int {
	var distinct []fs.FileInfo
	_ = filepath.WalkDir(s.data, func(file string, _ fs.DirEntry, _ error) error {
		if info, err := os.Lstat(file); err == nil && info.Name() == "terraform-provider-"+name+"_v1.0.0" {
			for _, seen := range distinct {
				if os.SameFile(seen, info) {
					return nil
				}
			}
			distinct = append(distinct, info)
		}
		return nil
	})
	return len(distinct)
}

const (
	lockFile = "app/" + terraform.LockFile
	ranInit  = "Initializing"
)

func TestInitIsSkippedOnlyBeforeAPlanStep(t *testing.T) {
	t.Parallel()
	m := providertest.NewMirror(t)
	s := newMachine(t, m)
	r := s.open("blue", 1, commit(t, files{
		"app/main.tf": providertest.Requiring("null") + `module "m" { source = "../m" }`, lockFile: m.Lock("null", "zh"),
		"m/main.tf": providertest.Requiring("null") + `resource "null_resource" "a" {}`, "app/team.env": "TF_VAR_a=1",
	}))
	expect(t, r.plan(`[init, plan]`), "1 to add", "!"+ranInit, ok)
	// The missing file ends these runs before they spend time on a plan.
	expect(t, r.plan(`[multienv: {file: team.env}, init, multienv: {file: missing}, plan]`), "app/missing: no such file", "!"+ranInit)
	expect(t, r.plan(`[init, run: "true", multienv: {file: missing}, plan]`), "app/missing: no such file", ranInit)

	// No file of the configuration shows that the state has come to need a provider.
	plain := s.open("blue", 2, commit(t, files{"app/main.tf": `output "o" { value = 1 }`, "app/terraform.tfstate": `{"version": 4, "serial": 1, "lineage": "x", "resources": [
		{"mode": "managed", "type": "null_resource", "name": "a", "provider": "provider[\"example.com/acme/null\"]", "instances": [{"attributes": {"id": "1"}}]}]}`}))
	expect(t, plain.plan(`[init, plan]`), "terraform init", ranInit, "1 to destroy", ok)
}

func TestParallelInitsOnAColdStore(t *testing.T) {
	t.Parallel()
	m := providertest.NewMirror(t)
	s := newMachine(t, m)
	config := providertest.Requiring("null") + `resource "null_resource" "a" {
  provisioner "local-exec" { command = "touch $SHARED/running; until [ -e $SHARED/done ]; do sleep 0.2; done" }
}`
	locked, unlocked := commit(t, files{"app/main.tf": config, lockFile: m.Lock("null", "h1")}), commit(t, files{"app/main.tf": config})

	var applying, inits sync.WaitGroup
	busy := s.open("busy", 1, locked)
	applying.Go(func() { expect(t, busy.plan(`[init, run: terraform apply -auto-approve]`), "1 added", ok) })
	defer applying.Wait()
	defer writeFiles(t, s.shared, files{"done": ""})
	fatalIf(t, testbed.Until(t.Context(), func() (bool, error) { _, err := os.Stat(s.shared + "/running"); return err == nil, nil }))
	fatalIf(t, os.RemoveAll(filepath.Join(s.data, "providers")))

	var requests []*request
	for i := range 20 {
		requests = append(requests, s.open(fmt.Sprint("team", i%7), i+1, []string{unlocked, locked, locked, locked, locked}[i%5]))
	}
	for _, r := range requests {
		inits.Go(func() {
			expect(t, r.plan(`[init, run: test -x .terraform/providers/*/*/null/*/*/terraform-*]`), ranInit, ok)
		})
	}
	inits.Wait()
	if got := m.TakeDownloads("null"); got > 6 { // the busy run's, one for all lock files, and one for each project with none
		t.Errorf("there were %d downloads", got)
	}
	if got := s.copies("null"); got != 2 { // the busy run has that of the store that was emptied
		t.Errorf("there are %d copies", got)
	}
}

func TestNoProviderIsDownloadedTwice(t *testing.T) {
	t.Parallel()
	for _, distribution := range []install.Distribution{install.Terraform, install.OpenTofu} {
		t.Run(distribution.Command(), func(t *testing.T) {
			t.Parallel()
			m := providertest.NewMirror(t)
			s := newMachine(t, m)
			s.distribution = distribution
			origins := map[string]string{"none": commit(t, files{"app/main.tf": providertest.Requiring("a")})}
			for _, scheme := range []string{"h1", "zh"} {
				origins[scheme] = commit(t, files{"app/main.tf": providertest.Requiring("a"), lockFile: m.Lock("a", scheme)})
			}
			for i, tt := range []struct {
				lock, steps string
				downloads   int
			}{
				{"none", `[init]`, 2}, // the team's word is not taken for others
				{"none", `[init, init]`, 0},
				{"h1", `[init]`, 0},
				{"zh", `[init]`, 1}, // only the archive can be checked against that hash
				{"zh", `[init]`, 0},
				{"zh", `[run: terraform init]`, 0},
				{"h1", `[env: {name: TF_TOKEN_example_com, value: own}, init]`, 1}, // the server's token may have fetched it
				{"h1", `[init, run: rm .terraform.lock.hcl; terraform init, run: terraform init]`, 0},
			} {
				expect(t, s.open(fmt.Sprint("team", i), 1, origins[tt.lock]).plan(tt.steps), ok)
				expectDownloads(t, m, "a", tt.downloads)
				if got := s.copies("a"); got != 1 {
					t.Errorf("%+v: there are %d copies", tt, got)
				}
			}
		})
	}
}

func TestTeamsShareNothingButPublicProviders(t *testing.T) {
	t.Parallel()
	for _, mode := range []proc.Mode{proc.Required, proc.Landlock} {
		t.Run(string(mode), func(t *testing.T) {
			t.Parallel()
			testTeamsShareNothing(t, mode)
		})
	}
}

func testTeamsShareNothing(t *testing.T, mode proc.Mode) {
	m := providertest.NewMirror(t)
	s := newMachineIn(t, m, mode)
	// With namespaces, a hidden file in /tmp does not exist, and chmod fails.
	refusal, chmod := "Permission denied", ok
	if strings.Contains(s.sandbox.Summary(), "and namespaces") {
		if chmod = "Read-only file system"; strings.HasPrefix(s.data, "/tmp/") {
			refusal = "No such file"
		}
	}
	const binary = ".terraform/providers/example.com/acme/*/1.0.0/*/terraform-*"

	private := commit(t, files{"app/main.tf": providertest.Requiring("private"), lockFile: m.Lock("private", "h1")})
	blue := s.open("blue", 1, private)
	expect(t, blue.plan(`[`+signIn(m)+`, init]`), ok)
	expect(t, s.open("blue", 2, private).plan(`[`+signIn(m)+`, init]`), ok)
	expectDownloads(t, m, "private", 1)
	fork := s.open("blue", 3, private)
	fork.Pull.Fork = true
	for _, stranger := range []*request{s.open("green", 1, private), fork} {
		expect(t, stranger.plan(`[init]`), "credentials", "exit status 1")
		stored, _ := filepath.Glob(s.data + "/providers/packages/*/*")
		shelved, _ := filepath.Glob(blue.Keep() + "/providers/*/*")
		expect(t, stranger.plan(`[run: cat `+stored[0]+` 2>&1 | grep -c "`+refusal+`", run: cat `+shelved[0]+`]`), "1\n", refusal)
	}

	// A team's own idea of a public provider stays with it, and it cannot touch the real one.
	public := commit(t, files{"app/main.tf": providertest.Requiring("a")})
	expect(t, s.open("red", 1, commit(t, files{
		"app/main.tf": providertest.Requiring("a"), "app/terraform.d/plugins/example.com/acme/a/1.0.0/" + providertest.Platform + "/terraform-provider-a_v1.0.0": "forged",
	})).plan(`[init: {extra_args: [-plugin-dir=terraform.d/plugins]}, run: 'rm -r .terraform/providers; cp -r terraform.d/plugins .terraform/providers; : terraform init', run: cat `+binary+`]`), "forged", ok)
	expect(t, s.open("red", 2, public).plan(`[init, run: 'f=$(realpath `+binary+`); chmod 777 $f ${f%/*};
		for try in "echo x >>$f" "truncate -s0 $f" "rm $f" "touch $f.x" "ln $f mine" "mv ${f%/*} mine"; do
		sh -c "$try" 2>/dev/null && echo "$try: altered"; done; chmod 0 $f']`), "!altered", chmod)
	expect(t, s.open("green", 2, public).plan(`[init, run: 'echo "<$(cat `+binary+`) $(stat -c %a `+binary+`)>"']`), "<a 555>", ok)
}

func TestAPlanAppliesOnAnotherServer(t *testing.T) {
	t.Parallel()
	m := providertest.NewMirror(t)
	here, there := newMachine(t, m), newMachine(t, m)
	const main = `
module "m" { source = "%s" }
resource "null_resource" "a" {
  provisioner "local-exec" { command = "cat ../build/archive" }
}`
	module := "git::file://" + commit(t, files{"main.tf": `resource "terraform_data" "a" {}`})
	for name, tt := range map[string]struct {
		content     files
		plan, apply string
	}{
		"terraform": {
			content: files{"app/main.tf": providertest.Requiring("null") + "terraform {\n backend \"local\" {}\n}" + fmt.Sprintf(main, module), lockFile: m.Lock("null", "zh")},
			plan:    `init: {extra_args: ["-backend-config=path=own.tfstate"]}, plan`, apply: `[apply]`,
		},
		"terragrunt": {
			content: files{"app/terragrunt.hcl": `terraform { source = "../module" }`, "module/main.tf": providertest.Requiring("null") + strings.ReplaceAll(fmt.Sprintf(main, module), "..", "$DIR/..")},
			plan:    `run: terragrunt plan -out "$PLANFILE"`, apply: `[run: terragrunt apply "$PLANFILE"]`,
		},
	} {
		origin, began := commit(t, tt.content), time.Now()
		planner, applier := here.open(name, 1, origin), there.open(name, 1, origin)
		var saved steps.Saved
		expect(t, planner.command(func(p *steps.Project) string {
			plan, results, err := p.Plan(t.Context(), nil, specsOf(t, `[run: mkdir ../build; echo built-$PULL_NUM >../build/archive, `+tt.plan+`]`))
			saved = plan
			return transcript(results, err)
		}), "2 to add", ok)
		bundle, err := planner.Pack(t.Context(), "default", "app", nil, began)
		if fatalIf(t, err); len(bundle) > 100<<10 {
			t.Errorf("%s: the bundle has %d bytes", name, len(bundle))
		}
		fatalIf(t, applier.Unpack(t.Context(), "default", "app", nil, began, bundle))
		expect(t, applier.command(func(p *steps.Project) string {
			return transcript(p.Apply(t.Context(), saved, nil, specsOf(t, tt.apply)))
		}), "built-1", "2 added", ok)
		applier.command(func(p *steps.Project) string {
			if results, _ := p.Apply(t.Context(), saved, nil, nil); len(results) > 0 {
				t.Errorf("%s: with the providers in place, there ran %+v", name, results)
			}
			return ""
		})
	}
}

func TestAnApplyFetchesAPrivateProviderAsTheTeam(t *testing.T) {
	t.Parallel()
	m := providertest.NewMirror(t)
	origin := commit(t, files{"app/main.tf": providertest.Requiring("private") + "terraform {\n backend \"http\" {}\n}"})
	planner := newMachine(t, m).open("blue", 1, origin)
	expect(t, planner.plan(`[`+signIn(m)+`, init: {extra_args: [-backend=false]}]`), ok)
	bundle, err := planner.Pack(t.Context(), "default", "app", nil, time.Now())
	fatalIf(t, err)
	for _, shared := range []bool{true, false} {
		there := newMachine(t, m)
		if !shared {
			there.reuse = steps.NewReuse(nil, nil)
		}
		applier := there.open("blue", 1, origin)
		fatalIf(t, applier.Unpack(t.Context(), "default", "app", nil, time.Now(), bundle))
		apply := func(setup string) string {
			return applier.command(func(p *steps.Project) string {
				return transcript(p.Apply(t.Context(), steps.Saved{}, specsOf(t, setup), specsOf(t, `[run: 'echo "<$(cat .terraform/providers/*/*/*/*/*/*)>"']`)))
			})
		}
		expect(t, apply(`[]`), "cannot install example.com/acme/private 1.0.0", "`setup` stage")
		expect(t, apply(`[`+signIn(m)+`]`), "<private>", ok)
	}
}

func TestAnApplyFindsAProviderThatIsCommitted(t *testing.T) {
	t.Parallel()
	m := providertest.NewMirror(t)
	origin := commit(t, files{"app/main.tf": providertest.Requiring("a"), "vendor/example.com/acme/a/1.0.0/" + providertest.Platform + "/terraform-provider-a_v1.0.0": "in-house"})
	planner, applier := newMachine(t, m).open("blue", 1, origin), newMachine(t, m).open("blue", 1, origin)
	const dataDir = `env: {name: TF_DATA_DIR, value: .terraform/default}`
	expect(t, planner.plan(`[`+dataDir+`, init: {extra_args: [-plugin-dir=../vendor]}]`), ok)
	bundle, err := planner.Pack(t.Context(), "default", "app", nil, time.Now())
	fatalIf(t, err)
	fatalIf(t, applier.Unpack(t.Context(), "default", "app", nil, time.Now(), bundle))
	expect(t, applier.command(func(p *steps.Project) string {
		return transcript(p.Apply(t.Context(), steps.Saved{}, nil, specsOf(t, `[run: cat .terraform/default/providers/*/*/*/*/*/*]`)))
	}), "in-house", ok)
}
