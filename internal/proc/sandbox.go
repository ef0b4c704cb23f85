package proc

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"time"
)

// Mode says when to confine.
type Mode string

// The values of --sandbox.
const (
	Auto     Mode = "auto" // wherever the kernel can
	Required Mode = "required"
	Off      Mode = "off"
	Landlock Mode = "landlock" // as Required, and never with namespaces
)

// The Landlock versions that brought what the sandbox promises.
const (
	abiRefer    = 2 // Linux 5.19
	abiTruncate = 3 // Linux 6.2
	abiPorts    = 4 // Linux 6.7
	abiSignals  = 6 // Linux 6.12
)

// Config describes what steps may see of the server.
type Config struct {
	Mode  Mode
	Grace time.Duration // between the interrupt and the kill
	Temp  string        // a directory of the sandbox's own, emptied by New

	Environ     []string // the server's environment
	Credentials []string // values that no step may inherit, under any name
	PrivateEnv  []string // globs of names that a step gets only by pass_env

	Hidden       []string // the server's own files
	PrivatePaths []string // paths that a step reads only by pass_paths
	Readable     []string // exceptions below Hidden
	Writable     []string
	Copied       []string // paths in HOME that a copy of it holds whole, whatever their size

	Ports []uint16 // the only TCP ports that steps may connect to; all if empty

	// Filtered names files directly in HOME that are hidden, and of which each
	// session gets a copy with only what the function returns.
	Filtered map[string]func(text string) string

	homeAllowance copier // lets a test have a HOME that is too large, in few files
}

// Sandbox opens sessions. It is safe for concurrent use.
type Sandbox struct {
	config    Config
	abi       int      // 0 if sessions are not confined
	ports     []uint16 // Config.Ports, if they are enforced
	launcher  string
	inherited []string
	private   map[string]string
	home      string // the server's
	account   string // the home directory in the user database, which ssh uses

	namespaces   namespaces
	noNamespaces error // why the kernel refused them

	watchdog watchdog

	// For sessions that get a copy of HOME. The names are as in a homeCopy.
	spare          spareHome
	copiedWhole    []string
	incompleteHome []string // at start-up
}

// New checks the configuration against the kernel and the file system. The
// caller must Close the Sandbox.
func New(c Config) (*Sandbox, error) { return newSandbox(c, landlockABI()) }

func newSandbox(c Config, abi int) (*Sandbox, error) {
	switch c.Mode = cmp.Or(c.Mode, Auto); {
	case c.Mode == Off:
		abi = 0
	case c.Mode != Auto && c.Mode != Required && c.Mode != Landlock:
		return nil, fmt.Errorf("--sandbox is %q; use auto, required, landlock or off", c.Mode)
	case c.Mode != Auto && abi == 0:
		return nil, fmt.Errorf("--sandbox=%s, but %s; use a system that has it, or --sandbox=auto to run steps unconfined", c.Mode, noLandlock)
	}
	launcher, err := self()
	if err != nil {
		return nil, err
	}
	s := &Sandbox{config: c, abi: abi, launcher: launcher, private: map[string]string{}}
	if err := errors.Join(s.settlePorts(), s.sortEnviron()); err != nil {
		return nil, err
	}
	if err := s.makeTemp(); err != nil {
		return nil, err
	}
	if err := errors.Join(s.checkPaths(), s.checkCopied()); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if abi == 0 {
		return s, nil
	}
	if err := s.wrapSSH(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	if c.Mode != Landlock {
		s.findNamespaces()
	}
	if s.keepsHomePath() {
		return s, nil
	}
	if err := s.prepareHome(); err != nil {
		return nil, errors.Join(err, s.Close())
	}
	return s, nil
}

func (s *Sandbox) sortEnviron() error {
	for _, glob := range s.config.PrivateEnv {
		if _, err := path.Match(glob, ""); err != nil {
			return fmt.Errorf("--private-env %q: %w", glob, err)
		}
	}
	for _, kv := range s.config.Environ {
		name, value, _ := strings.Cut(kv, "=")
		if name == "HOME" {
			s.home = value
		}
		isPrivate := func(glob string) bool { ok, _ := path.Match(glob, name); return ok }
		// A short credential may be part of a value by chance.
		isCredential := func(c string) bool { return c != "" && value == c || len(c) >= 16 && strings.Contains(value, c) }
		switch {
		case strings.HasPrefix(name, "SLUICE_"), strings.HasPrefix(name, "ATLANTIS_"):
		case slices.ContainsFunc(s.config.PrivateEnv, isPrivate):
			s.private[name] = value
		case !slices.ContainsFunc(s.config.Credentials, isCredential):
			s.inherited = append(s.inherited, kv)
		}
	}
	return nil
}

func (s *Sandbox) makeTemp() (err error) {
	// Terraform's plugin sockets lie in a session's TMPDIR, and a socket's
	// whole path must fit in about 100 bytes.
	const longest = 60
	if s.config.Temp, err = filepath.Abs(s.config.Temp); err != nil {
		return err
	}
	if len(s.config.Temp) > longest {
		s.config.Temp, err = os.MkdirTemp("/tmp", "sluice-")
		return err
	}
	if err := RemoveAll(s.config.Temp); err != nil {
		return err
	}
	if err := os.MkdirAll(s.config.Temp, 0o700); err != nil {
		return err
	}
	// On a volume with Kubernetes' fsGroup, new files would inherit a group
	// that the namespaces do not map, and overlays could not use them.
	_ = os.Chmod(s.config.Temp, 0o700)
	_ = os.Chown(s.config.Temp, -1, os.Getegid())
	return nil
}

func (s *Sandbox) checkPaths() error {
	for flag, paths := range map[string][]string{"--private-path": s.config.PrivatePaths, "--sandbox-write": s.config.Writable} {
		for _, p := range paths {
			if _, err := os.Stat(p); err != nil {
				return fmt.Errorf("%s: %w", flag, err)
			}
		}
	}
	for _, w := range resolveAll(s.config.Writable) {
		for _, h := range resolveAll(s.hidden()) {
			if s.abi > 0 && within(h, w) {
				return fmt.Errorf("--sandbox-write %s would open %s to every team; name a narrower directory, or move that out of it", w, h)
			}
		}
	}
	return nil
}

func (s *Sandbox) hidden() []string {
	// As root, a disk's device file would be a way around every other rule.
	hidden := slices.Concat(s.config.Hidden, s.config.PrivatePaths, []string{s.config.Temp, "/dev"})
	for name := range s.config.Filtered {
		hidden = append(hidden, filepath.Join(s.home, name))
	}
	return hidden
}

// Close removes the temporary files.
func (s *Sandbox) Close() error {
	s.spare.stop()
	return RemoveAll(s.config.Temp)
}

// Confined reports whether sessions run under Landlock.
func (s *Sandbox) Confined() bool { return s.abi > 0 }

// Forbids reports whether steps are kept from writing to a path outside their session.
func (s *Sandbox) Forbids(path string) bool { return s.abi > 0 && !liesIn(path, s.config.Writable) }

// Private returns the server's variables that PrivateEnv names.
func (s *Sandbox) Private() map[string]string { return s.private }

// CheckPass reports whether a step may be given these variables and paths.
func (s *Sandbox) CheckPass(env, paths []string) error {
	for _, name := range env {
		if _, ok := s.private[name]; !ok {
			return fmt.Errorf("pass_env: %s must be set in the server's environment and named by --private-env", name)
		}
	}
	for _, p := range paths {
		if !liesIn(p, s.config.PrivatePaths) {
			return fmt.Errorf("pass_paths: %s must exist and lie in a --private-path", p)
		}
	}
	return nil
}

// RemoveAll is os.RemoveAll for a directory in which steps have run, and may
// have left read-only directories, as Go's module cache does.
func RemoveAll(dir string) error {
	if os.RemoveAll(dir) == nil {
		return nil
	}
	_ = filepath.WalkDir(dir, func(path string, d os.DirEntry, _ error) error {
		if d != nil && d.IsDir() {
			_ = os.Chmod(path, 0o700)
		}
		return nil
	})
	return os.RemoveAll(dir)
}
