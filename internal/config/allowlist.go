package config

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/internal/forge"
)

// Allowlist is --repo-allowlist: the repositories that the server serves.
type Allowlist struct {
	allow, deny []*regexp.Regexp
}

// ParseAllowlist reads repository ids in any letter case. A * stands for any
// text, and a leading ! excludes.
func ParseAllowlist(entries []string) (Allowlist, error) {
	var a Allowlist
	for _, entry := range entries {
		if strings.Contains(entry, "://") {
			return a, fmt.Errorf("%q has a scheme; write host/owner/name, as in github.com/acme/*", entry)
		}
		id, deny := strings.CutPrefix(entry, "!")
		re := regexp.MustCompile("(?i)^" + strings.ReplaceAll(regexp.QuoteMeta(strings.ToValidUTF8(id, "")), `\*`, ".*") + "$")
		if deny {
			a.deny = append(a.deny, re)
		} else {
			a.allow = append(a.allow, re)
		}
	}
	if len(a.allow) == 0 {
		return a, errors.New("name the repositories to serve, as in 'github.com/acme/*'")
	}
	return a, nil
}

// Allows reports whether the server serves a repository.
func (a Allowlist) Allows(repo forge.Repo) bool {
	matches := func(re *regexp.Regexp) bool { return slices.ContainsFunc(repo.Spellings(), re.MatchString) }
	return slices.ContainsFunc(a.allow, matches) && !slices.ContainsFunc(a.deny, matches)
}
