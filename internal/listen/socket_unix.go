//go:build unix

package listen

import (
	"net"
	"syscall"

	"golang.org/x/sys/unix"
)

const errAddrInUse = unix.EADDRINUSE

// Unread reports whether bytes have arrived on c that nobody has read. It does
// not block, and reports false where it cannot tell.
func Unread(c net.Conn) bool {
	n := 0
	control(c, func(fd uintptr) {
		// Go's sockets are non-blocking.
		n, _, _ = unix.Recvfrom(int(fd), make([]byte, 1), unix.MSG_PEEK)
	})
	return n > 0
}

func readable(ln net.Listener) (waiting, known bool) {
	control(ln, func(fd uintptr) {
		fds := []unix.PollFd{{Fd: int32(fd), Events: unix.POLLIN}}
		_, err := unix.Poll(fds, 0)
		waiting, known = fds[0].Revents&unix.POLLIN != 0, err == nil
	})
	return waiting, known
}

// control runs f on the descriptor of socket, and reports whether it has one.
func control(socket any, f func(fd uintptr)) bool {
	sc, ok := socket.(syscall.Conn)
	if !ok {
		return false
	}
	raw, err := sc.SyscallConn()
	return err == nil && raw.Control(f) == nil
}
