package proc

import (
	"fmt"
	"os"
	"slices"

	"github.com/landlock-lsm/go-landlock/landlock"
	ll "github.com/landlock-lsm/go-landlock/landlock/syscall"
	"golang.org/x/sys/unix"
)

const (
	readAccess  = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSReadDir | ll.AccessFSResolveUnix
	writeAccess = readAccess | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSRefer |
		ll.AccessFSRemoveDir | ll.AccessFSRemoveFile | ll.AccessFSMakeDir | ll.AccessFSMakeReg |
		ll.AccessFSMakeSock | ll.AccessFSMakeFifo | ll.AccessFSMakeSym
	// fileAccess is all that a rule on anything but a directory may name.
	fileAccess = ll.AccessFSExecute | ll.AccessFSReadFile | ll.AccessFSWriteFile | ll.AccessFSTruncate | ll.AccessFSResolveUnix
)

func landlockABI() int {
	abi, err := ll.LandlockGetABIVersion()
	if err != nil {
		return 0
	}
	return abi
}

// enter confines the calling thread and all that it starts. A nil jail does
// not. The configuration follows the kernel's ABI exactly, since the library's
// best-effort mode may silently enforce nothing.
func (j *jail) enter() error {
	if j == nil {
		return nil
	}
	abi := landlockABI()
	handled := landlock.AccessFSSet(writeAccess | ll.AccessFSMakeChar | ll.AccessFSMakeBlock)
	for access, since := range map[landlock.AccessFSSet]int{ll.AccessFSRefer: abiRefer, ll.AccessFSTruncate: abiTruncate, ll.AccessFSResolveUnix: 9} {
		if abi < since {
			handled &^= access
		}
	}
	config := landlock.Config{HandledAccessFS: handled}
	if abi >= abiSignals {
		config.Scoped = ll.ScopeSignal | ll.ScopeAbstractUnixSocket
	}

	readable, listable := j.readable()
	writable := slices.Clone(j.Write)
	for _, v := range j.Views {
		writable = append(writable, v.Staged)
	}
	rules := slices.Concat(pathRules(readable, handled&readAccess), pathRules(listable, ll.AccessFSReadDir), pathRules(writable, handled&writeAccess))
	for _, port := range j.Ports {
		config.HandledAccessNet = ll.AccessNetConnectTCP
		rules = append(rules, landlock.ConnectTCP(port))
	}
	fd, flags, err := config.NewRulesetFD(rules...)
	if err != nil {
		return fmt.Errorf("build the sandbox: %w", err)
	}
	defer unix.Close(fd)
	// The rules must be made first. Afterwards a path may lead through a view,
	// where an earlier step could have left a link to a hidden directory.
	if err := j.mountViews(); err != nil {
		return fmt.Errorf("mount the sandbox: %w", err)
	}
	if err := dropPrivileges(); err != nil {
		return fmt.Errorf("drop privileges: %w", err)
	}
	if err := ll.LandlockRestrictSelf(fd, flags); err != nil {
		return fmt.Errorf("enter the sandbox: %w", err)
	}
	if len(j.Ports) > 0 {
		return socketFilter().install()
	}
	return nil
}

func pathRules(paths []string, access landlock.AccessFSSet) []landlock.Rule {
	var rules []landlock.Rule
	for _, path := range paths {
		switch info, err := os.Stat(path); {
		case err != nil:
		case info.IsDir():
			rules = append(rules, landlock.PathAccess(access, path).IgnoreIfMissing())
		default:
			rules = append(rules, landlock.PathAccess(access&fileAccess, path).IgnoreIfMissing())
		}
	}
	return rules
}

// dropPrivileges leaves root only its way past file modes, so that it still
// reads what the server can. Other capabilities reach around Landlock, into
// another process's environment for one.
func dropPrivileges() error {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	header := unix.CapUserHeader{Version: unix.LINUX_CAPABILITY_VERSION_3}
	var caps [2]unix.CapUserData
	if err := unix.Capget(&header, &caps[0]); err != nil {
		return err
	}
	keep := caps[0].Permitted & (1 << unix.CAP_DAC_OVERRIDE)
	caps = [2]unix.CapUserData{{Permitted: keep, Effective: keep}}
	return unix.Capset(&header, &caps[0])
}
