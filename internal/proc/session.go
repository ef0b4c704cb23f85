package proc

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"sync"
	"syscall"
	"time"
)

// Session is the processes of one command on one pull request, with their
// own HOME and TMPDIR. It is safe for concurrent use.
type Session struct {
	sandbox *Sandbox
	dir     string
	read    []string
	env     []string

	closing   chan struct{}
	launchers sync.WaitGroup
}

// Open starts a session whose processes may also read the given paths. The
// caller must Close it.
func (s *Sandbox) Open(read ...string) (*Session, error) {
	dir, err := os.MkdirTemp(s.config.Temp, "")
	if err != nil {
		return nil, err
	}
	session := &Session{sandbox: s, dir: dir, read: read, closing: make(chan struct{})}
	session.env = append(slices.Clone(s.inherited), "TMPDIR="+session.TempDir())
	err = os.Mkdir(session.TempDir(), 0o700)
	if session.Confined() {
		session.env = append(session.env, "HOME="+session.home())
		err = errors.Join(err, os.Mkdir(session.home(), 0o700), s.furnishHome(session.home()))
	}
	if err != nil {
		return nil, errors.Join(err, session.Close())
	}
	return session, nil
}

// Privileged opens a session beside s that is also given private variables
// and paths. It has a HOME and TMPDIR of its own, so that it reads no file
// that a team's code left in those of s, and leaves none there.
func (s *Session) Privileged(env, paths []string) (*Session, error) {
	if err := s.sandbox.CheckPass(env, paths); err != nil {
		return nil, err
	}
	p, err := s.sandbox.Open(slices.Concat(s.read, paths)...)
	if err != nil {
		return nil, err
	}
	for _, name := range env {
		p.env = append(p.env, name+"="+s.sandbox.private[name])
	}
	return p, nil
}

// Confined reports whether the session's processes run under Landlock.
func (s *Session) Confined() bool { return s.sandbox.abi > 0 }

// TempDir returns the session's TMPDIR. Its processes can write there, so the
// server must not follow links inside it.
func (s *Session) TempDir() string { return filepath.Join(s.dir, "t") }

func (s *Session) home() string { return filepath.Join(s.dir, "home") }

// Environ returns what the session's processes inherit from the server.
func (s *Session) Environ() []string { return slices.Clone(s.env) }

// Close kills what still runs in the background and removes the session's files.
func (s *Session) Close() error {
	close(s.closing)
	s.launchers.Wait()
	return RemoveAll(s.dir)
}

func (s *Session) order(c Command) order {
	config := s.sandbox.config
	o := order{Path: c.Path, Args: c.Args, Dir: c.Dir, Env: c.Env, Merge: c.Stderr == nil, Grace: config.Grace, Server: os.Getpid()}
	if s.Confined() {
		o.Jail = &jail{
			Hidden: s.sandbox.hidden(),
			Read:   slices.Concat(config.Readable, s.read),
			Write: append([]string{c.Tree, s.TempDir(), s.home(), "/dev/null", "/dev/zero", "/dev/full", "/dev/random", "/dev/urandom"},
				config.Writable...),
		}
	}
	return o
}

// Delegation lets a library run a command: it starts Path with Env as its
// whole environment, and to cancel sends SIGINT and waits for Patience.
type Delegation struct {
	Path     string
	Env      map[string]string
	Patience time.Duration
}

// Delegate prepares c for a library that supplies the arguments and reads the
// output. Nothing that the command starts outlives it.
func (s *Session) Delegate(c Command, edit Edit) (Delegation, error) {
	o := s.order(c)
	o.Edit = &edit
	env, err := o.encode()
	return Delegation{s.sandbox.launcher, env, o.Grace + 2*killWait}, err
}

// Run runs c. When ctx ends, it interrupts c's process group, kills every
// descendant after the grace period, and returns the context's cause.
// Processes that c leaves in the background live until the session closes.
func (s *Session) Run(ctx context.Context, c Command) error {
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	env, err := s.order(c).encode()
	if err != nil {
		return err
	}
	cmd := exec.Command(s.sandbox.launcher)
	for name, value := range env {
		cmd.Env = append(cmd.Env, name+"="+value)
	}
	var output gate
	defer output.shut()
	cmd.Stdout = output.to(c.Stdout)
	if cmd.Stderr = cmd.Stdout; c.Stderr != nil {
		cmd.Stderr = output.to(c.Stderr)
	}
	cmd.SysProcAttr = ownGroup(syscall.SIGTERM)

	l, err := startLauncher(cmd)
	if err != nil {
		return fmt.Errorf("start %s: %w", c.Path, err)
	}
	s.launchers.Go(func() {
		select {
		case <-l.ended:
		case <-s.closing:
			l.stop()
		}
	})
	return l.wait(ctx, c.AwaitOutput)
}

// gate passes output on until it is shut. A background process may write
// after its step has ended, when the step's writers are no longer there.
type gate struct {
	mu     sync.Mutex
	closed bool
}

func (g *gate) shut() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
}

func (g *gate) to(w io.Writer) io.Writer { return &gated{g, w} }

type gated struct {
	*gate
	dst io.Writer
}

func (g *gated) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.closed || g.dst == nil {
		return len(p), nil
	}
	return g.dst.Write(p)
}
