package plan

import (
	"encoding/json"
	"maps"
	"slices"

	tfjson "github.com/hashicorp/terraform-json"
)

// pair is one place in a value, before and after a change, as decoded JSON.
type pair struct {
	before, after any
	// Each of these has the value's shape, with true for a part that it marks.
	unknown, wasSensitive, isSensitive any
	// forcing holds the paths from here that force a replacement.
	forcing [][]any
}

func pairOf(c *tfjson.Change) pair {
	p := pair{expand(c.Before), expand(c.After), expand(c.AfterUnknown), expand(c.BeforeSensitive), expand(c.AfterSensitive), nil}
	for _, path := range c.ReplacePaths {
		if path, ok := path.([]any); ok {
			p.forcing = append(p.forcing, path)
		}
	}
	return p
}

// resourcePair fixes a leak: terraform_data copies input to output, and the
// copy loses its marks.
func resourcePair(rc tfjson.ResourceChange) pair {
	p := pairOf(rc.Change)
	for _, marks := range []any{p.wasSensitive, p.isSensitive} {
		if marks, ok := marks.(map[string]any); ok && rc.Type == "terraform_data" && marked(marks["input"]) {
			marks["output"] = true
		}
	}
	return p
}

func (p pair) sensitive() bool { return p.wasSensitive == true || p.isSensitive == true }

// keys lists the names, and then the indexes, of the parts of either side.
func (p pair) keys() []any {
	names, length := map[string]any{}, 0
	for _, v := range []any{p.before, p.after, p.unknown} {
		switch v := v.(type) {
		case map[string]any:
			maps.Copy(names, v)
		case []any:
			length = max(length, len(v))
		}
	}
	keys := make([]any, 0, len(names)+length)
	for _, name := range slices.Sorted(maps.Keys(names)) {
		keys = append(keys, name)
	}
	for i := range length {
		keys = append(keys, i)
	}
	return keys
}

// at returns the pair of one part.
func (p pair) at(key any) pair {
	mark := func(marks any) any {
		if marks == true {
			return true
		}
		return part(marks, key)
	}
	child := pair{part(p.before, key), part(p.after, key), mark(p.unknown), mark(p.wasSensitive), mark(p.isSensitive), nil}
	for _, path := range p.forcing {
		if len(path) == 0 {
			child.forcing = [][]any{nil}
			break
		}
		if keyOf(path[0]) == key {
			child.forcing = append(child.forcing, path[1:])
		}
	}
	return child
}

// matched returns the pair of one element of a list, which may have moved.
func (p pair) matched(m match) pair {
	was, is := p.at(m.before), p.at(m.after)
	return pair{was.before, is.after, is.unknown, was.wasSensitive, is.isSensitive, append(was.forcing, is.forcing...)}
}

func keyOf(step any) any {
	if number, ok := step.(json.Number); ok {
		i, _ := number.Int64()
		return int(i)
	}
	name, _ := step.(string)
	return name
}

func part(value, key any) any {
	switch key := key.(type) {
	case string:
		object, _ := value.(map[string]any)
		return object[key]
	case int:
		if list, _ := value.([]any); key != absent && key < len(list) {
			return list[key]
		}
	}
	return nil
}

// marked reports whether any part is marked.
func marked(marks any) bool {
	switch marks := marks.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(marks)), marked)
	case []any:
		return slices.ContainsFunc(marks, marked)
	}
	return marks == true
}
