package main

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-tf/sluice/envparse"
)

// TestMain serves as the provider when Terraform starts the test binary.
func TestMain(m *testing.M) {
	if os.Getenv("TF_PLUGIN_MAGIC_COOKIE") != "" {
		main()
		return
	}
	m.Run()
}

const requirement = `terraform {
  required_providers {
    sluice = { source = "` + address + `" }
  }
}
`

const sound = `
locals {
  results = {
    lines   = provider::sluice::envdecode(file("app.env"))
    empty   = provider::sluice::envdecode("")
    dotenv  = provider::sluice::envdecode(file("key.env"), "dotenv")
    read    = data.sluice_dotenv.key.values
    literal = data.sluice_dotenv.app.values
    utf16   = data.sluice_dotenv.windows.values
    later   = provider::sluice::envdecode(terraform_data.later.output)
    hidden  = provider::sluice::envdecode(sensitive("A=canary"))
  }
}
data "sluice_dotenv" "key" { filename = "key.env" }
data "sluice_dotenv" "windows" { filename = "windows.env" }
data "sluice_dotenv" "app" {
  filename = "${path.module}/app.env"
  format   = "lines"
}
resource "terraform_data" "later" { input = "KNOWN=after apply" }
output "results" {
  value     = local.results
  sensitive = true
}
output "marked" { value = { for name, result in local.results : name => "yes" if issensitive(result) && name != "later" } }
`

const faultyCalls = `
output "bare" { value = provider::sluice::envdecode(file("bad.env")) }
output "unknown" { value = provider::sluice::envdecode("A=1", "yaml") }
output "two" { value = provider::sluice::envdecode("A=1", "lines", "json") }
`

const faultyFiles = `
data "sluice_dotenv" "bad" { filename = "bad.env" }
data "sluice_dotenv" "missing" { filename = "missing.env" }
data "sluice_dotenv" "large" { filename = "large.env" }
`

// laptop is a directory of Terraform code, and a HOME in which the provider is installed.
type laptop struct {
	t   *testing.T
	dir string
	env []string
}

func newLaptop(t *testing.T) laptop {
	registry := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		t.Errorf("the mirror was passed over for %s", r.Host)
		w.WriteHeader(http.StatusBadGateway)
	}))
	t.Cleanup(registry.Close)
	l := laptop{t, t.TempDir(), []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "XDG_CONFIG_HOME=" + t.TempDir(),
		"CHECKPOINT_DISABLE=1", "HTTPS_PROXY=" + registry.URL,
		"GORACE=atexit_sleep_ms=0", // or each start of the provider takes a second more
	}}
	self, err := os.Executable()
	if err != nil {
		t.Fatal(err)
	}
	script, err := filepath.Abs("../../scripts/install-provider.sh")
	if err != nil {
		t.Fatal(err)
	}
	l.must(script, self)
	return l
}

func (l laptop) write(name, text string) {
	l.t.Helper()
	if err := os.WriteFile(filepath.Join(l.dir, name), []byte(text), 0o600); err != nil {
		l.t.Fatal(err)
	}
}

func (l laptop) run(program string, args ...string) (string, error) {
	cmd := exec.CommandContext(l.t.Context(), program, args...)
	cmd.Dir, cmd.Env = l.dir, l.env
	out, err := cmd.CombinedOutput()
	return string(out), err
}

func (l laptop) must(program string, args ...string) string {
	l.t.Helper()
	out, err := l.run(program, args...)
	if err != nil {
		l.t.Fatalf("%s %q: %v\n%s", program, args, err, out)
	}
	return out
}

// refuses checks that a plan of code fails for each reason, and shows no value.
func (l laptop) refuses(tool, code string, reasons ...string) {
	l.t.Helper()
	l.write("main.tf", requirement+code)
	out, err := l.run(tool, "plan", "-no-color")
	out = strings.Join(strings.Fields(out), " ")
	for _, reason := range reasons {
		if err == nil || !strings.Contains(out, reason) || strings.Contains(out, "canary") {
			l.t.Errorf("want a failure with %q and no value, got %v: %s", reason, err, out)
		}
	}
}

func TestWithRealTools(t *testing.T) {
	for _, tool := range []string{"terraform", "tofu"} {
		t.Run(tool, func(t *testing.T) {
			t.Parallel()
			l := newLaptop(t)
			l.write("main.tf", requirement+sound)
			l.write("app.env", "\ufeff# settings\r\nDSN=host=db,user=app\r\n\r\n  # indented\r\n  TOKEN=canary==\r\n"+
				"QUOTED=\"pa$SWORD\" # kept \r\nEMPTY=\r\nlog.level=info\r\nlog.level=${débogage}")
			l.write("key.env", "export KEY=\"-----BEGIN-----\r\ncanary==\r\n-----END-----\"\r\nPORT=80 # a comment\r\n")
			l.write("windows.env", "\xff\xfeA\x00=\x00\xe9\x00\r\x00\n\x00")
			l.must(tool, "init")
			if out := l.must(tool, "apply", "-auto-approve"); strings.Contains(out, "canary") {
				t.Errorf("apply shows a value:\n%s", out)
			}

			type values = map[string]string
			var got struct {
				Results struct{ Value map[string]values }
				Marked  struct{ Value values }
			}
			if err := json.Unmarshal([]byte(l.must(tool, "output", "-json")), &got); err != nil {
				t.Fatal(err)
			}
			app := values{"DSN": "host=db,user=app", "TOKEN": "canary==", "QUOTED": `"pa$SWORD" # kept `, "EMPTY": "", "log.level": "${débogage}"}
			key := values{"KEY": "-----BEGIN-----\ncanary==\n-----END-----", "PORT": "80"}
			if diff := cmp.Diff(map[string]values{
				"lines": app, "literal": app, "dotenv": key, "read": key,
				"empty": {}, "utf16": {"A": "é"}, "later": {"KNOWN": "after apply"}, "hidden": {"A": "canary"},
			}, got.Results.Value); diff != "" {
				t.Errorf("-want +got:\n%s", diff)
			}
			if diff := cmp.Diff(values{"read": "yes", "literal": "yes", "utf16": "yes", "hidden": "yes"}, got.Marked.Value); diff != "" {
				t.Errorf("sensitive results, -want +got:\n%s", diff)
			}

			l.write("bad.env", "A=canary\ncanary\n")
			l.write("large.env", strings.Repeat("#", envparse.MaxInput+1))
			l.refuses(tool, faultyCalls, "line 2: expected NAME=value", `unknown format "yaml"`, "at most one format")
			l.refuses(tool, faultyFiles, "bad.env: line 2: expected NAME=value", "missing.env: no such file", "large.env: the input is over 4 MiB")
		})
	}
}

func TestAdviceSuitsTerraform(t *testing.T) {
	for _, tc := range []struct {
		text   string
		format envparse.Format
		want   string
	}{
		{"A=\"canary\ncanary\"", envparse.Lines, `line 2: expected NAME=value; start a comment with #, and for a value of several lines use quotes and the format "dotenv"`},
		{"a-b=canary", envparse.Dotenv, `line 1, a-b: a dotenv name cannot hold a dash; use _, or use the format "lines"`},
		{"A=canary", "", "the format is empty; use lines, dotenv, json, comma or auto"},
	} {
		if _, err := decode([]byte(tc.text), tc.format); err == nil || err.Error() != tc.want {
			t.Errorf("%q as %q: got %v, want %s", tc.text, tc.format, err, tc.want)
		}
	}
}

func TestServerDoesNotLinkTheFramework(t *testing.T) {
	for dir, want := range map[string]bool{".": true, "../sluice": false} {
		deps, err := exec.CommandContext(t.Context(), "go", "list", "-deps", dir).Output()
		if got := strings.Contains(string(deps), "github.com/hashicorp/terraform-plugin-"); err != nil || got != want {
			t.Errorf("%s links the plugin framework: %t, want %t (%v)", dir, got, want, err)
		}
	}
}
