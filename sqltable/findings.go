package sqltable

import (
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/session"
	"github.com/lastcall/lastcall/task"
)

// Findings are what [Table.Check] learned.
type Findings[T any] struct {
	// Key names the key's columns, and Columns the delivered values.
	Key, Columns []string
	Backlog      task.Backlog
	// Sample is the first pending row that is not dead, as a handler would get it, or nil. Its ID is made up.
	Sample *task.Item[T]
	// NextFirings are the next five times of a [Schedule]. Sample is then the first of them.
	NextFirings []time.Time
	// Advice lists what works but should be mended, such as a missing index, each with its fix.
	Advice []string
	// AdviceDetails is the same advice in parts, in the same order.
	AdviceDetails []AdviceDetail
	// BatchCaveat says why the statements of [Table.SQL] or [Table.SQLBatch] might act differently in a transaction
	// that rows share than in one for each row. It is empty if there are none, or if they are plain writes to plain tables.
	BatchCaveat string

	// SideTable is the side table's quoted name, and SideTableDDL the statements that create it.
	SideTable       string
	SideTableExists bool
	SideTableDDL    []string
	// OtherSideTables are the quoted names of other side tables made for this table.
	// One that no task uses is an orphan, left by a task that was renamed or removed.
	OtherSideTables []string

	// schema is nil unless the check passed.
	schema *schema.Schema
}

// Conflict returns the fault with which this task would refuse to start beside another on the same database, or nil.
// It returns nil too unless both checks passed.
func (f Findings[T]) Conflict(other Findings[T]) error {
	if f.schema == nil || other.schema == nil {
		return nil
	}
	return schema.CheckNeighbour(f.schema, other.schema)
}

// AdviceDetail is one piece of advice.
type AdviceDetail struct {
	Kind AdviceKind
	// Text says what is wrong, and Fix holds the SQL statements that mend it, if there are any.
	Text string
	Fix  []string
}

// AdviceKind says what an [AdviceDetail] is about. Later releases may give advice of other kinds.
type AdviceKind string

const (
	// AdviceIndex is about a missing index.
	AdviceIndex AdviceKind = "index"
	// AdviceJournalMode is about a SQLite file that is not in WAL mode.
	AdviceJournalMode AdviceKind = "journal_mode"
	// AdviceStatistics is about statistics that the table has outgrown.
	AdviceStatistics AdviceKind = "statistics"
	// AdviceNullKey is about pending rows that have no key.
	AdviceNullKey AdviceKind = "null_key"
	// AdviceRowSecurity is about policies that may hide rows from the account.
	AdviceRowSecurity AdviceKind = "row_security"
	// AdviceSideTable is about columns that the side table lacks and that the account may not add.
	AdviceSideTable AdviceKind = "side_table"
	// AdviceSlowQuery is about a condition so slow that the backlog was not counted.
	AdviceSlowQuery AdviceKind = "slow_query"
	// AdviceDeadRow is about a first row that would die at once.
	AdviceDeadRow AdviceKind = "dead_row"
	// AdviceTimeFormat is about a condition that compares times in two formats, which SQLite does as text.
	AdviceTimeFormat AdviceKind = "time_format"
	// AdviceNotify is about what keeps [Config].Notify from working: a missing trigger, a pooler, the driver or a small pool.
	AdviceNotify AdviceKind = "notify"
	// AdviceNoRollback is about a table that [Table.SQL] writes to and that has no transactions, such as a MyISAM one.
	AdviceNoRollback AdviceKind = "no_rollback"
)

// findingsOf converts a report. Unless it is sound, only its key, its columns and its side table mean anything.
func findingsOf[T any](report session.Report[T], sound bool) (found Findings[T]) {
	s := report.Schema
	if s == nil {
		return found
	}
	found.Key, found.Columns = dialect.Names(s.Key), s.OutputNames()
	if report.Loaded {
		found.SideTable, found.SideTableExists, found.SideTableDDL = s.Side.Name, s.Side.Exists, schema.SideDDL(s)
	}
	if !sound {
		return found
	}
	found.schema, found.BatchCaveat = s, report.BatchCaveat
	found.NextFirings = report.NextFirings
	found.Backlog, found.Sample, found.OtherSideTables = report.Backlog, report.Sample, report.OtherSideTables
	for _, advice := range report.Advice {
		found.Advice = append(found.Advice, advice.String())
		found.AdviceDetails = append(found.AdviceDetails, AdviceDetail{Kind: AdviceKind(advice.Kind), Text: advice.Text, Fix: advice.Fix})
	}
	return found
}
