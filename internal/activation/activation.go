// Package activation finds the listening sockets that a service manager passed
// to this process, by systemd's LISTEN_FDS protocol.
package activation

import (
	"net"
	"os"
	"sync"

	"github.com/coreos/go-systemd/v22/activation"
)

// files stay open for the life of the process, so that a restarted server finds
// its socket again.
var files = sync.OnceValue(func() []*os.File { return activation.Files(false) })

// Seal keeps the inherited sockets from being passed on to child processes.
func Seal() { files() }

// Listener returns a new listener on the inherited socket that has this name or,
// failing that, is bound to the TCP address addr. It returns nil if there is none.
func Listener(name, addr string) net.Listener {
	for _, f := range files() {
		if f.Name() == name {
			if ln, err := net.FileListener(f); err == nil {
				return ln
			}
		}
	}
	for _, f := range files() {
		ln, err := net.FileListener(f)
		if err != nil {
			continue // a datagram socket or a FIFO
		}
		if boundTo(ln, addr) {
			return ln
		}
		_ = ln.Close()
	}
	return nil
}

// OnPortOf returns the address of an inherited socket that has the port of the TCP address addr, or nil.
func OnPortOf(addr string) net.Addr {
	_, port, _ := net.SplitHostPort(addr)
	ln := Listener("", ":"+port)
	if ln == nil {
		return nil
	}
	defer ln.Close()
	return ln.Addr()
}

// boundTo reports whether ln has addr's port and, if addr names a host, that host.
func boundTo(ln net.Listener, addr string) bool {
	have, isTCP := ln.Addr().(*net.TCPAddr)
	want, err := net.ResolveTCPAddr("tcp", addr)
	return isTCP && err == nil && have.Port == want.Port &&
		(want.IP == nil || want.IP.IsUnspecified() || want.IP.Equal(have.IP))
}
