package schema

import (
	"cmp"
	"slices"

	"github.com/lastcall/lastcall/internal/fault"
)

// CheckNeighbour refuses a task that would get in the way of another one on the same database.
func CheckNeighbour(s, other *Schema) error {
	table := s.Table.Name
	switch {
	case other.Task == s.Task:
		return nil
	case other.Side.Name == s.Side.Name:
		return fault.New("SideTable", "task %q uses %s too; give each task its own", other.Task, s.Side.Name)
	case other.Table.Name != table:
		return nil
	case other.Config.Delete || s.Config.Delete:
		return fault.New("Delete", "task %q works on %s too, and one would delete rows that the other still needs; give each task its own mark", other.Task, table)
	case other.Pending == s.Pending:
		return fault.New("Pending", "task %q has the same condition on %s, so each would take rows from the other; give each task its own mark", other.Task, table)
	}
	if name := cmp.Or(fingerprintSetBy(s, other), fingerprintSetBy(other, s)); name != "" {
		return fault.New("Columns", "task %q works on %s too, and the mark of one sets %s, which the other takes for an edit and would send again; "+
			"leave it out of the delivered columns and the version, or list it as Unwatched", other.Task, table, name)
	}
	return nil
}

// fingerprintSetBy returns a column of one task's fingerprint that another task's clauses set, or "".
func fingerprintSetBy(s, other *Schema) string {
	for _, name := range slices.Concat(other.Done.Assigned(), other.Failed.Assigned()) {
		c := s.Relation.Column(name)
		if c != nil && (c == s.Version || s.Relation.ReusesKeys && slices.Contains(s.Watched, c)) {
			return c.Name
		}
	}
	return ""
}
