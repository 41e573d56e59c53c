package explore

import (
	"context"
	"fmt"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

var errBadCursor = fmt.Errorf("%w: the cursor is not from a page of this task", task.ErrBadQuery)

func cursorOf(p side.Place) string { return strconv.FormatInt(p.DueAt, 36) + "." + p.Key.Token() }

// placeOf undoes cursorOf. It returns nil for no cursor.
func placeOf(ctx context.Context, st *store.Store, cursor string) (*side.Place, error) {
	if cursor == "" {
		return nil, nil
	}
	due, token, _ := strings.Cut(cursor, ".")
	dueAt, err := strconv.ParseInt(due, 36, 64)
	k, ok := key.FromToken(token, len(st.Schema.Key))
	if err != nil || !ok {
		return nil, errBadCursor
	}
	fit, err := fitting(ctx, st, []key.Key{k})
	if err == nil && len(fit) == 0 {
		err = errBadCursor
	}
	return &side.Place{DueAt: dueAt, Key: k}, err
}
