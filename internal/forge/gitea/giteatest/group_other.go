//go:build !linux

package giteatest

import "syscall"

// ownGroup gives Gitea a process group.
func ownGroup() *syscall.SysProcAttr { return &syscall.SysProcAttr{Setpgid: true} }
