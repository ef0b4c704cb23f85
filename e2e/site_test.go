package e2e

import (
	"bytes"
	"cmp"
	"io/fs"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
	"github.com/sluice-tf/sluice/internal/forge/github/githubtest"
	"github.com/sluice-tf/sluice/internal/forge/gitlab/gitlabtest"
	"github.com/sluice-tf/sluice/internal/testbed"
)

type files = forgetest.Files

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		check(t, err)
		return value
	}
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func github(t *testing.T) *githubtest.World {
	w := must(githubtest.Start(t.TempDir()))(t)
	t.Cleanup(w.Stop)
	return w
}

func gitlab(t *testing.T) *gitlabtest.World {
	w := must(gitlabtest.Start(t.TempDir()))(t)
	t.Cleanup(w.Stop)
	return w
}

// site is a server and its forge. Its directory holds data/, home/, repos.yaml and
// shared/, which every step may write and knows as $SHARED.
type site struct {
	world forgetest.World
	repos string   // repos.yaml
	flags []string // beside the forge's
	env   []string
	login []string // in place of the forge's flags
	user  *syscall.Credential

	t      *testing.T
	dir    string
	server *testbed.Server
}

// org is the organisation that has the site's repositories.
func (s *site) org() string {
	if world, ok := s.world.(giteaOrg); ok {
		return world.org
	}
	return "acme"
}

func (s *site) allowlist() string { return "--repo-allowlist=127.0.0.1/" + s.org() + "/*" }

func (s *site) path(name string) string { return filepath.Join(s.dir, name) }

func (s *site) write(name, content string) {
	s.t.Helper()
	check(s.t, os.MkdirAll(filepath.Dir(s.path(name)), 0o755))
	check(s.t, os.WriteFile(s.path(name), []byte(content), 0o755))
}

func (s *site) read(name string) string {
	data, _ := os.ReadFile(s.path(name))
	return string(data)
}

// prepare makes the directory, outside the checkout and open to any user.
func (s *site) prepare(t *testing.T) *site {
	s.t, s.dir = t, must(os.MkdirTemp("", "site-"))(t)
	t.Cleanup(func() { _ = os.RemoveAll(s.dir) })
	for _, dir := range []string{".", "home", "shared"} {
		check(t, os.MkdirAll(s.path(dir), 0o755))
	}
	check(t, os.Chmod(s.dir, 0o755))
	s.write("repos.yaml", cmp.Or(s.repos, "repos: []"))
	// With a mirror and no direct method, Terraform asks no registry.
	s.write("home/.terraformrc", `provider_installation {
  filesystem_mirror { path = "`+must(filepath.Abs("../.tools/plugins"))(t)+`" }
}`)
	return s
}

func (s *site) command(args ...string) *exec.Cmd {
	cmd := exec.Command(os.Getenv(binaryVariable), args...)
	cmd.Dir, cmd.SysProcAttr = s.dir, &syscall.SysProcAttr{Credential: s.user}
	cmd.Env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + s.path("home"), "SHARED=" + s.path("shared"), "CHECKPOINT_DISABLE=1",
		"SLUICE_DATA_DIR=" + s.path("data"), "SLUICE_REPO_CONFIG=" + s.path("repos.yaml"), "SLUICE_TF_DOWNLOAD=false",
		"SLUICE_SANDBOX_WRITE=" + s.path("shared"), "GORACE=atexit_sleep_ms=0",
	}
	if s.world != nil {
		cmd.Env = append(cmd.Env, s.world.Env()...)
	}
	cmd.Env = append(cmd.Env, s.env...)
	return cmd
}

// start starts the server, on the same port if it has run before.
func (s *site) start(t *testing.T) *site {
	t.Helper()
	if s.dir == "" {
		s.prepare(t)
	}
	port := "0"
	if s.server != nil {
		_, port, _ = strings.Cut(s.server.Address, ":")
	} else {
		t.Cleanup(func() {
			if s.server == nil {
				return
			}
			if err := s.server.Stop(syscall.SIGTERM); err != nil {
				t.Error(err)
			}
			if t.Failed() {
				t.Log(s.server.Log())
			}
		})
	}
	if s.login == nil {
		s.login = s.world.Flags()
	}
	args := []string{"server", "--listen-host=127.0.0.1", "--port=" + port, s.allowlist(), "--log-level=debug"}
	s.server = must(testbed.Start(s.command(slices.Concat(args, s.login, s.flags)...)))(t)
	return s
}

func (s *site) url(path string) string { return "http://" + s.server.Address + path }

func (s *site) repo(name string, content files) forge.Repo {
	s.t.Helper()
	if content == nil {
		content = files{"README.md": name}
	}
	return must(s.world.CreateRepo(s.org(), name, content, s.url("/events")))(s.t)
}

func (s *site) until(what string, done func() bool) {
	s.t.Helper()
	if err := testbed.Until(s.t.Context(), func() (bool, error) { return done(), nil }); err != nil {
		s.t.Fatalf("waiting until %s: %v", what, err)
	}
}

func (s *site) untilWritten(name string) string {
	s.t.Helper()
	s.until(name+" is written", func() bool { return strings.HasSuffix(s.read(name), "\n") })
	return strings.TrimSpace(s.read(name))
}

// request returns the status and body of a request to the server.
func (s *site) request(method, path, body string, header http.Header) (int, string) {
	s.t.Helper()
	req := must(http.NewRequest(method, s.url(path), strings.NewReader(body)))(s.t)
	req.Header = header
	resp, err := http.DefaultClient.Do(req)
	check(s.t, err)
	defer resp.Body.Close()
	var reply bytes.Buffer
	must(reply.ReadFrom(resp.Body))(s.t)
	return resp.StatusCode, reply.String()
}

// filesWith lists the files below the data directory that hold a text.
func (s *site) filesWith(text string) (found []string) {
	_ = filepath.WalkDir(s.path("data"), func(path string, d fs.DirEntry, _ error) error {
		if d != nil && d.Type().IsRegular() {
			if data, _ := os.ReadFile(path); bytes.Contains(data, []byte(text)) || strings.HasSuffix(path, ".tfplan") {
				found = append(found, path)
			}
		}
		return nil
	})
	return found
}

// pull is a pull request on a site.
type pull struct {
	*site
	testbed.Thread
	branch, head string
	commits      []string // that it has had as its head
}

func (s *site) open(repo forge.Repo, branch string, content files) *pull {
	s.t.Helper()
	p := &pull{site: s, branch: branch, Thread: testbed.Thread{World: s.world, Ref: forge.PullRef{Repo: repo}}}
	p.push(content).Ref = must(s.world.OpenPull(repo, branch))(s.t)
	return p
}

func (p *pull) push(content files) *pull {
	p.t.Helper()
	p.head = must(p.world.Push(p.Ref.Repo, p.branch, content))(p.t)
	p.commits = append(p.commits, p.head)
	return p
}

// expect waits for the next reply, which must hold each text, and none of
// those that start with "!".
func (p *pull) expect(texts ...string) string {
	p.t.Helper()
	reply := must(p.Next(p.t.Context()))(p.t)
	contains(p.t, reply, texts...)
	return reply
}

func contains(t *testing.T, got string, texts ...string) {
	t.Helper()
	for _, text := range texts {
		if want, absent := strings.CutPrefix(text, "!"); strings.Contains(got, want) == absent {
			t.Fatalf("expected %q of:\n%.6000s", text, got)
		}
	}
}

func (p *pull) say(comment string) *pull { return p.sayAs(forgetest.Author, comment) }

func (p *pull) sayAs(user, comment string) *pull {
	p.t.Helper()
	check(p.t, p.world.Say(p.Ref, user, comment))
	return p
}

func (p *pull) statuses() map[string]forge.Status {
	return must(p.world.Statuses(p.Ref.Repo, p.head))(p.t)
}

func (p *pull) expectStatus(context string, state forge.State, description string) {
	p.t.Helper()
	p.until(context+" is "+description, func() bool {
		got := p.statuses()[context]
		return got.State == state && strings.Contains(got.Description, description)
	})
}

// trivial is a project that adds one resource and needs no provider.
const trivial = `resource "terraform_data" "a" {}`

// scripted is a workflow of run steps alone, for tests that are not about Terraform.
const scripted = `
workflows:
  default:
    plan: {steps: [{run: 'echo "planned $REPO_REL_DIR/$WORKSPACE"; echo saved >"$PLANFILE"'}]}
    apply: {steps: [{run: 'echo "applied $REPO_REL_DIR/$WORKSPACE"'}]}
`
