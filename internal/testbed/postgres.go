package testbed

import (
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/jackc/pgx/v5"
)

// Postgres is a real PostgreSQL server on loopback, in a directory of its own.
type Postgres struct {
	bin, dir, port string
	cmd            *exec.Cmd
}

// StartPostgres makes a cluster and starts it. The caller must Remove it.
func StartPostgres(ctx context.Context) (_ *Postgres, err error) {
	initdb, err := exec.LookPath("initdb")
	if err == nil {
		initdb, err = filepath.EvalSymlinks(initdb)
	}
	if err != nil {
		return nil, fmt.Errorf("%w; `make test` installs PostgreSQL", err)
	}
	p := &Postgres{bin: filepath.Dir(initdb)}
	if p.dir, err = os.MkdirTemp("", "postgres-"); err != nil {
		return nil, err
	}
	defer func() {
		if err != nil {
			p.Remove()
		}
	}()
	if user := unprivileged(); user != nil {
		if err := os.Chown(p.dir, int(user.Uid), int(user.Gid)); err != nil {
			return nil, err
		}
	}
	if out, err := p.command("initdb", "--pgdata=data", "--username=sluice", "--auth=trust", "--no-sync", "--encoding=UTF8", "--locale=C").CombinedOutput(); err != nil {
		return nil, fmt.Errorf("initdb: %w: %s", err, out)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		return nil, err
	}
	_, p.port, _ = net.SplitHostPort(l.Addr().String())
	if err := l.Close(); err != nil {
		return nil, err
	}
	return p, p.Start(ctx)
}

// unprivileged returns a user for PostgreSQL, which refuses to run as root.
func unprivileged() *syscall.Credential {
	if os.Geteuid() != 0 {
		return nil
	}
	return &syscall.Credential{Uid: 65534, Gid: 65534}
}

func (p *Postgres) command(program string, args ...string) *exec.Cmd {
	cmd := exec.Command(filepath.Join(p.bin, program), args...)
	cmd.Dir, cmd.Env, cmd.SysProcAttr = p.dir, []string{"LC_ALL=C"}, &syscall.SysProcAttr{Credential: unprivileged()}
	return cmd
}

// Start starts the server again, and waits until it takes connections.
func (p *Postgres) Start(ctx context.Context) error {
	p.cmd = p.command("postgres", "-D", "data", "-p", p.port, "-h", "127.0.0.1", "-k", "", "-F", "-N", "200")
	if err := p.cmd.Start(); err != nil {
		return err
	}
	return Until(ctx, func() (bool, error) { return p.Exec(ctx, p.url("postgres"), "") == nil, nil })
}

// Pid returns the id of the server's first process, which starts all its others.
func (p *Postgres) Pid() int { return p.cmd.Process.Pid }

// Crash ends the server at once. It recovers from its journal when it starts again.
func (p *Postgres) Crash() {
	if p.cmd != nil && p.cmd.Process != nil && p.cmd.Process.Signal(syscall.SIGQUIT) == nil {
		_ = p.cmd.Wait() // however it ends
	}
}

// Remove ends the server and deletes its data.
func (p *Postgres) Remove() {
	p.Crash()
	_ = os.RemoveAll(p.dir)
}

func (p *Postgres) url(database string) string {
	return "postgres://sluice@127.0.0.1:" + p.port + "/" + database + "?sslmode=disable"
}

// NewDatabase makes an empty database, and returns its URL.
func (p *Postgres) NewDatabase(ctx context.Context) (string, error) {
	name := "d" + strings.ToLower(rand.Text())
	return p.url(name), p.Exec(ctx, p.url("postgres"), "CREATE DATABASE "+name)
}

// Exec runs statements in a database.
func (p *Postgres) Exec(ctx context.Context, url, script string) error {
	conn, err := pgx.Connect(ctx, url)
	if err != nil {
		return err
	}
	_, err = conn.Exec(ctx, script)
	return errors.Join(err, conn.Close(ctx))
}

// Dump returns a database as statements for Exec.
func (p *Postgres) Dump(url string) (string, error) {
	out, err := p.command("pg_dump", "--inserts", "--no-owner", "--no-privileges", url).Output()
	var script strings.Builder
	for line := range strings.Lines(string(out)) {
		if line != "\n" && !strings.HasPrefix(line, "--") && !strings.HasPrefix(line, `\`) { // the last are for psql
			script.WriteString(line)
		}
	}
	return script.String(), err
}
