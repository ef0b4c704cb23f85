// Package policy decides whether a plan may be applied: what the server's
// policy sets are, what a check found, and who has approved it all the same.
// Whatever is unknown or out of date counts against the plan.
package policy

import (
	"cmp"
	"fmt"
	"path/filepath"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"

	"github.com/sluice-tf/sluice/internal/schema"
)

// Config is the `policies` block of repos.yaml.
type Config struct {
	schema.Origin
	approval
	ConftestVersion string `yaml:"conftest_version"`
	Sets            []Set  `yaml:"policy_sets"`
}

// Set is some policies that pass, fail and are approved together.
type Set struct {
	schema.Origin
	approval
	Name               string `yaml:"name,required"`
	Path               string `yaml:"path"` // absolute, once checked; "" if only a custom check can test the set
	Source             string `yaml:"source" enum:"local"`
	PreventSelfApprove bool   `yaml:"prevent_self_approve"`

	relative bool
}

// approval holds the keys that a set inherits from the block.
type approval struct {
	Owners       Owners `yaml:"owners"`
	ApproveCount int    `yaml:"approve_count"`
	Sticky       bool   `yaml:"sticky_policy_approvals"`
	ItemRegex    string `yaml:"policy_item_regex"`
}

// Owners may approve a plan that fails a set.
type Owners struct {
	Users []string `yaml:"users"`
	Teams []string `yaml:"teams"`
}

func (a approval) check(in schema.Origin) error {
	if in.Has("approve_count") && a.ApproveCount < 1 {
		return in.At("approve_count").Errorf("give 1 or more")
	}
	if _, err := regexp.Compile(a.ItemRegex); err != nil {
		return in.At("policy_item_regex").Errorf("%w; the syntax is RE2", err)
	}
	return nil
}

// Check validates the set. A relative path is taken from the server's working
// directory, since one in the checkout would let a team write its own policies.
func (s *Set) Check() (err error) {
	switch {
	case s.Name == "":
		return s.At("name").Errorf("give the set a `name`")
	case s.Has("path") && s.Path == "":
		return s.At("path").Errorf("give the set a `path`, or leave the key out if a custom check tests it")
	case s.Path != "":
		s.relative = !filepath.IsAbs(s.Path)
		if s.Path, err = filepath.Abs(s.Path); err != nil {
			return err
		}
	}
	return s.check(s.Origin)
}

// Check validates the block, and hands its defaults down to the sets.
func (c *Config) Check() error {
	if _, err := version.NewVersion(c.ConftestVersion); c.Has("conftest_version") && err != nil {
		return c.At("conftest_version").Errorf("give an exact version such as 0.68.0")
	}
	for i, s := range c.Sets {
		if slices.ContainsFunc(c.Sets[:i], func(earlier Set) bool { return earlier.Name == s.Name }) {
			return s.At("name").Errorf("an earlier set has this name; make them differ")
		}
		c.Sets[i] = c.inherit(s)
	}
	return c.check(c.Origin)
}

func (c Config) inherit(s Set) Set {
	s.Owners = Owners{slices.Concat(c.Owners.Users, s.Owners.Users), slices.Concat(c.Owners.Teams, s.Owners.Teams)}
	s.ApproveCount = cmp.Or(s.ApproveCount, c.ApproveCount, 1)
	s.ItemRegex = cmp.Or(s.ItemRegex, c.ItemRegex, `(?s).+`)
	if !s.Has("sticky_policy_approvals") {
		s.Sticky = c.Sticky
	}
	return s
}

// all returns the sets or, if there is none, the one that a custom check stands for.
func (c Config) all() []Set {
	if len(c.Sets) == 0 {
		return []Set{c.inherit(Set{Name: "Custom"})}
	}
	return c.Sets
}

// NeedsConftest reports whether any set has policies for conftest to read, or a
// version is named, which a custom check may run.
func (c Config) NeedsConftest() bool {
	return slices.ContainsFunc(c.Sets, func(s Set) bool { return s.Path != "" || c.ConftestVersion != "" })
}

// Teams returns every team that owns a set.
func (c Config) Teams() (teams []string) {
	for _, s := range c.all() {
		teams = append(teams, s.Owners.Teams...)
	}
	return slices.Compact(slices.Sorted(slices.Values(teams)))
}

// CheckName says why a name is not that of a set.
func (c Config) CheckName(name string) error {
	var names []string
	for _, s := range c.all() {
		names = append(names, s.Name)
	}
	if slices.Contains(names, name) {
		return nil
	}
	return fmt.Errorf("there is no policy set `%s`; %s", name, schema.Suggest(name, names))
}

// Review returns the likely slips, and where Atlantis would act otherwise.
func (c Config) Review() (warnings, differences []error) {
	for _, s := range c.Sets {
		if s.relative {
			differences = append(differences, s.At("path").Errorf("this is read as %s, and not as a directory of the checkout", s.Path))
		}
		if len(s.Owners.Teams) == 0 && len(s.Owners.Users) < s.ApproveCount {
			warnings = append(warnings, s.At("owners").Errorf("the set has fewer owners than `approve_count`, so a plan that fails it can never be approved"))
		}
	}
	return warnings, differences
}

func containsFold(names []string, name string) bool {
	return slices.ContainsFunc(names, func(n string) bool { return strings.EqualFold(n, name) })
}
