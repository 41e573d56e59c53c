package propose

import (
	"context"
	"database/sql"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
)

// countLimit is where a count stops.
const countLimit = 100_000

// A counter counts the rows that match a condition. Once the whole table has proved too slow, it looks only at the newest rows.
type counter struct {
	reader     *reader
	table      table
	onlyNewest bool
}

// count returns the number of matching rows, up to limit, and the greatest value of age among them.
func (c *counter) count(ctx context.Context, condition, age string, limit int) (n int, oldest sql.NullString, err error) {
	from := c.table.from
	if c.onlyNewest {
		from = "(" + c.table.newest("*", sampleRows) + ") AS newest"
	}
	query := fmt.Sprintf("SELECT count(*), max(age) FROM (SELECT %s AS age FROM %s WHERE %s LIMIT %d) AS matched", age, from, condition, limit)
	start := time.Now()
	err = c.reader.each(ctx, query, nil, func(row []sql.NullString) {
		n, _ = strconv.Atoi(row[0].String)
		oldest = row[1]
	})
	if err != nil && !c.onlyNewest && time.Since(start) >= c.reader.patience {
		c.onlyNewest = true
		return c.count(ctx, condition, age, limit)
	}
	return n, oldest, err
}

// any reports whether a row matches. Its callers look for reasons to doubt, so it says yes when it cannot tell.
func (c *counter) any(ctx context.Context, condition string) bool {
	n, _, err := c.count(ctx, condition, "0", 1)
	return n > 0 || err != nil
}

// describe says how many rows match, and how old the oldest is.
func (c *counter) describe(ctx context.Context, condition string) string {
	ageColumn, age := c.table.ageColumn()
	n, oldest, err := c.count(ctx, condition, age, countLimit+1)
	if err != nil {
		return "cannot be counted: " + err.Error()
	}
	text, atLeast := "matches "+humanize.Comma(int64(n))+" rows", ""
	switch {
	case c.onlyNewest:
		text, atLeast = fmt.Sprintf("matches %s of the newest %s rows", humanize.Comma(int64(n)), humanize.Comma(sampleRows)), "at least "
	case n > countLimit:
		text, atLeast = "matches over "+humanize.Comma(countLimit)+" rows", "at least "
	case n == 1:
		text = "matches 1 row"
	}
	// An age beyond a century comes from a blank or an endless value.
	if seconds, err := strconv.ParseFloat(oldest.String, 64); err == nil && seconds >= 0 && seconds < 3e9 {
		text += fmt.Sprintf("; the oldest is %s%s old, by %s", atLeast, span(seconds), ageColumn)
	}
	return text
}

// ageColumn returns the column that best tells a row's age, and SQL for that age in seconds.
func (t table) ageColumn() (name, age string) {
	for _, wanted := range []role{createdRole, dueRole, noRole} {
		i := slices.IndexFunc(t.columns, func(c column) bool { return t.looksLikeTime(c) && t.roleOf(c) == wanted && t.formatOf(c) != nil })
		if i >= 0 {
			return t.columns[i].name, t.formatOf(t.columns[i]).age
		}
	}
	return "", "-1"
}

func span(seconds float64) string {
	unit, size := "seconds", 1.0
	for name, length := range map[string]float64{"minutes": 60, "hours": 3600, "days": 86400} {
		if length <= seconds && length > size {
			unit, size = name, length
		}
	}
	n := int64(seconds / size)
	if n == 1 {
		unit = strings.TrimSuffix(unit, "s")
	}
	return humanize.Comma(n) + " " + unit
}
