package envparse_test

import (
	"encoding/json"
	"errors"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/sluice-tf/sluice/envparse"
)

// TestRoundTrip prints awkward values in each form that can carry them, and
// expects them back byte for byte.
func TestRoundTrip(t *testing.T) {
	pieces := []string{"a", "B=", "=", ",", ",C=", " ", "\t", "#", "$", "${X}", `\`, `\n`, `"`, "'", "\n", "ä", "密", "{", "export "}
	single := func(p envparse.Pair) string { return p.Name + "='" + p.Value + "'" }
	bare := func(p envparse.Pair) string { return p.Name + "=" + p.Value }
	fitsSingle := func(v string) bool { return !strings.Contains(v, "'") && !strings.HasSuffix(v, `\`) }
	fitsLine := func(v string) bool { return !strings.Contains(v, "\n") }

	for name, form := range map[string]struct {
		format           envparse.Format
		open, sep, close string
		print            func(envparse.Pair) string
		fits             func(string) bool
	}{
		"lines":             {envparse.Lines, "", "\n", "\n", bare, fitsLine},
		"comma":             {envparse.Comma, "", ",", "\n", single, fitsSingle},
		"dotenv":            {envparse.Dotenv, "", "\n", "\n", single, fitsSingle},
		"auto, one line":    {envparse.Auto, "", ",", "\n", single, fitsSingle},
		"auto, quoted":      {envparse.Auto, "", "\n", "", single, fitsSingle},
		"auto, bare, CRLF":  {envparse.Auto, "\ufeff", "\r\n", "\r\n", bare, func(v string) bool { return !strings.ContainsAny(v, "\n\"'") }},
		"auto, JSON object": {envparse.Auto, "{", ",", "}", jsonMember, func(string) bool { return true }},
	} {
		t.Run(name, func(t *testing.T) {
			rng := rand.New(rand.NewPCG(1, 2))
			for range 2000 {
				var want []envparse.Pair
				var printed []string
				for n := 2 + rng.IntN(3); len(want) < n; {
					p := envparse.Pair{Name: "V" + strconv.Itoa(len(want))}
					for range rng.IntN(6) {
						p.Value += pieces[rng.IntN(len(pieces))]
					}
					if form.fits(p.Value) {
						want, printed = append(want, p), append(printed, form.print(p))
					}
				}
				text := form.open + strings.Join(printed, form.sep) + form.close
				if got, err := envparse.Parse([]byte(text), form.format); err != nil || !cmp.Equal(got, want) {
					t.Fatalf("Parse(%q) = %q, %v; want %q", text, got, err, want)
				}
			}
		})
	}
}

func jsonMember(p envparse.Pair) string {
	value, _ := json.Marshal(p.Value)
	return `"` + p.Name + `":` + string(value)
}

// FuzzParse checks, for any input, that pairs are fit for an environment and
// that an error repeats nothing of the input but a name.
func FuzzParse(f *testing.F) {
	for _, ex := range examples(f) {
		f.Add(ex.Stdout)
	}
	const canary = "s3cr3t!" // no name can hold it
	f.Fuzz(func(t *testing.T, text string) {
		text = strings.ReplaceAll(text, "hidden", canary)
		for _, format := range []envparse.Format{envparse.Auto, envparse.Lines, envparse.Comma, envparse.Dotenv, envparse.JSON} {
			pairs, err := envparse.Parse([]byte(text), format)
			if _, reported := errors.AsType[*envparse.ReportedError](err); err != nil && !reported {
				if pairs != nil || strings.Contains(err.Error(), canary) {
					t.Fatalf("%s: got %q, %v", format, pairs, err)
				}
			}
			seen := map[string]bool{}
			for _, p := range pairs {
				if p.Check() != nil || seen[p.Name] {
					t.Fatalf("%s: bad or repeated pair %q", format, p)
				}
				seen[p.Name] = true
			}
		}
	})
}
