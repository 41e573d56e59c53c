package drill

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strconv"
	"strings"
	"time"
)

// endpoint is a URL on this machine.
type endpoint struct {
	url   *url.URL
	addrs []string // the loopback addresses that its host can mean
}

// parseEndpoint accepts only loopback. It resolves no name, so that no resolver
// can point the load at another machine.
func parseEndpoint(raw string) (endpoint, error) {
	if raw == "" {
		return endpoint{}, errors.New("is missing; give the server's address before its command, like http://127.0.0.1:8080/")
	}
	u, err := url.Parse(raw)
	if err != nil || (u.Scheme != "http" && u.Scheme != "https") || u.Host == "" {
		return endpoint{}, errors.New("is not an http or https URL; write it like http://127.0.0.1:8080/")
	}
	port := u.Port()
	if port == "" {
		port = map[string]string{"http": "80", "https": "443"}[u.Scheme]
	}
	if n, err := strconv.ParseUint(port, 10, 16); err != nil || n == 0 {
		return endpoint{}, fmt.Errorf("has port %s; use the server's own, from 1 to 65535", port)
	}
	if strings.EqualFold(u.Hostname(), "localhost") {
		return endpoint{u, []string{"127.0.0.1:" + port, "[::1]:" + port}}, nil
	}
	if ip, err := netip.ParseAddr(u.Hostname()); err != nil || !ip.IsLoopback() {
		return endpoint{}, fmt.Errorf("host %q is not loopback, and a drill loads only the server it starts; use 127.0.0.1, [::1] or localhost", u.Hostname())
	}
	return endpoint{u, []string{net.JoinHostPort(u.Hostname(), port)}}, nil
}

// String leaves out the credentials and the query, which may hold secrets.
func (e endpoint) String() string {
	return (&url.URL{Scheme: e.url.Scheme, Host: e.url.Host, Path: e.url.Path, RawPath: e.url.RawPath}).String()
}

// holder returns an address of e on which something listens, or "". It sends nothing.
func (e endpoint) holder(ctx context.Context) string {
	for _, addr := range e.addrs {
		conn, err := (&net.Dialer{Timeout: 5 * time.Second}).DialContext(ctx, "tcp", addr)
		if err == nil {
			_ = conn.Close()
			return addr
		}
	}
	return ""
}

// target is a request and where to send it.
type target struct {
	endpoint
	addr   string // the one of addrs on which the server was found
	http2  bool
	method string
	header http.Header
	body   []byte
	wire   []byte // the request as HTTP/1.1
}

func newTarget(e endpoint, method string, header http.Header, body []byte, http2 bool) (*target, error) {
	t := &target{endpoint: e, http2: http2, method: method, header: header, body: body}
	if _, err := http.NewRequestWithContext(context.Background(), method, e.url.String(), nil); err != nil {
		return nil, fmt.Errorf("%q is not an HTTP method; use one such as GET or POST", method)
	}
	var wire bytes.Buffer
	err := t.request(context.Background()).Write(&wire)
	t.wire = wire.Bytes()
	return t, err
}

func (t *target) request(ctx context.Context) *http.Request {
	// newTarget has checked the method and the URL.
	r, _ := http.NewRequestWithContext(ctx, t.method, t.url.String(), bytes.NewReader(t.body))
	r.Header.Set("User-Agent", "lastcall-drill")
	if password, ok := t.url.User.Password(); ok {
		r.SetBasicAuth(t.url.User.Username(), password)
	}
	for name, values := range t.header {
		r.Header[name] = values
	}
	if host := t.header.Get("Host"); host != "" {
		r.Host = host
	}
	return r
}

// tlsConfig accepts any certificate: the peer is the drill's own child, on loopback.
func (t *target) tlsConfig() *tls.Config {
	return &tls.Config{ServerName: t.url.Hostname(), InsecureSkipVerify: true} //nolint:gosec // see above
}

func (t *target) dial(ctx context.Context) (connection, error) {
	if t.http2 {
		return dialHTTP2(ctx, t)
	}
	return dialHTTP1(ctx, t)
}

var errNoResponse = errors.New("it accepts connections but gives no whole HTTP response")

// probe sends the request once, to whichever address listens, and returns the
// status of the answer.
func (t *target) probe(ctx context.Context) (int, error) {
	var errs []error
	for _, t.addr = range t.addrs {
		conn, err := t.dial(ctx)
		if err != nil {
			errs = append(errs, err)
			continue
		}
		defer conn.close()
		if a, _ := conn.send(ctx); a.outcome == answered {
			return a.status, nil
		}
		return 0, errNoResponse
	}
	return 0, errs[0]
}
