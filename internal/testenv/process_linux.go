package testenv

import "syscall"

// DieWithParent has a child killed even if this process is.
func DieWithParent() *syscall.SysProcAttr { return &syscall.SysProcAttr{Pdeathsig: syscall.SIGKILL} }
