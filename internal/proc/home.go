package proc

import (
	"errors"
	"os"
	"path/filepath"
	"slices"
)

// furnishHome fills a session's HOME from the server's. Most entries are links,
// readable and no more. The files that common tools rewrite are copies, so
// that `git config --global` or `az login` works and stays in the session.
func (s *Sandbox) furnishHome(home string) error {
	if s.home == "" {
		return nil
	}
	rewritten := []string{
		".aws", ".azure", ".config", ".docker", ".kube", ".ssh", ".terraform.d",
		".gitconfig", ".git-credentials", ".netrc", ".npmrc", ".terraformrc", ".tofurc",
	}
	hidden := s.hidden()
	entries, _ := os.ReadDir(s.home) // a server may have no home
	var errs []error
	for _, e := range entries {
		from, to := filepath.Join(s.home, e.Name()), filepath.Join(home, e.Name())
		switch {
		case e.Name() == ".cache":
		case slices.Contains(rewritten, e.Name()) && s.Forbids(from):
			errs = append(errs, copyShallow(from, to, hidden, 1))
		default:
			errs = append(errs, os.Symlink(from, to))
		}
	}
	return errors.Join(errs...)
}

// copyShallow copies small files, goes depth folders down, links the rest and
// leaves out what is hidden.
func copyShallow(from, to string, hidden []string, depth int) error {
	if liesIn(from, hidden) {
		return nil
	}
	switch info, err := os.Stat(from); {
	case err != nil:
	case info.Mode().IsRegular() && info.Size() <= 1<<20:
		if data, err := os.ReadFile(from); err == nil {
			return os.WriteFile(to, data, info.Mode().Perm()&0o700|0o600)
		}
	case info.IsDir() && depth > 0:
		errs := []error{os.Mkdir(to, 0o700)}
		entries, _ := os.ReadDir(from)
		for _, e := range entries {
			errs = append(errs, copyShallow(filepath.Join(from, e.Name()), filepath.Join(to, e.Name()), hidden, depth-1))
		}
		return errors.Join(errs...)
	}
	return os.Symlink(from, to)
}
