package admin

import (
	"crypto/sha256"
	"crypto/subtle"
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"strings"
)

// A guard decides who may use the routes other than health and metrics.
type guard struct {
	token string
}

// check returns why r is refused, or nil.
func (g guard) check(r *http.Request) *Error {
	if g.token != "" {
		return g.checkToken(r)
	}
	const fix = "; set a token in the admin config and send it as a bearer token"
	switch {
	case !onLoopback(r):
		return errorf(http.StatusForbidden, "without a token this route works only on a loopback listener"+fix)
	case proxied(r):
		return errorf(http.StatusForbidden, "without a token this route does not work through a proxy"+fix)
	case !isLoopback(r.Host):
		// A page whose own name resolves to 127.0.0.1 is same-origin to the browser.
		return errorf(http.StatusForbidden, "without a token this route must be addressed as localhost or 127.0.0.1"+fix)
	case crossOrigin(r):
		return errorf(http.StatusForbidden, "without a token this route refuses requests made by other web sites"+fix)
	}
	return nil
}

func (g guard) checkToken(r *http.Request) *Error {
	scheme, token, _ := strings.Cut(r.Header.Get("Authorization"), " ")
	if !strings.EqualFold(scheme, "Bearer") {
		return errorf(http.StatusUnauthorized, `this route needs the admin token; send the header "Authorization: Bearer TOKEN"`)
	}
	// Comparing digests keeps the token's length out of the timing too.
	got, want := sha256.Sum256([]byte(strings.TrimSpace(token))), sha256.Sum256([]byte(g.token))
	if subtle.ConstantTimeCompare(got[:], want[:]) != 1 {
		return errorf(http.StatusUnauthorized, "wrong admin token; use the one this instance was started with")
	}
	return nil
}

// onLoopback reports whether r came to a server that listens only on loopback.
// Of a server that has no Addr, only the connection's two ends are known.
func onLoopback(r *http.Request) bool {
	if srv, ok := r.Context().Value(http.ServerContextKey).(*http.Server); ok && srv.Addr != "" && !isLoopback(srv.Addr) {
		return false
	}
	local, ok := r.Context().Value(http.LocalAddrContextKey).(net.Addr)
	return ok && isLoopback(local.String()) && isLoopback(r.RemoteAddr)
}

// isLoopback takes a host with or without a port. It resolves no names.
func isLoopback(hostport string) bool {
	host := (&url.URL{Host: hostport}).Hostname()
	ip, err := netip.ParseAddr(host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(host, "localhost")
}

func proxied(r *http.Request) bool {
	return r.Header.Get("Forwarded") != "" || r.Header.Get("X-Forwarded-For") != "" || r.Header.Get("X-Real-Ip") != ""
}

// crossOrigin holds reads to the standard library's rule for writes, except
// that a person may follow a link here: the linking page cannot see the answer.
func crossOrigin(r *http.Request) bool {
	if r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document" {
		return false
	}
	write := *r
	write.Method = http.MethodPost
	return new(http.CrossOriginProtection).Check(&write) != nil
}
