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
	for i, entry := range entries {
		id, deny := strings.CutPrefix(entry, "!")
		switch id = strings.TrimSpace(id); {
		case strings.Contains(id, "://"): // and perhaps a login, so it is not quoted
			return a, fmt.Errorf("entry %d has a scheme; write host/owner/name, as in github.com/acme/*", i+1)
		case !strings.Contains(id, "*") && !isRepoID(id):
			return a, fmt.Errorf("%q would match no repository; write host/owner/name, as in github.com/acme/*", entry)
		}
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
