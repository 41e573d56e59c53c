//go:build unix

package drill

import (
	"errors"
	"net"
	"os/exec"
	"syscall"
)

// silent reports whether c is open with nothing to read. It does not block.
func silent(c net.Conn) bool {
	raw, err := c.(syscall.Conn).SyscallConn()
	if err != nil {
		return false
	}
	_ = raw.Control(func(fd uintptr) {
		_, _, err = syscall.Recvfrom(int(fd), make([]byte, 1), syscall.MSG_PEEK)
	})
	return errors.Is(err, syscall.EAGAIN)
}

func shell(line string) *exec.Cmd {
	return exec.Command("/bin/sh", "-c", line) //nolint:gosec,noctx // the user's own command; proc ends it
}
