package cron_test

import (
	"slices"
	"strings"
	"testing"
	"time"
	_ "time/tzdata"

	"github.com/lastcall/lastcall/sqltable/internal/cron"
)

const layout = "2006-01-02 15:04:05 -0700"

func parse(t *testing.T, text, zone string) *cron.Expression {
	t.Helper()
	location, err := time.LoadLocation(zone)
	if err != nil {
		t.Fatal(err)
	}
	e, err := cron.Parse(text, location)
	if err != nil {
		t.Fatal(err)
	}
	return e
}

func TestFirings(t *testing.T) {
	t.Parallel()
	const paris = "Europe/Paris"
	for _, c := range []struct {
		name, text, zone, after string
		want                    []string
	}{
		{"a skipped time fires at the jump", "30 2 * * *", paris, "2026-03-28 03:00:00 +0100", []string{"2026-03-29 03:00:00 +0200", "2026-03-30 02:30:00 +0200"}},
		{"skipped times fire once together", "0,30 2,3 * * *", paris, "2026-03-29 01:59:59 +0100", []string{"2026-03-29 03:00:00 +0200", "2026-03-29 03:30:00 +0200"}},
		{"a repeated time fires once", "30 2 * * *", paris, "2026-10-24 03:00:00 +0200", []string{"2026-10-25 02:30:00 +0200", "2026-10-26 02:30:00 +0100"}},
		{"also when asked within the repeat", "30 2 * * *", paris, "2026-10-25 02:10:00 +0100", []string{"2026-10-26 02:30:00 +0100"}},
		{"a wildcard goes through the repeat", "@hourly", paris, "2026-10-25 01:30:00 +0200", []string{"2026-10-25 02:00:00 +0200", "2026-10-25 02:00:00 +0100", "2026-10-25 03:00:00 +0100"}},
		{"a wildcard makes up for no gap", "30 * * * *", paris, "2026-03-29 01:00:00 +0100", []string{"2026-03-29 01:30:00 +0100", "2026-03-29 03:30:00 +0200"}},
		{"midnight is skipped", "@daily", "America/Santiago", "2026-09-05 12:00:00 -0400", []string{"2026-09-06 01:00:00 -0300", "2026-09-07 00:00:00 -0300"}},
		{"the jump is half an hour", "15 2 * * *", "Australia/Lord_Howe", "2026-10-03 12:00:00 +1030", []string{"2026-10-04 02:30:00 +1100", "2026-10-05 02:15:00 +1100"}},
		{"the turn of a leap year", "0 12 31,1 12,1 *", paris, "2040-12-30 00:00:00 +0100", []string{"2040-12-31 12:00:00 +0100", "2041-01-01 12:00:00 +0100"}},
		{"months without a 31st", "0 0 31 * *", "UTC", "2026-01-31 00:00:00 +0000", []string{"2026-03-31 00:00:00 +0000", "2026-05-31 00:00:00 +0000"}},
		{"the last day", "0 0 L * *", "UTC", "2026-01-31 00:00:00 +0000", []string{"2026-02-28 00:00:00 +0000"}},
		{"a leap day", "0 0 29 2 *", paris, "2096-03-01 00:00:00 +0100", []string{"2104-02-29 00:00:00 +0100"}},
		{"five fields take either day", "0 0 13 * FRI", "UTC", "2026-01-09 00:00:00 +0000", []string{"2026-01-13 00:00:00 +0000", "2026-01-16 00:00:00 +0000"}},
		{"six fields need both", "0 0 0 13 * FRI", "UTC", "2026-01-09 00:00:00 +0000", []string{"2026-02-13 00:00:00 +0000"}},
		{"seconds and a question mark", "*/20 0 9 ? * MON-FRI", "UTC", "2026-01-02 09:00:20 +0000", []string{"2026-01-02 09:00:40 +0000", "2026-01-05 09:00:00 +0000"}},
		{"Spring's last Friday", "0 0 0 ? * FRIL", "UTC", "2026-01-01 00:00:00 +0000", []string{"2026-01-30 00:00:00 +0000"}},
		{"Spring's week", "0 0 0 * * */3", "UTC", "2026-01-04 12:00:00 +0000", []string{"2026-01-05 00:00:00 +0000", "2026-01-08 00:00:00 +0000", "2026-01-11 00:00:00 +0000"}},
		{"Sunday as 7", "0 0 * * 7", "UTC", "2026-01-01 00:00:00 +0000", []string{"2026-01-04 00:00:00 +0000"}},
	} {
		e := parse(t, c.text, c.zone)
		after, _ := time.Parse(layout, c.after)
		var got []string
		for _, at := range e.Upcoming(after, len(c.want)) {
			got = append(got, at.In(e.Zone).Format(layout))
		}
		if !slices.Equal(got, c.want) {
			t.Errorf("%s: %s gives %q, want %q", c.name, e, got, c.want)
		}
	}
}

func TestFixedTimeFiresOnceEveryDay(t *testing.T) {
	t.Parallel()
	for _, zone := range []string{"America/New_York", "America/Havana", "Africa/Casablanca", "Europe/Dublin", "Pacific/Chatham"} {
		for _, text := range []string{"0 0 * * *", "30 1 * * *", "0 2 * * *", "50 2 * * *"} {
			e := parse(t, text, zone)
			day := time.Date(2039, 1, 1, 12, 0, 0, 0, e.Zone)
			for _, at := range e.Upcoming(day, 800) {
				if day = day.AddDate(0, 0, 1); at.In(e.Zone).YearDay() != day.YearDay() {
					t.Fatalf("%s fires at %v, want a time on %v", e, at.In(e.Zone), day.Format(time.DateOnly))
				}
			}
		}
	}
}

func TestRefusals(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]string{
		"0 0 30 2 *":              "never fires",
		"0 0 0 31 4,6 ?":          "never fires",
		"":                        "five fields",
		"0 0 12 * * ? 2030":       "five fields",
		"@every 5m":               "five fields",
		"@reboot":                 "not a cron expression",
		"61 * * * *":              "61",
		"TZ=Asia/Tokyo 0 3 * * *": "time zone",
	} {
		if _, err := cron.Parse(text, time.UTC); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q gives %v, want %q", text, err, want)
		}
	}
}

func FuzzWhatParsesMovesForward(f *testing.F) {
	for _, seed := range []string{"0 3 * * *", "*/5 * * ? * 5L", "@weekly", "0 0 LW 2 *", "0 0 0 ? * MON#5"} {
		f.Add(seed, uint32(1774746000))
	}
	zone, _ := time.LoadLocation("Europe/Paris")
	f.Fuzz(func(t *testing.T, text string, seconds uint32) {
		if e, err := cron.Parse(text, zone); err == nil {
			after := time.Unix(int64(seconds), 0)
			if next := e.Next(after); !next.IsZero() && (!next.After(after) || !e.Next(next.Add(-time.Second)).Equal(next)) {
				t.Errorf("%s: after %v comes %v", e, after, next)
			}
		}
	})
}
