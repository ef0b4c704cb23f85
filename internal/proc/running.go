package proc

import (
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// running is the server's end of a launcher.
type running struct {
	process *os.Process
	exited  chan int      // the command's exit code
	drained chan struct{} // closed when no process holds the output open
	ended   chan struct{} // closed when the launcher and all below it are gone
}

// startLauncher starts cmd, copying its output through pipes of our own, since
// exec.Cmd tells of their end only when the launcher has ended too.
func startLauncher(cmd *exec.Cmd) (*running, error) {
	var (
		copies sync.WaitGroup
		ends   []*os.File
		errs   []error
	)
	defer func() {
		for _, end := range ends {
			_ = end.Close()
		}
	}()
	pipe := func(dst io.Writer) *os.File {
		r, w, err := os.Pipe()
		if ends, errs = append(ends, w), append(errs, err); err == nil {
			copies.Go(func() {
				defer r.Close() // a writer that refuses more ends the command with SIGPIPE
				_, _ = io.Copy(dst, r)
			})
		}
		return w
	}
	if cmd.Stderr == cmd.Stdout {
		cmd.Stdout = pipe(cmd.Stdout)
		cmd.Stderr = cmd.Stdout
	} else {
		cmd.Stdout, cmd.Stderr = pipe(cmd.Stdout), pipe(cmd.Stderr)
	}
	report, reportEnd, err := os.Pipe()
	ends, cmd.ExtraFiles = append(ends, reportEnd), []*os.File{reportEnd}
	if err = errors.Join(append(errs, err)...); err == nil {
		err = cmd.Start()
	}
	if err != nil {
		_ = report.Close()
		return nil, err
	}

	l := &running{cmd.Process, make(chan int, 1), make(chan struct{}), make(chan struct{})}
	go func() {
		copies.Wait()
		close(l.drained)
	}()
	go func() {
		defer close(l.ended)
		defer report.Close()
		var code [1]byte
		reported, _ := report.Read(code[:])
		if reported == 1 {
			l.exited <- int(code[0])
		}
		if _ = cmd.Wait(); reported == 0 {
			l.exited <- exitCode(cmd.ProcessState.Sys().(syscall.WaitStatus))
		}
	}()
	return l, nil
}

func (l *running) stop() {
	_ = l.process.Signal(syscall.SIGINT)
	<-l.ended
}

func (l *running) wait(ctx context.Context, awaitOutput bool) error {
	const patience = time.Second // with a background process that holds the output open
	select {
	case code := <-l.exited:
		var impatient <-chan time.Time
		if !awaitOutput || code != 0 {
			impatient = time.After(patience)
		}
		select {
		case <-l.drained:
		case <-impatient:
		case <-ctx.Done():
			l.stop()
			return context.Cause(ctx)
		}
		if code != 0 {
			return &ExitError{code}
		}
		return nil
	case <-ctx.Done():
		l.stop()
		select {
		case <-l.drained:
		case <-time.After(patience):
		}
		return context.Cause(ctx)
	}
}
