package config

import (
	"slices"

	"github.com/sluice-tf/sluice/internal/schema"
	"github.com/sluice-tf/sluice/steps"
)

// Review is what is worth saying of a valid file. Each remark has its place.
type Review struct {
	Warnings    []error // likely slips, and keys that have no effect
	Differences []error // where Atlantis would act otherwise
}

// Review looks over repos.yaml. Merging says whether the checkout strategy is merge.
func (s *Server) Review(merging bool) Review {
	r := reviewWorkflows(s.Workflows)
	for _, unused := range [][2]string{
		{"policies", "Sluice runs no policy checks"},
		{"metrics", "Sluice publishes no metrics"},
		{"external_stores", "plans are kept, encrypted, in the database"},
	} {
		if s.Has(unused[0]) {
			r.Warnings = append(r.Warnings, s.At(unused[0]).Errorf("ignored: %s", unused[1]))
		}
	}
	for _, rule := range s.Repos {
		r.Warnings = append(r.Warnings, rule.ignored(rule.Origin)...)
		for _, key := range []string{"plan_requirements", "apply_requirements"} {
			list := rule.PlanRequirements
			if key == "apply_requirements" {
				list = rule.ApplyRequirements
			}
			if rule.Has(key) && len(list) == 0 && rule.At("") != s.Repos[0].At("") {
				r.Warnings = append(r.Warnings, rule.At(key).Errorf("an empty list clears what earlier entries require, where Atlantis ignores it; remove the key to keep them"))
			}
			if slices.Contains(list, Undiverged) && !merging {
				r.Warnings = append(r.Warnings, rule.At(key).Errorf("undiverged always passes without --checkout-strategy=merge"))
			}
		}
	}
	return r
}

// Review looks over atlantis.yaml.
func (f *RepoFile) Review() Review {
	r := reviewWorkflows(f.Workflows)
	for _, key := range []string{"emoji_reaction", "policies"} {
		if f.Has(key) {
			r.Warnings = append(r.Warnings, f.At(key).Errorf("ignored, as in Atlantis: only the server sets this"))
		}
	}
	var names []string
	for _, e := range f.Projects {
		if e.Name != "" {
			names = append(names, e.Name)
		}
	}
	for _, e := range f.Projects {
		r.Warnings = append(r.Warnings, e.ignored(e.Origin)...)
		if e.Has("name") && IsGlob(e.Dir) {
			r.Warnings = append(r.Warnings, e.At("name").Errorf("ignored, as in Atlantis: the projects of a glob have no name"))
		}
		for _, name := range e.DependsOn {
			if !slices.Contains(names, name) {
				r.Warnings = append(r.Warnings, e.At("depends_on").Errorf("no project is named %q, so nothing is waited for; %s", name, schema.Suggest(name, names)))
			}
		}
	}
	if f.AbortOnExecutionOrderFail {
		r.Differences = append(r.Differences, f.At("abort_on_execution_order_fail").Errorf("this holds in serial runs too"))
	}
	return r
}

// ignored warns of the keys that ask for something that Sluice does not do.
func (o overridable) ignored(in schema.Origin) (warnings []error) {
	if o.PolicyCheck {
		warnings = append(warnings, in.At("policy_check").Errorf("ignored: Sluice runs no policy checks"))
	}
	if o.CustomPolicyCheck {
		warnings = append(warnings, in.At("custom_policy_check").Errorf("ignored: Sluice runs no policy checks"))
	}
	if len(o.ImportRequirements) > 0 {
		warnings = append(warnings, in.At("import_requirements").Errorf("ignored: Sluice has no import command"))
	}
	return warnings
}

func reviewWorkflows(workflows map[string]Workflow) Review {
	var r Review
	for _, w := range inOrder(workflows) {
		for _, stage := range []string{"policy_check", "import", "state_rm"} {
			if w.Has(stage) {
				r.Warnings = append(r.Warnings, w.At(stage).Errorf("ignored: Sluice does not run this stage"))
			}
		}
		if w.Has("setup") {
			r.Differences = append(r.Differences, w.At("setup").Errorf("Atlantis has no setup stage"))
		}
		w = w.withDefaults()
		r.Warnings = append(r.Warnings, steps.Lint(w.Setup.Steps, w.Plan.Steps, w.Apply.Steps)...)
		for _, step := range w.Steps() {
			r.Differences = append(r.Differences, step.Differences()...)
		}
	}
	return r
}
