package httpdrain_test

import (
	"net"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lastcall/lastcall"
)

func listenShared(t *testing.T, addr string) net.Listener {
	t.Helper()
	shared := net.ListenConfig{Control: func(_, _ string, raw syscall.RawConn) error {
		return raw.Control(func(fd uintptr) { unix.SetsockoptInt(int(fd), unix.SOL_SOCKET, unix.SO_REUSEPORT, 1) })
	}}
	ln, err := shared.Listen(t.Context(), "tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	return ln
}

// resentPackets counts what the kernel had to send twice. On loopback, that is a handshake that got no answer.
func resentPackets(c net.Conn) (n uint32) {
	raw, _ := c.(*net.TCPConn).SyscallConn()
	raw.Control(func(fd uintptr) {
		if info, err := unix.GetsockoptTCPInfo(int(fd), unix.IPPROTO_TCP, unix.TCP_INFO); err == nil {
			n = info.Total_retrans
		}
	})
	return n
}

// A client that is kept off the processor can miss the gap, and then waits. It is never dropped.
func TestAStopOnASharedPortNeedNotStallAClient(t *testing.T) {
	t.Parallel()
	for range 5 {
		if !stopOnSharedPortStalls(t) {
			return
		}
	}
	t.Error("in every stop, a new connection had to repeat its handshake")
}

func stopOnSharedPortStalls(t *testing.T) (stalled bool) {
	staying, leaving := config(false, hello), config(false, hello)
	staying.Listener = listenShared(t, "127.0.0.1:0")
	leaving.Listener = listenShared(t, staying.Listener.Addr().String())
	peer, r := start(t, long, staying), start(t, long, leaving)

	r.app.Stop("test")
	for r.app.Status().State != lastcall.StateStopped {
		c := peer.dialPlain()
		stalled = stalled || resentPackets(c) > 0
		peer.over(c).send("GET / HTTP/1.1\r\nHost: shop\r\nConnection: close\r\n\r\n").expect("hello", true)
		c.Close()
	}
	r.wait(nil)
	peer.app.Stop("test")
	peer.wait(nil)
	return stalled
}
