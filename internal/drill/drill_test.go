package drill

import (
	"errors"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
)

// These tests only parse: they start nothing and connect to nothing.

func TestEveryFaultIsReportedByItsFlag(t *testing.T) {
	err := Options{
		URL: "http://127.0.0.1:1/", Method: "GET /", Body: make([]byte, MaxBody+1), Modes: []Mode{"fast"},
		Clients: 1e6, Rounds: -1, Gap: time.Hour, Signal: "NOPE", StopURL: "localhost:1",
	}.Validate()
	for flag := range strings.FieldsSeq("command --method --body --mode --clients --rounds --gap --warmup --start-timeout --stop-timeout --signal --stop-url --stop-command") {
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), flag) {
			t.Errorf("no fault in %s among:\n%v", flag, err)
		}
	}
}

var urls = map[string]bool{
	"http://127.0.0.1:8080/a?b":       true,
	"https://[::1]/":                  true,
	"http://LOCALHOST:1":              true,
	"http://shop.invalid/":            false,
	"http://localhost.invalid/":       false,
	"http://127.0.0.1@shop.invalid/":  false,
	"http://192.0.2.1/":               false,
	"http://:8080/":                   false,
	"http://127.0.0.1:0/":             false,
	"http://127.0.0.1:65536/":         false,
	"ftp://127.0.0.1/":                false,
	"127.0.0.1:8080":                  false,
	"http://user:secret@127.0.0.1:x/": false,
}

func TestOnlyLoopbackURLsAreAccepted(t *testing.T) {
	for url, want := range urls {
		if _, err := parseEndpoint(url); (err == nil) != want || (err != nil && strings.Contains(err.Error(), "secret")) {
			t.Errorf("%s: got %v, want accepted %v", url, err, want)
		}
	}
}

func FuzzEndpointIsLoopback(f *testing.F) {
	for url := range urls {
		f.Add(url)
	}
	f.Fuzz(func(t *testing.T, url string) {
		e, _ := parseEndpoint(url)
		for _, addr := range e.addrs {
			if parsed, err := netip.ParseAddrPort(addr); err != nil || !parsed.Addr().IsLoopback() {
				t.Errorf("%q gives %s", url, addr)
			}
		}
	})
}

func TestHeadersAreOneToALine(t *testing.T) {
	header, err := ParseHeader([]string{"x-name:  Zoë ", "X-Name: a:b"})
	if got := strings.Join(header["X-Name"], "|"); err != nil || got != "Zoë|a:b" {
		t.Errorf("got %q, %v", got, err)
	}
	for _, line := range []string{"", "secret", "A B: secret", ": secret", "A: secret\r\nB: c", "A: secret\x00"} {
		if _, err := ParseHeader([]string{line}); err == nil || strings.Contains(err.Error(), "secret") {
			t.Errorf("%q: got %v, want an error that does not show it", line, err)
		}
	}
}
