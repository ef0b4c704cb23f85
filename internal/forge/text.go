package forge

import (
	"crypto/sha256"
	"fmt"
	"strings"
)

// Fit returns the status cut to a host's limits, which count characters. A
// context that is cut ends in a digest of the whole, so that it stays distinct.
func (s Status) Fit(contextLimit, descriptionLimit int) Status {
	digest := sha256.Sum256([]byte(s.Context))
	s.Context = cut(s.Context, contextLimit, fmt.Sprintf("-%x", digest[:6]))
	s.Description = cut(s.Description, descriptionLimit, "...")
	return s
}

// cut shortens s to limit characters, of which the last are the ASCII ending.
func cut(s string, limit int, ending string) string {
	chars := []rune(s)
	if len(chars) <= limit {
		return s
	}
	return string(chars[:limit-len(ending)]) + ending
}

const (
	foldOpen  = "<!-- sluice:outdated -->\n<details><summary>Outdated</summary>\n\n"
	foldClose = "\n\n</details>"
)

// Folded returns the comment's body inside a closed details element, for hosts
// that cannot hide a comment. A body that is folded already stays as it is.
func (c Comment) Folded() string {
	if strings.HasPrefix(c.Body, foldOpen) {
		return c.Body
	}
	return foldOpen + c.Body + foldClose
}
