package envparse

import (
	"strings"
)

const blanks = " \t"

// scanner is a position in the text, and the pairs found before it.
type scanner struct {
	text  string
	pos   int
	found []found
	// escaped is set once a \" has been read. From then on Atlantis takes
	// backslashes in double quotes as escapes, and before then as text.
	escaped bool
}

type found struct {
	Pair
	pos int
}

func (s *scanner) rest() string { return s.text[s.pos:] }

func (s *scanner) add(pos int, name, value string) {
	s.found = append(s.found, found{Pair{name, value}, pos})
}

// fail places err on the line that holds pos.
func (s *scanner) fail(pos int, err *Error) error {
	err.Line = 1 + strings.Count(s.text[:pos], "\n")
	return err
}

// pairs checks what was found and merges duplicates.
func (s *scanner) pairs() ([]Pair, error) {
	var pairs []Pair
	index := make(map[string]int, len(s.found))
	for _, f := range s.found {
		if err := f.check(); err != nil {
			return nil, s.fail(f.pos, err)
		}
		if i, ok := index[f.Name]; ok {
			pairs[i] = f.Pair
			continue
		}
		index[f.Name] = len(pairs)
		pairs = append(pairs, f.Pair)
	}
	return pairs, nil
}

// restOfLine returns the text up to the next line break, without moving.
func (s *scanner) restOfLine() string {
	line, _, _ := strings.Cut(s.rest(), "\n")
	return strings.TrimSuffix(line, "\r")
}

// takeLine is restOfLine, but moves to the next line.
func (s *scanner) takeLine() string {
	line := s.restOfLine()
	_, after, _ := strings.Cut(s.rest(), "\n")
	s.pos = len(s.text) - len(after)
	return line
}

func (s *scanner) skip(set string) {
	s.pos = len(s.text) - len(strings.TrimLeft(s.rest(), set))
}

func (s *scanner) take(prefix string) bool {
	ok := strings.HasPrefix(s.rest(), prefix)
	if ok {
		s.pos += len(prefix)
	}
	return ok
}

// nextStatement moves past blank lines, comment lines and indentation, and
// reports whether any text is left.
func (s *scanner) nextStatement() bool {
	for s.skip(blanks + "\r\n"); s.take("#"); s.skip(blanks + "\r\n") {
		// A lone CR ends it too, or it would hide a whole file with such line ends.
		comment, _, _ := strings.Cut(s.restOfLine(), "\r")
		s.pos += len(comment)
	}
	return s.pos < len(s.text)
}

func (s *scanner) skipExport() {
	if s.take("export ") || s.take("export\t") {
		s.skip(blanks)
	}
}

// name reads "NAME=".
func (s *scanner) name() (string, error) {
	if startsPair(s.rest()) {
		name := s.rest()[:nameLen(s.rest())]
		s.pos += len(name) + len("=")
		return name, nil
	}
	if name, _, ok := strings.Cut(s.restOfLine(), "="); ok {
		return "", s.fail(s.pos, badName(name))
	}
	return "", s.fail(s.pos, notAPair())
}

// startsPair reports whether s starts with "NAME=".
func startsPair(s string) bool {
	n := nameLen(s)
	return n > 0 && strings.HasPrefix(s[n:], "=")
}

func (s *scanner) atQuote() bool {
	return strings.HasPrefix(s.rest(), `"`) || strings.HasPrefix(s.rest(), "'")
}

// rawQuoted reads from an opening quote to the next like quote that has no
// backslash before it, and returns what lies between them.
func (s *scanner) rawQuoted(name string) (string, error) {
	open := s.pos
	for i := open + 1; i < len(s.text); i++ {
		if s.text[i] == s.text[open] && s.text[i-1] != '\\' {
			s.pos = i + 1
			return s.text[open+1 : i], nil
		}
	}
	return "", s.fail(open, &Error{
		Name:  name,
		Cause: "the open quote is never closed",
		Fix:   "close it (a quote after a backslash does not), or set `format: lines` if it is part of the value",
	})
}

// quoted reads a quoted value by Atlantis's rules.
func (s *scanner) quoted(name string) (string, error) {
	double := s.text[s.pos] == '"'
	value, err := s.rawQuoted(name)
	if double {
		value = s.unescape(value)
	}
	return value, err
}

func (s *scanner) unescape(value string) string {
	s.escaped = s.escaped || strings.Contains(value, `\"`)
	if !s.escaped {
		return value
	}
	return strings.ReplaceAll(strings.ReplaceAll(value, `\\`, `\`), `\"`, `"`)
}
