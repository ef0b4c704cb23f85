package command

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"unicode"

	"github.com/agext/levenshtein"
	"github.com/google/shlex"
	"github.com/spf13/pflag"

	"github.com/sluice-tf/sluice/internal/comment"
	"github.com/sluice-tf/sluice/internal/project"
	"github.com/sluice-tf/sluice/internal/schema"
)

// Grammar reads comments.
type Grammar struct {
	Wake        string   // --executable-name
	Allowed     []string // --allow-commands
	BlockedArgs []string // --blocked-extra-args
}

// maxCommandLength bounds a comment that is read as a command, in bytes.
const maxCommandLength = 16 << 10

// invocation is a comment that is addressed to the server.
type invocation struct {
	name        string
	target      project.Target
	args        []string
	verbose     bool
	noAutomerge bool
	mergeMethod string

	// reply, if not nil, is all that the comment gets: help, or its mistake.
	reply *comment.Notice
	// guess is set when the comment may not have been meant for the server.
	guess bool
}

func (inv invocation) targeted() bool { return inv.target != project.Target{} }

// verb is a command that Sluice runs.
type verb struct {
	name, summary string
}

func verbs() []verb {
	return []verb{
		{"plan", "Plan the changed projects, or the one that -d, -w or -p names."},
		{"apply", "Apply the saved plans, or the one that -d, -w or -p names."},
		{"unlock", "Discard this pull request's plans and release its locks."},
	}
}

// AtlantisCommands lists the names that --allow-commands may hold.
func AtlantisCommands() []string {
	return []string{"plan", "apply", "unlock", "version", "approve_policies", "cancel", "import", "state"}
}

// parse reports whether a comment is addressed to the server, whose account
// is bot, and what it asks.
func (g Grammar) parse(text, bot string) (invocation, bool) {
	text = strings.TrimFunc(text, func(r rune) bool { return unicode.IsSpace(r) || r == '`' || r == '\ufeff' })
	if text == "" || strings.ContainsAny(text, "\r\n") {
		return invocation{}, false
	}
	fields := strings.Fields(strings.ToLower(text))
	switch first := fields[0]; {
	case first == strings.ToLower(g.Wake), bot != "" && first == "@"+strings.ToLower(bot):
	case first == "run" && len(fields) > 1 && (fields[1] == "help" || slices.Contains(AtlantisCommands(), fields[1])):
	case first == "terraform", g.Wake == "atlantis" && len(first) <= 10 && levenshtein.Distance(first, g.Wake, nil) <= 2:
		return invocation{guess: true, reply: &comment.Notice{Text: fmt.Sprintf("Did you mean `%s` rather than `%s`?", g.Wake, first)}}, true
	default:
		return invocation{}, false
	}
	inv, err := g.read(text)
	if err != nil {
		inv.reply = &comment.Notice{Title: "Not run:", Text: fmt.Sprintf("%v. Comment `%s help` for the commands.", err, g.Wake)}
	}
	return inv, true
}

func (g Grammar) read(text string) (invocation, error) {
	if len(text) > maxCommandLength {
		return invocation{}, fmt.Errorf("the command is over %d KiB", maxCommandLength>>10)
	}
	words, err := shlex.Split(strings.ReplaceAll(text, "\u00a0", " ")) // as pasted from a web page
	if err != nil {
		return invocation{}, errors.New("a quote is not closed, or a backslash ends the line")
	}
	if len(words) < 2 || slices.Contains([]string{"help", "-h", "--help"}, strings.ToLower(words[1])) {
		return invocation{reply: g.help()}, nil
	}
	inv := invocation{name: strings.ToLower(words[1])}
	if err := g.checkName(inv.name); err != nil {
		return inv, err
	}

	flags := inv.flags()
	if err := flags.Parse(words[2:]); errors.Is(err, pflag.ErrHelp) {
		inv.reply = &comment.Notice{Text: fmt.Sprintf("The options of `%s %s`:", g.Wake, inv.name), Output: flags.FlagUsages() + "  -- ARGS   pass ARGS to Terraform"}
		return inv, nil
	} else if err != nil {
		return inv, fmt.Errorf("%w; Terraform's own options go after `--`", err)
	}
	if inv.args = flags.Args(); len(inv.args) > 0 && (flags.ArgsLenAtDash() != 0 || inv.name == "unlock") {
		return inv, fmt.Errorf("`%s` is not expected here; a folder goes after `-d`, and Terraform's own options after `--`", inv.args[0])
	}
	for _, arg := range inv.args {
		if name, _, _ := strings.Cut(arg, "="); slices.Contains(g.BlockedArgs, name) {
			return inv, fmt.Errorf("the server does not allow the argument `%s`", name)
		}
	}
	return inv, inv.check()
}

func (g Grammar) checkName(name string) error {
	var runs []string
	for _, v := range verbs() {
		runs = append(runs, v.name)
	}
	switch {
	case !slices.Contains(AtlantisCommands(), name):
		return fmt.Errorf("`%s` is not a command (%s)", name, schema.Suggest(name, runs))
	case !slices.Contains(runs, name):
		return fmt.Errorf("this server does not have Atlantis's command `%s`", name)
	case !g.allows(name):
		return fmt.Errorf("`%s` is turned off on this server, by `--allow-commands`", name)
	}
	return nil
}

func (g Grammar) allows(name string) bool {
	return slices.Contains(g.Allowed, name) || slices.Contains(g.Allowed, "all")
}

func (inv *invocation) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet(inv.name, pflag.ContinueOnError)
	flags.SetOutput(io.Discard)
	flags.SortFlags = false
	if inv.name == "unlock" {
		return flags
	}
	flags.StringVarP(&inv.target.Dir, "dir", "d", "", "the project's `folder`, from the repository's root")
	flags.StringVarP(&inv.target.Workspace, "workspace", "w", "", "the Terraform `workspace`")
	flags.StringVarP(&inv.target.Name, "project", "p", "", "the project's `name` in atlantis.yaml")
	flags.BoolVar(&inv.verbose, "verbose", false, "list the steps and their times")
	if inv.name == "apply" {
		flags.BoolVar(&inv.noAutomerge, "auto-merge-disabled", false, "do not merge afterwards")
		flags.StringVar(&inv.mergeMethod, "auto-merge-method", "", "merge by this `method`: merge, rebase or squash")
	}
	return flags
}

func (inv *invocation) check() (err error) {
	switch {
	case inv.noAutomerge && inv.mergeMethod != "":
		return errors.New("give `--auto-merge-disabled` or `--auto-merge-method`, not both")
	case !slices.Contains([]string{"", "merge", "rebase", "squash"}, inv.mergeMethod):
		return errors.New("`--auto-merge-method` takes merge, rebase or squash")
	}
	inv.target, err = inv.target.Clean()
	return err
}

func (g Grammar) help() *comment.Notice {
	var usage strings.Builder
	for _, v := range verbs() {
		if g.allows(v.name) {
			fmt.Fprintf(&usage, "%s %-7s %s\n", g.Wake, v.name, v.summary)
		}
	}
	fmt.Fprintf(&usage, "%[1]s help    Show this. For a command's options: %[1]s plan -h\n\n"+
		"%[1]s plan -d network -w staging -- -target=aws_vpc.main\n%[1]s apply -d network -w staging", g.Wake)
	return &comment.Notice{Text: "Comment one of these, alone on one line:", Output: usage.String()}
}
