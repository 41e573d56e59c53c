package explore

import (
	"context"
	"fmt"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// Named is the keys that a person's texts may stand for.
type Named struct {
	// Batches each fit a statement and a page.
	Batches [][]key.Key
	texts   map[string]bool
}

// Has reports whether a key is written as one of the texts. A database may find more, as when it ignores case.
func (n Named) Has(k key.Key) bool { return n.texts[k.String()] }

// Name reads texts as keys, and leaves out those that no row can have. It returns task.ErrBadQuery
// for a text that can be read in too many ways, and [Named.Has] works even then.
func Name(ctx context.Context, st *store.Store, texts []string) (Named, error) {
	named := Named{texts: lists.Set(texts)}
	var all []key.Key
	for text := range named.texts {
		keys, ok := key.Parse(dialect.KeyColumns(st.Schema.Key), st.Schema.Syntax.LooseTypes, text)
		if !ok {
			return named, fmt.Errorf("%w: the key %.60q has too many commas to tell its columns apart", task.ErrBadQuery, text)
		}
		all = append(all, keys...)
	}
	for batch := range slices.Chunk(all, side.PageSize) {
		fit, err := fitting(ctx, st, batch)
		if err != nil {
			return named, err
		}
		if len(fit) > 0 {
			named.Batches = append(named.Batches, fit)
		}
	}
	return named, nil
}

// fitting returns the keys that the database takes for values of the key's types. It refuses "abc" for a UUID, for one.
func fitting(ctx context.Context, st *store.Store, keys []key.Key) ([]key.Key, error) {
	try := func(keys []key.Key) error {
		return st.DB.Read(ctx, conn.Options{Job: "check keys", NoSideTable: true}, func(ctx context.Context, q client.Querier) error {
			return st.Rows.TryKeys(ctx, q, keys)
		})
	}
	switch err := try(keys); {
	case err == nil:
		return keys, nil
	case ctx.Err() != nil || st.DB.Inconclusive(err) || st.DB.Classify(err).Passes():
		return nil, err
	case len(keys) == 1:
		return nil, try(nil)
	}
	first, err := fitting(ctx, st, keys[:len(keys)/2])
	if err != nil {
		return nil, err
	}
	second, err := fitting(ctx, st, keys[len(keys)/2:])
	return slices.Concat(first, second), err
}
