// Package comment turns results into Markdown for a pull request.
//
// Nothing that a team wrote can format, link or mention: process output goes
// in a fence that it cannot close, names in code spans, and sentences through
// prose.
package comment

import (
	_ "embed"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"text/template"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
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
}

// Report is the result of a plan or an apply.
type Report struct {
	Command  string // "plan" or "apply"
	Projects []Project
	Notes    []string
	Verbose  bool
	// Discarded is set if even the plans that succeeded cannot be applied.
	Discarded bool
}

// Project is one project's part of a Report.
type Project struct {
	config.Key
	Steps []workflow.Result
	Err   error // the last step's, or one that kept the steps from running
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
		"title":   title,
		"long":    func(s string) bool { return !style.NoFolding && strings.Count(s, "\n") >= 12 },
		"wake":    func() string { return style.Wake },
		"inc":     func(i int) int { return i + 1 },
		"round":   func(d time.Duration) time.Duration { return d.Round(time.Millisecond) },
		"count":   count,
		"some":    func(names []string) []string { return names[:min(len(names), maxListed)] },
		"beyond":  func(names []string) int { return max(len(names)-maxListed, 0) },
	}).Parse(templates))
	return r
}

func title(word string) string { return strings.ToUpper(word[:1]) + word[1:] }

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
		return strings.HasPrefix(firstLine, lead+title(command)+" f") // "for" or "failed"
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

// section is a Project as the templates see it.
type section struct {
	config.Key
	Command   string
	Steps     []workflow.Result
	Summary   terraform.Summary
	Output    string // of the steps that succeeded
	Failed    *workflow.Result
	Err       error
	Notes     []string
	Hidden    bool
	Appliable bool
}

type report struct {
	Report
	Sections            []section
	Failures, Destroyed int
	ApplyAll            bool
}

// Report renders the result of a plan or an apply.
func (r *Renderer) Report(rep Report) string {
	view := report{Report: rep}
	for _, p := range rep.Projects {
		s := section{Key: p.Key, Command: rep.Command, Steps: p.Steps, Err: p.Err}
		for _, step := range p.Steps {
			s.Notes = append(s.Notes, step.Notes...)
		}
		if last := len(p.Steps) - 1; last >= 0 && p.Steps[last].Err != nil {
			s.Failed, p.Steps = &p.Steps[last], p.Steps[:last]
		}
		if s.Output = p.Output(); p.Err != nil {
			view.Failures++
		} else {
			s.Summary = p.Summary()
			s.Hidden = r.style.HideUnchanged && s.Summary.NoChanges && len(rep.Projects) > 1
			s.Appliable = !s.Summary.NoChanges && !rep.Discarded
			view.Destroyed += s.Summary.Destroys
		}
		view.Sections = append(view.Sections, s)
	}
	view.ApplyAll = rep.Command == "plan" && view.Failures == 0 && !r.style.NoApplyAll
	return r.render("report", view)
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

// diff moves Terraform's marks to the first column, where a diff colours them.
func (r *Renderer) diff(output string) string {
	if !r.style.DiffMarks {
		return regexp.MustCompile(`(?m)^  ([-+~] )`).ReplaceAllString(output, "$1")
	}
	output = regexp.MustCompile(`(?m)^( +)([-+~]) `).ReplaceAllString(output, "$2$1 ")
	return regexp.MustCompile(`(?m)^~`).ReplaceAllString(output, "!")
}
