package drill

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
)

// scripted returns a load on a server that runs script for each connection.
func scripted(t *testing.T, http2 bool, script func(net.Conn)) (*load, net.Listener) {
	t.Helper()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { ln.Close() })
	go func() {
		for {
			c, err := ln.Accept()
			if err != nil {
				return
			}
			script(c)
			c.Close()
		}
	}()
	e, err := parseEndpoint("http://" + ln.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	target, err := newTarget(e, http.MethodGet, nil, nil, http2)
	if err != nil {
		t.Fatal(err)
	}
	target.addr = e.addrs[0]
	return &load{target: target, mode: KeepAlive}, ln
}

func reply(text string) func(net.Conn) {
	return func(c net.Conn) {
		http.ReadRequest(bufio.NewReader(c))
		io.WriteString(c, text)
	}
}

const ok = "HTTP/1.1 200 OK\r\nContent-Length: 2\r\n\r\nok"

func TestOnlyAWholeResponseIsAnAnswer(t *testing.T) {
	for text, want := range map[string]attempt{
		ok:                                      {outcome: answered, status: 200},
		"HTTP/1.1 103 Early Hints\r\n\r\n" + ok: {outcome: answered, status: 200},
		"HTTP/1.0 503 Busy\r\n\r\nuntil EOF":    {outcome: answered, status: 503},
		"":                                      {outcome: dropped},
		ok[:20]:                                 {outcome: dropped, partial: true},
		ok[:len(ok)-1]:                          {outcome: dropped, partial: true},
		"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\n\r\n2\r\nok\r\n": {outcome: dropped, partial: true},
	} {
		l, _ := scripted(t, false, reply(text))
		got, conn := l.try(t.Context(), nil)
		if conn != nil {
			conn.close()
		}
		if got.outcome != want.outcome || got.status != want.status || (got.outcome == dropped && got.partial != want.partial) {
			t.Errorf("%q: got %+v, want %+v", text, got, want)
		}
	}
}

func TestFailuresBeforeWritingAreSafe(t *testing.T) {
	l, ln := scripted(t, false, reply(ok))
	_, conn := l.try(t.Context(), nil)
	testenv.Eventually(t, "the close to arrive", func() bool { return !conn.usable() })
	if got, _ := l.try(t.Context(), conn); got.outcome != closed {
		t.Errorf("on a closed connection: %+v", got)
	}
	ln.Close()
	if got, _ := l.try(t.Context(), nil); got.outcome != refused {
		t.Errorf("on a closed port: %+v", got)
	}
}

func TestHTTP2TellsDeclinedFromDropped(t *testing.T) {
	const (
		settings = "\x00\x00\x00\x04\x00\x00\x00\x00\x00"
		goAway   = "\x00\x00\x08\x07\x00\x00\x00\x00\x00" // then the last stream and an error code
		noError  = "\x00\x00\x00\x00"
		refuse   = "\x00\x00\x04\x03\x00\x00\x00\x00\x01\x00\x00\x00\x07"
	)
	for frame, want := range map[string]outcome{
		goAway + "\x00\x00\x00\x00" + noError: declined,
		refuse:                                declined,
		goAway + "\x00\x00\x00\x01" + noError: dropped, // it took the request, then closed
		"":                                    dropped,
	} {
		l, _ := scripted(t, true, func(c net.Conn) {
			io.WriteString(c, settings)
			io.CopyN(io.Discard, c, int64(len("PRI * HTTP/2.0\r\n\r\nSM\r\n\r\n")))
			for header := make([]byte, 9); header[3] != 1; { // until HEADERS
				if _, err := io.ReadFull(c, header); err != nil {
					return
				}
				io.CopyN(io.Discard, c, int64(header[1])<<8|int64(header[2]))
			}
			io.WriteString(c, frame)
			if want == dropped {
				c.(*net.TCPConn).CloseWrite()
			}
			io.Copy(io.Discard, c)
		})
		if got, _ := l.try(t.Context(), nil); got.outcome != want {
			t.Errorf("after %q: got outcome %d, want %d", frame, got.outcome, want)
		}
	}
}

func TestLoadEndsAtItsLimit(t *testing.T) {
	l, _ := scripted(t, false, reply(ok))
	l.begun.Store(maxAttempts - 3)
	l.gap = time.Millisecond
	if attempts := l.client(t.Context()); len(attempts) != 3 || !l.exhausted() {
		t.Errorf("made %d attempts, want 3", len(attempts))
	}
}
