package sqltable

import (
	"context"
	"database/sql"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

const (
	janitorPage = 500
	// The janitor rests this many times as long as it works.
	janitorFactor    = 40
	janitorEvery     = time.Second
	idleJanitorEvery = 10 // beats
)

// parkedEntry is an entry that nobody holds, or whose lease has lapsed.
type parkedEntry struct {
	key                  key
	state                state
	fingerprint, content sql.NullInt64
}

// runJanitor keeps the entries without a live lease in step with their rows: it drops those whose row
// is gone or finished, and revives those whose row was edited. It is paced by its own cost.
func (s *store) runJanitor(ctx context.Context) {
	for idle := 0; sleep(ctx, scope.UntilBeat(janitorEvery)); {
		// With no pending row, entries can only be left over; once they are gone there is little to look for.
		if !s.vacant.Load() || s.parked.Load() > 0 {
			idle = 0
		} else if idle++; idle > 1 && idle%idleJanitorEvery != 0 {
			continue
		}
		if err := s.tidy(ctx); err != nil && ctx.Err() == nil {
			s.log.Debug("tidying the side table failed", "error", err)
		}
	}
}

func (s *store) unleased() string {
	return "(state > " + stateAbandoned.String() + " OR due_ms <= " + s.syntax.now + ")"
}

func (s *store) tidy(ctx context.Context) error {
	var parked int64
	var lapsed sql.NullBool
	began := time.Now()
	err := s.reader(ctx, func(ctx context.Context, q querier) error {
		_, err := first(ctx, q, "SELECT (SELECT count(*) FROM "+s.side+" WHERE state > "+stateAbandoned.String()+"), "+
			"(SELECT due_ms <= "+s.syntax.now+" FROM "+s.side+" WHERE state <= "+stateAbandoned.String()+" ORDER BY state, due_ms LIMIT 1)", nil, &parked, &lapsed)
		return err
	})
	if err != nil {
		return err
	}
	s.parked.Store(parked)
	for after := (*key)(nil); parked > 0 || lapsed.Bool; {
		entries, err := s.entryPage(ctx, s.unleased(), after)
		if err == nil {
			_, err = s.review(ctx, entries)
		}
		if err != nil || len(entries) < janitorPage {
			return err
		}
		after = &entries[len(entries)-1].key
		if !sleep(ctx, min(janitorFactor*time.Since(began), time.Minute)) {
			break
		}
		began = time.Now()
	}
	return nil
}

// entryPage reads the next entries, in key order, that meet a condition.
func (s *store) entryPage(ctx context.Context, where string, after *key) (entries []parkedEntry, err error) {
	err = s.reader(ctx, func(ctx context.Context, q querier) error {
		var e parkedEntry
		a := s.args()
		entries = nil
		return a.eachKey(ctx, q, "SELECT "+s.selectSideKey+", state, fingerprint, content FROM "+s.sideByKey+" WHERE "+where+
			" AND "+a.after(s.sideKey, after)+" ORDER BY "+list(s.sideKey)+" LIMIT "+a.int(janitorPage), func(k key) error {
			e.key = k
			entries = append(entries, e)
			return nil
		}, &e.state, &e.fingerprint, &e.content)
	})
	return entries, err
}

// review compares entries with their rows, mends those that are out of step, and returns the others.
func (s *store) review(ctx context.Context, entries []parkedEntry) (current []parkedEntry, err error) {
	keys := mapped(entries, func(e parkedEntry) key { return e.key })
	var rows map[key]snapshot
	err = s.reader(ctx, func(ctx context.Context, q querier) (err error) {
		rows, err = s.snapshots(ctx, q, s.contentSpec, keys, "")
		return err
	})
	if half := len(entries) / 2; err != nil && s.isRowFault(ctx, err) { // some row cannot be read; it stays as it is
		if half == 0 {
			return entries, nil
		}
		if current, err = s.review(ctx, entries[:half]); err != nil {
			return nil, err
		}
		rest, err := s.review(ctx, entries[half:])
		return append(current, rest...), err
	} else if err != nil {
		return nil, err
	}

	var finished, edited, renewed []key
	for _, e := range entries {
		switch row, pending := rows[e.key]; {
		case !pending:
			finished = append(finished, e.key)
		case e.state == stateDead && e.content.Valid && e.content.Int64 != row.content:
			edited = append(edited, e.key)
		case e.state == stateWaiting && e.fingerprint.Valid && e.fingerprint.Int64 != row.fingerprint && s.fingerprinted():
			renewed = append(renewed, e.key)
		default:
			current = append(current, e)
		}
	}
	if len(current) == len(entries) {
		return current, nil
	}
	defer s.lookIn(0)
	return current, s.write(ctx, txOptions{}, func(ctx context.Context, tx *sql.Tx) error {
		if _, err := s.revive(ctx, tx, edited); err != nil {
			return err
		}
		if len(renewed) > 0 {
			a := s.args()
			_, err := a.exec(ctx, tx, "UPDATE "+s.sideByKey+" SET due_ms = "+s.syntax.now+" WHERE "+a.entries(renewed)+" AND state = "+stateWaiting.String())
			if err != nil {
				return err
			}
		}
		return s.dropFinished(ctx, tx, finished)
	})
}

// dropFinished deletes entries, after checking again, under their locks, that they have no lease and their rows are not pending.
func (s *store) dropFinished(ctx context.Context, tx *sql.Tx, keys []key) (err error) {
	if len(keys) > 0 {
		a := s.args()
		keys, err = a.keys(ctx, tx, "SELECT "+s.selectSideKey+" FROM "+s.sideByKey+" WHERE "+a.entries(keys)+" AND "+s.unleased()+s.syntax.skipLocked)
	}
	if err != nil {
		return err
	}
	pending, err := s.snapshots(ctx, tx, s.printSpec, keys, "")
	if _, keys = partition(keys, func(k key) bool { _, ok := pending[k]; return ok }); err != nil || len(keys) == 0 {
		return err
	}
	a := s.args()
	_, err = a.exec(ctx, tx, s.deleteEntries()+a.entries(keys))
	return err
}

// revive gives dead entries fresh attempts under the same id, and returns how many it found.
func (s *store) revive(ctx context.Context, tx *sql.Tx, keys []key) (int, error) {
	if len(keys) == 0 {
		return 0, nil
	}
	a := s.args()
	return a.exec(ctx, tx, "UPDATE "+s.sideByKey+" SET "+a.park(stateReturned.String(), 0)+
		", attempts = NULL, changes = NULL, content = NULL, last_error = NULL WHERE "+a.entries(keys)+" AND state = "+stateDead.String())
}
