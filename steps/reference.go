package steps

import (
	"fmt"
	"path"
	"regexp"
	"strings"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/sluice-tf/sluice/internal/worktree"
)

// Limits on a reference file.
const (
	maxReferenceFile = 64 << 10
	maxReferences    = 20
)

// reference is one line of a reference file.
type reference struct {
	place string // its file and line, for a message
	text  string
}

// readReferences reads the nearest file of the name, in any letter case, from
// dir up to the root. No such file is no error.
func readReferences(tree *worktree.Tree, dir, name string) ([]reference, error) {
	file, err := nearest(tree, dir, name)
	if file == "" {
		return nil, err
	}
	data, err := tree.ReadFile(file, maxReferenceFile)
	if err != nil {
		return nil, err
	}
	text, _, err := transform.String(unicode.BOMOverride(transform.Nop), string(data))
	if err != nil {
		return nil, fmt.Errorf("`%s` is not text; save it as UTF-8", file)
	}
	var refs []reference
	for i, line := range regexp.MustCompile(`\r\n?|\n`).Split(text, -1) {
		if at := strings.IndexByte(line, '#'); at == 0 || at > 0 && strings.ContainsRune(" \t", rune(line[at-1])) {
			line = line[:at]
		}
		if line = strings.TrimSpace(strings.Trim(strings.TrimSpace(line), `"'“”‘’`)); line != "" {
			refs = append(refs, reference{fmt.Sprintf("`%s`, line %d", file, i+1), line})
		}
	}
	if len(refs) > maxReferences {
		return nil, fmt.Errorf("`%s` has over %d references; keep one line for each vault that the project uses", file, maxReferences)
	}
	return refs, nil
}

func nearest(tree *worktree.Tree, dir, name string) (string, error) {
	for ; ; dir = path.Dir(dir) {
		entries, err := tree.ReadDir(dir)
		if err != nil {
			return "", err
		}
		var found []string
		for _, e := range entries {
			if strings.EqualFold(e.Name(), name) {
				found = append(found, path.Join(dir, e.Name()))
			}
		}
		switch {
		case len(found) > 1:
			return "", fmt.Errorf("both `%s` and `%s` exist; keep one", found[0], found[1])
		case len(found) == 1:
			return found[0], nil
		case dir == ".":
			return "", nil
		}
	}
}
