package schema

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

// triggerDDL returns the statements that create the trigger which wakes the task, if it is to be woken.
func triggerDDL(s *Schema) []string {
	if !s.Config.Notify {
		return nil
	}
	return s.Dialect.Notifier.CreateTrigger(s.Relation, s.Side.Schema)
}

func adviseTrigger(ctx context.Context, q client.Querier, s *Schema) []dialect.Advice {
	if !s.Config.Notify {
		return nil
	}
	if found, err := s.Dialect.Notifier.HasTrigger(ctx, q, s.Relation); found || err != nil { // advice can be done without
		return nil
	}
	text := "notify needs a trigger on " + s.Table.Name + ", which is missing or disabled, so new rows are found by polling alone"
	return []dialect.Advice{{Kind: dialect.AboutNotify, Text: text, Fix: triggerDDL(s)}}
}
