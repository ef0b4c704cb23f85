package steps

import (
	"cmp"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"github.com/sluice-tf/sluice/envparse"
	"github.com/sluice-tf/sluice/internal/proc"
	"github.com/sluice-tf/sluice/internal/prose"
	"github.com/sluice-tf/sluice/internal/redact"
	"github.com/sluice-tf/sluice/workflow"
)

// maxVariables bounds the pairs of one step.
const maxVariables = 2000

// naming holds the options that turn a team's pairs into variables.
type naming struct {
	Prefix   string   `yaml:"prefix"`
	NoPrefix []string `yaml:"no_prefix,single"`
	Into     string   `yaml:"into"`
	Only     []string `yaml:"only,single"`
	Public   []string `yaml:"public,single"`
}

func (n naming) checkNames() error {
	if err := cmp.Or(checkGlobs("only", n.Only), checkGlobs("no_prefix", n.NoPrefix), checkGlobs("public", n.Public)); err != nil {
		return err
	}
	switch {
	case n.Prefix != "" && n.Into != "":
		return errors.New("give `prefix` or `into`, not both")
	case n.Prefix == "" && len(n.NoPrefix) > 0:
		return errors.New("`no_prefix` needs a `prefix`")
	case n.Into != "" && !n.allows(n.Into):
		return errors.New("with `into` the step sets that one name, which `only` excludes; remove `only`")
	case n.Prefix+n.Into != "":
		return envparse.Pair{Name: n.Prefix + n.Into}.Check()
	}
	return nil
}

func checkGlobs(key string, globs []string) error {
	for _, glob := range globs {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("`%s`: %q: %w", key, glob, err)
		}
	}
	return nil
}

func matchesAny(globs []string, name string) bool {
	return slices.ContainsFunc(globs, func(glob string) bool {
		ok, _ := path.Match(glob, name)
		return ok
	})
}

func (n naming) allows(name string) bool { return n.Only == nil || matchesAny(n.Only, name) }

// prefixed returns the name of a pair's variable or, with `into`, of its key.
func (n naming) prefixed(name string) string {
	if matchesAny(n.NoPrefix, name) {
		return name
	}
	return n.Prefix + name
}

// checkSize refuses pairs that no process could be given.
func checkSize(pairs []envparse.Pair) error {
	if len(pairs) > maxVariables {
		return fmt.Errorf("it has %d variables, and the limit is %d; pass bulk data as a file", len(pairs), maxVariables)
	}
	size := 0
	for _, pair := range pairs {
		size += len(pair.Name) + len(pair.Value)
	}
	if size > proc.MaxEnvironment {
		return errors.New("its variables come to over 1,500 KiB, more than a process can be given; pass large values as files")
	}
	return nil
}

// masks returns what would hide the pairs, and apart from that the pairs that
// are public. It leaves out the fragments, whose names must not be shown.
func (n naming) masks(pairs []envparse.Pair, fragments fragments) (masks, public []redact.Secret) {
	for _, pair := range pairs {
		switch named := (redact.Secret{Name: n.prefixed(pair.Name), Value: pair.Value}); {
		case fragments[pair.Name] != "":
		case matchesAny(n.Public, named.Name):
			public = append(public, named)
		default:
			masks = append(masks, named)
		}
	}
	if n.Into == "" || len(masks) == 0 {
		return masks, public
	}
	if len(public) == 0 {
		return append(masks, redact.Secret{Name: n.Into, Value: object(pairs)}), nil
	}
	// A mask of the whole object would hide the public values in it too.
	for _, mask := range slices.Clone(masks) {
		if text := escaped(mask.Value); text != mask.Value {
			masks = append(masks, redact.Secret{Name: mask.Name, Value: text})
		}
	}
	return masks, public
}

// variables names the pairs. It shows the name of none that is among the fragments.
func (n naming) variables(pairs []envparse.Pair, fragments fragments) (vars []workflow.Variable, err error) {
	if err := checkSize(pairs); err != nil {
		return nil, err
	}
	if n.Into != "" {
		pairs = []envparse.Pair{{Name: n.Into, Value: object(pairs)}}
	}
	for _, pair := range pairs {
		owner := fragments[pair.Name]
		pair.Name = n.prefixed(pair.Name)
		shown := "`" + pair.Name + "`"
		if owner != "" {
			shown = fmt.Sprintf("the variable after `%s`", n.prefixed(owner))
		}
		if err := pair.Check(); err != nil && owner != "" { // the parser has checked all but the length with the prefix
			return nil, fmt.Errorf("%s is over 128 KiB, the kernel's limit; pass it as a file", shown)
		} else if err != nil {
			return nil, err
		}
		if !n.allows(pair.Name) {
			return nil, fmt.Errorf("it may not set %s: the workflow allows only `%s`; rename or remove the variable",
				shown, strings.Join(n.Only, "`, `"))
		}
		vars = append(vars, workflow.Variable{Name: pair.Name, Value: pair.Value, Origin: workflow.Fetched, Unlisted: owner != ""})
	}
	return vars, nil
}

// object writes pairs as a JSON object.
func object(pairs []envparse.Pair) string {
	members := make([]string, len(pairs))
	for i, pair := range pairs {
		members[i] = `"` + escaped(pair.Name) + `":"` + escaped(pair.Value) + `"`
	}
	return "{" + strings.Join(members, ",") + "}"
}

// escaped returns the inside of a JSON string that means the same to Terraform,
// which reads a map variable as HCL: there ${ and %{ start templates, and \b is an error.
func escaped(s string) string {
	var b strings.Builder
	hasBrace := strings.Contains(s, "{")
	for _, c := range []byte(s) {
		switch {
		case c == '"', c == '\\':
			b.Write([]byte{'\\', c})
		case c == '\n':
			b.WriteString(`\n`)
		case c < ' ', (c == '$' || c == '%') && hasBrace:
			fmt.Fprintf(&b, `\u%04x`, c)
		default:
			b.WriteByte(c)
		}
	}
	return b.String()
}

// listNames names variables for a note.
func listNames(vars []workflow.Variable) string {
	if len(vars) == 0 {
		return "no variable"
	}
	var names []string
	for _, v := range vars {
		if !v.Unlisted {
			names = append(names, v.Name)
		}
	}
	return list(names)
}

// list puts the first few words in code spans, for a message.
func list(words []string) string { return prose.List(words, 30) }
