package outbox

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"log"
	"net/http"
	"os"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// StartProgram starts a role of the test binary, for a scenario that no config
// can express. The role begins by calling [OpenProgram].
func (o *Outbox) StartProgram(role string) *process.Process {
	o.t.Helper()
	return process.Start(o.t, process.Self(o.t, role, o.DB.Driver, o.DB.DSN, o.Receiver.URL))
}

// Note is a row of notes.
type Note struct {
	ID   int64  `db:"id" json:"id"`
	Body string `db:"body" json:"body"`
}

// Program is an outbox as a Go program sees it.
type Program struct {
	DB *sql.DB

	receiver string
}

// OpenProgram opens the outbox that started this process.
func OpenProgram() *Program {
	db, err := sql.Open(os.Args[1], os.Args[2])
	if err != nil {
		log.Fatal(err)
	}
	return &Program{DB: db, receiver: os.Args[3]}
}

// Send delivers a note as the webhook destination would, with "program" as its [Sender].
func (p *Program) Send(ctx context.Context, it task.Item[Note]) error {
	body, _ := json.Marshal(it.Value)
	req, err := http.NewRequestWithContext(ctx, http.MethodPost, p.receiver, bytes.NewReader(body))
	if err != nil {
		return err
	}
	req.Header.Set("Idempotency-Key", it.ID)
	req.Header.Set("X-Sender", "program")
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode != http.StatusOK {
		return fmt.Errorf("the receiver answered %s", resp.Status)
	}
	return nil
}

// Main runs cfg as the task named push, on the notes, and exits the process.
func (p *Program) Main(budget, lease time.Duration, cfg task.Config[Note]) {
	cfg.Name = "push"
	cfg.Source = sqltable.New[Note](p.DB, sqltable.Config{Table: "notes", Pending: "pushed = 0", Done: "pushed = 1", Lease: lease})
	app := lastcall.New(lastcall.Config{Budget: budget})
	app.Add(lastcall.Closer("db", p.DB))
	app.Add(task.New(cfg))
	host.Main(app)
}
