package forgetest

import "testing"

func TestGitCommit(t *testing.T) {
	git, err := InitGit(t.TempDir())
	check(t, err)
	_, err = git.Commit("refs/heads/main", Files{"kept": "1", "gone": "2"})
	check(t, err)
	commit, err := git.Commit("refs/heads/topic", Files{"gone": Delete, "link": Symlink("../x"), "run": "#!/bin/sh\n", `a "b"/c`: ""})
	check(t, err)
	tree, err := git.Run("ls-tree", "-r", "--format=%(objectmode) %(objectsize) %(path)", commit)
	check(t, err)
	equal(t, "tree", tree, `100644 0 "a \"b\"/c"`+"\n100644 1 kept\n120000 4 link\n100755 10 run")
	equal(t, "branch", git.Resolve("missing", "topic"), commit)
}
