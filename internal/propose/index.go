package propose

import (
	"slices"
)

// applyIndexes lets a partial index on the waiting rows correct the findings, since
// whoever made it knew the application's own query. It returns the index's further
// terms, and a doubt if several indexes disagree.
func (t table) applyIndexes(findings []finding) (further []string, doubt string) {
	var indexes [][]term
	for _, predicate := range t.predicates {
		if terms := t.terms(predicate); selectsWaitingRows(terms, findings) {
			indexes = append(indexes, terms)
		}
	}
	if indexes == nil {
		return nil, ""
	}
	// An index for a part of the waiting rows repeats the terms of the index for all of them.
	general := slices.MinFunc(indexes, func(a, b []term) int { return len(a) - len(b) })
	for _, terms := range indexes {
		for _, m := range general {
			if !slices.ContainsFunc(terms, func(other term) bool { return other.sql == m.sql }) {
				return nil, "the table has partial indexes for different sets of waiting rows"
			}
		}
	}
	for _, m := range general {
		switch f := findingOf(m, findings); {
		case f == nil:
			further = append(further, m.sql)
		case f.role == statusRole && (m.isAmong() || m.isExcept()):
			t.applyToStatus(m, f)
		case f.clause != "" && m.saysOff() && (f.role == doneRole || f.role == stopRole):
			f.indexed = true
		case f.role == queueRole && m.isAmong(), f.role == doneRole && m.isAmong():
			*f = finding{column: f.column, role: f.role, clause: t.among(f.column, m.values...), mark: f.mark, indexed: true}
		default:
			f.indexed = true
			further = append(further, m.sql)
		}
	}
	return further, ""
}

func findingOf(m term, findings []finding) *finding {
	if i := slices.IndexFunc(findings, func(f finding) bool { return f.column.name == m.column }); i >= 0 {
		return &findings[i]
	}
	return nil
}

// selectsWaitingRows tells such an index from one on rows that are finished, failed or running.
func selectsWaitingRows(terms []term, findings []finding) (waiting bool) {
	for _, m := range terms {
		switch f := findingOf(m, findings); {
		case f == nil:
		case f.role == statusRole && m.isAmong():
			isFirst := func(v string) bool { return isWaitingValue(v) || v == f.column.initial && !hasWord(v, stopWords...) }
			if !slices.ContainsFunc(m.values, isFirst) || slices.ContainsFunc(m.values, isDoneValue) {
				return false
			}
			waiting = true
		case f.role == waitingRole:
			waiting = waiting || !m.saysOff()
		case f.role == doneRole, f.role == stopRole && f.clause != "":
			if !m.saysOff() {
				return false
			}
			waiting = waiting || f.role == doneRole
		}
	}
	return waiting
}

// applyToStatus takes the index's values, unless they include rows that have failed or
// are running. An application indexes those too, to retry them by rules of its own.
func (t table) applyToStatus(m term, f *finding) {
	admitted, clause := m.values, t.among(f.column, m.values...)
	if m.isExcept() {
		admitted = slices.DeleteFunc(f.column.values(), func(v string) bool { return slices.Contains(m.values, v) })
		clause = m.sql
	}
	if !slices.ContainsFunc(admitted, func(v string) bool { return hasWord(v, stopWords...) || isDoneValue(v) }) {
		*f = finding{column: f.column, role: f.role, clause: clause, mark: f.mark, indexed: true}
	}
}
