package child

import "syscall"

// A command must not outlive a killed Slipway, since the lock dies with it.
func processAttributes() *syscall.SysProcAttr {
	return &syscall.SysProcAttr{Setpgid: true, Pdeathsig: syscall.SIGKILL}
}
