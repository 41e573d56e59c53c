package httpdrain

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"time"
)

// request is one call of the handler, and the ResponseWriter it gets. It adds
// "Connection: close" to headers that are written during the drain, even if the
// handler began before it. On HTTP/2, net/http turns that header into a GOAWAY.
type request struct {
	http.ResponseWriter
	conn         *conn
	method, path string
	began        time.Time
	headerSent   bool

	returned bool // guarded by conn.mu
}

// announce is called before anything that sends the final header.
func (r *request) announce() {
	if r.headerSent {
		return
	}
	r.headerSent = true
	if !r.conn.tracker.draining.Load() || r.method == http.MethodConnect {
		return
	}
	r.Header().Set("Connection", "close")
	r.conn.mu.Lock()
	r.conn.goneAway = true
	r.conn.mu.Unlock()
}

func (r *request) WriteHeader(code int) {
	switch {
	case code == http.StatusSwitchingProtocols:
		r.headerSent = true // an upgrade needs its own Connection header
	case code >= http.StatusOK:
		r.announce()
	}
	r.ResponseWriter.WriteHeader(code)
}

func (r *request) Write(p []byte) (int, error) {
	r.announce()
	return r.ResponseWriter.Write(p)
}

func (r *request) WriteString(s string) (int, error) {
	r.announce()
	return io.WriteString(r.ResponseWriter, s)
}

func (r *request) Flush() { _ = r.FlushError() }

func (r *request) FlushError() error {
	r.announce()
	return http.NewResponseController(r.ResponseWriter).Flush()
}

// CloseNotify is deprecated, but frameworks still assert it without checking.
func (r *request) CloseNotify() <-chan bool {
	return r.ResponseWriter.(interface{ CloseNotify() <-chan bool }).CloseNotify()
}

// Unwrap serves http.ResponseController.
func (r *request) Unwrap() http.ResponseWriter { return r.ResponseWriter }

// http1Writer and http2Writer have the optional methods of net/http's own two
// writers, so that a handler's type assertions give the same answers.
type (
	http1Writer struct{ *request }
	http2Writer struct{ *request }
)

func (w http1Writer) Hijack() (net.Conn, *bufio.ReadWriter, error) {
	w.headerSent = true
	return http.NewResponseController(w.ResponseWriter).Hijack()
}

func (w http1Writer) ReadFrom(src io.Reader) (int64, error) {
	w.announce()
	return w.ResponseWriter.(io.ReaderFrom).ReadFrom(src)
}

func (w http2Writer) Push(target string, opts *http.PushOptions) error {
	return w.ResponseWriter.(http.Pusher).Push(target, opts)
}
