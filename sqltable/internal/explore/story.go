package explore

import (
	"context"
	"fmt"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// Story is task.Explorer.Story, without the history. The row alone says whether there is work, whatever its entry says.
func Story(ctx context.Context, st *store.Store, text string) (story task.Story, err error) {
	row, err := findRow(ctx, st, text)
	switch {
	case err != nil:
		return story, err
	case row == nil:
		return task.Story{ItemStatus: task.ItemStatus{Key: text, State: task.StateAbsent}, Reason: whyAbsent(st)}, nil
	case !row.pending:
		reason := fmt.Sprintf("It does not meet the task's condition (%s): it was finished or cancelled, or it is not due yet.", st.Schema.Config.Pending)
		return task.Story{ItemStatus: task.ItemStatus{Key: row.key.String(), State: task.StateNotPending}, Reason: reason}, nil
	}
	found, err := read(ctx, st, "look up rows", func(ctx context.Context, q client.Querier) ([]standing, error) {
		return standings(ctx, st, q, []key.Key{row.key})
	})
	if err != nil {
		return story, err
	}
	return task.Story{ItemStatus: found[0].status(), Reason: why(found[0])}, nil
}

type foundRow struct {
	key     key.Key
	pending bool
}

// findRow returns the row whose key is written as text, or else one that the database takes for the same in another case, or nil.
func findRow(ctx context.Context, st *store.Store, text string) (row *foundRow, err error) {
	named, err := Name(ctx, st, []string{text})
	if err != nil {
		return nil, err
	}
	for _, batch := range named.Batches {
		found, err := read(ctx, st, "look up rows", func(ctx context.Context, q client.Querier) (map[key.Key]bool, error) {
			return st.Rows.Existing(ctx, q, batch)
		})
		if err != nil {
			return nil, err
		}
		for k, pending := range found {
			// Several keys may be written alike. Then one that needs work is of more interest.
			if strings.EqualFold(k.String(), text) && (row == nil || pending && !row.pending) {
				row = &foundRow{k, pending}
			}
		}
	}
	return row, nil
}

func whyAbsent(st *store.Store) string {
	s := st.Schema
	reason := fmt.Sprintf("No row of %s has this key (%s).", s.Config.Table, strings.Join(dialect.Names(s.Key), ","))
	if s.Config.Delete {
		reason += " The task deletes the rows that it has finished."
	}
	return reason
}

func why(s standing) string {
	switch state := s.state(); {
	case state == task.StateDead:
		return fmt.Sprintf("It died at attempt %d, and is not tried again until it is retried or edited.", s.Attempts)
	case state == task.StateWaiting && s.Due:
		return fmt.Sprintf("Attempt %d failed. The next is due, and waits for a process to take it.", s.Attempts)
	case state == task.StateWaiting:
		return fmt.Sprintf("Attempt %d failed, and it waits for the next.", s.Attempts)
	case state == task.StateBlocked:
		return fmt.Sprintf("It is behind row %s of its group, which is %s.", s.head.Key, standing{Listed: *s.head}.state())
	case state == task.StateRunning && s.State == side.Abandoned:
		return "A stop gave up waiting for its handler. It goes again when its lease ends."
	case state == task.StateRunning:
		return fmt.Sprintf("A process has claimed it for attempt %d.", s.Attempts+1)
	case s.head != nil:
		return fmt.Sprintf("It needs work, and row %s of its group goes first.", s.head.Key)
	case s.State == side.NoEntry:
		return "It needs work, and no process has claimed it yet."
	case s.State <= side.Abandoned:
		return "The process that claimed it has stopped answering. The next one at work takes it over."
	case s.State == side.Suspect:
		return "It was running in more than one crash, so it goes again with fewer other rows."
	}
	return "It was handed back or revived, and goes again under the same id."
}
