package steps

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-tf/sluice/internal/worktree"
	"github.com/sluice-tf/sluice/workflow"
)

// Where conftest, in its own directory, finds $SHOWFILE and the project's files.
const (
	planCopy    = "plan.json"
	projectCopy = "project"
)

// copyInputs copies into dir the plan's JSON, and the project's files that
// match a word such as *.tf. It returns the words as conftest's arguments.
func (p *Project) copyInputs(dir string, words []string, env workflow.Env) (args []string, err error) {
	directory, err := worktree.Open(dir)
	if err != nil {
		return nil, err
	}
	defer directory.Close()
	for i, word := range words {
		var matches []string
		if strings.Contains(word, "*") && !strings.HasPrefix(word, "-") && (i == 0 || words[i-1] != "--ignore") {
			matches = p.glob("", path.Clean(word))
		}
		if len(matches) == 0 {
			args = append(args, builtin{ExtraArgs: []string{word}}.args(env)...)
		}
		for _, name := range matches {
			copied := path.Join(projectCopy, name)
			if err := p.copyFile(path.Join(p.Dir, name), directory, copied); err != nil {
				return nil, err
			}
			args = append(args, copied)
		}
	}
	return args, p.copyFile(p.showFile(), directory, planCopy)
}

// glob returns the files that match a pattern below one of the project's
// directories. Like a shell's, it leaves out hidden ones.
func (p *Project) glob(dir, pattern string) (names []string) {
	first, rest, deeper := strings.Cut(pattern, "/")
	entries, _ := p.Tree.ReadDir(path.Join(p.Dir, dir)) // what is no directory holds no match
	for _, e := range entries {
		switch matches, _ := path.Match(first, e.Name()); {
		case !matches || strings.HasPrefix(e.Name(), "."):
		case deeper:
			names = append(names, p.glob(path.Join(dir, e.Name()), rest)...)
		case !e.IsDir():
			names = append(names, path.Join(dir, e.Name()))
		}
	}
	return names
}

func (p *Project) copyFile(name string, directory *worktree.Tree, copied string) error {
	from, err := p.Tree.Open(name)
	if err != nil {
		return err
	}
	defer from.Close()
	if err := directory.MkdirAll(path.Dir(copied)); err != nil {
		return err
	}
	to, err := directory.Create(copied)
	if err != nil {
		return err
	}
	_, err = io.Copy(to, from)
	return errors.Join(err, to.Close())
}

// policyArgs names the policies of the nth set. With --update, conftest
// downloads into the first directory that is named, so that is one of its own.
func policyArgs(setPath string, n int, args []string) []string {
	own := []string{"-p", setPath}
	if !slices.ContainsFunc(args, func(arg string) bool { return strings.HasPrefix(arg, "--update") || strings.HasPrefix(arg, "-u") }) {
		return own
	}
	if _, err := os.Stat(setPath); errors.Is(err, fs.ErrNotExist) {
		own = nil
	}
	return append([]string{"-p", "pulled-" + strconv.Itoa(n)}, own...)
}
