package giteatest

import "syscall"

// ownGroup gives Gitea a process group, and ends it if the test binary dies.
func ownGroup() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
