package schema_test

import (
	"encoding/binary"
	"errors"
	"fmt"
	"strings"
	"testing"
	"unicode/utf16"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/sluice-tf/sluice/internal/schema"
)

type document struct {
	schema.Origin
	Text   string              `yaml:"text"`
	On     *bool               `yaml:"on"`
	Count  int                 `yaml:"count"`
	Colors []string            `yaml:"colors,single" enum:"red green"`
	Items  []item              `yaml:"items"`
	Groups map[string][][]item `yaml:"groups"`
}

type item struct {
	Name string `yaml:"name,short,required"`
	Size int    `yaml:"size"`
}

func (i *item) Check() error {
	if i.Size < 0 {
		return errors.New("too small")
	}
	return nil
}

func inUTF16(order binary.AppendByteOrder, text string) string {
	var data []byte
	for _, unit := range utf16.Encode([]rune("\ufeff" + text)) {
		data = order.AppendUint16(data, unit)
	}
	return string(data)
}

func TestLoadReadsAsMeant(t *testing.T) {
	const windows = "text: |\r\n  é\r\n  b\r\ncount: 2\r\n"
	plain := document{Text: "é\nb\n", Count: 2}
	for text, want := range map[string]document{
		windows:                               plain,
		"\ufeff" + windows:                    plain,
		inUTF16(binary.LittleEndian, windows): plain,
		inUTF16(binary.BigEndian, windows):    plain,
		"---\n" + windows + "---\n# end\n":    plain,

		"text: 1.10":       {Text: "1.10"},
		"text: 007":        {Text: "007"},
		"text: 1e3":        {Text: "1e3"},
		"text: False":      {Text: "False"},
		"text: 2024-01-02": {Text: "2024-01-02"},
		"text: 'null'":     {Text: "null"},
		"count: 010":       {Count: 10},
		"count: '-3'":      {Count: -3},
		"on: yes":          {On: new(true)},
		"on: 'false'":      {On: new(false)},
		"colors: red":      {Colors: []string{"red"}},
		"colors: []":       {Colors: []string{}},

		"{text: &none ~, on: *none, items: }":                                     {},
		"{\n\t\"text\": \"a\\/b\\\\/\\u003c\"\n}":                                 {Text: `a/b\/<`},
		"items: [&a a, *a]":                                                       {Items: []item{{"a", 0}, {"a", 0}}},
		"items: [&a {name: a, size: 1}, {name: b, <<: *a}]":                       {Items: []item{{"a", 1}, {"b", 1}}},
		"items: [&a {name: a}, &b {name: b, size: 2}, {<<: [*a, *b]}]":            {Items: []item{{"a", 0}, {"b", 2}, {"a", 2}}},
		"items: [&a {name: a, size: 1}, &b {<<: *a, size: ~}, {<<: *b, name: c}]": {Items: []item{{"a", 1}, {"a", 0}, {"c", 0}}},
	} {
		var got document
		if err := schema.Load("f", []byte(text), &got); err != nil {
			t.Errorf("%q: %v", text, err)
		} else if diff := cmp.Diff(want, got, cmpopts.IgnoreTypes(schema.Origin{})); diff != "" {
			t.Errorf("%q (-want +got):\n%s", text, diff)
		}
	}
}

func TestLoadPlacesFaults(t *testing.T) {
	many := func(item string) string { return "[" + strings.Repeat(item+",", 200) + "]" }
	merges := []byte("items:\n- &m0 {name: a}\n")
	for i := range 30 {
		merges = fmt.Appendf(merges, "- &m%d {<<: [*m%d, *m%[2]d]}\n", i+1, i)
	}
	for _, tt := range [][2]string{
		{"# nothing\n---\n", "f: the file is empty"},
		{"text: a\n---\ntext: b", "f:2: a second document"},
		{"text: a\n\tcount: 1", "f:2: invalid YAML"},
		{"text: caf\xe9 noir", "save the file as UTF-8"},
		{"count: 1\ncolors: [*red]", "f:2: YAML reads a leading * as an alias"},
		{"```yaml\ntext: a", "f:1: invalid YAML"},
		{"count:\u00a01\ntext: a", "line 1 has a no-break space"},
		{"- a", "f:1: expected keys and values"},
		{"text: a\r\n\r\ncuont: 1", `f:3: cuont: unknown key; did you mean "count"?`},
		{"items: [{name: a, weight: 1}]", "f:1: items[0].weight: unknown key; use one of name, size"},
		{"text=hunter2: a", "f:1: text=...: unknown key"},
		{strings.Repeat("k", 900) + ": a", "f:1: " + strings.Repeat("k", 60) + "...: unknown key"},
		{"text: a\ntext: b", "f:2: text: the key is already on line 1"},
		{"text: {a}", "f:1: text: expected one value; put it in quotes"},
		{"text: [a]", "f:1: text: expected one value, not a list"},
		{"text: !a", "f:1: text: YAML reads a leading ! as a tag"},
		{"on: 1", "f:1: on: expected true or false"},
		{"on: ''", "f:1: on: expected true or false"},
		{"count: 1.5", "f:1: count: expected a whole number"},
		{"count: ''", "f:1: count: expected a whole number"},
		{"colors: gren", `f:1: colors: unknown value "gren"; did you mean "green"?`},
		{"items: a", "f:1: items: expected a list"},
		{"items:\n- a\n-\n", "f:3: items[1]: the item is empty"},
		{"items:\n- a\n- size: 1", `f:3: items[1]: the key "name" is missing`},
		{"items:\n- a\n- {name: b, size: -1}", "f:3: items[1]: too small"},

		{"text: " + strings.Repeat("a", schema.MaxSize), "f: the file is over 5 MiB"},
		{"items: [&a {<<: *a}]", "an alias inside its own anchor"},
		{string(merges), "with its aliases written out"},
		{"groups: {a: [&a " + many("x") + "], b: &b " + many("*a") + ", c: " + many("*b") + "}", "f:1: with its aliases written out"},
		{"text: &a " + strings.Repeat("a", 200<<10) + "\nitems: " + many("*a"), "with its aliases written out"},
	} {
		if err := schema.Load("f", []byte(tt[0]), new(document)); !strings.Contains(fmt.Sprint(err), tt[1]) {
			t.Errorf("%.80q: got %.200v, want %s", tt[0], err, tt[1])
		}
	}
}

func TestOrigin(t *testing.T) {
	var d document
	if err := schema.Load("f", []byte("\ntext:\non: false"), &d); err != nil {
		t.Fatal(err)
	}
	if d.Has("text") || !d.Has("on") {
		t.Error("a null must count as missing, and false as written")
	}
	got, want := []schema.Position{d.At("on"), d.At("count")}, []schema.Position{{File: "f", Line: 3, Path: "on"}, {File: "f", Line: 2, Path: "count"}}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestSuggest(t *testing.T) {
	for _, tt := range [][3]string{
		{"shellargs", "shell shellArgs", `did you mean "shellArgs"?`},
		{"plam", "plan apply", `did you mean "plan"?`},
		{"destroy", "plan apply", "use one of apply, plan"},
		{"plan", "", "there is none to choose from"},
		{"destroy", strings.Repeat("a ", 31), "check its spelling"},
	} {
		if got := schema.Suggest(tt[0], strings.Fields(tt[1])); got != tt[2] {
			t.Errorf("%s: got %q, want %q", tt[0], got, tt[2])
		}
	}
}
