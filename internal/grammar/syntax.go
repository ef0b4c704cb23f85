package grammar

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/spf13/pflag"
)

// syntax is what may follow a verb.
type syntax struct {
	verb       Verb
	operands   string // a word for each; "..." repeats the last
	summary    string
	options    []options
	passesArgs bool // it takes Terraform's own after --
}

// options defines some of a verb's flags.
type options func(*Invocation, *pflag.FlagSet)

func syntaxes() []syntax {
	return []syntax{
		{verb: Plan, summary: "Plan the changed projects, or the one that -d, -w or -p names.",
			options: []options{targetOptions, logOption}, passesArgs: true},
		{verb: Apply, summary: "Apply the saved plans, or the one that -d, -w or -p names.",
			options: []options{targetOptions, logOption, mergeOptions}, passesArgs: true},
		{verb: Unlock, summary: "Discard this pull request's plans and release its locks."},
		{verb: Cancel, summary: "Stop this pull request's running and waiting commands."},
		{verb: ApprovePolicies, summary: "As an owner of the policies, admit the plans that fail them.",
			options: []options{targetOptions, approvalOptions}},
		{verb: Import, operands: "ADDRESS ID", summary: "Put an existing resource into the state, and discard the plan.",
			options: []options{targetOptions, logOption}, passesArgs: true},
		{verb: StateRemove, operands: "ADDRESS...", summary: "Take resources out of the state, and discard the plan.",
			options: []options{targetOptions, logOption}, passesArgs: true},
		{verb: StateMove, operands: "FROM TO", summary: "Give a resource another address in the state, and discard the plan.",
			options: []options{targetOptions, logOption}, passesArgs: true},
		{verb: Version, summary: "Show the projects' versions of Terraform and its providers.",
			options: []options{targetOptions}, passesArgs: true},
	}
}

// cutVerb returns the syntax of the verb that words start with, and the words after it.
func cutVerb(words []string) (s syntax, rest []string, found bool) {
	for _, s := range syntaxes() {
		name := strings.Fields(string(s.verb))
		if len(words) >= len(name) && slices.EqualFunc(name, words[:len(name)], strings.EqualFold) {
			return s, words[len(name):], true
		}
	}
	return syntax{}, words, false
}

func targetOptions(inv *Invocation, flags *pflag.FlagSet) {
	flags.StringVarP(&inv.Target.Dir, "dir", "d", "", "the project's `directory`, from the repository's root")
	flags.StringVarP(&inv.Target.Workspace, "workspace", "w", "", "the Terraform `workspace`")
	flags.StringVarP(&inv.Target.Name, "project", "p", "", "the project's `name` in atlantis.yaml")
	flags.BoolVar(&inv.Verbose, "verbose", false, "list the steps and their times")
}

func logOption(inv *Invocation, flags *pflag.FlagSet) {
	flags.Var(&inv.LogLevel, "tf-log", "keep Terraform's own log with the job: trace, debug, info, warn, error or off")
}

func mergeOptions(inv *Invocation, flags *pflag.FlagSet) {
	flags.BoolVar(&inv.NoAutomerge, "auto-merge-disabled", false, "do not merge afterwards")
	flags.StringVar(&inv.MergeMethod, "auto-merge-method", "", "merge by this `method`: merge, rebase or squash")
}

func approvalOptions(inv *Invocation, flags *pflag.FlagSet) {
	flags.StringVar(&inv.PolicySet, "policy-set", "", "only the set with this `name`")
	flags.BoolVar(&inv.ClearApprovals, "clear-policy-approval", false, "take the approvals away")
}

func (s syntax) usage() string { return strings.TrimSpace(string(s.verb) + " " + s.operands) }

// flags returns the verb's flags, which fill in inv.
func (s syntax) flags(inv *Invocation) *pflag.FlagSet {
	flags := pflag.NewFlagSet(string(s.verb), pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	for _, define := range s.options {
		define(inv, flags)
	}
	return flags
}

// parse reads the words after the verb, and returns Terraform's options among
// them. It fails with [pflag.ErrHelp] if they ask for help.
func (s syntax) parse(words []string) (inv Invocation, args []string, err error) {
	inv.Verb = s.verb
	flags := s.flags(&inv)
	if err := parseFlags(flags, words); err != nil {
		return inv, nil, err
	}
	operands := flags.Args()
	if dash := flags.ArgsLenAtDash(); dash >= 0 {
		operands, args = operands[:dash], operands[dash:]
	}
	switch want := len(strings.Fields(s.operands)); {
	case want == 0 && len(operands) > 0:
		return inv, nil, fmt.Errorf("`%s` is not expected here; a directory goes after `-d`, and Terraform's own options after `--`", operands[0])
	case len(operands) < want, len(operands) > want && !strings.HasSuffix(s.operands, "..."), slices.Contains(operands, ""):
		return inv, nil, fmt.Errorf("write `%s`, ahead of any `--`, with single quotes around a word that has spaces", s.usage())
	case len(args) > 0 && !s.passesArgs:
		return inv, nil, fmt.Errorf("`%s` is not expected here; `%s` runs no Terraform", args[0], s.verb)
	case inv.NoAutomerge && inv.MergeMethod != "":
		return inv, nil, errors.New("give `--auto-merge-disabled` or `--auto-merge-method`, not both")
	case !slices.Contains([]string{"", "merge", "rebase", "squash"}, inv.MergeMethod):
		return inv, nil, errors.New("`--auto-merge-method` takes merge, rebase or squash")
	}
	inv.Args = slices.Concat(args, operands)
	inv.Target, err = inv.Target.Clean()
	return inv, args, err
}

// parseFlags is flags.Parse, but refuses what that would drop or misread.
func parseFlags(flags *pflag.FlagSet, words []string) error {
	const advice = "Terraform's own options go after `--`"
	for _, word := range words {
		if word == "--" {
			break
		}
		// pflag reads -destroy as -d estroy, and skips -test.* as the flags of go test.
		switch name, _, _ := strings.Cut(word, "="); {
		case slices.Contains([]string{"-dir", "-workspace", "-project"}, name):
			return fmt.Errorf("write `-%s`, with two dashes, or `%.2[1]s`", name)
		case slices.Contains([]string{"-destroy", "-detailed-exitcode", "-dry-run", "-parallelism"}, name), strings.HasPrefix(name, "-test."):
			return fmt.Errorf("`%s` is not an option of the command; %s", name, advice)
		}
	}

	var refusal error
	given := map[string]string{}
	err := flags.ParseAll(words, func(flag *pflag.Flag, value string) error {
		name := "--" + flag.Name
		if flag.Shorthand != "" {
			name = "-" + flag.Shorthand
		}
		switch earlier, repeated := given[name]; {
		case value == "":
			refusal = fmt.Errorf("`%s` has an empty value; give one, or leave the option out", name)
		case repeated && earlier != value:
			refusal = fmt.Errorf("`%s` is given twice, as `%s` and `%s`; write a comment for each", name, earlier, value)
		default:
			given[name], refusal = value, flags.Set(flag.Name, value)
		}
		return refusal
	})
	if err == nil || refusal != nil || errors.Is(err, pflag.ErrHelp) {
		return err
	}
	return fmt.Errorf("%w; %s", err, advice)
}
