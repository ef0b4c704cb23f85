package project

import (
	"iter"
	"path"
	"slices"
	"strings"
)

// upwards yields a clean relative path and then each directory above it, ending with ".".
func upwards(name string) iter.Seq[string] {
	return func(yield func(string) bool) {
		for yield(name) && name != "." && name != "/" {
			name = path.Dir(name)
		}
	}
}

// within reports whether name is dir or lies below it.
func within(name, dir string) bool {
	return dir == "." || strings.HasPrefix(name+"/", dir+"/")
}

// aboveModules returns the directory above the first one named "modules".
func aboveModules(dir string) (above string, found bool) {
	above, _, found = strings.Cut("/"+dir+"/", "/modules/")
	return path.Join(".", above), found
}

// isToolDir reports whether a directory of this name is filled by a tool.
func isToolDir(name string) bool {
	return slices.Contains([]string{".git", ".terraform", ".terragrunt-cache", "node_modules"}, name)
}

// extension returns a name's extension, looking past a final ".json".
func extension(name string) string { return path.Ext(strings.TrimSuffix(name, ".json")) }

// isModuleFile reports whether a name is that of Terraform or OpenTofu code.
func isModuleFile(name string) bool { return extension(name) == ".tf" || extension(name) == ".tofu" }

// isProjectFile reports whether a file of this name makes its directory a project.
func isProjectFile(name string) bool {
	base := strings.TrimSuffix(path.Base(name), ".json")
	return isModuleFile(name) || base == "terragrunt.hcl" || base == "terragrunt.stack.hcl"
}

// isVarFile reports whether a name is that of a file of variables.
func isVarFile(name string) bool { return extension(name) == ".tfvars" }
