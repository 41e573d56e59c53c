// Package proxy stands between a program and its database, and fails as
// networks do.
package proxy

import (
	"bytes"
	"net"
	"net/url"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/lastcall/lastcall/internal/testenv"
)

// Loss is what becomes of a COMMIT. After either loss the client sees only a
// closed connection, and cannot tell which it was.
type Loss int

// The fates of a COMMIT.
const (
	Nothing Loss = iota // it passes
	Request             // the server never gets it, and rolls back
	Reply               // the server commits, and its answer is dropped
)

// Proxy forwards TCP connections on loopback until its test ends.
type Proxy struct {
	// URL reaches the database through the proxy.
	URL string

	lost     atomic.Int64
	accepted atomic.Int64
	wg       sync.WaitGroup

	mu       sync.Mutex
	target   string
	links    map[*link]struct{}
	refusing bool
	silent   bool
	onCommit func() Loss
}

type link struct {
	client, server net.Conn
	silent         atomic.Bool // bytes and closes go nowhere
	loseReply      atomic.Bool
}

// New starts a proxy to a Postgres or MySQL database.
func New(t testing.TB, db *testenv.DB) *Proxy {
	t.Helper()
	u, err := url.Parse(db.URL)
	if err != nil {
		t.Fatal(err)
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	p := &Proxy{target: u.Host, links: map[*link]struct{}{}}
	u.Host = l.Addr().String()
	if db.Kind == testenv.Postgres {
		u.RawQuery = "sslmode=disable" // the proxy has to recognise a COMMIT
	}
	p.URL = u.String()
	p.wg.Go(func() {
		for {
			client, err := l.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			p.wg.Go(func() { p.serve(client) })
		}
	})
	t.Cleanup(func() {
		_ = l.Close()
		p.Refuse()
		p.wg.Wait()
	})
	return p
}

// Cut closes every open connection.
func (p *Proxy) Cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for l := range p.links {
		l.close()
		delete(p.links, l)
	}
}

// Refuse closes every connection, new ones too, until [Proxy.Restore].
func (p *Proxy) Refuse() {
	p.mu.Lock()
	p.refusing = true
	p.mu.Unlock()
	p.Cut()
}

// Silence drops all traffic and closes nothing, as a pulled cable does. The
// connections it catches stay dead after [Proxy.Restore], until [Proxy.Cut].
func (p *Proxy) Silence() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.silent = true
	for l := range p.links {
		l.silent.Store(true)
	}
}

// Restore lets new connections work again.
func (p *Proxy) Restore() {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.refusing, p.silent = false, false
}

// Move sends new connections to another host and port, as when a name moves. Open ones stay where they are.
func (p *Proxy) Move(target string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.target = target
}

// OnCommit has fate decide on every COMMIT from now on. Calls never overlap.
func (p *Proxy) OnCommit(fate func() Loss) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.onCommit = fate
}

// Lost returns how many COMMITs have lost their request or their reply.
func (p *Proxy) Lost() int { return int(p.lost.Load()) }

// Accepted returns how many connections clients have made, refused ones included.
func (p *Proxy) Accepted() int { return int(p.accepted.Load()) }

func (p *Proxy) serve(client net.Conn) {
	p.mu.Lock()
	target := p.target
	p.mu.Unlock()
	server, err := net.Dial("tcp", target)
	if err != nil {
		_ = client.Close()
		return
	}
	l := &link{client: client, server: server}
	p.mu.Lock()
	refused := p.refusing
	l.silent.Store(p.silent)
	p.links[l] = struct{}{}
	p.mu.Unlock()

	if !refused {
		p.wg.Go(func() {
			l.pump(server, client, func([]byte) bool { return !l.loseReply.Load() })
		})
		l.pump(client, server, func(sent []byte) bool {
			loss := p.fate(sent)
			if loss == Reply {
				l.loseReply.Store(true)
			}
			return loss != Request
		})
	}
	if refused || !l.silent.Load() {
		l.close()
		p.mu.Lock()
		delete(p.links, l)
		p.mu.Unlock()
	}
}

// A COMMIT is Postgres's simple query or MySQL's COM_QUERY. The client then waits
// for the answer, so it is the last thing in what was read.
var (
	postgresCommit = []byte("q\x00\x00\x00\x0bcommit\x00")
	mysqlCommit    = []byte("\x07\x00\x00\x00\x03commit")
)

func (p *Proxy) fate(sent []byte) Loss {
	endsIn := func(message []byte) bool { return bytes.EqualFold(sent[max(0, len(sent)-len(message)):], message) }
	if !endsIn(postgresCommit) && !endsIn(mysqlCommit) {
		return Nothing
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.onCommit == nil {
		return Nothing
	}
	loss := p.onCommit()
	if loss != Nothing {
		p.lost.Add(1)
	}
	return loss
}

// pump copies one way until a side closes or pass refuses some bytes.
func (l *link) pump(from, to net.Conn, pass func([]byte) bool) {
	buf := make([]byte, 32<<10)
	for {
		n, err := from.Read(buf)
		if l.silent.Load() {
			return
		}
		if err != nil || !pass(buf[:n]) {
			break
		}
		if _, err := to.Write(buf[:n]); err != nil {
			break
		}
	}
	l.close()
}

func (l *link) close() {
	_ = l.client.Close()
	_ = l.server.Close()
}
