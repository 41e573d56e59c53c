package rows

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Target is a row to be marked.
type Target interface {
	RowKey() key.Key
	// Params are its values for the parameters of the mark.
	Params() schema.Params
}

func keysOf(targets []Target) []key.Key { return lists.Map(targets, Target.RowKey) }

// StillPendingError says that the mark left rows pending, so that they would be delivered for ever.
type StillPendingError struct {
	Keys []key.Key
	// Problem is what is wrong with each, as in "still matches …".
	Problem string
}

func (e *StillPendingError) Error() string { return fmt.Sprintf("row %v %s", e.Keys[0], e.Problem) }

// Marker changes the user's rows, as the config says. After an error the caller must roll back.
type Marker struct {
	schema *schema.Schema
	reader *Reader
}

// NewMarker returns a Marker for the table that reader reads.
func NewMarker(reader *Reader) *Marker { return &Marker{schema: reader.schema, reader: reader} }

// Mark applies Done or Delete to rows that the transaction has locked and found pending, and returns how many it changed.
// It returns a [StillPendingError] if that leaves any of them pending.
func (m *Marker) Mark(ctx context.Context, tx client.Querier, targets []Target) (int, error) {
	return m.mark(ctx, tx, targets, "")
}

// MarkIfPending is Mark for rows that are not locked. It leaves those that are no longer pending alone.
func (m *Marker) MarkIfPending(ctx context.Context, tx client.Querier, targets []Target) (int, error) {
	s := m.schema
	if s.Syntax.ReadsItsTarget || !s.Condition.HasSubquery() || len(targets) == 0 {
		return m.mark(ctx, tx, targets, " AND "+s.StillPending)
	}
	keys, err := m.reader.Pending(ctx, tx, keysOf(targets), ForMark)
	if err != nil {
		return 0, err
	}
	pending := lists.Set(keys)
	return m.Mark(ctx, tx, lists.Filter(targets, func(t Target) bool { return pending[t.RowKey()] }))
}

// MarkFailed applies Failed to rows that the transaction has locked and found pending, and returns how many it changed.
func (m *Marker) MarkFailed(ctx context.Context, tx client.Querier, targets []Target) (int, error) {
	return m.apply(ctx, tx, m.schema.Failed, targets, "")
}

// MarkNone is Mark for no row, as a control.
func (m *Marker) MarkNone(ctx context.Context, tx client.Querier) error {
	if err := m.applyToNone(ctx, tx, m.schema.Done); err != nil {
		return err
	}
	return scanNone(ctx, tx, m.reader.fingerprints)
}

// MarkNoneFailed is MarkFailed for no row, as a control. It reads their content too, as burying rows does.
func (m *Marker) MarkNoneFailed(ctx context.Context, tx client.Querier) error {
	if m.schema.Failed != nil {
		if err := m.applyToNone(ctx, tx, m.schema.Failed); err != nil {
			return err
		}
	}
	return m.reader.ReadNone(ctx, tx)
}

func (m *Marker) mark(ctx context.Context, tx client.Querier, targets []Target, guard string) (int, error) {
	s := m.schema
	n, err := m.apply(ctx, tx, s.Done, targets, guard)
	if allDeleted := s.Config.Delete && n == len(targets); err != nil || allDeleted || len(targets) == 0 {
		return n, err
	}
	unmarked, err := m.reader.Pending(ctx, tx, keysOf(targets), Plain)
	if err != nil || len(unmarked) == 0 {
		return n, err
	}
	problem := fmt.Sprintf("still matches %q after the mark %q", s.Config.Pending, s.Config.Done)
	if s.Config.Delete {
		problem = "is still pending after its DELETE, which a trigger or a policy must have stopped"
	}
	return n, &StillPendingError{Keys: unmarked, Problem: problem}
}

// apply changes all the rows at once, or one by one if the SET clause has parameters.
func (m *Marker) apply(ctx context.Context, tx client.Querier, set schema.Fragment, targets []Target, guard string) (changed int, err error) {
	s, size := m.schema, m.schema.Syntax.MaxKeys
	if len(set.Params()) > 0 {
		size = 1
	}
	for batch := range slices.Chunk(targets, size) {
		st := s.Statement()
		n, err := st.Exec(ctx, tx, m.upToWhere(st, set, batch[0].Params())+st.In(s.Table.KeyRefs, keysOf(batch))+guard)
		if err != nil {
			return 0, err
		}
		if n > len(batch) { // one of them was never delivered
			return 0, errKeyNotUnique
		}
		changed += n
	}
	return changed, nil
}

func (m *Marker) applyToNone(ctx context.Context, tx client.Querier, set schema.Fragment) error {
	st := m.schema.Statement()
	_, err := st.Exec(ctx, tx, m.upToWhere(st, set, schema.Params{Attempt: 1})+"1 = 0")
	return err
}

// upToWhere begins an UPDATE with a SET clause, or a DELETE if there is none.
func (m *Marker) upToWhere(st *dialect.Statement, set schema.Fragment, params schema.Params) string {
	s := m.schema
	if set == nil {
		return s.Syntax.DeleteFrom(s.Table.Name, s.Table.ByKey)
	}
	return "UPDATE " + s.Table.ByKey + " SET " + schema.Bind(s, st, set, params) + " WHERE "
}
