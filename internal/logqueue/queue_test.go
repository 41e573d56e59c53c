package logqueue

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"testing/slogtest"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/internal/faketime"
)

// reader is the far end of a log. It takes nothing until open is closed, and then a line every delay.
type reader struct {
	open  chan struct{}
	delay time.Duration
	text  bytes.Buffer
}

func (r *reader) Write(p []byte) (int, error) {
	<-r.open
	time.Sleep(r.delay)
	return r.text.Write(p)
}

type entry struct{ N, Writer, Dropped int }

func (r *reader) entries(t *testing.T) (entries []entry) {
	for line := range strings.Lines(r.text.String()) {
		var e entry
		if err := json.Unmarshal([]byte(line), &e); err != nil {
			t.Fatal(err)
		}
		entries = append(entries, e)
	}
	return entries
}

func newLog(delay time.Duration) (*reader, *slog.Logger, *Queue) {
	r := &reader{open: make(chan struct{}), delay: delay}
	logger, q := Wrap(slog.New(slog.NewJSONHandler(r, nil)))
	return r, logger, q
}

func TestTheHandlerKeepsSlogsRulesAndWritesBeforeItReturns(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r, logger, _ := newLog(time.Millisecond)
		close(r.open)
		err := slogtest.TestHandler(logger.Handler(), func() (lines []map[string]any) {
			for line := range strings.Lines(r.text.String()) {
				var fields map[string]any
				if err := json.Unmarshal([]byte(line), &fields); err != nil {
					t.Fatal(err)
				}
				lines = append(lines, fields)
			}
			return lines
		})
		if err != nil {
			t.Error(err)
		}
	})
}

func TestABlockedLogCostsAMomentAndSaysWhatItDropped(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		const lines = 2 * capacity
		r, logger, q := newLog(0)
		began := time.Now()
		for n := range lines {
			logger.Info("line", "n", n)
		}
		if took := time.Since(began); took > lineWait+fullWait {
			t.Errorf("logging took %v", took)
		}
		close(r.open)
		synctest.Wait()

		// The line that was being written comes first, then the notice, then the newest lines.
		got := r.entries(t)
		dropped := got[1].Dropped
		if dropped == 0 || int64(dropped) != q.Dropped() || len(got)-1+dropped != lines {
			t.Fatalf("%d lines, a notice of %d, and a count of %d", len(got), dropped, q.Dropped())
		}
		for i, e := range got[2:] {
			if e.N != 1+dropped+i {
				t.Fatalf("line %d after the notice is number %d", i, e.N)
			}
		}
		logger.Info("again")
		if !strings.Contains(r.text.String(), "again") {
			t.Error("callers do not wait for a log that has recovered")
		}
	})
}

func TestABurstDuringAShortDelayLosesNothing(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		const writers, each = 4, capacity / 2
		r, logger, q := newLog(0)
		time.AfterFunc(3*lineWait, func() { close(r.open) })
		var wg sync.WaitGroup
		for writer := range writers {
			wg.Go(func() {
				for n := range each {
					logger.Info("line", "writer", writer, "n", n)
				}
			})
		}
		wg.Wait()
		q.Flush(time.Now())
		var next [writers]int
		for _, e := range r.entries(t) {
			if e.N != next[e.Writer] {
				t.Fatalf("got %+v, want number %d", e, next[e.Writer])
			}
			next[e.Writer]++
		}
		if next != [writers]int{each, each, each, each} || q.Dropped() != 0 {
			t.Errorf("written %v, dropped %d", next, q.Dropped())
		}
	})
}

func TestFlushWaitsOnlyForALogThatMovesAndOnlyUntilItsDeadline(t *testing.T) {
	for name, c := range map[string]struct {
		delay, deadline, took time.Duration
		flushed               bool
	}{
		"slow":     {100 * time.Millisecond, time.Minute, 2 * time.Second, true},
		"too slow": {100 * time.Millisecond, 1100 * time.Millisecond, 1100 * time.Millisecond, false},
		"blocked":  {time.Hour, time.Minute, flushWait, false},
	} {
		faketime.Test(t, func(t *testing.T) {
			r, _, q := newLog(c.delay)
			close(r.open)
			began := time.Now()
			for range 20 {
				q.Post(slog.LevelInfo, "line")
				q.Post(slog.LevelDebug, "below the level")
			}
			first, second := q.Flush(began.Add(c.deadline)), q.Flush(began.Add(time.Hour))
			if took := time.Since(began); first != c.flushed || second != c.flushed || took != c.took {
				t.Errorf("%s: flushed %v and %v in %v", name, first, second, took)
			}
			time.Sleep(24 * time.Hour)
		})
	}
}

func TestALateLineSharesNothingWithItsCaller(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		r, logger, _ := newLog(0)
		type size struct{ Cups int }
		keys, stock := []string{"a"}, map[string]int{}
		logger.Info("the line that blocks")
		logger.Info("late", "keys", keys, slog.Group("shop", "stock", stock), "size", size{2}, "error", errors.New("no"), "none", nil)
		keys[0], stock["tea"] = "changed", 1
		close(r.open)
		synctest.Wait()
		want := `"keys":["a"],"shop":{"stock":"` + omitted + `"},"size":{"Cups":2},"error":"no","none":null}`
		if !strings.Contains(r.text.String(), want) {
			t.Errorf("want %s in\n%s", want, &r.text)
		}
	})
}

type panicking struct{ slog.Handler }

func (panicking) Handle(context.Context, slog.Record) error { panic("boom") }

func TestAHandlerThatPanicsLosesOnlyItsLine(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		logger, q := Wrap(slog.New(panicking{slog.Default().Handler()}))
		logger.Error("one")
		logger.Error("two")
		if q.Dropped() != 2 {
			t.Errorf("%d dropped", q.Dropped())
		}
	})
}
