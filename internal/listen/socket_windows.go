package listen

import (
	"net"

	"golang.org/x/sys/windows"
)

const errAddrInUse = windows.WSAEADDRINUSE

// Unread reports false: on Windows the server's pending read takes bytes as
// they arrive, so there are none to peek at.
func Unread(net.Conn) bool { return false }

func readable(net.Listener) (waiting, known bool) { return false, false }
