package web

import (
	"fmt"
	"html/template"
	"net/url"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/sluice-tf/sluice/internal/config"
	"github.com/sluice-tf/sluice/internal/store"
)

// maxQuery is the most characters of a filter's field that count.
const maxQuery = 300

var (
	codeSpan   = regexp.MustCompile("`([^`\n]+)`")
	plainStart = regexp.MustCompile(`^[a-z]+(,? |$)`)
)

// withQuery adds to a path those names and values whose value is not empty.
func withQuery(path string, pairs ...string) string {
	query := url.Values{}
	for ; len(pairs) >= 2; pairs = pairs[2:] {
		if pairs[1] != "" {
			query.Set(pairs[0], pairs[1])
		}
	}
	return strings.TrimSuffix(path+"?"+query.Encode(), "?")
}

// number returns 0 for text that is not a number from 0 up.
func number[T int | int64](text string) T {
	n, err := strconv.ParseInt(text, 10, 64)
	if err != nil {
		return 0
	}
	return max(T(n), 0)
}

func clip(text string, most int) string {
	if runes := []rune(text); len(runes) > most {
		return string(runes[:most-1]) + "…"
	}
	return text
}

// capital leaves alone a text that begins with anything but a plain word, such as a path.
func capital(text string) string {
	if !plainStart.MatchString(text) {
		return text
	}
	return strings.ToUpper(text[:1]) + text[1:]
}

func commas(n int) string {
	if n < 1000 {
		return strconv.Itoa(n)
	}
	return fmt.Sprintf("%s,%03d", commas(n/1000), n%1000)
}

func count(n int, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return commas(n) + " " + noun
}

func size(bytes int64) string {
	switch {
	case bytes < 1000:
		return count(int(bytes), "byte")
	case bytes < 999_500:
		return fmt.Sprintf("%.0f kB", float64(bytes)/1e3)
	}
	return fmt.Sprintf("%.1f MB", float64(bytes)/1e6)
}

func took(d time.Duration) string {
	switch d = max(d, 0); {
	case d < time.Second:
		return fmt.Sprintf("%dms", d.Milliseconds())
	case d < time.Minute:
		return fmt.Sprintf("%ds", d/time.Second)
	case d < time.Hour:
		return fmt.Sprintf("%dm %ds", d/time.Minute, d%time.Minute/time.Second)
	}
	return fmt.Sprintf("%dh %dm", d/time.Hour, d%time.Hour/time.Minute)
}

func ago(t time.Time) string {
	const day = 24 * time.Hour
	switch d := time.Since(t); {
	case d < time.Minute:
		return "just now"
	case d < time.Hour:
		return fmt.Sprintf("%d min ago", d/time.Minute)
	case d < day:
		return count(int(d/time.Hour), "hour") + " ago"
	case d < 14*day:
		return count(int(d/day), "day") + " ago"
	}
	return t.UTC().Format("2 Jan 2006")
}

// until is ago for a time to come.
func until(t time.Time) string {
	switch d := time.Until(t); {
	case d < time.Minute:
		return "now"
	case d < time.Hour:
		return fmt.Sprintf("in %d min", d/time.Minute)
	case d < 48*time.Hour:
		return "in " + count(int(d/time.Hour), "hour")
	}
	return "on " + t.UTC().Format("2 Jan 2006")
}

// prose sets the `code` in one of the server's sentences as code.
func prose(text string) template.HTML {
	return template.HTML(codeSpan.ReplaceAllString(template.HTMLEscapeString(text), "<code>$1</code>"))
}

// figures leaves out of a summary what a list says anyway.
func figures(summary string) string {
	return strings.TrimSuffix(strings.TrimPrefix(strings.TrimPrefix(summary, "Plan: "), "Apply complete! Resources: "), ".")
}

func stateName(s store.JobState) string { return capital(strings.ReplaceAll(string(s), "_", " ")) }

func projectName(k config.Key) string {
	if k.Name != "" {
		return k.Name
	}
	dir := k.Dir
	if dir == "." {
		dir = "the root directory"
	}
	if k.Workspace != config.DefaultWorkspace {
		dir += " (" + k.Workspace + ")"
	}
	return dir
}

func hostless(repoID string) string {
	_, fullName, _ := strings.Cut(repoID, "/")
	return fullName
}

// pullName leaves out the number 0, which an API call has.
func pullName(repo string, number int) string {
	if number == 0 {
		return repo
	}
	return repo + "#" + strconv.Itoa(number)
}

func runTime(j store.Job) string {
	if j.State.Done() {
		return took(j.FinishedAt.Sub(j.StartedAt))
	}
	return soFar(j.StartedAt)
}

// soFar changes once a second at most, so a live page is not sent again for it.
func soFar(start time.Time) string { return took(max(time.Since(start), time.Second)) }
