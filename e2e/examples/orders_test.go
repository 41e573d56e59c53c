//go:build unix

package examples_test

import (
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestOrdersAreBookedOnceAndShippedWhenPaid(t *testing.T) {
	t.Parallel()
	db, addr := testenv.NewDB(t, testenv.Postgres), testenv.FreeAddr(t)
	cmd := exec.Command(process.Build(t, "examples/orders"), "-addr", addr)
	cmd.Env = append(os.Environ(), "DATABASE_URL="+db.URL)
	p := process.Start(t, cmd)
	p.WaitOutput("ready")
	send := func(method, path, body string, want int) {
		t.Helper()
		request, _ := http.NewRequest(method, "http://"+addr+path, strings.NewReader(body))
		reply, err := http.DefaultClient.Do(request)
		if err != nil || reply.StatusCode != want {
			t.Fatalf("%s %s: got %+v, %v; want status %d", method, path, reply, err, want)
		}
		reply.Body.Close()
	}

	for range 3 {
		send("POST", "/orders", `{"item": "teapot", "cents": 2500}`, http.StatusCreated)
	}
	testenv.Eventually(t, "three orders that wait for their payments", func() bool { return db.Int("SELECT count(*) FROM lastcall_shipping") == 3 })
	send("PUT", "/orders/1/payment", `{"state": "settled"}`, http.StatusNoContent)
	send("PUT", "/orders/2/payment", `{"state": "declined"}`, http.StatusNoContent)
	send("PUT", "/orders/9/payment", `{"state": "settled"}`, http.StatusNotFound)
	p.WaitOutput("goods=teapot")
	p.WaitOutput("ALERT: order 2 is dead: the payment was declined")
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)

	if booked, shipped := db.Int("SELECT count(*) FROM ledger"), db.Strings("SELECT id FROM orders WHERE shipped"); booked != 3 || strings.Join(shipped, " ") != "1" {
		t.Errorf("%d lines in the ledger, and shipped %v; want 3, and order 1", booked, shipped)
	}
	if strings.Contains(p.Output(), "attempt failed") || strings.Contains(p.Output(), "item handed back") {
		t.Error("a snooze was logged as a failure")
	}
}
