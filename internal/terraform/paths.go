package terraform

import (
	"bytes"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/hashicorp/hcl/v2"
	"github.com/hashicorp/hcl/v2/hclsyntax"
)

// Path is a file or directory that a string in a configuration names.
type Path struct {
	Base Base
	// Pattern is relative to Base. It is a glob if it comes from fileset, and
	// has a * for each part that only Terraform can work out.
	Pattern string
	// Guessed is set if Pattern has such a part.
	Guessed bool
	// Module is set for the source of a module.
	Module bool
}

// Base is where a Path starts.
type Base int

// The places that a Path can start from.
const (
	ProjectDir    Base = iota // the working directory
	FileDir                   // the directory of the file that has the string
	RepoRoot                  // the root of the repository
	NearestParent             // the nearest directory above the project that has the path
)

// WorkspaceMark stands for the name of the workspace in a Path's Pattern.
const WorkspaceMark = "${terraform.workspace}"

const (
	parentMark  = "${parent}" // a directory that Terragrunt finds above the project
	unknownMark = "${}"
)

// ReadPaths lists the local paths that a Terraform, OpenTofu or Terragrunt file
// names. It evaluates nothing, so it misses a path that starts with a variable.
func ReadPaths(files Files, name string) []Path {
	data, err := files.ReadFile(name, maxFileSize)
	// Lexing is slow, and most files have none of these.
	hints := []string{"./", "path.", "file", "get_", "find_in_parent_folders"}
	if err != nil || !slices.ContainsFunc(hints, func(hint string) bool { return bytes.Contains(data, []byte(hint)) }) {
		return nil
	}
	if path.Ext(name) != ".json" {
		return scanPaths(data)
	}
	var paths []Path
	for _, it := range outlineJSON(data) {
		if it.value != "" {
			paths = append(paths, scanPaths([]byte(it.path[len(it.path)-1]+` = "`+it.value+`"`))...)
		}
	}
	return paths
}

// template is a quoted string or a heredoc, with its interpolations simplified.
type template struct {
	text      []byte
	attribute string // whose value it is part of
	function  string // whose first argument it is
	glob      bool   // it is the pattern of a fileset
	opened    int    // the index of the token that began the current interpolation
}

// scanPaths works on tokens and keeps its own stack, for the same reason as outlineHCL.
func scanPaths(data []byte) (paths []Path) {
	tokens, _ := hclsyntax.LexConfig(data, "", hcl.InitialPos)
	var (
		attribute string
		open      []*template
		last      = new(template) // the one that closed most recently
	)
	for i, token := range tokens {
		switch before := tokens[:i]; {
		case token.Type == hclsyntax.TokenEqual && i > 0:
			attribute = string(tokens[i-1].Bytes)
		case token.Type == hclsyntax.TokenCParen && i > 1 && string(tokens[i-2].Bytes) == "find_in_parent_folders":
			paths = append(paths, newPath(NearestParent, "terragrunt.hcl"))
		case token.Type == hclsyntax.TokenOQuote, token.Type == hclsyntax.TokenOHeredoc:
			open = append(open, newTemplate(before, attribute, last))
		case len(open) == 0:
		case token.Type == hclsyntax.TokenCQuote, token.Type == hclsyntax.TokenCHeredoc:
			last, open = open[len(open)-1], open[:len(open)-1]
			paths = append(paths, last.paths()...)
		default:
			open[len(open)-1].add(token, before)
		}
	}
	return paths
}

// newTemplate starts a template that follows the tokens in before.
func newTemplate(before hclsyntax.Tokens, attribute string, last *template) *template {
	t := &template{attribute: attribute}
	before = trimNewlines(before)
	switch n := len(before); {
	case n < 2:
	case before[n-1].Type == hclsyntax.TokenOParen:
		t.function = string(before[n-2].Bytes)
	case before[n-1].Type != hclsyntax.TokenComma:
	case last.function == "fileset" && before[n-2].Type == hclsyntax.TokenCQuote:
		t.text, t.glob = append(slices.Clone(last.text), '/'), true
	case n >= 6 && strings.HasPrefix(spell(before[n-6:]), "fileset(path."):
		t.text, t.glob = []byte("${"+spell(before[n-4:n-1])+"}/"), true
	}
	return t
}

func trimNewlines(tokens hclsyntax.Tokens) hclsyntax.Tokens {
	for len(tokens) > 0 && tokens[len(tokens)-1].Type == hclsyntax.TokenNewline {
		tokens = tokens[:len(tokens)-1]
	}
	return tokens
}

func spell(tokens hclsyntax.Tokens) string {
	var text strings.Builder
	for _, t := range tokens {
		text.Write(t.Bytes)
	}
	return text.String()
}

func (t *template) add(token hclsyntax.Token, before hclsyntax.Tokens) {
	switch token.Type {
	case hclsyntax.TokenQuotedLit, hclsyntax.TokenStringLit:
		t.text = append(t.text, token.Bytes...)
	case hclsyntax.TokenTemplateInterp, hclsyntax.TokenTemplateControl:
		t.opened = len(before)
	case hclsyntax.TokenTemplateSeqEnd:
		t.text = append(t.text, mark(before[min(t.opened+1, len(before)):])...)
	}
}

// mark abbreviates the expression of an interpolation.
func mark(expr hclsyntax.Tokens) string {
	switch {
	case len(expr) == 3: // as in path.module or get_repo_root()
		return "${" + spell(expr) + "}"
	case len(expr) > 3 && spell(expr[:3]) == "dirname(find_in_parent_folders":
		return parentMark
	}
	return unknownMark
}

// paths returns what a template names: itself, or the paths among its words if
// it is a command.
func (t *template) paths() (paths []Path) {
	text := string(t.text)
	switch {
	case t.function == "fileset": // its pattern says which files
		return nil
	case t.attribute == "config_path", t.attribute == "paths": // Terragrunt's dependencies are projects of their own
		return nil
	case t.function == "find_in_parent_folders":
		return []Path{newPath(NearestParent, text)}
	case t.glob:
		text = anyAlternative.ReplaceAllString(text, "$1*")
	}
	if p, ok := anchored(text); ok {
		if t.attribute == "source" && t.function == "" {
			p.Module = true
			if p.Base == ProjectDir && !strings.HasPrefix(text, "$") {
				p.Base = FileDir
			}
		}
		paths = append(paths, p)
	} else if t.takesPath() && text != "" && !strings.HasPrefix(text, "$") && !path.IsAbs(text) {
		paths = append(paths, newPath(ProjectDir, text))
	}
	if words := strings.FieldsFunc(text, func(r rune) bool { return strings.ContainsRune(" \t\r\n'\"\\=;", r) }); len(words) > 1 {
		for _, word := range words {
			if p, ok := anchored(word); ok {
				paths = append(paths, p)
			}
		}
	}
	return paths
}

// takesPath reports whether the template stands where a path is expected.
func (t *template) takesPath() bool {
	return t.glob || t.function == "read_terragrunt_config" || strings.Contains(t.function, "file") ||
		t.function == "" && strings.Contains(t.attribute, "file") && t.attribute != "profile"
}

var (
	interpolation  = regexp.MustCompile(`\$\{[^}]*\}`)
	anyAlternative = regexp.MustCompile(`([^$])\{[^}]*\}`) // as in *.{yaml,yml}
)

// anchored reads a text whose start shows that it is a path.
func anchored(text string) (Path, bool) {
	first, rest, found := strings.Cut(text, "/")
	switch first {
	case ".", "..":
		return newPath(ProjectDir, text), found
	case "${path.root}", "${path.cwd}", "${get_terragrunt_dir()}", "${get_original_terragrunt_dir()}":
		return newPath(ProjectDir, rest), found
	case "${path.module}", "${get_parent_terragrunt_dir()}", "${path_relative_from_include()}":
		return newPath(FileDir, rest), found
	case "${get_repo_root()}", "${get_path_to_repo_root()}":
		return newPath(RepoRoot, rest), found
	case parentMark:
		return newPath(NearestParent, rest), found
	}
	return Path{}, false
}

func newPath(base Base, text string) Path {
	p := Path{Base: base}
	p.Pattern = path.Join(".", interpolation.ReplaceAllStringFunc(text, func(mark string) string {
		if mark == WorkspaceMark {
			return mark
		}
		p.Guessed = true
		return "*"
	}))
	return p
}
