package forgetest

import (
	"bytes"
	"fmt"
	"io"
	"maps"
	"os"
	"os/exec"
	"slices"
	"strings"
	"time"
)

// Git is the directory of a bare repository in which a World makes its commits.
type Git string

// InitGit makes an empty bare repository whose default branch is main.
func InitGit(dir string) (Git, error) {
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return "", err
	}
	_, err := Git(dir).Run("init", "--bare", "--template=", "--initial-branch=main")
	return Git(dir), err
}

// GitEnv returns an environment in which git reads no configuration of the
// machine or its user, and uses no proxy.
func GitEnv() []string {
	return []string{
		"PATH=" + os.Getenv("PATH"),
		"GIT_CONFIG_GLOBAL=" + os.DevNull,
		"GIT_CONFIG_NOSYSTEM=1",
		"GIT_TERMINAL_PROMPT=0",
		"GIT_AUTHOR_NAME=" + Author,
		"GIT_AUTHOR_EMAIL=" + Author + "@example.com",
		"GIT_COMMITTER_NAME=" + Author,
		"GIT_COMMITTER_EMAIL=" + Author + "@example.com",
	}
}

// Run runs git in the repository and returns its output without the last newline.
func (g Git) Run(args ...string) (string, error) { return g.run(nil, args...) }

func (g Git) run(stdin io.Reader, args ...string) (string, error) {
	var stderr bytes.Buffer
	cmd := exec.Command("git", append([]string{"--git-dir", string(g)}, args...)...)
	cmd.Env, cmd.Stdin, cmd.Stderr = GitEnv(), stdin, &stderr
	out, err := cmd.Output()
	if err != nil {
		return "", fmt.Errorf("git %s: %w: %s", args[0], err, bytes.TrimSpace(stderr.Bytes()))
	}
	return strings.TrimSuffix(string(out), "\n"), nil
}

// Resolve returns the commit of the first of the revisions that exists, or "".
func (g Git) Resolve(revisions ...string) string {
	for _, rev := range revisions {
		if commit, err := g.Run("rev-parse", "--quiet", "--verify", "--end-of-options", rev+"^{commit}"); err == nil {
			return commit
		}
	}
	return ""
}

// Commit adds a commit to ref, which starts from main if it is new. One
// process writes it however many files there are. A file that starts with
// "#!" is executable.
func (g Git) Commit(ref string, files Files) (commit string, err error) {
	var script bytes.Buffer
	data := func(s string) { fmt.Fprintf(&script, "data %d\n%s\n", len(s), s) }

	fmt.Fprintf(&script, "commit %s\nmark :1\n", ref)
	fmt.Fprintf(&script, "committer %s <%[1]s@example.com> %d +0000\n", Author, time.Now().Unix())
	data("Update " + strings.TrimPrefix(ref, "refs/heads/"))
	if parent := g.Resolve(ref, "refs/heads/main"); parent != "" {
		fmt.Fprintf(&script, "from %s\n", parent)
	}
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	for _, path := range slices.Sorted(maps.Keys(files)) {
		content, mode := files[path], "100644"
		if content == Delete {
			fmt.Fprintf(&script, "D \"%s\"\n", quote(path))
			continue
		}
		if target, ok := strings.CutPrefix(content, Symlink("")); ok {
			content, mode = target, "120000"
		} else if strings.HasPrefix(content, "#!") {
			mode = "100755"
		}
		fmt.Fprintf(&script, "M %s inline \"%s\"\n", mode, quote(path))
		data(content)
	}
	script.WriteString("\nget-mark :1\n")
	return g.run(&script, "fast-import", "--quiet")
}
