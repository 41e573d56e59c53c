//go:build unix

package tables

import (
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/internal/testenv"
)

// inFlight runs statements while row 1 is at the receiver, then lets the task run dry.
func inFlight(o *outbox.Outbox, gate outbox.Gate, task []string, statements ...string) {
	o.Add(1, "old")
	w := o.Start(outbox.Config{Receipts: true, Task: task}, "--until-empty")
	o.Receiver.Wait(1)
	for _, statement := range statements {
		o.DB.MustExec(statement)
	}
	gate.Open()
	w.WantExit(0)
}

func wantNewContentUnderANewID(t *testing.T, o *outbox.Outbox) {
	t.Helper()
	sent := o.Receiver.Of("1")
	if len(sent) != 2 || sent[1].Field("body") != "new" {
		t.Fatalf("%d deliveries, the last of %s; want the old body and then the new", len(sent), sent[len(sent)-1].Body)
	}
	if sent[0].ID == sent[1].ID {
		t.Error("the new content has the old id, so a receiver would drop it as a repeat")
	}
	if o.Pending() != 0 {
		t.Error("the row is not marked")
	}
	o.AuditReceipts()
}

func TestARowEditedInFlightGoesOutAgain(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		gate := make(outbox.Gate)
		o := outbox.New(t, db, answerPast(gate))
		inFlight(o, gate, []string{"version: version"}, "UPDATE notes SET body = 'new', version = version + 1")
		wantNewContentUnderANewID(t, o)
	})
}

func TestARowCancelledInFlightStaysCancelled(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		gate := make(outbox.Gate)
		o := outbox.New(t, db, answerPast(gate))
		inFlight(o, gate, nil, "UPDATE notes SET pushed = -1")
		if pushed := db.Int("SELECT pushed FROM notes"); pushed != -1 {
			t.Errorf("the cancellation was overwritten with pushed = %d", pushed)
		}
		o.AuditReceipts()
		o.AuditOnce()
	})
}

func TestAKeyReusedInFlightIsANewRow(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		gate := make(outbox.Gate)
		o := outbox.New(t, db, answerPast(gate))
		if db.Kind == testenv.SQLite { // without AUTOINCREMENT it reuses keys unasked
			db.MustExec("DROP TABLE notes")
			db.MustExec("CREATE TABLE notes (id INTEGER PRIMARY KEY, body TEXT, pushed INTEGER NOT NULL DEFAULT 0)")
			inFlight(o, gate, nil, "BEGIN; DELETE FROM notes; INSERT INTO notes (body) VALUES ('new'); COMMIT")
		} else { // an application that reuses keys has to tell its rows apart by a version
			inFlight(o, gate, []string{"version: version"}, "DELETE FROM notes", "INSERT INTO notes (id, body, version) VALUES (1, 'new', 7)")
		}
		wantNewContentUnderANewID(t, o)
	})
}
