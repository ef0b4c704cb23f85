package plan_test

import (
	"encoding/json"
	"fmt"
	"maps"
	"math/rand/v2"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/sluice-tf/sluice/internal/plan"
	"github.com/sluice-tf/sluice/internal/redact"
)

type object = map[string]any

func changedLines(a plan.Attribute) string {
	var b strings.Builder
	for _, run := range a.Runs {
		for _, line := range run.Lines {
			if run.Sign != plan.Same {
				fmt.Fprintln(&b, run.Sign, strings.TrimSpace(line))
			}
		}
	}
	return b.String()
}

func attributesOf(t *testing.T, before, after any) []plan.Attribute {
	t.Helper()
	p, err := plan.ReadHiding(document(`"resource_changes":`+update(object{"v": before}, object{"v": after})), masker(), redact.Rules{Attributes: []string{"*password*"}})
	if err != nil {
		t.Fatal(err)
	}
	return p.Resources[0].Attributes
}

func TestComparisons(t *testing.T) {
	t.Parallel()
	rule := func(name string, port int) object { return object{"name": name, "port": port, "protocol": "tcp"} }
	pad := `"pad":"` + strings.Repeat("x", 60) + `"`
	for _, c := range []struct {
		before, after any
		want          string
	}{
		{[]int{80, 443, 9090}, []int{22, 80, 443, 9090}, "v[0] > 22"},
		{[]int{80, 443}, []int{81, 443}, "v[0] 80 > 81"},
		{"admin", "admin\u200b\u00a0é", `v "admin" > "admin\u200b\u00a0é"`},
		{`{"a":"b",` + pad + `}`, "{\"a\":\"b\u200b\"," + pad + `}`, `v > - "a": "b" + "a": "b\u200b"`},
		{[]int{1, 2, 3}, []int{2, 3, 1}, "v[0] 1 > v[2] > 1"},
		{[]any{1, nil}, []any{1}, "v[1] null >"},
		{[]any{rule("a", 1), rule("b", 2)}, []any{rule("b", 3)}, `v[0].name "a" > v[0].port 1 > v[0].protocol "tcp" > v[0].port 2 > 3`},
		{[]any{rule("a", 1), rule("b", 2), rule("c", 3)}, []any{rule("b", 2), rule("c", 3), rule("a", 4)}, `v[2] > Moved from index 0. The one with name = "a". v[2].port 1 > 4`},
		{`{"a":[1,2],` + pad + `}`, `{` + pad + `, "a":[0,1,2]}`, "v > + 0"},
		{`{"a":1,"a":2,"b":1,` + "\n" + pad + `}`, `{"a":3,"a":2,"b":2,` + "\n" + pad + `}`, `v > - {"a":1,"a":2,"b":1, + {"a":3,"a":2,"b":2,`},
		{"{\n\"a\":1}", "{\n\"a\": 1}", `v > - "a":1} + "a": 1} The JSON differs only in its layout, or in a masked part.`},
		{"a\nb\nc\nd\n", "a\nx\nc\nd", "v > - b + x - d + d Only one of the two ends with a line break."},
		{"a\n" + canary, "b\n" + canary, "v > - a + b A masked part may change too."},
		{object{"password": "old-value", "copy": "old-value"}, object{"password": "new-value", "copy": "new-value"}, `v.copy "[masked:sensitive]" > "[masked:sensitive]" It changes in a part that is masked. v.password >`},
		{`{"Password":["a"],"n":1,` + pad + `}`, `{"Password":["b"],"n":2,` + pad + `}`, `v > - "n": 1 + "n": 2 A masked part may change too.`},
		{"a", strings.Repeat("b", 2<<20), `v "a" > "(2097152 bytes)" A value of over 1 MiB is not compared. The log has it.`},
	} {
		var got []string
		for _, a := range attributesOf(t, c.before, c.after) {
			got = append(got, strings.Fields(fmt.Sprintln(a.Path, a.Before, ">", a.After, changedLines(a), a.Note))...)
		}
		if got := strings.Join(got, " "); got != c.want {
			t.Errorf("%.80v:\n got %.300s\nwant %s", c.before, got, c.want)
		}
	}

	const lines = 30_000
	a := attributesOf(t, nil, strings.Repeat("line\n", lines))[0]
	if want := fmt.Sprint(lines-len(a.Runs[0].Lines), " more changed lines"); !strings.HasPrefix(a.Note, want) {
		t.Errorf("the note is %q, want %q", a.Note, want)
	}
}

// mutator makes values whose leaves are all distinct, and edits them.
type mutator struct {
	*rand.Rand
	leaves int
}

// encoded and text stand for strings that hold JSON, and lines.
type (
	encoded struct{ value any }
	text    []any
)

func (e encoded) MarshalJSON() ([]byte, error) {
	inner, _ := json.Marshal(e.value)
	return json.Marshal(string(inner))
}

func (t text) MarshalJSON() ([]byte, error) {
	return json.Marshal(strings.ReplaceAll(fmt.Sprintln(t...), " ", "\n"))
}

func (m *mutator) value(depth int) any {
	kind := m.IntN(5)
	if depth == 0 || kind == 0 {
		m.leaves++
		return fmt.Sprintf("leaf%d.", m.leaves)
	}
	list, members := []any{}, object{}
	for i := range m.IntN(6) {
		if kind == 1 {
			list = append(list, m.value(0))
		} else {
			list = append(list, m.value(depth-1))
		}
		members[fmt.Sprint("k", i)] = list[i]
	}
	return []any{text(list), list, members, encoded{members}}[kind-1]
}

func (m *mutator) edit(value any) any {
	if m.IntN(12) == 0 {
		return m.value(m.IntN(2))
	}
	switch v := value.(type) {
	case encoded:
		return encoded{m.edit(v.value)}
	case text:
		return text(m.editList(v))
	case []any:
		return m.editList(v)
	case object:
		edited := object{}
		for _, key := range slices.Sorted(maps.Keys(v)) {
			edited[key+strings.Repeat("x", m.IntN(15)/14)] = m.edit(v[key])
		}
		return edited
	}
	return value
}

func (m *mutator) editList(list []any) []any {
	edited := []any{}
	for _, element := range list {
		switch m.IntN(10) {
		case 0:
		case 1:
			edited = append(edited, m.value(0), element)
		case 2:
			edited = slices.Insert(edited, 0, m.edit(element))
		default:
			edited = append(edited, m.edit(element))
		}
	}
	return edited
}

func TestEveryChangedLeafIsShown(t *testing.T) {
	t.Parallel()
	leaf, checked := regexp.MustCompile(`leaf\d+\.`), 0
	for seed := range uint64(1000) {
		m := &mutator{Rand: rand.New(rand.NewPCG(seed, 0))}
		before := m.value(4)
		after := m.edit(before)
		shown := map[plan.Sign]string{}
		for _, a := range attributesOf(t, before, after) {
			shown[plan.Removed], shown[plan.Added] = shown[plan.Removed]+a.Before, shown[plan.Added]+a.After
			for _, run := range a.Runs {
				shown[run.Sign] += strings.Join(run.Lines, "\n")
			}
		}
		was, _ := json.Marshal(before)
		is, _ := json.Marshal(after)
		for sign, sides := range map[plan.Sign][2]string{plan.Removed: {string(was), string(is)}, plan.Added: {string(is), string(was)}} {
			for _, name := range leaf.FindAllString(sides[0], -1) {
				if strings.Contains(sides[1], name) {
					continue
				}
				if checked++; !strings.Contains(shown[sign], name) {
					t.Fatalf("seed %d: %s %s is not shown\nbefore %s\n after %s", seed, sign, name, was, is)
				}
			}
		}
	}
	if checked < 5000 {
		t.Errorf("only %d leaves changed", checked)
	}
}
