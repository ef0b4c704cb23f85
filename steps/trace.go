package steps

import (
	"regexp"
	"strings"
)

// withoutTrace removes the lines of `set -x`, which show a secret before it
// has reached stdout, and returns the values that they assign.
func withoutTrace(stderr string) (rest string, assigned []string) {
	var (
		trace      = regexp.MustCompile(`^\++ `)
		assignment = regexp.MustCompile(`(?s)^\++ (?:(?:export|local|readonly|declare) (?:-\w+ )?'?)?\w+(?:\[[^\]]*\])?\+?=(.*)`)
		opensWord  = regexp.MustCompile(`[ =]'([^']|'\\'')*$`)
		shellError = regexp.MustCompile(`^\S+: (line )?\d+: `)

		kept    strings.Builder
		inValue bool // an assignment prints nothing, so what follows is more of its value
		inWord  bool // bash quotes an argument of several lines
	)
	for line := range strings.Lines(stderr) {
		switch match := assignment.FindStringSubmatch(line); {
		case match != nil:
			inValue, inWord, assigned = true, false, append(assigned, unquoted(match[1]))
		case trace.MatchString(line):
			inValue, inWord = false, oddQuotes(line) && opensWord.MatchString(line)
		case inWord:
			inWord = !oddQuotes(line)
		case inValue && !shellError.MatchString(line):
			assigned = append(assigned, unquoted(line))
		default:
			kept.WriteString(line)
		}
	}
	return kept.String(), assigned
}

// oddQuotes reports whether a line of bash's trace opens or closes a quote.
func oddQuotes(line string) bool {
	return strings.Count(strings.ReplaceAll(line, `'\''`, ""), "'")%2 == 1
}
