// Package comment turns results into Markdown for a pull request.
//
// Nothing that a team wrote can format, link or mention: process output goes
// in a fence that it cannot close, names in code spans, and sentences through
// prose.
package comment

import (
	_ "embed"
	"fmt"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/phase"
	"github.com/sluice-tf/sluice/internal/policy"
	"github.com/sluice-tf/sluice/internal/terraform"
	"github.com/sluice-tf/sluice/workflow"
)

//go:embed templates.md
var templates string

// Style holds the server's flags that bear on comments.
type Style struct {
	Wake          string // the word that starts a command
	NoFolding     bool
	DiffMarks     bool // colour nested changes too
	HideUnchanged bool
	NoApplyAll    bool
	Disabled      []string // the commands that are turned off, and so never suggested
}

// Report is the result of a command.
type Report struct {
	Command  string // as in "plan" or "state rm"; or "policy_check"
	Projects []Project
	Kept     []Kept
	// Warnings lead the reply, followed by those of the projects' steps. Notes end it.
	Warnings []string
	Notes    []string
	Verbose  bool
	// Phases came before the projects, and Took is the time since the command arrived.
	Phases phase.List
	Took   time.Duration
	// Discarded is set if even the plans that succeeded cannot be applied.
	Discarded bool
	// OnMerge is set if a merge applies the plans, and no comment does.
	OnMerge bool
}

// Kept is a plan that stands, since a push has changed none of its inputs.
type Kept struct {
	config.Key
	Summary string // as in "Plan: 1 to add, 0 to change, 0 to destroy."
	Commit  string // for which it was made
	URL     string // of its job's page
}

// Link returns the link to the plan, in Markdown.
func (k Kept) Link() string { return link(fmt.Sprintf("Planned at %.7s", k.Commit), k.URL) }

// Project is one project's part of a Report.
type Project struct {
	config.Key
	Phases phase.List // before its steps
	Steps  []workflow.Result
	Err    error // the last step's, or one that kept the steps from running
	// Waiting is set if Err is only that another pull request has the lock.
	Waiting bool
	URL     string // of the job's page; may be empty
	Destroy bool   // it was planned with -destroy
	// Policies, if not nil, is what the report says of the project.
	Policies *policy.Verdict
	// Next is the command that the reply suggests if the project has failed.
	Next Next
}

// Next is a command to suggest after a failure. Only the caller knows which
// one would be accepted.
type Next string

// The suggestions.
const (
	NextSame  Next = ""      // the command that failed
	NextPlan  Next = "plan"  // a plan of the project
	NextApply Next = "apply" // an apply of the project
	NextNone  Next = "none"  // nothing, for example because the error says what to do
)

// Warnings returns what the project's steps warned of.
func (p Project) Warnings() []string {
	var warnings []string
	for _, step := range p.Steps {
		warnings = append(warnings, step.Warnings...)
	}
	return warnings
}

// Failed reports whether the project needs someone to fix or approve something.
func (p Project) Failed() bool {
	return p.Err != nil && !p.Waiting || p.Policies != nil && p.Policies.Obstacle() != nil
}

// Summary reads the last step that printed one.
func (p Project) Summary() (summary terraform.Summary) {
	for i := len(p.Steps) - 1; i >= 0 && summary.Line == ""; i-- {
		summary = terraform.Summarize(p.Steps[i].Output)
	}
	return summary
}

// Output joins what the steps printed.
func (p Project) Output() string {
	var outputs []string
	for _, s := range p.Steps {
		if out := strings.Trim(s.Output, "\n"); strings.TrimSpace(out) != "" {
			outputs = append(outputs, out)
		}
	}
	return strings.Join(outputs, "\n")
}

// Renderer writes comments. It is safe for concurrent use.
type Renderer struct {
	style     Style
	templates *template.Template
}

// NewRenderer returns a Renderer.
func NewRenderer(style Style) *Renderer {
	r := &Renderer{style: style}
	r.templates = template.Must(template.New("").Funcs(template.FuncMap{
		"code":    code,
		"heading": Heading,
		"prose":   prose,
		"fence":   fence,
		"diff":    r.diff,
		"command": r.Command,
		"title":   Title,
		"join":    strings.Join,
		"outputs": outputs,
		"long":    func(s string) bool { return !style.NoFolding && strings.Count(s, "\n") >= 12 },
		"wake":    func() string { return style.Wake },
		"allowed": func(command string) bool { return !slices.Contains(style.Disabled, command) },
		"inc":     func(i int) int { return i + 1 },
		"round":   func(d time.Duration) time.Duration { return d.Round(time.Millisecond) },
		"count":   count,
		"some":    func(names []string) []string { return names[:min(len(names), maxListed)] },
		"beyond":  func(names []string) int { return max(len(names)-maxListed, 0) },
	}).Parse(templates))
	return r
}

// Title names a command as Atlantis's first lines do: "Plan", "Policy Check", "State `rm`".
func Title(command string) string {
	name, sub, _ := strings.Cut(command, " ")
	words := strings.Split(name, "_")
	for i, word := range words {
		words[i] = strings.ToUpper(word[:1]) + word[1:]
	}
	if sub != "" {
		words = append(words, code(sub))
	}
	return strings.Join(words, " ")
}

// Heading names a project as Atlantis does.
func Heading(key config.Key) string {
	heading := "dir: " + code(key.Dir) + " workspace: " + code(key.Workspace)
	if key.Name != "" {
		return "project: " + code(key.Name) + " " + heading
	}
	return heading
}

// IsResultOf reports whether a comment with this first line answers a command.
func IsResultOf(firstLine, command string) bool {
	return slices.ContainsFunc([]string{"Ran ", "Continued: ", "**"}, func(lead string) bool {
		return strings.HasPrefix(firstLine, lead+Title(command)+" f") // "for" or "failed"
	})
}

// maxListed bounds a list of doomed resources.
const maxListed = 20

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}

// outputs lists an apply's outputs, in so few lines that they need no fold.
func outputs(all []string) string {
	const most, mostLines, longest = 50, 20, 2000
	var shown []string
	for _, output := range all[:min(len(all), most)] {
		if name, _, _ := strings.Cut(output, " = "); len(output) > longest || strings.Count(output, "\n") >= mostLines {
			output = "# " + name + " is long; it is in the output below"
		}
		shown = append(shown, output)
	}
	if len(all) > most {
		shown = append(shown, fmt.Sprintf("# %d more are in the output below", len(all)-most))
	}
	return strings.Join(shown, "\n")
}

// section is a Project as the templates see it.
type section struct {
	Project
	Command    string
	Summary    terraform.Summary
	Output     string // of the steps that succeeded
	FailedStep *workflow.Result
	Notes      []string
	Links      []string // in Markdown
	Hidden     bool
	Appliable  bool
	OnMerge    bool
}

type report struct {
	Report
	Warnings                       []warning
	Sections                       []section
	Failures, Destroyed, Teardowns int
	ApplyAll                       bool
}

// Report renders the result of a command.
func (r *Renderer) Report(rep Report) string {
	view := report{Report: rep, Warnings: warnings(rep), ApplyAll: rep.Command == "plan" && !r.style.NoApplyAll && !rep.OnMerge}
	for _, p := range rep.Projects {
		s := section{Project: p, Command: rep.Command, Links: links(p), OnMerge: rep.OnMerge}
		for _, step := range p.Steps {
			for _, note := range step.Notes {
				if !slices.Contains(step.Warnings, note) {
					s.Notes = append(s.Notes, note)
				}
			}
		}
		if last := len(p.Steps) - 1; last >= 0 && p.Steps[last].Err != nil {
			s.FailedStep, p.Steps = &p.Steps[last], p.Steps[:last]
		}
		if s.Output = p.Output(); p.Failed() {
			view.Failures++
		}
		if p.Err != nil {
			view.ApplyAll = false
		} else {
			s.Summary = p.Summary()
			s.Hidden = r.style.HideUnchanged && s.Summary.NoChanges && len(rep.Projects) > 1
			s.Appliable = !s.Summary.NoChanges && !rep.Discarded
			if view.Destroyed += s.Summary.Destroys; p.Destroy {
				view.Teardowns++
			}
		}
		view.Sections = append(view.Sections, s)
	}
	return r.render("report", view)
}

// warning is a sentence that leads a reply.
type warning struct {
	Text     string
	Projects []string // the IDs of those that raised it, if the reply has several
}

// warnings lists the report's own warnings and then its projects'. Projects
// that share a workflow often raise the same one, which is listed once.
func warnings(rep Report) []warning {
	var all []warning
	for _, text := range rep.Warnings {
		all = append(all, warning{Text: text})
	}
	for _, p := range rep.Projects {
		for _, text := range p.Warnings() {
			i := slices.IndexFunc(all, func(w warning) bool { return w.Text == text })
			if i < 0 {
				i, all = len(all), append(all, warning{Text: text})
			}
			if len(rep.Projects) > 1 && !slices.Contains(all[i].Projects, p.ID()) {
				all[i].Projects = append(all[i].Projects, p.ID())
			}
		}
	}
	return all
}

func links(p Project) []string {
	all := []string{link("Log and plan", p.URL)}
	for _, step := range p.Steps {
		all = append(all, link("Remote run", step.Link))
	}
	return slices.Compact(slices.DeleteFunc(all, func(l string) bool { return l == "" }))
}

// Notice is a reply that is no Report.
type Notice struct {
	Title  string // in bold; may be empty
	Text   string // a sentence, in which `code` is the only markup
	Output string // fenced
	Locks  []config.Key
}

// Notice renders a Notice.
func (r *Renderer) Notice(n Notice) string { return r.render("notice", n) }

func (r *Renderer) render(name string, data any) string {
	var out strings.Builder
	if err := r.templates.ExecuteTemplate(&out, name, data); err != nil {
		panic(err) // the templates are fixed, and tests render every branch
	}
	return strings.TrimSpace(out.String()) + "\n"
}

// Command returns the comment that runs a command on one project.
func (r *Renderer) Command(command string, key config.Key) string {
	words := []string{r.style.Wake, command, "-d", quote(key.Dir)}
	if key.Name != "" {
		words = append(words[:2], "-p", key.Name)
	} else if key.Workspace != config.DefaultWorkspace {
		words = append(words, "-w", key.Workspace)
	}
	return strings.Join(words, " ")
}

func quote(word string) string {
	if strings.ContainsAny(word, " #") {
		return `"` + word + `"`
	}
	return word
}
