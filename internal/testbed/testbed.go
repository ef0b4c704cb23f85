// Package testbed runs the built server beside a forge, and plays a pull
// request's people. The end-to-end tests and the demo share it.
package testbed

import (
	"bufio"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
	"sync"
	"syscall"
	"time"

	"github.com/sluice-tf/sluice/internal/forge"
	"github.com/sluice-tf/sluice/internal/forge/forgetest"
)

// Server is a running `sluice server`.
type Server struct {
	Address string // host:port

	cmd    *exec.Cmd
	exited chan struct{}
	mu     sync.Mutex
	log    strings.Builder
}

// Start starts cmd, a server, and waits until it listens.
func Start(cmd *exec.Cmd) (*Server, error) {
	stderr, err := cmd.StderrPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	s, listening := &Server{cmd: cmd, exited: make(chan struct{})}, make(chan string, 1)
	go func() {
		defer close(s.exited)
		for lines := bufio.NewReader(stderr); ; {
			line, err := lines.ReadString('\n')
			s.mu.Lock()
			s.log.WriteString(line)
			s.mu.Unlock()
			var entry struct{ Msg, Address string }
			if json.Unmarshal([]byte(line), &entry) == nil && entry.Msg == "listening" {
				listening <- entry.Address
			}
			if err != nil {
				_ = cmd.Wait() // Stop reports it
				return
			}
		}
	}()
	select {
	case s.Address = <-listening:
		return s, nil
	case <-s.exited:
		return nil, fmt.Errorf("the server did not start: %s", s.Log())
	}
}

// Pid returns the server's process id.
func (s *Server) Pid() int { return s.cmd.Process.Pid }

// Log returns what the server has logged so far.
func (s *Server) Log() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.log.String()
}

// Stop sends a signal and waits. It fails unless the server exits cleanly.
func (s *Server) Stop(signal syscall.Signal) error {
	if err := s.cmd.Process.Signal(signal); err != nil && !errors.Is(err, os.ErrProcessDone) {
		return err
	}
	if <-s.exited; !s.cmd.ProcessState.Success() {
		return fmt.Errorf("the server ended with %s", s.cmd.ProcessState)
	}
	return nil
}

// Until polls until done returns true or an error, or two minutes pass.
func Until(ctx context.Context, done func() (bool, error)) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	for {
		if ok, err := done(); ok || err != nil {
			return err
		}
		select {
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(50 * time.Millisecond):
		}
	}
}

// Thread follows the server's replies on one pull request.
type Thread struct {
	World forgetest.World
	Ref   forge.PullRef
	read  int
}

// Next waits for the first reply that it has not returned yet.
func (t *Thread) Next(ctx context.Context) (string, error) {
	var replies []string
	err := Until(ctx, func() (_ bool, err error) {
		replies, err = t.World.Replies(t.Ref)
		return len(replies) > t.read, err
	})
	if err != nil {
		return "", fmt.Errorf("waiting for a reply on %s: %w", t.Ref, err)
	}
	t.read++
	return replies[t.read-1], nil
}

// Ask comments as a user, and waits for the next reply.
func (t *Thread) Ask(ctx context.Context, user, comment string) (string, error) {
	if err := t.World.Say(t.Ref, user, comment); err != nil {
		return "", err
	}
	return t.Next(ctx)
}
