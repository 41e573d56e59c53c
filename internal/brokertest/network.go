package brokertest

import (
	"net"
	"sync"
	"testing"
)

// A Network forwards connections on loopback until its test ends.
type Network struct {
	t  testing.TB
	wg sync.WaitGroup

	mu       sync.Mutex // It guards all below, and the links' fields.
	changed  *sync.Cond
	links    map[*link]struct{}
	refusing bool
	holding  bool
	// waiting counts the replies that are held, and swallowed the bytes that were dropped.
	waiting, swallowed int
}

type link struct {
	client, server net.Conn
	swallowing     bool
	cut            bool
}

func newNetwork(t testing.TB) *Network {
	n := &Network{t: t, links: map[*link]struct{}{}}
	n.changed = sync.NewCond(&n.mu)
	t.Cleanup(func() {
		n.Refuse()
		n.wg.Wait()
	})
	return n
}

func (n *Network) listen() net.Listener {
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		n.t.Fatal(err)
	}
	return l
}

// forward passes the connections of l to target.
func (n *Network) forward(l net.Listener, target string) {
	n.t.Cleanup(func() { _ = l.Close() })
	n.wg.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			n.wg.Go(func() { n.serve(client, target) })
		}
	})
}

func (n *Network) serve(client net.Conn, target string) {
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	n.change(func() {
		if n.links[l] = struct{}{}; n.refusing {
			n.cut(l)
		}
	})
	n.wg.Go(func() { n.pump(l, server, client, n.passReply) })
	n.pump(l, client, server, n.passRequest)
}

func (n *Network) pump(l *link, from, to net.Conn, pass func(l *link, size int) bool) {
	defer n.change(func() { n.cut(l) })
	buf := make([]byte, 32<<10)
	for {
		size, err := from.Read(buf)
		if err != nil {
			return
		}
		if pass(l, size) {
			if _, err := to.Write(buf[:size]); err != nil {
				return
			}
		}
	}
}

func (n *Network) passRequest(l *link, size int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	if l.swallowing {
		n.swallowed += size
	}
	return !l.swallowing
}

func (n *Network) passReply(l *link, _ int) bool {
	n.mu.Lock()
	defer n.mu.Unlock()
	n.waiting++
	for n.holding && !l.cut {
		n.changed.Wait()
	}
	n.waiting--
	return !l.cut
}

func (n *Network) change(do func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	do()
	n.changed.Broadcast()
}

func (n *Network) eachLink(do func(*link)) {
	n.change(func() {
		for l := range n.links {
			do(l)
		}
	})
}

func (n *Network) cut(l *link) {
	l.cut = true
	_, _ = l.client.Close(), l.server.Close()
	delete(n.links, l)
}

// Cut closes every open connection. Replies that are held are lost.
func (n *Network) Cut() { n.eachLink(n.cut) }

// Refuse closes every connection, new ones too, until [Network.Restore].
func (n *Network) Refuse() {
	n.change(func() { n.refusing = true })
	n.Cut()
}

// HoldReplies lets messages reach the broker, and keeps its answers back until [Network.Restore].
func (n *Network) HoldReplies() { n.change(func() { n.holding = true }) }

// Restore lets new connections and replies through.
func (n *Network) Restore() { n.change(func() { n.refusing, n.holding = false, false }) }

// Swallow drops all that clients send on the open connections from now on.
func (n *Network) Swallow() { n.eachLink(func(l *link) { l.swallowing = true }) }

// Say writes to each client as if the broker had. The broker must be silent meanwhile.
func (n *Network) Say(frame []byte) { n.eachLink(func(l *link) { _, _ = l.client.Write(frame) }) }

// Holding reports whether a reply is being held.
func (n *Network) Holding() (holding bool) {
	n.change(func() { holding = n.waiting > 0 })
	return holding
}

// Swallowed returns how many bytes have been dropped.
func (n *Network) Swallowed() (bytes int) {
	n.change(func() { bytes = n.swallowed })
	return bytes
}

// Connections returns how many are open.
func (n *Network) Connections() (open int) {
	n.change(func() { open = len(n.links) })
	return open
}
