//go:build unix

package admin_test

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"path/filepath"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestLameDuckOutlastsABalancerThatKeepsRouting(t *testing.T) {
	t.Parallel()
	const lameDuck, stillRouting = 3 * time.Second, 2 * time.Second
	api, management := testenv.FreeAddr(t), testenv.FreeAddr(t)
	server := startBackend(t, "only", api, management, lameDuck)
	load := startLoad(t, startNginx(t, "off", api))
	load.waitFor("only")

	asked := time.Now()
	server.Signal(syscall.SIGTERM)
	time.AfterFunc(stillRouting, load.stop)
	health := "http://" + management + "/actuator/health/"
	testenv.Eventually(t, "readiness to fail", func() bool {
		code := probe(health + "readiness")
		if code != http.StatusOK && code != http.StatusServiceUnavailable {
			t.Fatalf("readiness = %d just after SIGTERM", code)
		}
		return code == http.StatusServiceUnavailable
	})
	before := load.answered("only")

	probes := 0
	for {
		ready, live := probe(health+"readiness"), probe(health+"liveness")
		if time.Since(asked) >= lameDuck {
			break // the process may have gone by now
		}
		if ready != http.StatusServiceUnavailable || live != http.StatusOK {
			t.Fatalf("%v after SIGTERM: readiness %d, liveness %d; want 503 and 200", time.Since(asked), ready, live)
		}
		probes++
		time.Sleep(20 * time.Millisecond)
	}
	server.WantExit(0)
	load.wantNoFailure()
	if during := load.answered("only") - before; during == 0 || probes == 0 {
		t.Errorf("the lame duck saw %d requests and %d probes, want some of each", during, probes)
	}
}

func TestSoakRollingRestartFailsNoRequest(t *testing.T) {
	t.Parallel()
	var apis, managements [2]string
	var servers [2]*process.Process
	start := func(i, round int) (name string) {
		name = fmt.Sprintf("server %d of round %d", i, round)
		servers[i] = startBackend(t, name, apis[i], managements[i], 0)
		return name
	}
	var first [2]string
	for i := range servers {
		apis[i], managements[i] = testenv.FreeAddr(t), testenv.FreeAddr(t)
		first[i] = start(i, 0)
	}
	// nginx takes a refused connection to the other server, but never repeats a
	// POST that it has begun to send: any that a stop drops reaches the client as a 502.
	load := startLoad(t, startNginx(t, "error", apis[:]...))
	load.waitFor(first[0])
	load.waitFor(first[1])

	for round := range testenv.Rounds(2, 25) {
		for i := range servers {
			servers[i].Signal(syscall.SIGTERM)
			servers[i].WantExit(0)
			load.waitFor(start(i, round+1))
		}
	}
	load.wantNoFailure()
}

func startBackend(t *testing.T, name, api, management string, lameDuck time.Duration) *process.Process {
	t.Helper()
	p := process.Start(t, process.Self(t, "backend", name, api, management, lameDuck.String()))
	waitReady(t, management)
	return p
}

const nginxConfig = `
daemon off;
master_process off;
pid nginx.pid;
error_log stderr warn;
events {}
http {
	access_log off;
	client_body_temp_path tmp; proxy_temp_path tmp; fastcgi_temp_path tmp; uwsgi_temp_path tmp; scgi_temp_path tmp;
	upstream backends { %s keepalive 8; }
	server {
		listen %s;
		keepalive_requests 10000000;
		location = /up { return 200; }
		location / {
			proxy_pass http://backends;
			proxy_http_version 1.1;
			proxy_set_header Connection "";
			proxy_next_upstream %s;
		}
	}
}
`

// startNginx returns the URL of a balancer that keeps connections to backends alive.
func startNginx(t *testing.T, nextUpstream string, backends ...string) string {
	t.Helper()
	var servers string
	for _, addr := range backends {
		servers += "server " + addr + " max_fails=0; "
	}
	addr := testenv.FreeAddr(t)
	file := process.WriteFile(t, "nginx.conf", fmt.Sprintf(nginxConfig, servers, addr, nextUpstream))
	process.Start(t, exec.Command(testenv.Program(t, "nginx"), "-e", "stderr", "-p", filepath.Dir(file), "-c", file))
	testenv.Eventually(t, "nginx", func() bool { return probe("http://"+addr+"/up") == http.StatusOK })
	return "http://" + addr
}

// A load is eight clients sending POSTs that they never retry.
type load struct {
	t    *testing.T
	stop func() // returns once every request has ended

	mu       sync.Mutex
	answers  map[string]int // by the name of the backend
	failures []string
}

func startLoad(t *testing.T, url string) *load {
	l := &load{t: t, answers: map[string]int{}}
	client := &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{MaxIdleConnsPerHost: 8}}
	done := make(chan struct{})
	var clients sync.WaitGroup
	for range 8 {
		clients.Go(func() {
			for {
				select {
				case <-done:
					return
				case <-time.After(2 * time.Millisecond):
					l.record(post(client, url))
				}
			}
		})
	}
	l.stop = sync.OnceFunc(func() {
		close(done)
		clients.Wait()
		client.CloseIdleConnections()
	})
	t.Cleanup(l.stop)
	return l
}

func post(client *http.Client, url string) (backend string, err error) {
	resp, err := client.Post(url, "text/plain", strings.NewReader("order"))
	if err != nil {
		return "", err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return "", fmt.Errorf("status %s", resp.Status)
	}
	body, err := io.ReadAll(resp.Body)
	return string(body), err
}

func (l *load) record(backend string, err error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if err != nil {
		l.failures = append(l.failures, err.Error())
		return
	}
	l.answers[backend]++
}

func (l *load) answered(backend string) int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.answers[backend]
}

func (l *load) waitFor(backend string) {
	l.t.Helper()
	testenv.Eventually(l.t, "traffic on "+backend, func() bool { return l.answered(backend) >= 40 })
}

func (l *load) wantNoFailure() {
	l.t.Helper()
	l.stop()
	total := 0
	for _, n := range l.answers {
		total += n
	}
	l.t.Logf("%d requests answered by %d backends", total, len(l.answers))
	if len(l.failures) > 0 {
		l.t.Errorf("%d requests failed, the first with: %s", len(l.failures), l.failures[0])
	}
}
