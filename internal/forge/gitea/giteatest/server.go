package giteatest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"time"
)

// appINI favours speed: queues in memory deliver webhooks at once, passwords
// are cheap to check, and nothing is indexed. Nothing leaves loopback.
const appINI = `APP_NAME = Gitea
WORK_PATH = %[1]s
I_AM_BEING_UNSAFE_RUNNING_AS_ROOT = true

[server]
HTTP_ADDR = 127.0.0.1
HTTP_PORT = %[2]d
ROOT_URL = http://127.0.0.1:%[2]d/
DISABLE_SSH = true
LFS_START_SERVER = true
OFFLINE_MODE = true

[database]
DB_TYPE = sqlite3
SQLITE_JOURNAL_MODE = WAL
SQLITE_TIMEOUT = 30000

[security]
INSTALL_LOCK = true
PASSWORD_HASH_ALGO = pbkdf2$1$32

[service]
DISABLE_REGISTRATION = true

[queue]
TYPE = channel
LENGTH = 10000

[queue.pr_patch_checker]
MAX_WORKERS = 4

[webhook]
ALLOWED_HOST_LIST = loopback
DELIVER_TIMEOUT = 30

[git.config]
core.fsync = none
receive.autogc = false

[indexer]
ISSUE_INDEXER_TYPE = db

[cron.update_checker]
ENABLED = false

[oauth2]
ENABLED = false

[actions]
ENABLED = false

[packages]
ENABLED = false

[log]
LEVEL = Warn
`

// server is a Gitea process with its own directory.
type server struct {
	dir    string
	url    string
	web    *exec.Cmd
	exited chan struct{}
}

// startServer starts Gitea and waits until it answers.
func startServer(ctx context.Context, dir string) (*server, error) {
	port, err := freePort()
	if err != nil {
		return nil, err
	}
	s := &server{dir: dir, url: fmt.Sprintf("http://127.0.0.1:%d", port), exited: make(chan struct{})}
	if err := os.MkdirAll(dir, 0o700); err != nil {
		return nil, err
	}
	if err := os.WriteFile(filepath.Join(dir, "app.ini"), fmt.Appendf(nil, appINI, dir, port), 0o600); err != nil {
		return nil, err
	}
	log, err := os.Create(filepath.Join(dir, "gitea.log"))
	if err != nil {
		return nil, err
	}
	defer log.Close()

	s.web = s.command(context.WithoutCancel(ctx), "web")
	s.web.Stdout, s.web.Stderr, s.web.SysProcAttr = log, log, ownGroup()
	if err := s.web.Start(); err != nil {
		return nil, fmt.Errorf("cannot start Gitea, which must be on PATH: %w", err)
	}
	go func() {
		_ = s.web.Wait() // it ends by being killed
		close(s.exited)
	}()
	if err := s.await(ctx); err != nil {
		s.stop()
		output, _ := os.ReadFile(log.Name())
		return nil, fmt.Errorf("cannot start Gitea: %w\n%s", err, output)
	}
	return s, nil
}

func (s *server) command(ctx context.Context, args ...string) *exec.Cmd {
	cmd := exec.CommandContext(ctx, "gitea", append([]string{"--config", filepath.Join(s.dir, "app.ini")}, args...)...)
	cmd.Dir = s.dir
	cmd.Env = []string{"PATH=" + os.Getenv("PATH"), "HOME=" + s.dir, "USER=git", "GITEA_WORK_DIR=" + s.dir}
	return cmd
}

func (s *server) await(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, 2*time.Minute)
	defer cancel()
	req, err := http.NewRequestWithContext(ctx, http.MethodGet, s.url+"/api/v1/version", nil)
	if err != nil {
		return err
	}
	for {
		if resp, err := http.DefaultClient.Do(req); err == nil {
			return resp.Body.Close()
		}
		select {
		case <-s.exited:
			return errors.New("it exited")
		case <-ctx.Done():
			return ctx.Err()
		case <-time.After(20 * time.Millisecond):
		}
	}
}

// stop kills Gitea together with its git processes.
func (s *server) stop() {
	select {
	case <-s.exited:
	default:
		_ = syscall.Kill(-s.web.Process.Pid, syscall.SIGKILL) // fails only if the group is gone
		<-s.exited
	}
}

func freePort() (int, error) {
	l, err := net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		return 0, err
	}
	defer l.Close()
	return l.Addr().(*net.TCPAddr).Port, nil
}
