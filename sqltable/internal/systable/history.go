package systable

import "github.com/lastcall/lastcall/sqltable/internal/dialect"

// History is the layout of a task's history. docs/protocol.md says what each column holds.
// Entries are written in the order of time, so the primary key also finds the old ones.
func History(task string) Spec {
	return Spec{
		Name: NameFor("history", task),
		Columns: []Column{
			{Name: "id", Type: dialect.SerialColumn},
			{Name: "at_ms", Type: dialect.IntegerColumn},
			{Name: "key_block", Type: dialect.IntegerColumn},
			{Name: "deliveries", Type: dialect.TextColumn},
			{Name: "attempt", Type: dialect.IntegerColumn},
			{Name: "outcome", Type: dialect.TextColumn},
			{Name: "host", Type: dialect.TextColumn},
			{Name: "status", Type: dialect.IntegerColumn},
			{Name: "reply", Type: dialect.TextColumn},
			{Name: "error", Type: dialect.TextColumn},
		},
		Key:     []string{"id"},
		Indexes: [][]string{{"key_block"}},
	}
}
