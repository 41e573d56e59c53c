// Package roster keeps the fleet's table: which processes are at work, and which tasks are paused in all of them.
//
// A [book] is the table's statements. An [agent] runs them in the background, for all the tasks of this process that share
// the table. A [Seat] is one task's use of both. No task needs the table: without it, there is only no list and no pause.
package roster

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"time"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/lastcall/lastcall/internal/fleet"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/systable"
)

const (
	// The kinds of rows, as SQL.
	processKind = "'process'"
	pauseKind   = "'pause'"

	// silenceLimit is how long a process stays listed after its latest heartbeat.
	silenceLimit = 40 * time.Second
	// callLimit is the time that one call of the database gets at first.
	callLimit = 3 * time.Second
)

// book is the statements on the fleet's table.
type book struct {
	db     *conn.DB
	table  *systable.Table
	syntax *dialect.Syntax
}

// openBook returns a book, whose db the caller closes.
func openBook(pool client.Pool, d *dialect.Dialect, table *systable.Table) book {
	return book{db: conn.Open(pool, d, callLimit, table.Quoted), table: table, syntax: d.Syntax}
}

// pauses returns them by the name of their task's side table.
func (b book) pauses(ctx context.Context) (pauses map[string]*fleet.Pause, err error) {
	err = b.db.Direct(ctx, conn.Options{Job: "read the fleet's pauses"}, func(ctx context.Context, q client.Querier) error {
		pauses = map[string]*fleet.Pause{}
		var name, detail string
		var at int64
		query := "SELECT name, at_ms, detail FROM " + b.table.Quoted + " WHERE kind = " + pauseKind
		return client.Each(ctx, q, query, nil, []any{&name, &at, &detail}, func() error {
			pause := &fleet.Pause{Since: time.UnixMilli(at).UTC()}
			_ = json.Unmarshal([]byte(detail), pause) // a pause holds even if its reason cannot be read
			pauses[name] = pause
			return nil
		})
	})
	return pauses, err
}

// processes returns those that have been heard from lately, the latest first.
func (b book) processes(ctx context.Context) (processes []fleet.Process, err error) {
	err = b.db.Direct(ctx, conn.Options{Job: "list the fleet"}, func(ctx context.Context, q client.Querier) error {
		processes = nil
		var silence int64
		var detail string
		st := b.syntax.Statement(nil)
		query := "SELECT " + b.syntax.Now + " - at_ms, detail FROM " + b.table.Quoted +
			" WHERE kind = " + processKind + " AND at_ms > " + st.FromNow(-silenceLimit) + " ORDER BY at_ms DESC"
		return client.Each(ctx, q, query, st.Args(), []any{&silence, &detail}, func() error {
			p := fleet.Process{LastSeen: time.Now().Add(-time.Duration(silence) * time.Millisecond).UTC().Truncate(time.Millisecond)}
			if json.Unmarshal([]byte(detail), &p) == nil {
				p.Self = p.ID == self().ID
				processes = append(processes, p)
			}
			return nil
		})
	})
	return processes, err
}

func (b book) pause(ctx context.Context, name string, pause fleet.Pause) error {
	_, err := b.put(ctx, "pause the fleet", pauseKind, name, asciiJSON(pause))
	return err
}

func (b book) resume(ctx context.Context, name string) error {
	return b.remove(ctx, "resume the fleet", pauseKind, name)
}

// sign records a heartbeat. A process that is new to the table clears out those that have fallen silent.
func (b book) sign(ctx context.Context, name string, p fleet.Process) error {
	const job = "report to the fleet"
	added, err := b.put(ctx, job, processKind, name, asciiJSON(p))
	if !added || err != nil {
		return err
	}
	return b.db.Publish(ctx, conn.Options{Job: job}, func(ctx context.Context, q client.Querier) error {
		st := b.syntax.Statement(nil)
		_, err := st.Exec(ctx, q, "DELETE FROM "+b.table.Quoted+" WHERE kind = "+processKind+" AND at_ms < "+st.FromNow(-silenceLimit))
		return err
	})
}

func (b book) signOff(ctx context.Context, name string) error {
	return b.remove(ctx, "leave the fleet", processKind, name)
}

// put writes a row, and reports whether it is new. Of two that add the same row at once, either may win.
func (b book) put(ctx context.Context, job, kind, name, detail string) (added bool, err error) {
	err = b.db.Publish(ctx, conn.Options{Job: job}, func(ctx context.Context, q client.Querier) error {
		st := b.syntax.Statement(nil)
		n, err := st.Exec(ctx, q, "UPDATE "+b.table.Quoted+" SET at_ms = "+b.syntax.Now+", detail = "+st.Bind(detail)+
			" WHERE kind = "+kind+" AND name = "+st.Bind(name))
		if added = n == 0; !added || err != nil {
			return err
		}
		st = b.syntax.Statement(nil)
		_, err = st.Exec(ctx, q, "INSERT INTO "+b.table.Quoted+" (kind, name, at_ms, detail) VALUES ("+
			kind+", "+st.Bind(name)+", "+b.syntax.Now+", "+st.Bind(detail)+")")
		return err
	})
	if err != nil && b.db.Classify(err) == dialect.Duplicate {
		return false, nil
	}
	return added, err
}

func (b book) remove(ctx context.Context, job, kind, name string) error {
	return b.db.Publish(ctx, conn.Options{Job: job}, func(ctx context.Context, q client.Querier) error {
		st := b.syntax.Statement(nil)
		_, err := st.Exec(ctx, q, "DELETE FROM "+b.table.Quoted+" WHERE kind = "+kind+" AND name = "+st.Bind(name))
		return err
	})
}

// asciiJSON encodes v so that a database with any character set can store it.
func asciiJSON[T fleet.Pause | fleet.Process](v T) string {
	text, _ := json.Marshal(v) // both types always encode
	var b strings.Builder
	for _, r := range string(text) {
		if r < utf8.RuneSelf {
			b.WriteRune(r)
			continue
		}
		for _, unit := range utf16.AppendRune(nil, r) {
			fmt.Fprintf(&b, `\u%04x`, unit)
		}
	}
	return b.String()
}
