package schema

import (
	"cmp"
	"reflect"
	"time"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
)

const (
	defaultLease       = 10 * time.Second
	minLease           = 100 * time.Millisecond
	defaultMaxRowBytes = 4 << 20
)

// Config is the public sqltable.Config, which documents its fields.
type Config struct {
	Table                       string
	Key                         []string
	Pending, Done, Failed       string
	Delete, Notify              bool
	Sort, PartitionBy           string
	OrderedBy, Version, Created string
	Columns                     []string
	Select                      []Expr
	JSON, Unwatched             []string
	MaxRowBytes                 int
	SideSchema, SideTable       string
	Lease, History              time.Duration
}

// Expr is the public sqltable.Expr.
type Expr struct{ Name, SQL string }

// Request is all that a [Schema] is made from, apart from the database.
type Request struct {
	Config  Config
	Dialect *dialect.Dialect
	Task    string
	// Struct is the item type, or nil if the items are rows of any shape.
	Struct reflect.Type
	// Statements has a list for each handler that is made of SQL.
	Statements [][]string
	// WithoutSide names the side table, and does not look at it.
	WithoutSide bool
	// Planned, if set, is a table of lastcall's own that does not exist yet, and stands in for the catalogue's.
	Planned *dialect.Relation
}

// Faults returns the faults that show without a database.
func (c Config) Faults() (faults fault.List) {
	faults.AddIf(c.Pending == "" && !c.Delete, "Pending", "give the condition of a row that needs work, such as pushed = 0")
	faults.AddIf(c.Done == "" && !c.Delete, "Done", "give the SET clause that marks a finished row, such as pushed = 1, or delete finished rows")
	faults.AddIf(c.Done != "" && c.Delete, "Delete", "a finished row is either marked or deleted; drop one of the two")
	faults.AddIf(len(c.Columns) > 0 && len(c.Select) > 0, "Select", "it stands in place of the list of columns; drop one of the two")
	faults.AddIf(c.Lease != 0 && c.Lease < minLease, "Lease", "%v is too short to renew; give at least %v", c.Lease, minLease)
	faults.AddIf(c.MaxRowBytes < 0, "MaxRowBytes", "%d is negative; leave it out for the default", c.MaxRowBytes)
	faults.AddIf(c.History < 0, "History", "%v is negative; leave it out to keep no history", c.History)
	return faults
}

func (c Config) withDefaults() Config {
	c.Lease = cmp.Or(c.Lease, defaultLease)
	c.MaxRowBytes = cmp.Or(c.MaxRowBytes, defaultMaxRowBytes)
	return c
}
