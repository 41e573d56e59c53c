package assemble

import (
	"slices"
	"time"

	"github.com/lastcall/lastcall/task"
)

// Findings are what lastcall check reports of a config with no faults.
type Findings struct {
	Tasks []TaskFindings `json:"tasks"`
	// Advice is about the databases, and no one task.
	Advice []string `json:"advice,omitempty"`
	// Orphans are side tables that no task in the file uses.
	Orphans []string `json:"orphans,omitempty"`
	// Rehearsed says that the database was a temporary one, made by setup.
	Rehearsed bool `json:"rehearsed,omitempty"`
}

// TaskFindings are the Findings about one task.
type TaskFindings struct {
	Name     string   `json:"name"`
	Database string   `json:"database,omitempty"`
	Table    string   `json:"table,omitempty"`
	Stream   string   `json:"stream,omitempty"`
	Key      []string `json:"key,omitempty"`
	Columns  []string `json:"columns,omitempty"`
	Pending  int64    `json:"pending"`
	// Capped says that counting stopped early, so Pending is a lower bound.
	Capped bool  `json:"capped"`
	Dead   int64 `json:"dead"`
	// Sample is the first pending row as it would be sent, without secrets.
	Sample       string   `json:"sample,omitempty"`
	Advice       []string `json:"advice,omitempty"`
	SideTable    string   `json:"side_table,omitempty"`
	SideTableDDL []string `json:"side_table_ddl,omitempty"`
	// Schedule and NextFirings are set for a schedule.
	Schedule    *task.ScheduleStatus `json:"schedule,omitempty"`
	NextFirings []time.Time          `json:"next_firings,omitempty"`

	otherSideTables []string
}

// orphans goes by name alone: two URLs may be one database, and a side table
// that is in use must never be offered for dropping.
func orphans(tasks []TaskFindings) (names []string) {
	for _, t := range tasks {
		for _, name := range t.otherSideTables {
			used := slices.ContainsFunc(tasks, func(o TaskFindings) bool { return o.SideTable == name })
			if !used && !slices.Contains(names, name) {
				names = append(names, name)
			}
		}
	}
	return names
}
