//go:build unix

package examples_test

import (
	"bufio"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
)

func TestARequestInFlightSubmitsToThePoolAfterSIGTERMAndNoTickStarts(t *testing.T) {
	t.Parallel()
	dir, addr := t.TempDir(), testenv.FreeAddr(t)
	p := start(t, "service", dir, "-addr", addr, "-every", "10ms")
	p.WaitOutput("ready")
	ticks := func() int { return strings.Count(p.Output(), "open orders:") }
	testenv.Eventually(t, "a few ticks", func() bool { return ticks() >= 3 })

	conn, err := net.Dial("tcp", addr)
	if err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	conn.SetDeadline(time.Now().Add(testenv.Patience))
	replies := bufio.NewReader(conn)
	wantReply := func(status int) {
		t.Helper()
		reply, err := http.ReadResponse(replies, nil)
		if err != nil || reply.StatusCode != status {
			t.Fatalf("got %+v, %v; want status %d", reply, err, status)
		}
		io.Copy(io.Discard, reply.Body)
	}
	const body = `{"item": "teapot"}`
	head := fmt.Sprintf("POST /orders HTTP/1.1\r\nHost: shop\r\nContent-Length: %d\r\n", len(body))

	fmt.Fprint(conn, head, "\r\n", body)
	wantReply(http.StatusCreated)
	p.WaitOutput(`shipped order 1: "teapot"`)

	// "100 Continue" shows that the handler is running, and waiting for the body.
	fmt.Fprint(conn, head, "Expect: 100-continue\r\n\r\n")
	wantReply(http.StatusContinue)
	p.Signal(syscall.SIGTERM)
	p.WaitOutput("stopping")
	atStop := ticks()
	p.WaitOutput("waiting for") // a second later: a hundred ticks have fallen due
	fmt.Fprint(conn, body)
	wantReply(http.StatusCreated)
	p.WantExit(0)

	if !strings.Contains(p.Output(), "receipt for order 2") {
		t.Error("the job submitted after SIGTERM did not run")
	}
	if late := ticks() - atStop; late > 1 { // one may have been running
		t.Errorf("%d ticks ended after the stop began", late)
	}
	wantNumber(t, dir, "shop.backup.db", "SELECT count(*) FROM orders", 2)

	start(t, "service", dir, "-addr", testenv.FreeAddr(t)).WaitOutput(`shipped order 2: "teapot"`)
}

func TestAPortInUseUnwindsTheServiceWithoutABackup(t *testing.T) {
	t.Parallel()
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer taken.Close()
	dir := t.TempDir()
	p := start(t, "service", dir, "-addr", taken.Addr().String())
	p.WantExit(1)
	if !strings.Contains(p.Output(), taken.Addr().String()) {
		t.Error("the error does not name the address")
	}
	if _, err := os.Stat(filepath.Join(dir, "shop.backup.db")); err == nil {
		t.Error("a failed start wrote a backup")
	}
}
