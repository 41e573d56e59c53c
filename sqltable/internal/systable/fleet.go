package systable

import "github.com/lastcall/lastcall/sqltable/internal/dialect"

// Fleet has a row for each process at work, and one for each task that is paused in all of them. docs/fleet.md says what its columns hold.
var Fleet = Spec{
	Name: "fleet",
	Columns: []Column{
		{Name: "kind", Type: dialect.NameColumn},
		{Name: "name", Type: dialect.NameColumn},
		{Name: "at_ms", Type: dialect.IntegerColumn},
		{Name: "detail", Type: dialect.TextColumn},
	},
	Key: []string{"kind", "name"},
}
