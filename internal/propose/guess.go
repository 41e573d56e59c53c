package propose

import (
	"fmt"
	"slices"
	"strings"
)

// A proposal is a condition for pending rows, and the SET clause that ends it.
type proposal struct {
	// pending is empty if there are doubts, or if no column is a mark.
	pending string
	// done is empty if it is not known.
	done          string
	doubts, notes []string
	// candidates are other conditions that a person might choose.
	candidates []string
	// unused are the columns that play no part.
	unused []string
}

// guess proposes a condition. anyRow reports whether a row of the table meets one.
func guess(t table, anyRow func(condition string) bool) proposal {
	g := guesser{table: t, anyRow: anyRow}
	for _, c := range t.columns {
		g.findings = append(g.findings, t.examine(c))
	}
	var doubt string
	if g.further, doubt = t.applyIndexes(g.findings); doubt != "" {
		g.doubts = append(g.doubts, doubt)
	}
	g.limitTries()
	g.chooseAmongMarks()
	if t.unread != nil {
		g.doubts = append(g.doubts, "the rows cannot be read: "+t.unread.Error())
	} else if slices.ContainsFunc(g.findings, finding.isMark) {
		g.compareStatusWithMarks()
		g.lookAtMatchedRows()
	}
	return g.proposal()
}

// A guesser weighs the findings against each other, and against the rows.
type guesser struct {
	table    table
	anyRow   func(condition string) bool
	findings []finding
	further  []string // terms of an index that no finding covers
	doubts   []string // those about no single column
}

func (g *guesser) with(r role) (found []*finding) {
	for i, f := range g.findings {
		if f.role == r {
			found = append(found, &g.findings[i])
		}
	}
	return found
}

// condition joins the clauses of the findings, with choice in place of that of one. The marks come first.
func (g *guesser) condition(instead *finding, choice string) string {
	var marks, others []string
	for i, f := range g.findings {
		clause := f.clause
		if &g.findings[i] == instead {
			clause = choice
		}
		if f.isMark() {
			marks = append(marks, clause)
		} else {
			others = append(others, clause)
		}
	}
	return all(slices.Concat(marks, others, g.further)...)
}

// limitTries leaves out rows that the application has given up on.
func (g *guesser) limitTries() {
	if tries, limit := g.with(triesRole), g.with(limitRole); len(tries) == 1 && len(limit) == 1 && !tries[0].indexed {
		// A row whose limit is 0 retries is still owed its first try.
		count, most := g.table.quote(tries[0].column.name), g.table.quote(limit[0].column.name)
		if slices.Contains(limit[0].column.values(), "0") || tries[0].column.nullable && tries[0].column.initial == "" {
			return
		}
		if tries[0].clause = count + " < " + most; limit[0].column.nullable && limit[0].column.initial == "" {
			tries[0].clause += " OR " + most + " IS NULL"
		}
	}
}

// chooseAmongMarks deals with marks of different events. sent and sent_at tell of one,
// but published and notified do not, and only an index can say which is meant.
func (g *guesser) chooseAmongMarks() {
	marks := slices.DeleteFunc(slices.Concat(g.with(doneRole), g.with(waitingRole)), func(f *finding) bool { return f.clause == "" })
	event := func(f *finding) int { return rank(f.column.name, doneWords) }
	if !slices.ContainsFunc(marks, func(f *finding) bool { return event(f) != event(marks[0]) }) {
		return
	}
	indexed := slices.ContainsFunc(marks, func(f *finding) bool { return f.indexed })
	var names []string
	for _, f := range marks {
		names = append(names, f.column.name)
		if !indexed {
			f.clause, f.choices = "", []string{f.clause}
			f.doubt = "any of these may be the mark"
		} else if !f.indexed {
			*f = finding{column: f.column}
		}
	}
	for _, f := range marks {
		if f.doubt != "" {
			f.doubt += ": " + strings.Join(names, ", ")
		}
	}
}

// compareStatusWithMarks doubts a status that tells of something else than the other marks, as an order's does.
func (g *guesser) compareStatusWithMarks() {
	statuses := g.with(statusRole)
	for _, status := range statuses {
		if len(statuses) > 1 && !status.indexed && status.clause != "" {
			status.distrust("there are several status columns")
		}
		for _, mark := range g.with(doneRole) {
			if status.clause == "" || mark.clause == "" || status.indexed && mark.indexed {
				continue
			}
			// The assignment that marks a status is also the condition that it is marked.
			if g.anyRow(all(status.clause, "NOT ("+mark.clause+")")) || status.mark != "" && g.anyRow(all(status.mark, mark.clause)) {
				status.distrust(fmt.Sprintf("%s and %s disagree on which rows are finished", status.column.name, mark.column.name))
			}
		}
	}
}

func (f *finding) distrust(doubt string) {
	f.doubt, f.choices, f.clause, f.mark, f.note = doubt, []string{f.clause}, "", "", ""
}

// lookAtMatchedRows doubts a condition whose rows show, in a column that it does not use, a reason not to go.
func (g *guesser) lookAtMatchedRows() {
	t, matched := g.table, g.condition(nil, "")
	if matched == "" {
		return
	}
	// A table that records giving up lets a row that has failed, and is still pending, go again.
	recordsGivingUp := slices.ContainsFunc(g.findings, func(f finding) bool {
		return f.clause != "" && (f.role == statusRole || f.role == triesRole || hasWord(f.column.name, "failed", "dead", "discarded", "blocked"))
	})
	for i := range g.findings {
		f := &g.findings[i]
		c, name := f.column, t.quote(f.column.name)
		var suspect, doubt string
		switch isTime := t.looksLikeTime(c); {
		case f.clause != "" || f.doubt != "" || f.indexed || len(c.seen) == 0:
			continue
		case isTime && t.formatOf(c) != nil && f.role != dueRole && f.role != createdRole && !hasWord(c.name, "updated", "modified"):
			suspect, doubt = t.formatOf(c).isToCome(), "rows that would go have a "+c.name+" in the future"
		case isTime, recordsGivingUp && (f.role == triesRole || hasWord(c.name, "error", "failure")):
			continue
		case f.role == triesRole, f.role == stopRole && c.isInteger():
			suspect, doubt = name+" <> 0", "rows that would go have "+c.name+" set, and may have been given up"
		case f.role == stopRole && c.isText():
			suspect, doubt = name+" <> ''", "rows that would go have "+c.name+" set, and may have been given up"
		case f.role == noRole && slices.ContainsFunc(c.seen, isStopValue):
			stopped := slices.DeleteFunc(slices.Clone(c.seen), func(v string) bool { return !isStopValue(v) })
			suspect, doubt = t.among(c, stopped...), "rows that would go have "+c.name+" set to "+strings.Join(stopped, " or ")
		default:
			continue
		}
		if g.anyRow(all(matched, suspect)) {
			f.doubt, f.choices = doubt, []string{"(" + suspect + ") IS NOT TRUE"}
		}
	}
}

func (g *guesser) proposal() proposal {
	p := proposal{doubts: g.doubts}
	condition := g.condition(nil, "")
	candidates := []string{condition}
	var marks []string
	for i, f := range g.findings {
		if f.doubt != "" && !slices.Contains(p.doubts, f.doubt) {
			p.doubts = append(p.doubts, f.doubt)
		}
		if f.note != "" {
			p.notes = append(p.notes, f.note)
		}
		for _, choice := range f.choices {
			candidates = append(candidates, g.condition(&g.findings[i], choice))
		}
		if f.isMark() {
			candidates = append(candidates, f.clause)
		}
		if f.mark != "" && f.clause != "" {
			marks = append(marks, f.mark)
		}
	}
	if p.doubts == nil && slices.ContainsFunc(g.findings, finding.isMark) {
		p.pending, p.done = condition, strings.Join(marks, ", ")
	}
	for _, candidate := range slices.Concat(candidates, g.table.predicates) {
		if candidate != "" && candidate != p.pending && !slices.Contains(p.candidates, candidate) {
			p.candidates = append(p.candidates, candidate)
		}
	}
	named := g.table.scan(condition)
	for _, f := range g.findings {
		if name := f.column.name; f.doubt == "" && !slices.Contains(g.table.key, name) && name != g.table.created() && !mentions(named, name) {
			p.unused = append(p.unused, name)
		}
	}
	return p
}

// created returns the column that tells when a row was made, or "".
func (t table) created() string {
	for _, c := range t.columns {
		if t.roleOf(c) == createdRole {
			// A task reads no finer count than milliseconds.
			if form, _ := t.formOf(c); timeType.MatchString(c.sqlType) && form == nil || form != nil && !form.julian && form.perSecond <= 1e3 {
				return c.name
			}
		}
	}
	return ""
}
