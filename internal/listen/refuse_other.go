//go:build !linux

package listen

import "net"

// refuseNew reports that this system cannot refuse connections while it keeps a queue.
func refuseNew(net.Listener) bool { return false }

// hasQueue reports whether ln holds a connection that is not yet accepted.
func hasQueue(ln net.Listener) (waiting, known bool) { return readable(ln) }

func sharesPort(net.Listener) bool { return false }
