package task

import (
	"log/slog"
	"time"
)

const (
	stallAfter       = 5 * time.Second
	repeatStallEvery = time.Minute
)

// advice tells the person on call what to do about each cause.
var advice = map[StallCause]string{
	StallDatabase:    "check that the source is up, reachable and takes writes; work goes on by itself once it does",
	StallSchema:      "restore what the config names, or change the config; lastcall check shows what no longer fits",
	StallLock:        "end the transaction that holds the lock",
	StallDestination: "check the system that the task calls; items wait for it, and spend no attempts",
	StallGroup:       "retry or skip the dead item that the others wait behind",
	StallHandlers:    "find what the handlers wait for or lack, and give the task a timeout that they obey",
}

// stallWatch decides when trouble has become a stall, and tells the log. It is told the time, and is not safe for concurrent use.
type stallWatch struct {
	logger *slog.Logger

	current *Stall
	logged  time.Time
}

// look returns the stall, or nil. A trouble is one once it has lasted for stallAfter with no outcome recorded.
// Of several, the first is shown. Those with no cause are skipped.
func (w *stallWatch) look(now, lastOutcome time.Time, troubles ...Stall) *Stall {
	var found *Stall
	for _, trouble := range troubles {
		if trouble.Since.Before(lastOutcome) {
			trouble.Since = lastOutcome
		}
		if trouble.Cause != "" && now.Sub(trouble.Since) >= stallAfter {
			found = &trouble
			break
		}
	}

	was := w.current
	if was != nil && found != nil && lastOutcome.Before(w.logged) {
		found.Since = was.Since // The cause may have changed, but the work has not moved.
	}
	w.current = found
	switch {
	case found == nil && was != nil:
		w.logger.Info("the stall is over", "cause", was.Cause, "lasted", now.Sub(was.Since).Round(time.Second))
	case found == nil:
	case was == nil, was.Cause != found.Cause, now.Sub(w.logged) >= repeatStallEvery:
		w.logged = now
		w.logger.Warn("the task is stalled", "cause", found.Cause, "for", now.Sub(found.Since).Round(time.Second),
			"detail", found.Detail, "advice", advice[found.Cause])
	}
	return found
}
