package policy

import (
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Basis is what a check went by, as digests. A Verdict holds only while its
// Basis does.
type Basis struct {
	Terms string `json:"terms"` // the sets and their owners
	Rules string `json:"rules"` // the sets' files
	Stage string `json:"stage"` // how they are run
}

// Basis reads the sets' files as they are now. Stage is any text that tells
// one way of running the check from another.
func (c Config) Basis(stage string) Basis {
	rules := sha256.New()
	for _, s := range c.Sets {
		hashRules(rules, s.Path)
	}
	return Basis{Terms: c.terms(), Rules: hex.EncodeToString(rules.Sum(nil)[:16]), Stage: stage}
}

func (c Config) terms() string {
	data, _ := json.Marshal(c.all()) // strings and numbers always encode
	return digest(string(data))
}

func digest(text string) string {
	sum := sha256.Sum256([]byte(text))
	return hex.EncodeToString(sum[:16])
}

// hashRules writes the policies and data below a path. What cannot be read is
// left out, since conftest fails on it. So are hidden files: a clone's .git
// and a ConfigMap's dated directories change when no policy does.
func hashRules(w io.Writer, root string) {
	add := func(path string) {
		if data, err := os.ReadFile(path); err == nil {
			fmt.Fprintf(w, "%q %d %s", path, len(data), data)
		}
	}
	add(root) // a set may be one file
	_ = fs.WalkDir(os.DirFS(root), ".", func(name string, d fs.DirEntry, _ error) error {
		switch {
		case name == ".":
		case strings.HasPrefix(d.Name(), ".") && d.IsDir():
			return fs.SkipDir
		case slices.Contains([]string{".rego", ".json", ".yaml", ".yml"}, filepath.Ext(name)):
			add(filepath.Join(root, name))
		}
		return nil
	})
}
