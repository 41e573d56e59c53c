package rows

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
)

// Loaded is a pending row with its value. The value is nil if Err is set, or if it did not fit the budget.
type Loaded[T any] struct {
	Snapshot
	Value *T
}

// Loader reads rows for delivery.
type Loader[T any] struct{ selection *selection }

// NewLoader returns a Loader for the user's table. T must be the type that s was loaded for.
func NewLoader[T any](s *schema.Schema) *Loader[T] {
	return &Loader[T]{newSelection(s, withValues)}
}

// Load adds those of the rows that are still pending to found. It keeps values up to budget bytes in all,
// and the first whatever its size, and returns the bytes that it kept.
func (l *Loader[T]) Load(ctx context.Context, q client.Querier, keys []key.Key, budget int, found map[key.Key]Loaded[T]) (bytes int, err error) {
	d := newDecoder[T](l.selection, len(keys))
	var large []key.Key
	visit := func(k key.Key, snap Snapshot, current scanned) {
		row := Loaded[T]{Snapshot: snap}
		switch {
		case snap.Err != nil:
		case current.rows == nil:
			large = append(large, k)
		case bytes == 0 || bytes+snap.Size <= budget:
			row.Value, row.Err = d.decode(current)
			bytes += snap.Size
		}
		found[k] = row
	}
	// A row far above its share of the budget is only measured at first, so that a batch of huge rows is not sent in full and then dropped.
	const sharesAtFirst = 4
	maxBytes := l.selection.schema.Config.MaxRowBytes
	share := maxBytes
	if len(keys) > 1 {
		share = min(max(sharesAtFirst*budget/len(keys), 0), maxBytes)
	}
	if err := scan(ctx, q, l.selection, keys, "", share, visit); err != nil {
		return 0, err
	}

	var fitting []key.Key
	planned := bytes
	for _, k := range large {
		if size := found[k].Size; planned == 0 || planned+size <= budget {
			fitting, planned = append(fitting, k), planned+size
			delete(found, k) // it may no longer be pending
		}
	}
	err = scan(ctx, q, l.selection, fitting, "", maxBytes, visit)
	return bytes, err
}

// LoadNone is Load for no row, as a control.
func (l *Loader[T]) LoadNone(ctx context.Context, q client.Querier) error {
	return scanNone(ctx, q, l.selection)
}
