// Package admin_test operates lastcall from outside: through a browser, behind
// nginx, and with the command as a new user would.
package admin_test

import (
	"net/http"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestMain(m *testing.M) {
	process.Main(m, 8, map[string]func(){"backend": backend})
}

var prober = &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{DisableKeepAlives: true}}

// probe asks on a new connection, as the kubelet does. It returns 0 for no answer.
func probe(url string) int {
	resp, err := prober.Get(url)
	if err != nil {
		return 0
	}
	resp.Body.Close()
	return resp.StatusCode
}

func waitReady(t *testing.T, adminAddr string) {
	t.Helper()
	testenv.Eventually(t, "readiness", func() bool {
		return probe("http://"+adminAddr+"/actuator/health/readiness") == http.StatusOK
	})
}
