//go:build unix

package stop

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// finishingShop inserts a note for each request, and sends none before the stop.
func finishingShop() {
	p := outbox.OpenProgram()
	insert := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		if _, err := p.DB.ExecContext(r.Context(), "INSERT INTO notes (body) VALUES (?)", string(body)); err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
		}
	})
	app := lastcall.New(lastcall.Config{Budget: time.Minute})
	app.Add(task.New(task.Config[outbox.Note]{
		Name: "push", Workers: 4, FinishBacklog: true,
		Source: sqltable.New[outbox.Note](p.DB, sqltable.Config{Table: "notes", Pending: "pushed = 0", Done: "pushed = 1"}),
		Handle: func(ctx context.Context, it task.Item[outbox.Note]) error {
			<-lastcall.Stopping(ctx)
			return p.Send(ctx, it)
		},
	}))
	app.Add(httpdrain.New(httpdrain.Config{Name: "api", Server: &http.Server{Addr: os.Args[4], Handler: insert}}))
	host.Main(app)
}

func TestFinishBacklogAlsoTakesWhatDrainingRequestsInsert(t *testing.T) {
	t.Parallel()
	o, addr := outbox.New(t, testenv.NewDB(t, testenv.SQLite), nil), testenv.FreeAddr(t)
	o.Add(500, "note")
	p := process.Start(t, process.Self(t, "finishing shop", o.DB.Driver, o.DB.DSN, o.Receiver.URL, addr))
	p.WaitOutput("ready")

	// "100 Continue" shows that a request's handler is running, and waiting for the body.
	var finishRequests []func()
	for range 10 {
		conn, err := net.Dial("tcp", addr)
		if err != nil {
			t.Fatal(err)
		}
		defer conn.Close()
		conn.SetDeadline(time.Now().Add(testenv.Patience))
		replies := bufio.NewReader(conn)
		send := func(text string, want int) {
			fmt.Fprint(conn, text)
			if reply, err := http.ReadResponse(replies, nil); err != nil || reply.StatusCode != want {
				t.Fatalf("got %+v, %v; want status %d", reply, err, want)
			}
		}
		send("POST / HTTP/1.1\r\nHost: shop\r\nContent-Length: 4\r\nExpect: 100-continue\r\n\r\n", http.StatusContinue)
		finishRequests = append(finishRequests, func() { send("late", http.StatusOK) })
	}
	p.Signal(syscall.SIGTERM)
	o.WaitPending(0) // An empty table must not end the task while requests still drain.
	for _, finish := range finishRequests {
		finish()
	}
	p.WantExit(0)

	if marked := len(o.Marked()); marked != 510 || o.Pending() != 0 {
		t.Errorf("%d marked and %d pending, want 510 and none", marked, o.Pending())
	}
	o.AuditOnce()
}

func TestFinishBacklogEndsOnTimeAndCountsWhatIsLeft(t *testing.T) {
	t.Parallel()
	const budget = 5 * time.Second
	o := outbox.New(t, testenv.NewDB(t, testenv.SQLite), func(d receiver.Delivery) int {
		d.Hold(300 * time.Millisecond)
		return http.StatusOK
	})
	o.Add(500, "note")
	w := o.Start(outbox.Config{Workers: 2, Budget: budget, Task: []string{"finish_backlog: true"}}).Ready()
	o.Receiver.Wait(3)
	asked := time.Now()
	w.Signal(syscall.SIGTERM)
	w.WantExit(3)
	outbox.AtMost(t, "the stop", w.Ended().Sub(asked), budget)

	report, want := w.Report(), fmt.Sprintf(": %d left pending", o.Pending())
	if !strings.Contains(strings.Join(report.Errors, "\n"), want) || report.Finished <= 2 || report.Lost > 0 {
		t.Errorf("want more than the running calls finished, and %q:\n%v", want, report)
	}
	if marked := len(o.Marked()); o.Receiver.Len() != marked {
		t.Errorf("%d calls for %d marked rows, so some will repeat", o.Receiver.Len(), marked)
	}
	o.AuditOnce()
}

func TestUnderFinishBacklogAFailingCommandSpendsItsAttempts(t *testing.T) {
	t.Parallel()
	o := outbox.New(t, testenv.NewDB(t, testenv.SQLite), nil)
	w := o.Start(outbox.Config{
		Command: []string{"false"}, Task: []string{"finish_backlog: true", "attempts: 1"}, Top: []string{"stop: {lame_duck: 3s}"},
	}).Ready()
	w.Signal(syscall.SIGTERM)
	w.WaitOutput("lame duck")
	o.Add(1, "note")
	w.WantExit(0)
	if dead := o.Dead(); len(dead) != 1 {
		t.Errorf("dead: %v, want the one note", dead)
	}
}
