package terraform

import (
	"bytes"
	"io/fs"
	"path"
	"slices"
	"strings"

	"github.com/hashicorp/go-version"
)

// Files is the tree that modules are read from.
type Files interface {
	ReadDir(name string) ([]fs.DirEntry, error)
	ReadFile(name string, limit int64) ([]byte, error)
}

// Module is what Sluice needs to know of one directory's configuration.
type Module struct {
	// Required is required_version, if the module has exactly one.
	Required version.Constraints
	// Workspace is the name in a cloud block.
	Workspace string
	// Variables lists the variables that it declares.
	Variables []string
	// Planned lists the variables whose values a saved plan fixes: those that
	// are not ephemeral, and not needed to open the plan or the backend.
	Planned []string

	locals map[string][]item // by name; a JSON value may be several items
}

// WithEncryption returns the module as OpenTofu reads it with this text in
// TF_ENCRYPTION. The variables that the text uses are needed to open the plan.
func (m Module) WithEncryption(config string) Module { return m.needing(outline([]byte(config))) }

// Unplanned lists the variables that an apply must be given again.
func (m Module) Unplanned() []string {
	return slices.DeleteFunc(slices.Clone(m.Variables), func(name string) bool { return slices.Contains(m.Planned, name) })
}

// needing takes out of Planned the variables that the items use, directly or through locals.
func (m Module) needing(items []item) Module {
	needed, followed := map[string]bool{}, map[string]bool{}
	for i := 0; i < len(items); i++ {
		for _, name := range items[i].variables {
			needed[name] = true
		}
		for _, name := range items[i].locals {
			if !followed[name] {
				followed[name], items = true, append(items, m.locals[name]...)
			}
		}
	}
	m.Planned = slices.DeleteFunc(slices.Clone(m.Planned), func(name string) bool { return needed[name] })
	return m
}

// maxFileSize bounds a file that ReadModule looks into.
const maxFileSize = 2 << 20

// ReadModule reads a directory, passing over what it cannot make sense of:
// Terraform will report that better. With tofu, x.tofu stands in for x.tf.
func ReadModule(files Files, dir string, tofu bool) Module {
	var (
		m                   = Module{locals: map[string][]item{}}
		required, ephemeral []string
		settings            []item // of the terraform block
	)
	for _, name := range configFiles(files, dir, tofu) {
		data, err := files.ReadFile(path.Join(dir, name), maxFileSize)
		if err != nil {
			continue
		}
		read := outlineHCL
		if strings.HasSuffix(name, ".json") {
			read = outlineJSON
		}
		for _, item := range read(data) {
			switch {
			case item.is("terraform", "required_version"):
				required = append(required, item.value)
			case item.is("terraform", "cloud", "workspaces", "name"):
				m.Workspace = item.value
			case item.is("variable", "*"):
				m.Variables = append(m.Variables, item.path[1])
			case item.is("variable", "*", "ephemeral") && item.value != "false":
				ephemeral = append(ephemeral, item.path[1])
			case item.path[0] == "terraform":
				settings = append(settings, item)
			case item.path[0] == "locals" && len(item.path) > 1:
				m.locals[item.path[1]] = append(m.locals[item.path[1]], item)
			}
		}
	}
	if len(required) == 1 {
		m.Required, _ = version.NewConstraint(required[0])
	}
	m.Planned = slices.DeleteFunc(slices.Clone(m.Variables), func(name string) bool { return slices.Contains(ephemeral, name) })
	return m.needing(settings)
}

// ReadCloudWorkspace returns a module's Workspace, and is quick where there is none.
func ReadCloudWorkspace(files Files, dir string) string {
	for _, name := range configFiles(files, dir, true) {
		if data, _ := files.ReadFile(path.Join(dir, name), maxFileSize); bytes.Contains(data, []byte("workspaces")) {
			return ReadModule(files, dir, true).Workspace
		}
	}
	return ""
}

func configFiles(files Files, dir string, tofu bool) []string {
	entries, _ := files.ReadDir(dir)
	var names, shadowed []string
	for _, e := range entries {
		base, json := strings.CutSuffix(e.Name(), ".json")
		switch {
		case strings.HasPrefix(base, "."):
		case strings.HasSuffix(base, ".tf"):
			names = append(names, e.Name())
		case strings.HasSuffix(base, ".tofu") && tofu:
			twin := strings.TrimSuffix(base, ".tofu") + ".tf"
			if json {
				twin += ".json"
			}
			names, shadowed = append(names, e.Name()), append(shadowed, twin)
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return slices.Contains(shadowed, name) })
}
