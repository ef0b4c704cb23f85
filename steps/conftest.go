package steps

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/google/shlex"

	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/workflow"
)

// conftestStep tests $SHOWFILE against each policy set. A violation does not
// fail the step: that is for a conftest that gives no answer.
type conftestStep struct {
	builtin
}

func (s *conftestStep) Check() error {
	_, err := s.words()
	return err
}

// words splits each extra argument as a shell would, as Atlantis does for
// this step alone. Variables are filled in afterwards.
func (s *conftestStep) words() (split builtin, err error) {
	for _, arg := range s.ExtraArgs {
		words, err := shlex.Split(arg)
		if err != nil {
			return split, s.At("extra_args").Errorf("%w; close the quote", err)
		}
		split.ExtraArgs = append(split.ExtraArgs, words...)
	}
	return split, nil
}

func (s *conftestStep) run(ctx context.Context, p *Project, env workflow.Env) (outcome workflow.Outcome, err error) {
	c := p.checking
	if c == nil {
		return outcome, errors.New("its result would count for nothing; keep `policy_check` to the policy_check stage")
	}
	if len(c.Policies.Sets) == 0 {
		return outcome, nil
	}
	if i := slices.IndexFunc(c.Policies.Sets, func(set policy.Set) bool { return set.Path == "" }); i >= 0 {
		return outcome, fmt.Errorf("the set `%s` has no `path` for conftest to read; the platform team can give it one, "+
			"or test it in a `run` step with `custom_policy_check`", c.Policies.Sets[i].Name)
	}
	if !p.exists(p.showFile()) {
		if !p.exists(p.planFile()) {
			return outcome, errors.New("there is no plan to test; make the plan stage write `$PLANFILE`, or a step write `$SHOWFILE`")
		}
		if shown, err := p.writeShowFile(ctx, p.afterSetup); err != nil {
			return shown, err
		}
	}
	program, err := c.Policies.Conftest(ctx, p.Session.Environ(), p.bin())
	if err != nil {
		return outcome, err
	}
	// Conftest reads settings from its directory and HOME, so it gets some in which no team's code has run.
	session, err := p.Session.Privileged(nil, nil)
	if err != nil {
		return outcome, err
	}
	defer func() { err = errors.Join(err, session.Close()) }()
	extra, _ := s.words() // checked before
	args, err := p.copyInputs(session.TempDir(), extra.ExtraArgs, env)
	if err != nil {
		return outcome, err
	}
	added := env.Without(func(v workflow.Variable) bool {
		return v.Origin == workflow.Inherited || v.Origin == workflow.Fact && v.Name == "CONFTEST_CONFIG_FILE" // which is of the other session
	})
	for i, set := range c.Policies.Sets {
		finding, err := p.conftest(ctx, session, proc.Command{
			Path: program, Args: slices.Concat([]string{"test"}, policyArgs(set.Path, i, args), []string{planCopy, "--no-color"}, args),
			Dir: session.TempDir(), Env: append(session.Environ(), added.Environ()...),
		})
		if outcome.Output += set.Name + ":\n" + finding.Output; err != nil {
			return outcome, fmt.Errorf("conftest gave no answer for the set `%s` (%w); tell the platform team", set.Name, err)
		}
		finding.Set = set.Name
		c.findings = append(c.findings, finding)
	}
	return outcome, p.writePolicyFile()
}

func (p *Project) conftest(ctx context.Context, session *proc.Session, cmd proc.Command) (policy.Finding, error) {
	var (
		raw       ends
		complaint string
	)
	output, err := capture(p.masks, func(stdout io.Writer) (err error) {
		complaint, err = capture(p.masks, func(stderr io.Writer) error {
			cmd.Stdout, cmd.Stderr = io.MultiWriter(stdout, &raw), stderr
			return session.Run(ctx, cmd)
		})
		return err
	})
	finding := judge(&raw)
	finding.Output = output + complaint
	// Conftest exits with 1 both for a violation and for a fault of its own, but prints no result then.
	if exit, ok := errors.AsType[*proc.ExitError](err); ok && exit.Code <= 2 && strings.TrimSpace(output) != "" {
		finding.Failed, err = true, nil
	}
	return finding, err
}

// writePolicyFile leaves the results so far in $POLICYCHECKFILE, in Atlantis's shape.
func (p *Project) writePolicyFile() error {
	results, err := p.checking.Policies.Results(p.checking.findings)
	if err != nil {
		return err
	}
	data, _ := json.Marshal(policy.Published(results)) // strings and numbers always encode
	return p.Tree.WriteFile(p.policyFile(), data)
}
