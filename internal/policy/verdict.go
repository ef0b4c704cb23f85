package policy

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// Verdict is the outcome of one plan's check. It is stored with the plan, and
// its text is masked. The zero Verdict is that of a plan that was not checked.
type Verdict struct {
	Basis  Basis    `json:"basis,omitzero"`
	Exempt bool     `json:"exempt,omitempty"` // the project has no policy checks
	Error  string   `json:"error,omitempty"`  // why the check came to no end; nobody can approve that
	Output string   `json:"output,omitempty"` // of the steps that are no set's
	Sets   []Result `json:"sets,omitempty"`
}

// Result is how a plan fared in one set.
type Result struct {
	Name      string     `json:"name"`
	Output    string     `json:"output"`
	Passed    bool       `json:"passed"`
	Required  int        `json:"required"` // approvals, if it failed
	Approvals []Approval `json:"approvals,omitempty"`
	Items     []string   `json:"items,omitempty"` // digests of what a sticky set found
}

// Approval is an owner's consent to a failure.
type Approval struct {
	User  string   `json:"user"`
	Items []string `json:"items,omitempty"` // the Result's at the time
}

// Cleared reports whether the set passed or has its approvals.
func (r Result) Cleared() bool { return r.Passed || len(r.Approvals) >= max(r.Required, 1) }

// Decode reads a stored Verdict. One that is missing or damaged is the zero one.
func Decode(data []byte) (v Verdict) {
	if json.Unmarshal(data, &v) != nil {
		return Verdict{}
	}
	return v
}

// Encode returns the Verdict as it is stored.
func (v Verdict) Encode() []byte {
	data, _ := json.Marshal(v) // strings and numbers always encode
	return data
}

// Checked reports whether a check was run, with whatever end.
func (v Verdict) Checked() bool { return v.Basis != Basis{} }

// ErrUnapproved is an obstacle that owners can lift. A new plan may lift any.
var ErrUnapproved = errors.New("the plan fails policies")

// Obstacle says what the check holds against the plan, or nil.
func (v Verdict) Obstacle() error {
	switch {
	case !v.Checked():
		return errors.New("the plan was made without a policy check")
	case v.Error != "":
		return fmt.Errorf("the policies could not be checked: %s", v.Error)
	}
	var open []string
	for _, r := range v.Sets {
		if !r.Cleared() {
			open = append(open, fmt.Sprintf("`%s` has %d of %d approvals", r.Name, len(r.Approvals), r.Required))
		}
	}
	if len(open) > 0 {
		return fmt.Errorf("%w: %s", ErrUnapproved, strings.Join(open, ", "))
	}
	return nil
}

// Failure is the Obstacle of a plan that was checked, and nil for any other.
func (v Verdict) Failure() error {
	if !v.Checked() {
		return nil
	}
	return v.Obstacle()
}

var errChanged = errors.New("the policies have changed since the plan was checked")

// Admit says why the plan may not be applied under the Basis of now, or nil.
func (v Verdict) Admit(now Basis) error {
	if v.Checked() && v.Basis != now {
		return errChanged
	}
	return v.Obstacle()
}

// Finding is what one run of conftest, or one custom check, made of a plan.
type Finding struct {
	Set    string // "" for a custom check: the Nth of those is the Nth set's
	Failed bool
	Output string // masked
	// Raw is the output before masking. A team chooses what is masked, so
	// only this can tell one violation from another. It is "" if it was too long to keep.
	Raw string
}

// ReportsFailure reports whether output is conftest's for a plan that fails.
func ReportsFailure(output string) bool {
	return regexp.MustCompile(`(?m)^FAIL|[1-9]\d* failure|failures": ?\[\s*[^\s\]]`).MatchString(output)
}

// Results gives each set its findings. A set that has none is an error.
func (c Config) Results(findings []Finding) ([]Result, error) {
	if len(c.Sets)+len(findings) == 0 {
		return nil, nil
	}
	sets, bySet, custom := c.all(), map[string][]Finding{}, 0
	for _, f := range findings {
		if f.Set == "" {
			f.Set = sets[min(custom, len(sets)-1)].Name
			custom++
		}
		bySet[f.Set] = append(bySet[f.Set], f)
	}
	var results []Result
	for _, s := range sets {
		if len(bySet[s.Name]) == 0 {
			return results, fmt.Errorf("nothing checked the set `%s`; the stage needs a `policy_check` step or, with `custom_policy_check`, a `run` step that prints for each set", s.Name)
		}
		results = append(results, s.result(bySet[s.Name]))
	}
	return results, nil
}

func (s Set) result(findings []Finding) Result {
	r := Result{Name: s.Name, Passed: true, Required: s.ApproveCount}
	item, itemised := regexp.MustCompile(s.ItemRegex), s.Sticky
	for _, f := range findings {
		r.Output = strings.Trim(r.Output+"\n"+f.Output, "\n")
		if !f.Failed {
			continue
		}
		matches := item.FindAllString(f.Raw, -1)
		r.Passed, itemised = false, itemised && len(matches) > 0
		for _, match := range matches {
			r.Items = append(r.Items, digest(match))
		}
	}
	if r.Items = slices.Compact(slices.Sorted(slices.Values(r.Items))); !itemised {
		r.Items = nil
	}
	return r
}

// SetResult is a Result in the shape of Atlantis's API and $POLICYCHECKFILE.
type SetResult struct {
	PolicySetName, PolicyOutput string
	Passed                      bool
	ReqApprovalCount            int
	Approvals                   []struct{ Approver string }
	ReqApprovals, CurApprovals  int // as older versions have them
}

// Published returns results as tools expect them.
func Published(results []Result) []SetResult {
	published := make([]SetResult, len(results))
	for i, r := range results {
		published[i] = SetResult{r.Name, r.Output, r.Passed, r.Required, nil, r.Required, len(r.Approvals)}
		for _, a := range r.Approvals {
			published[i].Approvals = append(published[i].Approvals, struct{ Approver string }{a.User})
		}
	}
	return published
}
