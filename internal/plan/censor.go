package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strconv"
	"strings"

	tfjson "github.com/hashicorp/terraform-json"
	"gopkg.in/yaml.v3"

	"github.com/sluice-tf/sluice/internal/redact"
)

const (
	// maxExamined is the length of the longest value of which anything is shown.
	maxExamined = 1 << 20
	// maxSought and maxSoughtValues bound the sensitive text that is looked for inside other values.
	// The rest is found only where it is the whole value.
	maxSought, maxSoughtValues = 256 << 10, 2000
	// maxNesting is how far JSON or YAML in a string is followed into its own strings.
	maxNesting = 4
	// hidden stands for a sensitive value that turns up without its mark.
	hidden = "[masked:sensitive]"
)

// censor hides the caller's secrets. It also hides what Terraform marks
// sensitive in one place wherever else it appears, since a value that has been
// through a provider comes back unmarked.
type censor struct {
	mask      func(string) string
	rules     redact.Rules
	sensitive map[string]bool
	values    []string // those that are sought
	sought    *redact.Set
	room      int // what is left of maxSought
}

func newCensor(doc *document, mask func(string) string, rules redact.Rules) *censor {
	c := &censor{mask: mask, rules: rules, sensitive: map[string]bool{}, sought: redact.NewSet(), room: maxSought}
	if root := doc.Config.RootModule; root != nil {
		for _, name := range slices.Sorted(maps.Keys(root.Variables)) {
			v := root.Variables[name]
			c.learn(c.named(name, pair{after: doc.Variables[name].Value, isSensitive: v != nil && v.Sensitive}))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(doc.OutputChanges)) {
		change := doc.OutputChanges[name]
		c.learn(c.named(name, pairOf(&change)))
	}
	for _, changes := range [][]tfjson.ResourceChange{doc.ResourceChanges, doc.ResourceDrift} {
		for _, rc := range changes {
			if rc.Change != nil && (rules.NamesAttributes() || marked(expand(rc.Change.BeforeSensitive)) || marked(expand(rc.Change.AfterSensitive))) {
				c.learn(resourcePair(rc))
			}
		}
	}
	for _, invocation := range doc.Invocations {
		c.learn(invocationPair(invocation))
	}
	return c
}

func (c *censor) hidesAttribute(name string) bool { return c.rules.HidesAttribute(name) }

// named marks a value as sensitive if the rules hide its name.
func (c *censor) named(name string, p pair) pair {
	if c.hidesAttribute(name) {
		p.wasSensitive, p.isSensitive = true, true
	}
	return p
}

// part is [pair.at] under the rules.
func (c *censor) part(p pair, key any) pair {
	if name, ok := key.(string); ok {
		return c.named(name, p.at(key))
	}
	return p.at(key)
}

func (c *censor) learn(p pair) {
	if p.wasSensitive == nil && p.isSensitive == nil && !c.rules.NamesAttributes() {
		return
	}
	for _, key := range p.keys() {
		c.learn(c.part(p, key))
	}
	for _, value := range []any{p.before, p.after} {
		s, _ := value.(string)
		if number, ok := value.(json.Number); ok {
			s = number.String()
		}
		if p.sensitive() {
			c.remember(s)
		} else if c.rules.NamesAttributes() && len(s) <= maxExamined {
			if inner, ok := parseJSON(s); ok {
				c.learn(pair{after: inner})
			}
		}
	}
}

func (c *censor) remember(s string) {
	if len(s) < redact.MinLength || c.sensitive[s] {
		return
	}
	if c.sensitive[s] = true; len(s) <= c.room && len(c.values) < maxSoughtValues {
		c.room, c.values = c.room-len(s), append(c.values, s)
		// It is sought after mask has run, which may have changed part of it.
		c.sought.Add(redact.Secret{Name: "sensitive", Value: s}, redact.Secret{Name: "sensitive", Value: c.mask(s)})
	}
}

// name masks a word of the configuration.
func (c *censor) name(s string) string { return cut(c.mask(s)) }

// key masks a word that may be data.
func (c *censor) key(s string) string {
	if c.sensitive[s] {
		return hidden
	}
	return c.sought.Mask(c.mask(s))
}

// address masks an address, and the keys in it without their quoting.
func (c *censor) address(address string) string {
	steps := split(address)
	for i, step := range steps {
		name, quoted, _ := strings.Cut(step, "[")
		key, err := strconv.Unquote(strings.NewReplacer("$${", "${", "%%{", "%{").Replace(strings.TrimSuffix(quoted, "]")))
		if masked := c.mask(key); err == nil && masked != key {
			steps[i] = name + "[" + strconv.Quote(masked) + "]"
		}
	}
	return c.name(strings.Join(steps, "."))
}

// text masks a value. If it is JSON or YAML whose escapes or folded lines keep
// a secret from being found, all of it is hidden.
func (c *censor) text(s string) string {
	if len(s) > maxExamined {
		return fmt.Sprintf("(%d bytes)", len(s))
	}
	masked := c.key(s)
	if found, _ := c.inside(s, maxNesting); found {
		if found, whole := c.inside(masked, maxNesting); found || !whole {
			return hidden
		}
	}
	return masked
}

// inside reports whether a string in the JSON or YAML text holds a secret, and
// whether all of the text could be read.
func (c *censor) inside(text string, nesting int) (found, whole bool) {
	if nesting == 0 || !strings.ContainsAny(text, "\\\n'") { // without these, each string is as it is written
		return false, true
	}
	var holds func(*yaml.Node) bool
	holds = func(n *yaml.Node) bool {
		if n.Kind != yaml.ScalarNode {
			return slices.ContainsFunc(n.Content, holds)
		}
		if c.key(n.Value) != n.Value {
			return true
		}
		found, _ := c.inside(n.Value, nesting-1)
		return found
	}
	for documents := yaml.NewDecoder(strings.NewReader(text)); ; {
		var root yaml.Node
		if err := documents.Decode(&root); err != nil {
			return false, errors.Is(err, io.EOF)
		}
		if holds(&root) {
			return true, true
		}
	}
}
