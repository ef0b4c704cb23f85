// Package plan is the one typed reading of a Terraform plan's JSON. What it
// returns is fit to be stored and shown: it holds no variable, nothing that
// Terraform marks sensitive, and no secret that the caller knows of.
package plan

// Plan is what a plan would do. Its strings are a team's text: escape them.
type Plan struct {
	Counts Counts `json:"counts"`
	// Resources holds those that the plan touches, in the order of Actions.
	Resources []Resource `json:"resources,omitempty"`
	Outputs   []Output   `json:"outputs,omitempty"`
	// Drift holds what was changed or destroyed outside Terraform.
	Drift []Resource `json:"drift,omitempty"`
	// Effects are for comparing plans. They depend on secrets, and so are left out of the JSON.
	Effects Effects `json:"-"`
	// Hidden holds the sensitive values that were masked wherever they appear,
	// for the caller to mask in other text. They are in clear. Unsought counts
	// those that were too many, and were masked only where they are a whole value.
	Hidden   []string `json:"-"`
	Unsought int      `json:"-"`
}

// Action is what happens to a resource or an output.
type Action string

// The actions. Move and Import are those of a resource to which nothing else happens.
const (
	Destroy Action = "destroy"
	Replace Action = "replace"
	Forget  Action = "forget"
	Change  Action = "change"
	Add     Action = "add"
	Import  Action = "import"
	Move    Action = "move"
	LookUp  Action = "read"   // a data source, read during the apply
	Invoke  Action = "invoke" // an `action` block, run during the apply
)

// Actions lists the actions, a resource's gravest first.
func Actions() []Action {
	return []Action{Destroy, Replace, Forget, Change, Add, Import, Move, LookUp, Invoke}
}

// Counts counts each resource under its action, so a replacement is neither an
// addition nor a destruction. One that is also moved or imported counts there too.
type Counts struct {
	Add     int `json:"add"`
	Change  int `json:"change"`
	Replace int `json:"replace"`
	Destroy int `json:"destroy"`
	Move    int `json:"move"`
	Import  int `json:"import"`
	Forget  int `json:"forget"`
	Read    int `json:"read"`
	Invoke  int `json:"invoke"`
}

// Resource is one instance of a resource or a data source, or one invocation of an action.
type Resource struct {
	// Address need not be unique: a deposed object shares its successor's, and
	// two keys may have one mask.
	Address string `json:"address"`
	Type    string `json:"type"`
	Module  string `json:"module,omitempty"` // "" is the root module
	Action  Action `json:"action"`
	// PreviousAddress is set if it moves, and ImportID if it is imported.
	PreviousAddress string `json:"previous_address,omitempty"`
	ImportID        string `json:"import_id,omitempty"`
	// Order is set for a replacement, unless it was stored without one.
	Order Order `json:"order,omitempty"`
	// Reason says why, in words that can follow "because". It may be empty.
	Reason string `json:"reason,omitempty"`
	Diff
	// DependsOn holds addresses of other Resources, at most MaxDependencies.
	// Terraform's JSON has no locals, so for a new resource it lacks those
	// that are reached only through one.
	DependsOn []string `json:"depends_on,omitempty"`
}

// Order is how a replacement goes.
type Order string

// The orders.
const (
	CreateFirst  Order = "create_first"
	DestroyFirst Order = "destroy_first"
	KeepOld      Order = "keep_old" // the old object is forgotten, and not destroyed
)

// Output is an output of the root module. Its paths start with its name.
type Output struct {
	Name   string `json:"name"`
	Action Action `json:"action"`
	Diff
}

// Diff lists the attributes that differ.
type Diff struct {
	Attributes []Attribute `json:"attributes,omitempty"`
	// Omitted counts those that are past MaxAttributes or MaxText.
	Omitted int `json:"omitted,omitempty"`
}

// Attribute is one value that differs.
type Attribute struct {
	Path string `json:"path"` // such as rule[0].tags["a b"]
	// Before and After are for display: a string is in quotes, but keeps its
	// line breaks, and "…" marks a cut. They are empty for a value that is
	// null, absent, sensitive or unknown, and for one that is in Runs.
	Before            string `json:"before,omitempty"`
	After             string `json:"after,omitempty"`
	Unknown           bool   `json:"unknown,omitempty"` // until it is applied
	Sensitive         bool   `json:"sensitive,omitempty"`
	ForcesReplacement bool   `json:"forces_replacement,omitempty"`
	// Runs compare JSON by its structure, and other long text by line.
	Runs []Run `json:"runs,omitempty"`
	// Note says, in sentences, what the values do not show.
	Note string `json:"note,omitempty"`
}

// Run is consecutive lines of a comparison that have one Sign.
type Run struct {
	Sign  Sign     `json:"sign,omitempty"`
	Lines []string `json:"lines"`
	// Skipped counts unchanged lines that are left out of the middle of Lines.
	Skipped int `json:"skipped,omitempty"`
}

// Sign says which of two values has a line.
type Sign string

// The signs.
const (
	Same    Sign = ""
	Removed Sign = "-"
	Added   Sign = "+"
)

// JSON past one of these limits is refused.
const (
	MaxSize   = 256 << 20 // bytes
	MaxValues = 16 << 20
	MaxDepth  = 200
)

// What is past one of these limits is left out.
const (
	MaxLength       = 4 << 10   // bytes of a line, a path or an address
	MaxListing      = 256 << 10 // bytes of one attribute's Runs
	MaxAttributes   = 500       // of a resource or an output
	MaxText         = 32 << 20  // bytes of all attributes together
	MaxDependencies = 25        // of a resource
)
