// Package schema reads YAML into Go types strictly, placing every fault at its
// file, line and key, and describes the same types as JSON Schema.
//
// A struct's keys are its fields' `yaml` tags, with those of embedded structs.
// After a comma a tag may say "required", "short" (a scalar may stand for the
// struct, and fills this field) or "single" (a scalar may stand for this
// list). An `enum` tag lists the allowed values. A scalar fills a string as
// it was typed, so that 1.10 stays "1.10". A null counts as a missing key.
package schema

import (
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/agext/levenshtein"
	"gopkg.in/yaml.v3"
)

// MaxSize bounds a file, in bytes.
const MaxSize = 5 << 20

// ErrEmpty is a file that holds no document.
var ErrEmpty = errors.New("the file is empty")

// Load decodes data into the value that into points to. The file's name is
// for errors.
func Load(file string, data []byte, into any) error {
	at := Position{File: file}
	if len(data) > MaxSize {
		return at.Errorf("the file is over %d MiB; use globs or anchors to shorten it", MaxSize>>20)
	}
	var root *yaml.Node
	for dec := yaml.NewDecoder(bytes.NewReader(data)); ; {
		var doc yaml.Node
		if err := dec.Decode(&doc); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return syntaxError(at, err)
		}
		if isNull(doc.Content[0]) {
			continue
		}
		if root != nil {
			at.Line = doc.Line
			return at.Errorf("a second document starts here; remove the ---")
		}
		root = doc.Content[0]
	}
	if root == nil {
		return fmt.Errorf("%s: %w", file, ErrEmpty)
	}
	at.Line = root.Line
	return (&decoder{budget: maxExpanded}).decode(root, at, reflect.ValueOf(into).Elem(), field{})
}

func syntaxError(at Position, err error) error {
	match := regexp.MustCompile(`(?s)^yaml: (?:line (\d+): )?(.*)`).FindStringSubmatch(err.Error())
	if match == nil {
		return at.Errorf("%v", err)
	}
	at.Line, _ = strconv.Atoi(match[1])
	return at.Errorf("invalid YAML: %s; check the quotes, and indent with spaces", match[2])
}

// Checker is a struct that validates itself once it is filled.
type Checker interface {
	Check() error
}

// Union is a value written as "name" or as "name: options".
type Union interface {
	// Variants maps each name to a pointer to a new struct for its options.
	Variants() map[string]any
	// Choose receives the variant that was written, filled.
	Choose(name string, variant any, at Position)
}

// Position is a place in a file.
type Position struct {
	File string
	Line int
	Path string // as in "repos[0].workflow"
}

// Errorf returns an error that starts with the position.
func (p Position) Errorf(format string, args ...any) error {
	return &Error{p, fmt.Errorf(format, args...)}
}

func (p Position) child(key string, line int) Position {
	return Position{p.File, line, strings.TrimPrefix(p.Path+"."+key, ".")}
}

// Error is a fault at a position.
type Error struct {
	Position
	Err error
}

func (e *Error) Error() string {
	where := e.File
	if e.Line > 0 {
		where += ":" + strconv.Itoa(e.Line)
	}
	if e.Path != "" {
		where += ": " + e.Path
	}
	return where + ": " + e.Err.Error()
}

func (e *Error) Unwrap() error { return e.Err }

// Origin, embedded in a struct, records where that was read.
type Origin struct {
	at    Position
	lines map[string]int
}

// Has reports whether the key was written with a value.
func (o Origin) Has(key string) bool { return o.lines[key] > 0 }

// At returns the position of a key, or of the struct for the key "".
func (o Origin) At(key string) Position {
	if key == "" {
		return o.at
	}
	return o.at.child(key, cmp.Or(o.lines[key], o.at.Line))
}

// Suggest says what to write in place of an unknown word: the nearest known
// one if it looks misspelt, else all of them.
func Suggest(word string, known []string) string {
	known = slices.Sorted(slices.Values(known))
	best, nearest := "", min(1+len(word)/3, 4)
	for _, k := range known {
		if len(word) > 2*len(k) {
			continue
		}
		if d := levenshtein.Distance(strings.ToLower(word), strings.ToLower(k), nil); d <= nearest && (best == "" || d < nearest) {
			best, nearest = k, d
		}
	}
	switch {
	case best != "":
		return fmt.Sprintf("did you mean %q?", best)
	case len(known) == 0:
		return "there is none to choose from"
	case len(known) > 30:
		return "check its spelling"
	}
	return "use one of " + strings.Join(known, ", ")
}
