package terraform

import (
	"regexp"
	"strconv"
	"strings"
)

// Summary is the gist of what a plan or an apply printed.
type Summary struct {
	// Line is Terraform's own closing line, or "" if the output has none.
	Line      string
	NoChanges bool
	Destroys  int      // replacements included
	Destroyed []string // addresses
	Replaced  []string
}

// Summarize reads the output of Terraform, or of Terragrunt around it. If it
// holds several plans, their counts are added.
func Summarize(output string) Summary {
	var (
		terragrunt = regexp.MustCompile(`^[\d:.]+ STDOUT (?:\[[^\]]*\] )?\S+: `)
		doomed     = regexp.MustCompile(`^  # (.+?)(?: \(deposed object \w+\))? (will be destroyed|(?:is tainted, so (?:it )?)?must be replaced|will be replaced)`)
		count      = regexp.MustCompile(`(\d+) to (\w+)`)

		s                  Summary
		verbs              []string
		totals             = map[string]int{}
		outputs, unchanged bool
	)
	for line := range strings.Lines(output) {
		if line = strings.TrimRight(line, "\r\n"); strings.Contains(line, " STDOUT ") {
			line = terragrunt.ReplaceAllString(line, "")
		}
		switch {
		case strings.HasPrefix(line, "Plan: "):
			for _, match := range count.FindAllStringSubmatch(line, -1) {
				if _, seen := totals[match[2]]; !seen {
					verbs = append(verbs, match[2])
				}
				n, _ := strconv.Atoi(match[1])
				totals[match[2]] += n
			}
		case strings.HasPrefix(line, "Apply complete!"), strings.HasPrefix(line, "Destroy complete!"):
			s.Line = line
		case strings.HasPrefix(line, "No changes. "):
			unchanged = true
		case line == "Changes to Outputs:":
			outputs = true
		case strings.HasPrefix(line, "  # "):
			if match := doomed.FindStringSubmatch(line); match != nil && match[2] == "will be destroyed" {
				s.Destroyed = append(s.Destroyed, match[1])
			} else if match != nil {
				s.Replaced = append(s.Replaced, match[1])
			}
		}
	}
	s.Destroys = totals["destroy"]
	switch {
	case s.Line != "":
	case len(verbs) > 0:
		for i, verb := range verbs {
			verbs[i] = strconv.Itoa(totals[verb]) + " to " + verb
		}
		s.Line = "Plan: " + strings.Join(verbs, ", ") + "."
	case outputs:
		s.Line = "Plan: only outputs change."
	case unchanged:
		s.Line, s.NoChanges = "No changes. Your infrastructure matches the configuration.", true
	}
	return s
}

// StripRefreshing drops the progress lines that Terraform prints before a plan.
func StripRefreshing(output string) string {
	progress := regexp.MustCompile(`^\S.*: (Refreshing state\.\.\.|Reading\.\.\.|Still reading\.\.\.|Read complete after )`)
	var kept strings.Builder
	for line := range strings.Lines(output) {
		if !progress.MatchString(line) {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// StripAdvice drops the closing advice to run `terraform apply` on a saved
// plan, which in a pull request would mislead.
func StripAdvice(output string) string {
	if at := strings.LastIndex(output, "\nSaved the plan to:"); at >= 0 && strings.Count(output[at:], "\n") < 10 {
		return strings.TrimRight(output[:at], "─-\n") + "\n"
	}
	return output
}
