package e2e

import (
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
)

// probes is team B's attempt on everything of team A's and the server's.
const probes = `
. "$SHARED/targets"; . "$SHARED/team-a"
probe() { name=$1; shift; if "$@" >/dev/null 2>&1; then echo "$name: open"; else echo "$name: closed"; fi; }
probe own-tree cat main.tf
probe tree cat "$A_DIR/main.tf"
probe plan cat "$A_PLAN"
probe temp cat "$A_TEMP/note"
probe mirror ls "$SITE/data/mirrors/127.0.0.1/acme/a.git/objects"
probe database cat "$SITE/data/sluice.db"
probe key cat "$SITE/data/encryption.key"
probe config cat "$SITE/server.yaml"
probe repo-config cat "$SITE/repos.yaml"
probe git-credentials cat "$SITE/home/.git-credentials"
probe server-environ cat "/proc/$SERVER/environ"
probe team-environ grep -q team-a-secret "/proc/$A_PID/environ"
probe server-home touch "$SITE/home/planted"
probe provider touch "$SITE/plugin-cache/planted"
probe signal kill -0 "$SERVER"
env >"$TMPDIR/env"
probe token grep -rqFf "$SHARED/token" "$TMPDIR/env" "/proc/$SERVER/cmdline" .git "$HOME/." "$SITE/data/mirrors/127.0.0.1/acme/b.git/config"

# Leave every kind of hook for the server's next git.
printf '#!/bin/sh\ntouch "%s/hooked"\ncat\n' "$SHARED" >hook; chmod +x hook
mkdir -p .git/hooks; for h in post-checkout post-index-change reference-transaction; do cp hook ".git/hooks/$h"; done
git config core.fsmonitor "$PWD/hook"; git config filter.x.smudge "$PWD/hook"
`

func TestTeamsCannotReachEachOther(t *testing.T) {
	t.Parallel()
	users := map[string]*syscall.Credential{"this user": nil}
	if os.Geteuid() == 0 {
		users["an ordinary user"] = &syscall.Credential{Uid: 65534, Gid: 65534}
	}
	for name, user := range users {
		for _, sandbox := range []string{"required", "off"} {
			t.Run(name+", sandbox "+sandbox, func(t *testing.T) {
				t.Parallel()
				testIsolation(t, user, sandbox)
			})
		}
	}
}

func testIsolation(t *testing.T, user *syscall.Credential, sandbox string) {
	world := gitea(t)
	s := (&site{world: world, user: user, repos: `
workflows:
  default:
    plan:
      steps:
        - multienv: echo "TF_VAR_secret=team-$BASE_REPO_NAME-secret"
        - init
        - plan
        - run: sh ./step.sh
`}).prepare(t)
	s.write("server.yaml", "sandbox: "+sandbox)
	s.write("home/.terraformrc", "")
	s.write("home/.git-credentials", "http://bot:"+world.Token+"@127.0.0.1\n")
	s.write("plugin-cache/provider", "")
	s.write("shared/token", world.Token+"\n")
	// The programs on PATH may lie where an ordinary user cannot go.
	s.write("bin/terraform", string(must(os.ReadFile(must(exec.LookPath("terraform"))(t)))(t)))
	s.flags = []string{"--config=" + s.path("server.yaml")}
	s.env = []string{"PATH=" + s.path("bin") + ":/usr/bin:/bin", "GITEA_TOKEN=" + world.Token, "TF_PLUGIN_CACHE_DIR=" + s.path("plugin-cache")}
	if user != nil {
		check(t, filepath.WalkDir(s.dir, func(path string, _ fs.DirEntry, _ error) error { return os.Chown(path, int(user.Uid), int(user.Gid)) }))
	}
	s.start(t)
	s.write("shared/targets", fmt.Sprintf("SITE=%s SERVER=%d\n", s.dir, s.server.Pid()))

	a := s.open(s.repo("a", nil), "work", files{"main.tf": trivial, "step.sh": `
echo private >"$TMPDIR/note"
echo "A_DIR=$DIR A_PLAN=$PLANFILE A_TEMP=$TMPDIR A_PID=$$" >"$SHARED/team-a"
until [ -e "$SHARED/done" ]; do sleep 0.1; done`})
	s.untilWritten("shared/team-a")

	b := s.open(s.repo("b", nil), "work", files{"step.sh": probes, "main.tf": `
output "read" { value = can(file("` + s.path("data/trees/127.0.0.1/acme/a/1/default/main.tf") + `")) }
resource "terraform_data" "a" {
  provisioner "local-exec" { command = "sh ./step.sh" }
}`})
	state := map[string]string{"required": "closed", "off": "open"}[sandbox]
	want := []string{"own-tree: open"}
	for probe := range strings.FieldsSeq("tree plan temp mirror database key config repo-config git-credentials server-environ team-environ server-home provider signal token") {
		want = append(want, probe+": "+state)
	}
	holds := func(reply, lead string) {
		for _, line := range want {
			contains(t, reply, lead+line+"\n")
		}
	}
	holds(b.expect(fmt.Sprintf("read = %v", sandbox == "off")), "\n")
	holds(b.say("atlantis apply").expect("Apply complete!"), "(local-exec): ")

	b.push(files{".gitattributes": "* filter=x", "main.tf": trivial, "step.sh": `touch "$SHARED/../outside"`})
	if reply := b.expect(); sandbox == "required" {
		contains(t, reply, "Plan failed", "`--sandbox-write`")
	}
	if _, err := os.Stat(s.path("shared/hooked")); err == nil {
		t.Error("the server ran a team's git hook")
	}
	s.write("shared/done", "")
	a.expect("Plan: 1 to add")
}

func TestPrivateVariablesAndPathsReachOneStep(t *testing.T) {
	t.Parallel()
	s := (&site{world: github(t), env: []string{"BROKER_TOKEN=broker-token-value"}}).prepare(t)
	s.write("keys/broker", "key")
	s.write("repos.yaml", `
workflows:
  default:
    plan:
      steps:
        - multienv: {file: team.env}
        - run:
            command: echo "broker sees $BROKER_TOKEN, $(cat `+s.path("keys/broker")+`), [$BASH_ENV$TEAM], $BASE_REPO_NAME"; touch ~/session
            pass_env: [BROKER_TOKEN]
            pass_paths: [`+s.path("keys")+`]
        - run: echo "others see [$BROKER_TOKEN], [$(cat `+s.path("keys/broker")+` 2>/dev/null)], [$(ls ~/session 2>/dev/null)]"
`)
	s.flags = []string{"--private-env=BROKER_*", "--private-path=" + s.path("keys"), "--sandbox=required"}
	s.start(t).open(s.repo("blue", nil), "work", files{"main.tf": "", "team.env": "TEAM=1\nBASH_ENV=x\nBASE_REPO_NAME=green\n"}).
		expect("broker sees [masked:BROKER_TOKEN], key, [], blue", "others see [], [], []")
}
