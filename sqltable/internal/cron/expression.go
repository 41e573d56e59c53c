// Package cron works out when a schedule fires. It reads no clock and no database.
package cron

import (
	"errors"
	"fmt"
	"regexp"
	"strings"
	"time"

	gocron "github.com/netresearch/go-cron"
)

const (
	commonOptions = gocron.Minute | gocron.Hour | gocron.Dom | gocron.Month | gocron.Dow | gocron.Descriptor | gocron.Extended | gocron.LenientSteps
	// searchYears outlasts the longest wait for a 29 February that falls on a given weekday.
	searchYears = 50
)

var (
	// fiveFields is cron(8), where a day need match only one of the two day fields. In Spring's sixFields it must match both.
	fiveFields = gocron.MustNewParser(commonOptions | gocron.DowOrDom | gocron.StepWildcard).WithMaxSearchYears(searchYears)
	sixFields  = gocron.MustNewParser(commonOptions | gocron.Second).WithMaxSearchYears(searchYears)

	// lastWeekday is Spring's FRIL, which the parser knows as FRI#L.
	lastWeekday = regexp.MustCompile(`(?i)\b([0-7]|[a-z]{3})L\b`)
)

// Expression is a cron expression in a time zone.
type Expression struct {
	// Text is as it was given, with single spaces.
	Text string
	Zone *time.Location

	// wall is in UTC, so that it steps through the readings of a clock that never jumps.
	wall *gocron.SpecSchedule
	// fixed says that the hour and the minute are spelled out, which is what makes cron(8) mind daylight saving.
	fixed bool
}

// Parse reads five fields, six with the seconds first, or a name such as @daily. It refuses an expression that never fires.
func Parse(text string, zone *time.Location) (*Expression, error) {
	fields := strings.Fields(text)
	e := &Expression{Text: strings.Join(fields, " "), Zone: zone}
	parser := fiveFields
	switch n := len(fields); {
	case n > 0 && strings.Contains(fields[0], "TZ="):
		return nil, errors.New("the time zone has a setting of its own; take it out of the expression")
	case n == 1 && strings.HasPrefix(fields[0], "@"):
		e.fixed = fields[0] != "@hourly"
	case n == 5 || n == 6:
		e.fixed = !isWildcard(fields[n-5]) && !isWildcard(fields[n-4])
		fields[n-1] = lastWeekday.ReplaceAllString(fields[n-1], "$1#L")
		if n == 6 {
			// Spring's week begins on Monday.
			parser, fields[5] = sixFields, strings.ReplaceAll(fields[5], "*/", "1-7/")
		}
	default:
		return nil, fmt.Errorf(`%.100q is not a cron expression; write five fields such as "0 3 * * *", six with the seconds first, or a name such as @daily`, e.Text)
	}
	parsed, err := parser.Parse(strings.Join(fields, " "))
	if err != nil {
		return nil, fmt.Errorf("%.100q is not a cron expression: %.200v", e.Text, err)
	}
	var ok bool
	if e.wall, ok = parsed.(*gocron.SpecSchedule); !ok {
		return nil, fmt.Errorf("%.100q names no times; write fields, or one of @yearly, @monthly, @weekly, @daily and @hourly", e.Text)
	}
	e.wall.Location = time.UTC
	// The calendar repeats, so any start will do.
	if e.wall.Next(time.Unix(0, 0).UTC()).IsZero() {
		return nil, fmt.Errorf("%.100q never fires, since no month that it names has that day", e.Text)
	}
	return e, nil
}

func isWildcard(field string) bool { return strings.HasPrefix(field, "*") || field == "?" }

// String is equal for two expressions that were written alike.
func (e *Expression) String() string { return e.Text + " " + e.Zone.String() }

// Next returns the first firing after t, in UTC. It is zero if there is none in sight.
//
// A fixed time that a jump of the clock skips fires at the jump, and one that it repeats fires the first time.
// Any other expression follows the clock as it reads.
func (e *Expression) Next(t time.Time) time.Time {
	// Each round searches a stretch in which the zone has one offset.
	from := t.Truncate(time.Second).Add(time.Second).UTC()
	for limit := from.AddDate(searchYears, 0, 0); from.Before(limit); {
		start, end := from.In(e.Zone).ZoneBounds()
		if !end.IsZero() && !end.After(from) { // as at the turn of a leap year, in a zone that is given by rules
			end = from.Add(time.Hour)
		}
		offset := e.offset(from)
		firstReading := from.Add(offset)
		if e.fixed && !start.IsZero() {
			// This is what the clock would have read at the start of the stretch, had it not jumped.
			unjumped := start.UTC().Add(e.offset(start.Add(-time.Second)))
			if from.Equal(start) || unjumped.After(firstReading) {
				firstReading = unjumped
			}
		}
		reading := e.wall.Next(firstReading.Add(-time.Second))
		if reading.IsZero() {
			break
		}
		switch at := reading.Add(-offset); {
		case at.Before(from):
			return from
		case end.IsZero() || at.Before(end):
			return at
		}
		from = end.UTC()
	}
	return time.Time{}
}

func (e *Expression) offset(t time.Time) time.Duration {
	_, seconds := t.In(e.Zone).Zone()
	return time.Duration(seconds) * time.Second
}

// Upcoming returns the first n firings after t, or as many as there are.
func (e *Expression) Upcoming(t time.Time, n int) (firings []time.Time) {
	for t = e.Next(t); len(firings) < n && !t.IsZero(); t = e.Next(t) {
		firings = append(firings, t)
	}
	return firings
}

// FirstOfLatest returns the earliest of the latest n firings after from and up to now, or zero if there is none.
// Its cost grows with n, and hardly with the firings that it passes over.
func (e *Expression) FirstOfLatest(n int, from, now time.Time) time.Time {
	tooMany := func(after time.Time) bool {
		for range n + 1 {
			if after = e.Next(after); after.IsZero() || after.After(now) {
				return false
			}
		}
		return true
	}
	if tooMany(from) {
		early, late := from.Unix(), now.Unix()
		for late-early > 1 {
			if middle := early + (late-early)/2; tooMany(time.Unix(middle, 0)) {
				early = middle
			} else {
				late = middle
			}
		}
		from = time.Unix(late, 0)
	}
	if first := e.Next(from); !first.After(now) {
		return first
	}
	return time.Time{}
}
