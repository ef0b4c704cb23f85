package config

import (
	"fmt"
	"path"
	"slices"
	"strings"
	"unicode"
)

// DefaultWorkspace is the workspace of a project that names none.
const DefaultWorkspace = "default"

const alphanumeric = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"

// CleanDir returns a project's directory, or a glob of them, in its one spelling.
// It refuses one that leaves the repository, or that a careless script could
// take for shell syntax.
func CleanDir(dir string) (string, error) {
	const syntax = "&;|<>$`\\\"'"
	switch {
	case path.IsAbs(dir), slices.Contains(strings.Split(dir, "/"), ".."):
		return "", fmt.Errorf("the directory %.80q leaves the repository; give its path from the root, with no ..", dir)
	case strings.ContainsAny(dir, syntax), strings.ContainsFunc(dir, unicode.IsControl):
		return "", fmt.Errorf("the directory %.80q has a character that is not allowed; use none of & ; | < > $ \\, quotes or line breaks", dir)
	}
	return path.Clean(dir), nil
}

// IsGlob reports whether a directory from CleanDir stands for several.
func IsGlob(dir string) bool { return strings.ContainsAny(dir, "*?[") }

// CheckWorkspace refuses a name that is unfit for a directory or for Terraform.
func CheckWorkspace(name string) error {
	if name == "" || len(name) > 100 || strings.Contains(name, "..") ||
		!strings.ContainsAny(name[:1], alphanumeric+"_") || strings.Trim(name, alphanumeric+"_-.+=:@~") != "" {
		return fmt.Errorf("the workspace %.80q is not allowed; use up to 100 letters, digits, dots, - and _, starting with a letter or digit", name)
	}
	return nil
}
