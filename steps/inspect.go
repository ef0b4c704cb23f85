package steps

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/sluice-tf/sluice/internal/schema"
)

// Grant is what a step asks of the server, and so only the server's own
// workflows may hold.
type Grant struct {
	Service   string // the secret service that it reads, or ""
	PassEnv   []string
	PassPaths []string
}

// Grant returns what the step asks of the server, and whether that is anything.
func (s Spec) Grant() (Grant, bool) {
	switch k := s.kind.(type) {
	case *secretsStep:
		return Grant{Service: k.From}, true
	case interface{ shellOptions() shell }:
		sh := k.shellOptions()
		return Grant{PassEnv: sh.PassEnv, PassPaths: sh.PassPaths}, sh.privileged()
	}
	return Grant{}, false
}

func (s shell) shellOptions() shell { return s }

// RunsCommand reports whether the step runs a command of the workflow's own.
func (s Spec) RunsCommand() bool { return s.kind.options().Has("command") }

// Errorf returns an error placed at the step's file and line.
func (s Spec) Errorf(format string, args ...any) error { return s.at.Errorf(format, args...) }

// MarshalJSON states the step without its place in a file, so that two
// workflows can be compared.
func (s Spec) MarshalJSON() ([]byte, error) {
	return json.Marshal([]any{s.name, schema.Canonical(s.kind)})
}

// Rejoin splits a run step's command as a shell would and joins the words with
// spaces, which is how version 2 of atlantis.yaml reads it.
func (s Spec) Rejoin() error {
	if run, ok := s.kind.(*runStep); ok {
		words, err := shlex.Split(run.Command)
		if err != nil {
			return s.Errorf("%w; close the quote", err)
		}
		run.Command = strings.Join(words, " ")
	}
	return nil
}

// Lint returns the likely slips in a workflow, each with its place.
func Lint(setup, plan, apply []Spec) []error {
	var (
		slips      []error
		reference  = regexp.MustCompile(`\$(\w+|\{\w+\}|\()`)
		onlyExport = regexp.MustCompile(`^(\s*(export\s+\w+=("[^"]*"|'[^']*'|\$\([^)]*\)|[^\s;&|])*|(source|\.)\s+[^\s;&|]+)\s*(;|&&)?)+\s*$`)
	)
	for _, stage := range [][]Spec{setup, plan, apply} {
		for _, s := range stage {
			switch k := s.kind.(type) {
			case *envStep:
				if ref := reference.FindString(k.Value); ref != "" {
					slips = append(slips, s.Errorf("`value` is literal, so %s is not expanded; use `command: echo \"...\"`", ref))
				}
			case *runStep:
				if onlyExport.MatchString(k.Command) {
					slips = append(slips, s.Errorf("each step has its own shell, so what this exports is lost; use `env` or `multienv`"))
				}
			}
		}
	}
	for _, stage := range [][]Spec{plan, apply} {
		for i, s := range stage {
			isTerraform := func(s Spec) bool { return s.name == "plan" || s.name == "apply" }
			if s.setsVariables() && (!slices.ContainsFunc(stage[i:], Spec.usesVariables) ||
				s.name != "env" && slices.ContainsFunc(stage[:i], isTerraform) && !slices.ContainsFunc(stage[i:], isTerraform)) {
				slips = append(slips, s.Errorf("variables reach only later steps, and this comes after Terraform; move it up"))
			}
		}
	}
	for _, s := range plan {
		if s.setsVariables() && len(apply) > 0 && !slices.ContainsFunc(apply, s.setsLike) {
			slips = append(slips, s.Errorf("apply lacks the variables that this sets for plan; if it needs them (credentials, ephemeral variables), move the step to `setup`"))
		}
	}
	return slips
}

func (s Spec) setsVariables() bool {
	return s.name == "env" || s.name == "multienv" || s.name == "secrets"
}

func (s Spec) usesVariables() bool { return !s.setsVariables() }

func (s Spec) setsLike(other Spec) bool {
	if env, ok := s.kind.(*envStep); ok {
		twin, ok := other.kind.(*envStep)
		return ok && twin.Name == env.Name
	}
	return s.name == other.name
}

// Differences says where the step would act otherwise under Atlantis.
func (s Spec) Differences() []error {
	var said []string
	if _, asks := s.Grant(); asks || s.kind.options().Has("timeout") {
		said = append(said, "Atlantis does not know this step or one of its options")
	}
	switch k := s.kind.(type) {
	case *multienvStep:
		if k.Format != "comma" {
			said = append(said, fmt.Sprintf("only stdout is read, a line break separates pairs, and values are %s; `format: comma` keeps Atlantis's grammar", masked(k.Sensitive)))
		}
	case *envStep:
		if k.Command != "" {
			said = append(said, "the value is stdout alone, without stderr, and is "+masked(k.Sensitive))
		}
	}
	var differences []error
	for _, text := range said {
		differences = append(differences, s.Errorf("%s", text))
	}
	return differences
}

func masked(sensitive bool) string {
	if sensitive {
		return "masked in output"
	}
	return "shown in output"
}
