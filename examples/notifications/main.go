// Notifications works through a table for ever, with two tasks that each have their
// own workers and their own mark. It makes notifications.db in the current folder.
//
//	go run ./examples/notifications
//
// Press Ctrl+C and run it again: it carries on, and sends nothing twice. After a
// kill -9 some sends are repeated, each under the id that it had the first time.
package main

import (
	"context"
	"database/sql"
	"fmt"
	"log"
	"time"

	_ "modernc.org/sqlite"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

const schema = `
CREATE TABLE IF NOT EXISTS notifications (
  id      INTEGER PRIMARY KEY AUTOINCREMENT,
  user_id INTEGER NOT NULL,
  body    TEXT NOT NULL,
  pushed  INTEGER NOT NULL DEFAULT 0,
  mailed  INTEGER NOT NULL DEFAULT 0
);
CREATE INDEX IF NOT EXISTS to_push ON notifications (id) WHERE pushed = 0;
CREATE INDEX IF NOT EXISTS to_mail ON notifications (id) WHERE mailed = 0;

WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < 100)
INSERT OR IGNORE INTO notifications (id, user_id, body)
SELECT i, 1 + i % 7, 'Order ' || i || ' has shipped' FROM n`

// Note is the part of a row that the handlers need.
type Note struct {
	UserID int64  `db:"user_id"`
	Body   string `db:"body"`
}

func main() {
	db, err := sql.Open("sqlite", "notifications.db?_pragma=busy_timeout(5000)&_pragma=journal_mode(WAL)")
	if err != nil {
		log.Fatal(err)
	}
	if _, err := db.Exec(schema); err != nil {
		log.Fatal(err)
	}

	push := task.New(task.Config[Note]{
		Name: "push",
		Source: sqltable.New[Note](db, sqltable.Config{
			Table: "notifications", Pending: "pushed = 0", Done: "pushed = 1",
		}),
		Workers: 8,
		Handle: func(ctx context.Context, it task.Item[Note]) error {
			return send(ctx, "push", it.ID, it.Value)
		},
	})
	mail := task.New(task.Config[Note]{
		Name: "mail",
		Source: sqltable.New[Note](db, sqltable.Config{
			Table: "notifications", Pending: "mailed = 0", Done: "mailed = 1",
		}),
		Workers: 4,
		Handle: func(ctx context.Context, it task.Item[Note]) error {
			return send(ctx, "mail", it.ID, it.Value)
		},
	})

	app := lastcall.New(lastcall.Config{Budget: 25 * time.Second})
	app.Add(lastcall.Closer("db", db)) // phases start in order and stop in reverse
	app.Add(push, mail)
	host.Main(app)
}

// send stands in for a call to a provider, which would get id as its idempotency key.
func send(ctx context.Context, channel, id string, note Note) error {
	select {
	case <-time.After(200 * time.Millisecond):
		fmt.Printf("%s to user %d: %s (%s)\n", channel, note.UserID, note.Body, id)
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
