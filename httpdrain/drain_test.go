package httpdrain_test

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestHalfSentHeadersOutlastTheListenerAndTheQuietPeriod(t *testing.T) {
	plainAndTLS(t, func(t *testing.T, secure bool) {
		cfg := config(secure, hello)
		cfg.Quiet = time.Second
		r := start(t, long, cfg)
		fresh, reused := r.dial().send(""), r.dial().send(get)
		reused.expect("hello", false)
		time.Sleep(200 * time.Millisecond) // so that no read holds both a handshake and a request
		fresh.send(get[:9])
		reused.send(get[:9])

		r.beginStop()
		time.Sleep(cfg.Quiet)
		r.stillDraining()
		fresh.send(get[9:]).expect("hello", true)
		reused.send(get[9:]).expect("hello", true)
		if report := r.wait(nil); report.Total.Finished != 3 {
			t.Errorf("finished %d requests, want 3", report.Total.Finished)
		}
	})
}

func TestSilentConnectionsAndLateHandshakesDoNotHoldTheStop(t *testing.T) {
	plainAndTLS(t, func(t *testing.T, secure bool) {
		cfg := config(secure, hello)
		cfg.Quiet = 2 * time.Second
		r := start(t, long, cfg)
		var silent []net.Conn
		for range 10 {
			silent = append(silent, r.dialPlain())
		}
		late, stalled := r.dial(), r.dialPlain()
		r.beginStop()
		if secure {
			stalled.Write([]byte{22, 3, 1}) // the start of a ClientHello
			if err := late.Conn.(*tls.Conn).Handshake(); err != nil {
				t.Fatalf("a handshake within the quiet period failed: %v", err)
			}
		}
		r.wait(nil)
		for _, c := range silent {
			if _, err := io.ReadAll(c); err != nil {
				t.Errorf("a silent connection was not closed cleanly: %v", err)
			}
		}
	})
}

func TestIdleConnectionIsServedWithinTheQuietPeriod(t *testing.T) {
	plainAndTLS(t, func(t *testing.T, secure bool) {
		cfg := config(secure, hello)
		cfg.Quiet = long / 2
		r := start(t, long, cfg)
		unused, idle := r.dial(), r.dial().send(get)
		idle.expect("hello", false)
		r.beginStop()
		idle.send(get).expect("hello", true)
		unused.send(get).expect("hello", true)
		r.wait(nil)
	})
}

func TestBlankLineAfterARequestDoesNotHoldTheStop(t *testing.T) {
	t.Parallel()
	idle := make(chan struct{})
	cfg := config(false, hello)
	cfg.Server.ConnState = func(_ net.Conn, s http.ConnState) {
		if s == http.StateIdle {
			close(idle)
		}
	}
	r := start(t, 5*time.Second, cfg)
	client := r.dial().send("POST / HTTP/1.1\r\nHost: test\r\nContent-Length: 0\r\n\r\n")
	client.expect("hello", false)
	await(t, "the connection to be idle", idle)
	client.send("\r\n")
	r.beginStop()
	r.wait(nil)
}

func TestResponseBegunBeforeTheStopAnnouncesTheClose(t *testing.T) {
	t.Parallel()
	for name, respond := range map[string]func(http.ResponseWriter){
		"nothing":     func(http.ResponseWriter) {},
		"Write":       func(w http.ResponseWriter) { w.Write(nil) },
		"WriteHeader": func(w http.ResponseWriter) { w.WriteHeader(http.StatusAccepted) },
		"Flush":       func(w http.ResponseWriter) { w.(http.Flusher).Flush() },
		"ReadFrom":    func(w http.ResponseWriter) { w.(io.ReaderFrom).ReadFrom(strings.NewReader("")) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			entered := make(chan struct{})
			r := start(t, long, config(false, func(w http.ResponseWriter, req *http.Request) {
				w.Header().Set("Connection", "keep-alive")
				close(entered)
				<-lastcall.Stopping(req.Context())
				if req.Context().Err() != nil {
					t.Error("the stop cancelled a request's context")
				}
				respond(w)
			}))
			c := r.dial().send(get)
			await(t, "the handler", entered)
			r.app.Stop("test")
			c.expect("", true)
			r.wait(nil)
		})
	}
}

func TestSlowUploadCompletes(t *testing.T) {
	plainAndTLS(t, func(t *testing.T, secure bool) {
		r := start(t, long, config(secure, func(w http.ResponseWriter, req *http.Request) {
			body, _ := io.ReadAll(req.Body)
			w.Write(body)
		}))
		c := r.dial().send("PUT / HTTP/1.1\r\nHost: test\r\nContent-Length: 4\r\n\r\nab")
		r.inFlight(1)
		r.beginStop()
		r.stillDraining()
		c.send("cd").expect("abcd", true)
		r.wait(nil)
	})
}

func (r *rig) inFlight(n int) {
	r.t.Helper()
	testenv.Eventually(r.t, fmt.Sprint(n, " requests in flight"), func() bool {
		return r.app.Status().Phases[0].Services[0].InFlight == n
	})
}

func TestHijackedConnectionIsToldAndWaitedForAfterItsHandlerReturns(t *testing.T) {
	plainAndTLS(t, func(t *testing.T, secure bool) {
		hook := make(chan struct{})
		cfg := config(secure, func(w http.ResponseWriter, req *http.Request) {
			w.Header().Set("Connection", "Upgrade")
			w.WriteHeader(http.StatusSwitchingProtocols)
			conn, rw, err := http.NewResponseController(w).Hijack()
			if err != nil {
				t.Error(err)
				return
			}
			go func() {
				defer conn.Close()
				<-lastcall.Stopping(req.Context())
				<-hook
				io.WriteString(conn, "bye\n")
				rw.ReadByte()
			}()
		})
		cfg.Quiet = long / 2
		cfg.Server.RegisterOnShutdown(func() { close(hook) })
		r := start(t, long, cfg)
		early, late := r.dial().send(get), r.dial()
		early.expect("", false)
		r.beginStop()
		if got := late.send(get).expect("", false).Header.Get("Connection"); got != "Upgrade" {
			t.Errorf("an upgrade during the drain has Connection: %s", got)
		}
		for _, c := range []*wire{early, late} {
			if line, err := c.in.ReadString('\n'); line != "bye\n" {
				t.Fatalf("read %q, %v; want a goodbye", line, err)
			}
			r.stillDraining()
			c.send("!")
		}
		r.wait(nil)
	})
}

func TestReportNamesRequestsCutOff(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	defer close(release)
	r := start(t, 4*time.Second, config(false, func(w http.ResponseWriter, req *http.Request) {
		switch req.URL.Path {
		case "/stuck":
			stuckInHandler(release)
		case "/hijacked":
			http.NewResponseController(w).Hijack()
		default:
			<-req.Context().Done()
			fmt.Fprint(w, errors.Is(context.Cause(req.Context()), lastcall.ErrCutOff))
		}
	}))
	half := r.dial().send(get[:9])
	polite := r.dial().send("POST /slow%0A%1B?token=secret HTTP/1.1\r\nHost: test\r\n\r\n")
	stuck := r.dial().send(strings.Replace(get, "/", "/stuck", 1))
	hijacked := r.dial().send(strings.Replace(get, "/", "/hijacked", 1))
	r.inFlight(3)
	r.app.Stop("test")

	polite.expect("true", true)
	report := r.wait(lastcall.ErrCutOff)
	items := map[string]lastcall.Item{}
	for _, item := range report.Items {
		items[item.ID] = item
	}
	for _, id := range []string{"POST /slow%0A%1B", "GET /stuck", "GET /hijacked", "unfinished request from " + half.LocalAddr().String()} {
		if time.Duration(items[id].Age) < time.Second {
			t.Errorf("the report lacks %q with its age:\n%v", id, r.app.Report())
		}
	}
	if len(report.Items) != 4 || report.Lost != 4 {
		t.Errorf("got %d items and %d lost, want 4 of each:\n%v", len(report.Items), report.Lost, r.app.Report())
	}
	if item := items["GET /stuck"]; item.State != lastcall.StateAbandoned || !strings.Contains(item.Stack, "stuckInHandler") {
		t.Errorf("the stuck request is %+v, want it abandoned, with its stack", item)
	}
	for _, c := range []*wire{half, stuck, hijacked} {
		if _, err := io.ReadAll(c); err != nil {
			t.Errorf("a connection was not closed: %v", err)
		}
	}
}

//go:noinline
func stuckInHandler(release <-chan struct{}) { <-release }

func TestAbortClosesIdleConnectionsAndLosesNothing(t *testing.T) {
	t.Parallel()
	cfg := config(false, hello)
	cfg.Quiet = long / 2
	r := start(t, long, cfg)
	r.dial().send(get).expect("hello", false)
	r.inFlight(0)
	r.app.Abort("test")
	r.wait(nil)
}

func TestHTTP2FinishesStreamsAndSendsIdleClientsAway(t *testing.T) {
	plainAndTLS(t, func(t *testing.T, secure bool) {
		release := make(chan struct{})
		cfg := config(secure, func(w http.ResponseWriter, req *http.Request) {
			if req.URL.Path == "/slow" {
				<-release
			}
			_, pusher := w.(http.Pusher)
			_, hijacker := w.(http.Hijacker)
			fmt.Fprint(w, req.Proto, " ", pusher, hijacker)
		})
		protocols := new(http.Protocols)
		protocols.SetHTTP2(true)
		protocols.SetUnencryptedHTTP2(true)
		cfg.Server.Protocols = protocols
		r := start(t, long, cfg)

		scheme := map[bool]string{false: "http", true: "https"}[secure]
		dial := func() *http.ClientConn {
			transport := &http.Transport{
				Protocols: protocols, TLSClientConfig: &tls.Config{InsecureSkipVerify: true},
				HTTP2: &http.HTTP2Config{SendPingTimeout: 10 * time.Millisecond}, // pings must not pass for requests
			}
			c, err := transport.NewClientConn(t.Context(), scheme, r.server.Addr().String())
			if err != nil {
				t.Fatal(err)
			}
			t.Cleanup(func() { c.Close() })
			return c
		}
		fetch := func(c *http.ClientConn, path string) {
			req, _ := http.NewRequest(http.MethodGet, scheme+"://test"+path, nil)
			resp, err := c.RoundTrip(req)
			if err != nil {
				t.Error(err)
				return
			}
			defer resp.Body.Close()
			if body, err := io.ReadAll(resp.Body); string(body) != "HTTP/2.0 true false" {
				t.Errorf("got %q, %v", body, err)
			}
		}
		idle, busy := dial(), dial()
		fetch(idle, "/")
		var streams sync.WaitGroup
		for range 3 {
			streams.Go(func() { fetch(busy, "/slow") })
		}
		r.inFlight(3)
		r.beginStop()
		testenv.Eventually(t, "the idle client to leave", func() bool { return idle.Err() != nil })
		r.stillDraining()
		close(release)
		streams.Wait()
		if report := r.wait(nil); report.Total.Finished != 4 {
			t.Errorf("finished %d requests, want 4", report.Total.Finished)
		}
	})
}
