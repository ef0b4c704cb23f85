package comment

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// Split cuts a rendered comment into parts of at most limit bytes. Each part is
// valid UTF-8, closes the fence and the fold that it leaves open, and the next
// opens them again. Beyond most parts (0 for no bound) the middle is dropped,
// since the counts are at the start and the errors at the end.
func Split(body string, limit, most int) []string {
	if len(body) <= limit {
		return []string{body}
	}
	const reserved = 160 // for the marks that close a part, and a note of a cut
	title, _, _ := strings.Cut(body, "\n")
	if title = strings.TrimPrefix(title, "Ran "); len(title) > limit/8 {
		title = "the comment above"
	}
	var (
		parts []string
		part  strings.Builder
		state nesting
	)
	for line := range strings.Lines(body) {
		for line != "" {
			room := limit - reserved - part.Len()
			if len(line) <= room {
				part.WriteString(line)
				state.read(line)
				break
			}
			if len(line) > limit/2 && room > utf8.UTFMax { // it would not fit in a part of its own either
				for !utf8.RuneStart(line[room]) {
					room--
				}
				part.WriteString(line[:room] + "\n")
				line = line[room:]
			}
			parts = append(parts, part.String()+state.closing())
			part.Reset()
			part.WriteString("Continued: " + title + "\n\n" + state.opening())
		}
	}
	parts = append(parts, part.String())
	if dropped := len(parts) - most; most > 0 && dropped > 0 {
		head := (most + 1) / 2
		parts[head-1] += fmt.Sprintf("\n**The output is too long: %s left out here.**\n", count(dropped, "comment"))
		parts = append(parts[:head], parts[head+dropped:]...)
	}
	return parts
}

// nesting is the blocks that are open at a line of a rendered comment.
type nesting struct {
	folded bool
	fence  string // the line that opened it
}

func (n *nesting) read(line string) {
	switch {
	case strings.HasPrefix(line, fenceMark) && n.fence == "":
		n.fence = line
	case strings.HasPrefix(line, fenceMark):
		n.fence = ""
	case n.fence != "":
	case strings.HasPrefix(line, "<details>"):
		n.folded = true
	case strings.HasPrefix(line, "</details>"):
		n.folded = false
	}
}

func (n nesting) opening() string {
	if n.folded {
		return "<details><summary>Show output</summary>\n\n" + n.fence
	}
	return n.fence
}

func (n nesting) closing() (marks string) {
	if n.fence != "" {
		marks = fenceMark + "\n"
	}
	if n.folded {
		marks += "\n</details>\n"
	}
	return marks
}
