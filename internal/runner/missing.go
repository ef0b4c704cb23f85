package runner

import (
	"fmt"
	"strings"

	"github.com/sluice-tf/sluice/internal/prose"
)

// Missing implements [Source].
func (c *Clone) Missing(workspace string) (warnings []string) {
	c.mu.Lock()
	tree := c.trees[workspace]
	c.mu.Unlock()
	pointers, submodules := c.checkout.Missing(tree, c.revision.Commit)
	if len(pointers) > 0 {
		warnings = append(warnings, "This ran with Git LFS pointers in place of the content of "+firstFew(pointers)+
			". If the project reads any, the plan is wrong. The server needs `--checkout-lfs`.")
	}
	if len(submodules) == 0 {
		return warnings
	}
	remedy := "The server needs `--checkout-submodules`."
	switch {
	case c.spec.Submodules && c.spec.Pull.Fork:
		remedy = "A pull request from a fork gets none of `module_repos`."
	case c.spec.Submodules:
		remedy = "The server fetches only from its own forge, and what `module_repos` grants."
	}
	return append(warnings, "This ran with empty submodules: "+firstFew(submodules)+". If the project reads any, the plan is wrong. "+remedy)
}

// firstFew lists the first paths as Markdown code, and counts the rest.
func firstFew(paths []string) string {
	oneLine := strings.NewReplacer("`", "'", "\n", " ", "\r", " ")
	words := make([]string, len(paths))
	for i, path := range paths {
		words[i] = fmt.Sprintf("%.200s", oneLine.Replace(path))
	}
	return prose.List(words, 3)
}
