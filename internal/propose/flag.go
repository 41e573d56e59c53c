package propose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/database"
)

// A flag is a column that is on or off, in SQL that fits the values in its rows.
type flag struct {
	isOff, isOn     string // conditions
	turnOn, turnOff string // assignments
}

// spellings are the ways in which applications write off and on.
var spellings = [][2]string{
	{"0", "1"},
	{"f", "t"}, {"F", "T"},
	{"false", "true"}, {"False", "True"}, {"FALSE", "TRUE"},
	{"n", "y"}, {"N", "Y"},
	{"no", "yes"}, {"No", "Yes"}, {"NO", "YES"},
}

// booleanWord matches SQL's own constants, which SQLite stores as 0 and 1.
var booleanWord = regexp.MustCompile(`(?i)^(true|false)$`)

// flagOf returns false if the column is not known to hold only off and on.
func (t table) flagOf(c column) (flag, bool) {
	if t.looksLikeTime(c) {
		return t.timeAsFlag(c)
	}
	isBool := boolType.MatchString(c.sqlType)
	isNumber := c.isInteger() || c.sqlType == "bit(1)" && t.kind == database.MySQL // Hibernate's boolean
	evidence := c.seen
	storesNumbers := isNumber || isBool && booleanWord.MatchString(c.initial)
	if len(evidence) == 0 && !storesNumbers {
		evidence = c.values()
	}
	if len(evidence) == 0 && (isBool || isNumber) || isBool && t.kind == database.Postgres {
		evidence = []string{"0"}
	}
	var off, on []string
	for _, value := range evidence {
		i := slices.IndexFunc(spellings, func(pair [2]string) bool { return slices.Contains(pair[:], value) })
		if i < 0 {
			return flag{}, false
		}
		if !slices.Contains(off, spellings[i][0]) {
			off, on = append(off, spellings[i][0]), append(on, spellings[i][1])
		}
	}
	if len(off) == 0 {
		return flag{}, false
	}
	// Rows may be spelled in two ways. A mark is spelled as the newest are.
	f := flag{isOff: t.among(c, off...), isOn: t.among(c, on...), turnOn: t.among(c, on[0]), turnOff: t.among(c, off[0])}
	name := t.quote(c.name)
	if isBool && slices.Equal(off, []string{"0"}) {
		f = flag{isOff: name + " = false", isOn: name + " = true", turnOn: name + " = true", turnOff: name + " = false"}
	}
	if c.nullable && c.initial == "" {
		f.isOff += " OR " + name + " IS NULL"
	}
	return f, true
}

// timeAsFlag treats a time such as sent_at as a flag that is on once it is set.
func (t table) timeAsFlag(c column) (flag, bool) {
	name, format := t.quote(c.name), t.formatOf(c)
	f := flag{isOff: name + " IS NULL", isOn: name + " IS NOT NULL"}
	if format != nil {
		f.turnOn = name + " = " + format.now
	}
	// Some applications write a blank where others write NULL.
	i := slices.IndexFunc(c.values(), isBlankTime)
	if i < 0 {
		return f, c.nullable
	}
	isBlank := t.among(c, c.values()[i])
	f.isOn = strings.Replace(isBlank, name+" =", name+" <>", 1)
	if f.isOff = isBlank; c.nullable {
		f.isOff += " OR " + name + " IS NULL"
	}
	return f, true
}
