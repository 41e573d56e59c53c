package dialect

import (
	"context"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

// Catalog is what a database can tell of its tables. It only reads.
type Catalog interface {
	// Describe returns a table, or nil if there is none. An empty schema is the default one.
	Describe(ctx context.Context, q client.Querier, schema, name string) (*Relation, error)
	// Comments returns the comments of a schema's tables, by table.
	Comments(ctx context.Context, q client.Querier, schema string) (map[string]string, error)
	// Grant returns the statement that gives the current user privileges on a table.
	Grant(ctx context.Context, q client.Querier, privileges Privileges, table string) string
	// Advise returns what the database's own settings or statistics do to the work on a table.
	Advise(ctx context.Context, q client.Querier, table *Relation) []Advice
}

// Privileges is a list of privileges, as GRANT spells it.
type Privileges string

const (
	// ToCreateSide is what it takes to create a side table and then use it.
	ToCreateSide Privileges = "CREATE"
	// ToUseSide is what it takes to use a side table.
	ToUseSide Privileges = "SELECT, INSERT, UPDATE, DELETE"
)

// Advice is something that works but should be mended.
type Advice struct {
	// Kind is the value of a public sqltable.AdviceKind.
	Kind string
	Text string
	// Fix holds the statements that mend it, if there are any.
	Fix []string
	// Repeatable is the fix of a missing index in a form that is safe to run twice.
	Repeatable []string
}

// The kinds of [Advice].
const (
	AboutIndex       = "index"
	AboutJournalMode = "journal_mode"
	AboutStatistics  = "statistics"
	AboutNullKey     = "null_key"
	AboutRowSecurity = "row_security"
	AboutSideTable   = "side_table"
	AboutSlowQuery   = "slow_query"
	AboutDeadRow     = "dead_row"
	AboutNoRollback  = "no_rollback"
	AboutNotify      = "notify"
	AboutTimeFormat  = "time_format"
)

// String returns the advice as one sentence, with its fix.
func (a Advice) String() string {
	if len(a.Fix) == 0 {
		return a.Text
	}
	return a.Text + "; run: " + strings.Join(a.Fix, "; ")
}

// readPairs runs a query for names and values.
func readPairs(ctx context.Context, q client.Querier, query string, args ...any) (map[string]string, error) {
	pairs := map[string]string{}
	var name, value string
	return pairs, client.Each(ctx, q, query, args, []any{&name, &value}, func() error {
		pairs[name] = value
		return nil
	})
}
