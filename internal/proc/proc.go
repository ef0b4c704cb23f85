// Package proc is the only place where Sluice starts processes.
//
// Code that a pull request can influence runs in a [Session], under a
// launcher: Sluice's own binary, started again in a mode that this package
// detects as it is initialised. The launcher confines the command, turns a cancellation into an
// interrupt and then a kill, and sees to it that no descendant outlives the
// session or the server.
//
// Where the kernel allows namespaces, a session also has a keeper: the same
// binary in a third mode, which holds the session's private /tmp, HOME and
// /proc, and starts the launchers among them.
//
// A watchdog in the server measures the launchers' descendants, and stops a
// command whose owner has passed a [Quota].
package proc

import (
	"context"
	"fmt"
	"io"
	"os/exec"
	"syscall"
	"time"
)

// Command is a program to run.
type Command struct {
	Path string // looked up in Env's PATH if it holds no slash
	Args []string
	Dir  string
	Env  []string // the whole environment; of two like names the last wins

	Stdin  io.Reader // for RunTrusted; in a Session it is always empty
	Stdout io.Writer
	Stderr io.Writer // nil sends it to Stdout, in order

	// Tree is the one directory, beside the session's own, where it may write.
	Tree string
	// AwaitOutput waits for background processes to close the output too, as
	// a shell's $(...) does. Otherwise they get a second.
	AwaitOutput bool
}

// ExitError is a command that ended in failure. A signal counts as 128 plus
// its number, as in a shell.
type ExitError struct {
	Code int
}

func (e *ExitError) Error() string { return fmt.Sprintf("exit status %d", e.Code) }

// RunTrusted runs one of the server's own tools, such as git, with no
// launcher and no confinement. Path is looked up in the server's PATH.
func RunTrusted(ctx context.Context, c Command) error {
	cmd := exec.CommandContext(ctx, c.Path, c.Args...)
	cmd.Dir, cmd.Env = c.Dir, c.Env
	cmd.Stdin, cmd.Stdout, cmd.Stderr = c.Stdin, c.Stdout, c.Stderr
	if c.Stderr == nil {
		cmd.Stderr = c.Stdout
	}
	// SIGTERM, not SIGKILL, so that git removes its lock files.
	cmd.SysProcAttr = ownGroup(syscall.SIGTERM)
	cmd.Cancel = func() error { return syscall.Kill(-cmd.Process.Pid, syscall.SIGTERM) }
	cmd.WaitDelay = 5 * time.Second
	err := cmd.Run()
	switch {
	case err == nil:
		return nil
	case ctx.Err() != nil:
		return context.Cause(ctx)
	case cmd.ProcessState != nil && !cmd.ProcessState.Success():
		return &ExitError{exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus))}
	}
	return err
}

func exitCode(status syscall.WaitStatus) int {
	if status.Signaled() {
		return 128 + int(status.Signal())
	}
	return status.ExitStatus()
}
