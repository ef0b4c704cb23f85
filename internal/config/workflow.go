package config

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"maps"
	"slices"

	"github.com/sluice-tf/sluice/internal/schema"
	"github.com/sluice-tf/sluice/steps"
)

const defaultWorkflow = "default"

// Workflow is the steps of each stage.
type Workflow struct {
	schema.Origin
	Setup Stage `yaml:"setup"`
	Plan  Stage `yaml:"plan"`
	Apply Stage `yaml:"apply"`

	PolicyCheck Stage `yaml:"policy_check"`
	Import      Stage `yaml:"import"`
	StateRm     Stage `yaml:"state_rm"`
}

// Stage is a list of steps. One that is left out takes the default steps; an
// empty one runs nothing.
type Stage struct {
	Steps []steps.Spec `yaml:"steps"`
}

func (w Workflow) withDefaults() Workflow {
	if w.Plan.Steps == nil {
		w.Plan.Steps = steps.Builtin("init", "plan")
	}
	if w.Apply.Steps == nil {
		w.Apply.Steps = steps.Builtin("apply")
	}
	return w
}

// Steps returns the steps of the stages that Sluice runs.
func (w Workflow) Steps() []steps.Spec {
	return slices.Concat(w.Setup.Steps, w.Plan.Steps, w.Apply.Steps)
}

// Fingerprint is equal for workflows that do the same. It is stored with plans.
func (w Workflow) Fingerprint() string {
	stages := [][]steps.Spec{append([]steps.Spec{}, w.Setup.Steps...), w.Plan.Steps, w.Apply.Steps}
	data, _ := json.Marshal(stages) // steps hold only strings, numbers and lists
	sum := sha256.Sum256(data)
	return hex.EncodeToString(sum[:16])
}

func inOrder(workflows map[string]Workflow) []Workflow {
	return slices.SortedFunc(maps.Values(workflows), func(a, b Workflow) int { return a.At("").Line - b.At("").Line })
}

func allSteps(workflows map[string]Workflow) []steps.Spec {
	var all []steps.Spec
	for _, w := range inOrder(workflows) {
		all = append(all, w.Steps()...)
	}
	return all
}
