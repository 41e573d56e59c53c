package assemble

import (
	"context"
	"errors"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// statements runs a task's sql.
type statements struct {
	// one gives a row a transaction of its own.
	one handler[sqltable.Row]
	// shared is nil without batch.
	shared batchHandler[sqltable.Row]
	// share says that a batch has one transaction, and chosen that the file says so or not. Neither changes once the task runs.
	share, chosen bool
}

func newStatements(table *sqltable.Table[sqltable.Row], c config.Task) *statements {
	if c.Batch <= 1 {
		return &statements{one: table.SQL(c.SQL...)}
	}
	s := &statements{shared: table.SQLBatch(c.SQL...), chosen: c.SharedTransaction != nil}
	s.share = s.chosen && *c.SharedTransaction
	s.one = func(ctx context.Context, item task.Item[sqltable.Row]) error {
		err := s.shared(ctx, []task.Item[sqltable.Row]{item})
		if perItem, ok := errors.AsType[task.BatchError](err); ok {
			return perItem[0]
		}
		return err
	}
	return s
}

// decide lets rows share a transaction where the file leaves that open and the statements cannot tell. If they can, it returns advice.
func (s *statements) decide(caveat string) []string {
	if s == nil || s.shared == nil || s.chosen {
		return nil
	}
	if s.share = caveat == ""; s.share {
		return nil
	}
	return []string{"each row of a batch runs its sql in a transaction of its own, because " + caveat +
		"; one for the batch is several times as fast: set shared_transaction to true if that would do, or else to false"}
}

func (s *statements) batch(ctx context.Context, items []task.Item[sqltable.Row]) error {
	if s.share {
		return s.shared(ctx, items)
	}
	return oneByOne(s.one)(ctx, items)
}
