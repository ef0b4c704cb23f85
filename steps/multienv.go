package steps

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/envparse"
	"github.com/sluice-tf/sluice/internal/redact"
	"github.com/sluice-tf/sluice/workflow"
)

// multienvStep sets the variables that a command prints or a file holds.
type multienvStep struct {
	shell
	naming
	Command   string          `yaml:"command,short"`
	File      string          `yaml:"file"`
	Format    envparse.Format `yaml:"format" enum:"auto lines comma dotenv json"`
	Output    []string        `yaml:"output,single" enum:"show hide"`
	Sensitive bool            `yaml:"sensitive"`
}

func (s *multienvStep) Check() error {
	if (strings.TrimSpace(s.Command) == "") == (s.File == "") {
		return errors.New("give one of `command` and `file`")
	}
	if path.IsAbs(s.File) {
		return s.At("file").Errorf("this is a file of the checkout; give its path from the project's directory")
	}
	s.Sensitive = s.Sensitive || !s.Has("sensitive")
	return cmp.Or(s.checkNames(), s.check(s.Command))
}

func (s *multienvStep) run(ctx context.Context, p *Project, env workflow.Env) (workflow.Outcome, error) {
	out, source, err := s.read(ctx, p, env)
	pairs, doubts, parseErr := envparse.Inspect([]byte(out.stdout), s.Format)
	if report, ok := errors.AsType[*envparse.ReportedError](parseErr); ok {
		return out.explain(p, s.Sensitive, report.Error()), cmp.Or(err, errors.New("it reported a failure"))
	}
	if err == nil && parseErr != nil {
		err = fmt.Errorf("%s cannot be read: %w", source, parseErr)
	}
	if err != nil {
		return out.explain(p, s.Sensitive, ""), err
	}

	vars, err := s.variables(pairs, fragmentsOf(doubts))
	var masks, public []redact.Secret
	if err == nil && s.Sensitive {
		masks, public = s.masks(pairs, fragmentsOf(doubts))
	}
	if err == nil && !redact.Affordable(slices.Concat(masks, s.fragmentMasks(doubts))) {
		err = errors.New("its values are too much to mask; pass bulk data as a file, or in a step with `sensitive: false`")
	}
	if err != nil {
		outcome := out.explain(p, s.Sensitive || len(fragmentsOf(doubts)) > 0, "")
		outcome.Warnings = s.warnings(doubts, source)
		return outcome, err
	}
	p.unhide(public)
	masks = p.hide(masks...)
	p.hide(s.fragmentMasks(doubts)...)
	if err := s.record(ctx, p, pairs, fragmentsOf(doubts)); err != nil {
		return workflow.Outcome{}, err
	}

	outcome := workflow.Outcome{Set: vars, Warnings: s.warnings(doubts, source)}
	if s.File == "" {
		source = fromCommand
	}
	for i := range vars {
		vars[i].Source = strings.Trim(source, "`")
	}
	listed := len(s.Output) == 0 || s.Output[len(s.Output)-1] == "show"
	if listed {
		outcome.Notes = []string{"`multienv` set " + listNames(vars) + "."}
	}
	outcome.Notes = append(outcome.Notes, noteTooShort(masks, listed)...)
	return outcome, nil
}

// record passes on the names for the audit record, except those that may be part
// of a secret. With `into`, each key follows the variable, as in NAME.key.
func (s *multienvStep) record(ctx context.Context, p *Project, pairs []envparse.Pair, fragments fragments) error {
	if p.RecordNames == nil {
		return nil
	}
	var file, object string
	var names []string
	if s.File != "" {
		file = path.Join(p.Dir, s.File)
	}
	if s.Into != "" {
		object, names = s.Into+".", []string{s.Into}
	}
	for _, pair := range pairs {
		if fragments[pair.Name] == "" {
			names = append(names, object+s.prefixed(pair.Name))
		}
	}
	return p.RecordNames(ctx, file, names)
}

func (s *multienvStep) read(ctx context.Context, p *Project, env workflow.Env) (out printed, source string, err error) {
	if s.File == "" {
		out, err = s.fetch(ctx, p, env, s.Command)
		return out, "its output", err
	}
	name := path.Join(p.Dir, s.File)
	data, err := p.Tree.ReadFile(name, envparse.MaxInput)
	return printed{stdout: string(data)}, "`" + name + "`", err
}
