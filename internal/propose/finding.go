package propose

import (
	"fmt"
	"slices"
	"strings"
)

// A finding is what one column says about which rows are pending.
type finding struct {
	column column
	role   role
	// clause is its part of the condition, and mark its part of the SET clause. Either may be empty.
	clause, mark string
	// doubt says why a person must choose its clause, and choices are what they might choose.
	doubt   string
	choices []string
	// note is worth knowing, and no reason to stop.
	note string
	// indexed says that a partial index has confirmed or supplied the clause.
	indexed bool
}

// isMark reports whether the column can tell a delivered row from a pending one.
func (f finding) isMark() bool {
	return (f.role == statusRole || f.role == doneRole || f.role == waitingRole) && f.clause+f.doubt != ""
}

// examine judges a column by itself.
func (t table) examine(c column) finding {
	f := finding{column: c, role: t.roleOf(c)}
	flag, isFlag := t.flagOf(c)
	switch f.role {
	case statusRole:
		t.examineStatus(&f)
	case doneRole, waitingRole:
		if isFlag && f.role == waitingRole {
			f.clause, f.mark = flag.isOn, flag.turnOff
		} else if isFlag {
			f.clause, f.mark = flag.isOff, flag.turnOn
		} else if !t.looksLikeTime(c) && (c.isInteger() || boolType.MatchString(c.sqlType)) {
			t.offerValues(&f, "holds more than off and on")
		}
	case stopRole:
		if isFlag {
			f.clause = flag.isOff
		}
	case goRole:
		if isFlag {
			f.clause = flag.isOn
		}
	case dueRole, expiryRole:
		t.examineTime(&f)
	case queueRole:
		if len(c.seen) > 1 {
			t.offerValues(&f, "names several queues")
		}
	default:
	}
	return f
}

// maxChoices bounds the values of one column that are offered, since each is counted.
const maxChoices = 8

func (t table) offerValues(f *finding, problem string) {
	f.doubt = f.column.name + " " + problem
	values := f.column.values()
	slices.Sort(values)
	for _, value := range values[:min(len(values), maxChoices)] {
		f.choices = append(f.choices, t.among(f.column, value))
	}
}

func (t table) examineStatus(f *finding) {
	c := f.column
	var waiting, done, others []string
	for _, value := range c.values() {
		switch {
		case isWaitingValue(value):
			waiting = append(waiting, value)
		case isDoneValue(value):
			done = append(done, value)
		default:
			others = append(others, value)
		}
	}
	if len(done) > 0 {
		// What rows hold beats what they might hold, and then the likeliest word wins.
		if held := slices.DeleteFunc(slices.Clone(done), func(v string) bool { return !slices.Contains(c.seen, v) }); len(held) > 0 {
			done = held
		}
		f.mark = t.among(c, slices.MinFunc(done, func(a, b string) int { return rank(a, doneWords) - rank(b, doneWords) }))
	}
	switch {
	case len(waiting) == 0 && len(c.values()) == 0:
		f.doubt = c.name + " has no values yet, so the one for a waiting row is not known"
	case len(waiting) == 0:
		t.offerValues(f, "has no value that clearly means waiting")
	case slices.ContainsFunc(waiting, func(v string) bool { return !strings.EqualFold(v, waiting[0]) }):
		t.offerValues(f, "has several values that may mean waiting")
	default:
		f.clause = t.among(c, waiting...)
		if len(others) > 0 {
			f.note = fmt.Sprintf("Rows whose %s is %s are left alone.", c.name, strings.Join(others[:min(len(others), maxChoices)], ", "))
		}
	}
}

func (t table) examineTime(f *finding) {
	c, format := f.column, t.formatOf(f.column)
	if hasWord(c.name, "local") && slices.ContainsFunc(t.columns, func(c column) bool { return hasWord(c.name, "utc", "gmt") }) {
		return // its twin says the same, in a known zone
	}
	if format == nil {
		f.doubt = c.name + " says when a row may go, but how its times are written is not known"
		return
	}
	if f.clause = format.hasCome(); f.role == expiryRole {
		f.clause = format.isToCome()
	}
	if c.nullable {
		f.clause = t.quote(c.name) + " IS NULL OR " + f.clause
	}
	if format.zoneless && t.offURLZone {
		f.distrust(c.name + " is in the zone that the URL names, and the session's clock is in another; add time_zone to the URL, with the same zone")
	} else if format.zoneless && t.offUTC {
		f.note = c.name + " has no time zone, and is compared with the server's local time. Change that if your application writes UTC."
	}
}
