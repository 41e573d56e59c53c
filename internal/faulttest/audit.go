package faulttest

import (
	"fmt"
	"slices"
	"strconv"
	"time"
)

const (
	// longestRecovery is how soon after the end of trouble the task must have finished.
	longestRecovery = 15 * time.Second
	// deadState is how format 1 of the side table marks a dead row.
	deadState = 8
)

// outcome is how a run went.
type outcome struct {
	handler *handler
	err     error
	strikes []strike
	// recovery is the time from the end of the last fault to the end of the run.
	recovery time.Duration
}

type findings []string

func (f *findings) addIf(bad bool, format string, args ...any) {
	if bad {
		*f = append(*f, fmt.Sprintf(format, args...))
	}
}

// audit returns the promises that a run broke.
func (s *scenario) audit(o outcome) findings {
	if o.err != nil {
		return findings{o.err.Error()}
	}
	var f findings
	f.addIf(o.recovery > longestRecovery, "the task finished %v after the last fault", o.recovery)
	s.auditTables(&f)
	o.auditCalls(&f)
	return f
}

func (s *scenario) auditTables(f *findings) {
	want := func(what, query string, want ...string) {
		got := s.db.Strings(query)
		f.addIf(!slices.Equal(got, want), "%s: got %q, want %q", what, got, want)
	}
	dead := strconv.Itoa(dies)
	want("the rows still pending", "SELECT n FROM work WHERE sent = 0 ORDER BY n", dead)
	booked := []string{strconv.Itoa(isBooked)}
	if s.batched {
		booked = []string{strconv.Itoa(succeeds), strconv.Itoa(failsOnce), strconv.Itoa(isBooked)}
	}
	want("the ledger", "SELECT n FROM ledger ORDER BY n", booked...)
	want("the entries, as key/state/attempts/error",
		"SELECT concat(key_1, '/', state, '/', coalesce(attempts, 0), '/', coalesce(last_error, '')) FROM side ORDER BY key_1",
		fmt.Sprintf("%s/%d/1/%v", dead, deadState, errFatal))
	if s.cfg.Failed != "" {
		want("what the failed clause wrote", "SELECT result FROM work WHERE result IS NOT NULL", errFatal.Error())
	}
}

func (o outcome) auditCalls(f *findings) {
	o.handler.mu.Lock()
	defer o.handler.mu.Unlock()
	// Only a hang, or a run of faults, keeps a lease from being renewed. While it holds, no call needs repeating.
	leasesHeld := len(o.strikes) == 0 || len(o.strikes) == 1 && o.strikes[0].kind != hang
	owners := map[string]int{}
	for n, row := range o.handler.rows {
		f.addIf(row.calls == 0 || n != dies && !row.succeeded, "row %d is lost: its handler was called %d times, and never succeeded", n, row.calls)
		f.addIf(len(row.ids) > 1, "row %d went out under %d ids", n, len(row.ids))
		for id := range row.ids {
			f.addIf(owners[id] != 0, "rows %d and %d share an id", n, owners[id])
			owners[id] = n
		}
		for attempt := 1; attempt < row.lastAttempt; attempt++ {
			f.addIf(!row.failed[attempt], "row %d was charged for attempt %d, in which its handler did not fail", n, attempt)
		}
		// A transaction that was rolled back takes the handler's writes with it, so that handler must run again.
		inTx := n == isBooked || o.handler.batch != nil
		f.addIf(leasesHeld && !inTx && row.calls > row.lastAttempt, "row %d was called %d times in %d attempts", n, row.calls, row.lastAttempt)
	}
}
