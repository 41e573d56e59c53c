// Package systable names, creates and checks lastcall's own tables other than the side tables.
//
// Their names begin with lastcallsys_, where a side table's begins with lastcall_. A table is known by its columns,
// so one that has lost its comment in a dump, or has gained columns from a later release, still serves.
package systable

import (
	"fmt"
	"regexp"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/key"
)

const prefix = "lastcallsys_"

// Column is one column of a [Spec]. Its name must need no quotes on any database.
type Column = dialect.SystemColumn

// Spec is the layout of a table.
type Spec struct {
	// Name is what follows lastcallsys_: lower-case letters, digits and underscores.
	Name    string
	Columns []Column
	// Key is the primary key.
	Key     []string
	Indexes [][]string
}

var unsafeInName = regexp.MustCompile(`[^a-z0-9_]`)

// NameFor returns the [Spec.Name] of a table of which each task has its own. It is distinct for distinct task names, whatever they hold.
func NameFor(kind, task string) string {
	const room = dialect.MaxName - len(prefix)
	plain := kind + "_" + task
	name := unsafeInName.ReplaceAllString(strings.ToLower(plain), "_")
	if name == plain && len(name) <= room {
		return name
	}
	suffix := fmt.Sprintf("_%08x", uint32(key.NewHash().Text(task)))
	return name[:min(len(name), room-len(suffix))] + suffix
}
