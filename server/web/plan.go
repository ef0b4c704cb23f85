package web

import (
	"cmp"
	"net/url"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/sluice-tf/sluice/internal/plan"
)

const (
	changesPerPage = 100
	// A change shows this much of its diff beside others, and all of it alone.
	listedAttributes, listedBytes = 50, 32 << 10
	// unfoldedChanges is how few changes a page must have for their diffs to be open.
	unfoldedChanges = 8
)

// kind is a heading in a plan: an action, the outputs, or the drift.
type kind struct {
	Name, Title, Sign string
	Count             int
}

func kinds() []kind {
	return []kind{
		{Name: string(plan.Destroy), Title: "Destroy", Sign: "−"},
		{Name: string(plan.Replace), Title: "Replace", Sign: "±"},
		{Name: string(plan.Forget), Title: "Forget", Sign: "·"},
		{Name: string(plan.Change), Title: "Change", Sign: "~"},
		{Name: string(plan.Add), Title: "Add", Sign: "+"},
		{Name: string(plan.Import), Title: "Import", Sign: "↓"},
		{Name: string(plan.Move), Title: "Move", Sign: "→"},
		{Name: string(plan.LookUp), Title: "Read", Sign: "←"},
		{Name: string(plan.Invoke), Title: "Invoke", Sign: "!"},
		{Name: "outputs", Title: "Outputs"},
		{Name: "drift", Title: "Changed outside Terraform"},
	}
}

func kindNamed(name string) kind {
	for _, k := range kinds() {
		if k.Name == name {
			return k
		}
	}
	return kind{Name: name, Title: name}
}

// change is a resource or an output in a plan's list.
type change struct {
	plan.Resource
	Number int // counted from 1, whatever the filter
	kind   string
	Rest   int // attributes that only its own page shows
}

// Sign is Terraform's own for a replacement whose order is known.
func (c change) Sign() string {
	return cmp.Or(map[plan.Order]string{plan.CreateFirst: "+/−", plan.DestroyFirst: "−/+"}[c.Order], kindNamed(string(c.Action)).Sign)
}

// Sequence says how a replacement goes, or returns "".
func (c change) Sequence() string {
	return map[plan.Order]string{plan.CreateFirst: "creates first", plan.DestroyFirst: "destroys first", plan.KeepOld: "keeps the old object"}[c.Order]
}

func changesOf(p *plan.Plan) (all []change) {
	add := func(kind string, r plan.Resource) {
		all = append(all, change{Resource: r, Number: len(all) + 1, kind: kind})
	}
	for _, r := range p.Resources {
		add(string(r.Action), r)
	}
	for _, o := range p.Outputs {
		add("outputs", plan.Resource{Address: o.Name, Action: o.Action, Diff: o.Diff})
	}
	for _, r := range p.Drift {
		add("drift", r)
	}
	return all
}

// shortened returns the change as a list shows it.
func (c change) shortened() change {
	size := 0
	for i, a := range c.Attributes {
		if size += attributeSize(a); i == listedAttributes || size > listedBytes {
			c.Attributes, c.Rest = c.Attributes[:i], len(c.Attributes)-i
			break
		}
	}
	return c
}

// planFilter is the query of a job's page.
type planFilter struct {
	Words, Kind  string
	Number, Page int
}

func planFilterOf(query url.Values) planFilter {
	return planFilter{clip(query.Get("q"), plan.MaxLength), query.Get("action"), number[int](query.Get("change")), max(number[int](query.Get("page")), 1)}
}

var instanceKey = regexp.MustCompile(`\[("(\\.|[^"\\])*"|\d+)\]`)

// block returns the address that all instances of a resource share.
func block(address string) string { return instanceKey.ReplaceAllString(address, "") }

func (f planFilter) matches(c change) bool {
	if f.Number != 0 && f.Number != c.Number || f.Kind != "" && f.Kind != c.kind {
		return false
	}
	if f.Words == "" {
		return true
	}
	if exact, ok := strings.CutPrefix(strings.TrimSpace(f.Words), "="); ok {
		exact = strings.TrimSpace(exact)
		return exact == c.Address || exact == block(c.Address)
	}
	names := strings.ToLower(c.Address + " " + block(c.Address))
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(f.Words)), func(word string) bool { return !strings.Contains(names, word) })
}

// planView is one page of a plan's changes that match a filter.
type planView struct {
	Path   string // of the job
	Filter planFilter
	plan.Counts
	Kinds  []kind // those that the plan has, with their counts
	Groups []changeGroup
	Unfold bool

	First, Last, Matched, Total int
	Previous, Next              string // links
	Picture                     *picture
	Since                       *comparison // nil for a project's first plan
}

type changeGroup struct {
	kind    // counts the matches
	Changes []change
}

func newPlanView(p *plan.Plan, path string, f planFilter) *planView {
	all := changesOf(p)
	matched := slices.DeleteFunc(slices.Clone(all), func(c change) bool { return !f.matches(c) })
	page := min(f.Page, (len(matched)-1)/changesPerPage+1)
	v := &planView{
		Path: path, Filter: f, Counts: p.Counts, Matched: len(matched), Total: len(all),
		First: (page-1)*changesPerPage + 1, Last: min(page*changesPerPage, len(matched)),
		Unfold: len(matched) <= unfoldedChanges, Picture: newPicture(all[:len(p.Resources)], f),
	}
	if page > 1 {
		v.Previous = withQuery(path, "q", f.Words, "action", f.Kind, "page", strconv.Itoa(page-1))
	}
	if v.Last < len(matched) {
		v.Next = withQuery(path, "q", f.Words, "action", f.Kind, "page", strconv.Itoa(page+1))
	}
	for _, k := range kinds() {
		group := changeGroup{kind: k}
		for i, c := range matched {
			if c.kind != k.Name {
				continue
			}
			if len(matched) > 1 {
				c = c.shortened()
			}
			if group.Count++; v.First <= i+1 && i < v.Last {
				group.Changes = append(group.Changes, c)
			}
		}
		if len(group.Changes) > 0 {
			v.Groups = append(v.Groups, group)
		}
		for _, c := range all {
			if c.kind == k.Name {
				k.Count++
			}
		}
		if k.Count > 0 {
			v.Kinds = append(v.Kinds, k)
		}
	}
	return v
}
