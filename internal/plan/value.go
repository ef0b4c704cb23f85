package plan

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"
	"unicode"
)

// glance is the length up to which a one-line string is read without help.
const glance = 60

// show fills in an attribute's two values, which have no parts. It returns the size of any Runs.
func (c *censor) show(a *Attribute, before, after any) (size int) {
	a.Before, a.After = c.display(before), c.display(after)
	was, wasText := before.(string)
	is, isText := after.(string)
	switch {
	case len(was) > maxExamined || len(is) > maxExamined:
		a.Note = fmt.Sprintf("A value of over %d MiB is not compared. The log has it.", maxExamined>>20)
	case a.Before == a.After && !a.Unknown:
		a.Note = "It changes in a part that is masked."
	case (wasText || before == nil) && (isText || after == nil) && (isLong(a.Before) || isLong(a.After)):
		size = c.list(a)
	}
	if len(a.Before) > MaxLength || len(a.After) > MaxLength {
		a.Before, a.After, a.Note = cut(a.Before), cut(a.After), strings.TrimSpace(a.Note+" Only the start of the value is shown.")
	}
	return size
}

func isLong(s string) bool { return len(s) > glance || strings.Contains(s, "\n") }

// list replaces an attribute's strings with Runs, if they are JSON, have several lines or are too long.
func (c *censor) list(a *Attribute) (size int) {
	unquote := func(s string) string { return strings.TrimSuffix(strings.TrimPrefix(s, `"`), `"`) }
	before, after := unquote(a.Before), unquote(a.After)
	var notes []string
	l, isJSON := c.compareJSON(before, after)
	if !l.changes() {
		if isJSON {
			notes = append(notes, "The JSON differs only in its layout, or in a masked part.")
		}
		if max(len(a.Before), len(a.After)) <= MaxLength && !strings.Contains(before+after, "\n") {
			a.Note = strings.Join(notes, " ")
			return 0
		}
		l = compareText(before, after)
		if before != "" && after != "" && strings.HasSuffix(before, "\n") != strings.HasSuffix(after, "\n") {
			notes = append(notes, "Only one of the two ends with a line break.")
		}
	}
	if l.hasUnchangedMask() {
		notes = append(notes, "A masked part may change too.")
	}
	runs, size, note := l.trim()
	a.Runs, a.Note = runs, strings.TrimSpace(strings.Join(append(notes, note), " "))
	if before != "" {
		a.Before = ""
	}
	if after != "" {
		a.After = ""
	}
	return size
}

// compareJSON reports whether each of two masked strings is JSON or empty.
func (c *censor) compareJSON(before, after string) (_ listing, ok bool) {
	was, wasJSON := parseJSON(before)
	is, isJSON := parseJSON(after)
	comparison := jsonComparison{censor: c}
	switch {
	case wasJSON && isJSON:
		comparison.compare("", "", was, is)
	case wasJSON && after == "":
		comparison.write(Removed, "", "", was)
	case isJSON && before == "":
		comparison.write(Added, "", "", is)
	}
	return comparison.listing, comparison.listing != nil
}

// visible escapes the characters that would not show, such as a zero-width space.
func visible(s string) string {
	hides := func(r rune) bool { return !unicode.IsPrint(r) && r != '\n' && r != '\r' && r != '\t' }
	if !strings.ContainsFunc(s, hides) {
		return s
	}
	var b strings.Builder
	for _, r := range s {
		if hides(r) {
			b.WriteString(strings.Trim(strconv.QuoteRune(r), "'"))
		} else {
			b.WriteRune(r)
		}
	}
	return b.String()
}

// display returns the text of a value that has no parts.
func (c *censor) display(value any) string {
	switch v := value.(type) {
	case string:
		return `"` + visible(c.text(v)) + `"`
	case json.Number:
		return c.text(v.String())
	case bool:
		return strconv.FormatBool(v)
	case map[string]any:
		return "{}"
	case []any:
		return "[]"
	}
	return ""
}
