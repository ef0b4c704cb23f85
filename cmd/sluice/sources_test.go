package main

import (
	"log/slog"
	"net/http"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-tf/sluice/internal/metrics"
)

func TestPrecedence(t *testing.T) {
	inDirectory(t, map[string]string{"server.yaml": "port: 4\nrepo-allowlist: [h/file/a, h/file/b]"})
	var (
		flags    = []string{"--port=1", "--repo-allowlist=h/flag/a,h/flag/b"}
		own      = []string{"SLUICE_PORT=2", "SLUICE_REPO_ALLOWLIST=h/sluice/a, h/sluice/b"}
		atlantis = []string{"ATLANTIS_PORT=3", "ATLANTIS_REPO_ALLOWLIST=h/atlantis/a,\nh/atlantis/b\n"}
		file     = []string{"ATLANTIS_CONFIG=server.yaml"}
	)
	for _, tt := range []struct {
		winner        string
		environ, args []string
		port          int
	}{
		{"flag", slices.Concat(own, atlantis, file), flags, 1},
		{"sluice", slices.Concat(own, atlantis, file), nil, 2},
		{"atlantis", slices.Concat(atlantis, file, []string{"SLUICE_PORT="}), nil, 3},
		{"file", file, nil, 4},
		{"file", []string{"ATLANTIS_PORT=tcp://10.0.0.1:80"}, []string{"--config=server.yaml"}, 4},
		{"", nil, nil, 4141},
	} {
		var allowlist []string
		if tt.winner != "" {
			allowlist = []string{"h/" + tt.winner + "/a", "h/" + tt.winner + "/b"}
		}
		s, _, err := loaded(tt.environ, tt.args...)
		if err != nil || s.port != tt.port || !slices.Equal(s.allowlist, allowlist) {
			t.Errorf("%v %v: got %d, %q, %v; want %d, %q", tt.environ, tt.args, s.port, s.allowlist, err, tt.port, allowlist)
		}
	}
}

func TestValuesReadAsMeant(t *testing.T) {
	distribution := func(s *settings) any { return string(s.tool.Distribution) }
	for _, tt := range []struct {
		file, variable, arg string
		got                 func(*settings) any
		want                any
	}{
		{file: "default-tf-version: 1.10", got: func(s *settings) any { return s.tool.Version }, want: "1.10"},
		{file: "gh-webhook-secret: 007", got: func(s *settings) any { return s.credentials()[0].Value }, want: "007"},
		{file: "api-secret: a,b", got: func(s *settings) any { return s.apiSecret }, want: "a,b"},
		{file: "automerge: yes", got: func(s *settings) any { return s.commands.Automerge.On }, want: true},
		{file: "tf-download: Off", got: func(s *settings) any { return s.install.Download }, want: false},
		{file: "tf-download: true", arg: "--tf-download=false", got: func(s *settings) any { return s.install.Download }, want: false},
		{file: "checkout-strategy: merge", got: func(s *settings) any { return s.commands.Running.MergeBase }, want: true},
		{file: "blocked-extra-args: []", got: func(s *settings) any { return len(s.commands.Grammar.BlockedArgs) }, want: 0},
		{file: "tf-distribution: opentofu", got: distribution, want: "opentofu"},
		{file: "tf-distribution: terraform", arg: "--default-tf-distribution=opentofu", got: distribution, want: "opentofu"},
		{file: "webhooks: [{event: apply, kind: slack, channel: ops, branch-regex: ^main$}]", got: func(s *settings) any { return s.notifier.Webhooks[0].BranchRegex.String() }, want: "^main$"},
		{variable: "SLUICE_GH_TOKEN=abc\n", got: func(s *settings) any { return s.credentials()[0].Value }, want: "abc"},
		{variable: "HOME=/home/sluice", got: func(s *settings) any { return s.store.Dir }, want: "/home/sluice/.atlantis"},
		{arg: `--webhook-http-headers={"x-a": "1", "X-B": ["2", "3"]}`, got: func(s *settings) any { return s.notifier.Headers }, want: http.Header{"X-A": {"1"}, "X-B": {"2", "3"}}},
	} {
		inDirectory(t, map[string]string{"server.yaml": tt.file})
		s, _, err := loaded([]string{tt.variable}, "--config=server.yaml", tt.arg)
		if err != nil {
			t.Errorf("%s%s%s: %v", tt.file, tt.variable, tt.arg, err)
		} else if diff := cmp.Diff(tt.want, tt.got(s)); diff != "" {
			t.Errorf("%s%s%s (-want +got):\n%s", tt.file, tt.variable, tt.arg, diff)
		}
	}
}

func TestServerRefusesToStart(t *testing.T) {
	const canary = "c4nary-s3cret"
	for _, tt := range []struct{ without, arg, variable, config, repos, want string }{
		{without: "GH_WEBHOOK_SECRET", want: "--gh-webhook-secret is required"},
		{arg: "--gitea-token=" + canary, want: "--gitea-webhook-secret is required"},
		{arg: "--gitlab-token=" + canary, want: "--gitlab-webhook-secret is required"},
		{without: "REPO_ALLOWLIST", want: "--repo-allowlist is required"},
		{without: "GH_", want: "a forge is required"},
		{without: "GH_TOKEN", want: "--gh-token"},
		{config: "webhooks: [{event: apply, kind: slack, channel: ops}]", want: "--slack-token is required"},

		{repos: "repos:\n- id: /.*/\n  aply_requirements: []", want: `repos.yaml:3: repos[0].aply_requirements: unknown key; did you mean "apply_requirements"?`},
		{repos: "# nothing", want: "repos.yaml: the file is empty"},
		{repos: "repos: []", arg: "--repo-config-json={}", want: "not both"},
		{arg: "--repo-config=absent.yaml", want: "--repo-config: open absent.yaml"},
		{arg: `--repo-config-json={"repos":[{}]}`, want: `--repo-config-json:1: repos[0]: the key "id" is missing`},

		{config: "port: 1\ngh-tokn: " + canary, want: `server.yaml:2: gh-tokn: unknown key; did you mean "gh-token"?`},
		{config: "{api-secret:" + canary + "}", want: "server.yaml:1: api-secret:...: unknown key"},
		{config: "port: 1\napi-secret: *" + canary, want: "server.yaml:2: YAML reads a leading * as an alias"},
		{config: "api-secret: !" + canary, want: "server.yaml:1: api-secret: YAML reads a leading ! as a tag"},
		{config: "api-secret: {" + canary + "}", want: "server.yaml:1: api-secret: expected one value"},
		{config: "api-secret: [a, " + canary + "]", want: "server.yaml:1: api-secret: expected one value, not a list"},
		{config: "port: 1\napi-secret: '" + canary, want: "server.yaml:2: invalid YAML"},
		{config: "webhooks: [{event: apply, kind: http, url: hooks.example/" + canary + "}]", want: "server.yaml:1: webhooks[0]: an http webhook needs a `url`"},

		{variable: "ATLANTIS_GH_APP_ID=" + canary, want: "ATLANTIS_GH_APP_ID: expected a value of the type int64"},
		{variable: "SLUICE_BITBUCKET_TOKEN=" + canary, want: "--bitbucket-webhook-secret is required"},
		{arg: "--gh-tokn=" + canary, want: `did you mean "--gh-token"?`},
		{arg: "-gh-token=" + canary, want: `did you mean "--gh-token"?`},
		{arg: "---gh-token=" + canary, want: `did you mean "--gh-token"?`},
		{arg: "--webhook-http-headers=Authorization: " + canary, want: "--webhook-http-headers: expected a JSON object"},
		{arg: "--repo-allowlist=https://bot:" + canary + "@github.com/acme/*", want: "--repo-allowlist: entry 1 has a scheme"},
		{arg: "--gh-app-key=" + canary, config: "gh-app-key-file: key.pem", want: "not both"},
		{arg: "--gh-team-allowlist=platform", want: "--gh-team-allowlist: \"platform\" is not team:command"},
		{arg: "--allow-commands=plan,aply", want: `--allow-commands: "aply" is not one of`},
		{arg: "--sandbox=on", want: "auto, required, off"},
		{arg: "--checkout-strategy=rebase", want: "use branch or merge"},
		{arg: "--default-tf-version=~> 1.9", want: "--default-tf-version: give an exact version"},
		{arg: "--workers=0", want: "--workers: give a number from 1"},
		{arg: "--retention=-1h", want: "--retention: give a time that is not negative"},
		{arg: "--ssl-key-file=key.pem", want: "--ssl-cert-file: give it together"},
	} {
		t.Run(tt.want, func(t *testing.T) {
			inDirectory(t, map[string]string{"server.yaml": tt.config, "repos.yaml": tt.repos})
			environ := slices.DeleteFunc([]string{
				"SLUICE_LISTEN_HOST=127.0.0.1", "SLUICE_GH_HOSTNAME=127.0.0.1:1", "SLUICE_REPO_ALLOWLIST=*",
				"SLUICE_GH_USER=bot", "SLUICE_GH_TOKEN=" + canary, "SLUICE_GH_WEBHOOK_SECRET=" + canary, tt.variable,
			}, func(v string) bool { return tt.without != "" && strings.HasPrefix(v, "SLUICE_"+tt.without) })
			if tt.repos != "" {
				environ = append(environ, "SLUICE_REPO_CONFIG=repos.yaml")
			}
			said, ok := sluice(t, environ, trimmed([]string{"server", "--config=server.yaml", tt.arg})...)
			if wantSaid(t, said, tt.want); ok || strings.Contains(said, canary) {
				t.Errorf("started, or told the secret: %s", said)
			}
		})
	}
}

func TestAtlantisDefaultsAskForNothing(t *testing.T) {
	_, warnings, err := loaded(nil, "--bitbucket-base-url=https://api.bitbucket.org", "--azuredevops-hostname=dev.azure.com",
		"--locking-db-type=boltdb", "--language=en", "--enable-policy-checks=false")
	if err != nil || len(warnings) > 0 {
		t.Errorf("got %v, %v", warnings, err)
	}
}

func TestOneForgesTeamListLeavesNoOtherOpen(t *testing.T) {
	s, _, err := loaded(nil, "--gitlab-group-allowlist=ops:apply", "--gitea-user=bot", "--gitea-token=t", "--gitea-webhook-secret=s", "--gitea-base-url=http://127.0.0.1:1")
	if err != nil {
		t.Fatal(err)
	}
	if hosts, err := s.hosts(metrics.New("", slog.New(slog.DiscardHandler))); err != nil || len(hosts) != 1 || len(hosts[0].Teams) != 1 {
		t.Errorf("got %+v, %v; want Gitea held to the one rule", hosts, err)
	}
}

func TestStrayArgumentIsNotQuoted(t *testing.T) {
	said, ok := sluice(t, nil, "server", "--gh-token=", "hidden-token")
	if ok || strings.Contains(said, "hidden") || !strings.Contains(said, "--name=value") {
		t.Errorf("it said %q", said)
	}
}

func TestMisspeltVariableIsAWarning(t *testing.T) {
	_, warnings, err := loaded([]string{"ATLANTIS_GH_TEAM_ALOWLIST=a:plan", "ATLANTIS_SERVICE_HOST=x", "SLUICE_GH_USER=bot"})
	if err != nil || len(warnings) != 1 || !strings.Contains(warnings[0].Error(), `did you mean "ATLANTIS_GH_TEAM_ALLOWLIST"`) {
		t.Errorf("got %q, %v", warnings, err)
	}
}
