package assemble

import (
	"context"
	"os"
	"slices"
)

// Findings are what lastcall check reports of a config with no faults.
type Findings struct {
	Tasks []TaskFindings `json:"tasks"`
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

	otherSideTables []string
}

// Check verifies every task against its live source, changing and sending
// nothing. Its error lists the plan's faults and those it finds.
func (p *Plan) Check(ctx context.Context) (Findings, error) {
	scratch, found := p.rehearseSetup(ctx)
	if scratch != "" {
		defer os.RemoveAll(scratch)
	}
	defer p.close()

	findings := Findings{Tasks: []TaskFindings{}, Rehearsed: scratch != ""}
	if len(found) == 0 {
		for _, w := range p.workers {
			t, more := w.verify(ctx, forChecking)
			findings.Tasks, found = append(findings.Tasks, t), append(found, more...)
		}
	}
	findings.Orphans = orphans(findings.Tasks)

	var all problems
	for _, pr := range found {
		if provider := p.provider(pr, findings.Rehearsed); provider != "" {
			if !p.Sound() {
				continue // likely no fault at all, and there are real ones to list
			}
			pr.Problem += " (check does not run " + provider + ")"
		}
		all = append(all, pr)
	}
	for _, f := range p.faults {
		all = append(all, problem{Fault: f})
	}
	return findings, all.err()
}

// provider names what run would start that might mend pr, if anything.
func (p *Plan) provider(pr problem, rehearsed bool) string {
	switch {
	case !pr.absence:
		return ""
	case len(p.programs) > 0:
		return "programs"
	case p.file.Setup != "" && !rehearsed && p.namesSetupsTable(pr.Key):
		return "setup"
	}
	return ""
}

// namesSetupsTable reports whether key is that of a table in the database where setup runs.
func (p *Plan) namesSetupsTable(key string) bool {
	for _, t := range p.file.Tasks {
		if key == "tasks."+t.Name+".table" {
			return t.Value.Database == "" || t.Value.Database == p.file.Database
		}
	}
	return false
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
