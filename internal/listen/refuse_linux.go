package listen

import (
	"math"
	"net"

	"golang.org/x/sys/unix"
)

// refuseNew makes the kernel refuse new connections to ln but keep those it has
// queued, and reports whether it could.
func refuseNew(ln net.Listener) bool {
	var err error
	return control(ln, func(fd uintptr) {
		if _, local := ln.Addr().(*net.UnixAddr); local {
			err = unix.Shutdown(int(fd), unix.SHUT_RD)
			return
		}
		// No packet arrives on an interface that does not exist, so none matches
		// this socket. That is observed behaviour, not a documented contract.
		err = unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_BINDTOIFINDEX, math.MaxInt32)
	}) && err == nil
}

// sharesPort reports whether ln has SO_REUSEPORT. The kernel gives such a socket its share of new
// connections until it is closed, so after refuseNew those go unanswered until their clients try again.
func sharesPort(ln net.Listener) bool {
	reuse := 0
	control(ln, func(fd uintptr) { reuse, _ = unix.GetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT) })
	return reuse > 0
}

// hasQueue reports whether ln holds a connection that is not yet accepted.
func hasQueue(ln net.Listener) (waiting, known bool) {
	if _, local := ln.Addr().(*net.UnixAddr); local {
		return false, false // once shut down, it always polls as readable
	}
	return readable(ln)
}
