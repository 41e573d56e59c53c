package lastcall

import (
	"cmp"
	"encoding/json"
	"math"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// State is where an app, a service or a piece of work stands.
type State string

// The states of an app, in order. A service shares all but the lame duck and draining.
const (
	StateNew      State = "new" // not started
	StateStarting State = "starting"
	StateRunning  State = "running"
	StateLameDuck State = "lame_duck"
	StateDraining State = "draining"
	StateStopped  State = "stopped"
)

// Further states of services and of work.
const (
	StateStopping    State = "stopping"    // its phase has asked it to return
	StateFinished    State = "finished"    // a job that ran to its end
	StateInterrupted State = "interrupted" // a job that the stop cut short
	StateFailed      State = "failed"
	StateCancelled   State = "cancelled" // it ended only once its context was cancelled
	StateAbandoned   State = "abandoned" // it never ended, and its outcome is unknown
	StateLost        State = "lost"      // work that ended as Lost
)

// Duration is a [time.Duration] that is a number of seconds in JSON.
type Duration time.Duration

// String rounds d for people.
func (d Duration) String() string { return round(time.Duration(d)).String() }

// MarshalJSON writes seconds, to the microsecond.
func (d Duration) MarshalJSON() ([]byte, error) {
	return json.Marshal(float64(time.Duration(d).Microseconds()) / 1e6)
}

// UnmarshalJSON reads seconds.
func (d *Duration) UnmarshalJSON(data []byte) error {
	var seconds float64
	err := json.Unmarshal(data, &seconds)
	*d = Duration(math.Round(seconds * 1e9))
	return err
}

func round(d time.Duration) time.Duration {
	if d >= time.Second {
		return d.Round(10 * time.Millisecond)
	}
	return d.Round(time.Millisecond)
}

// Counts says how many pieces of work ended in each [Outcome].
type Counts struct {
	Finished   int64 `json:"finished"`
	HandedBack int64 `json:"handed_back"`
	Lost       int64 `json:"lost"`
}

func countsOf(t scope.Tally) Counts { return Counts{t.Finished, t.HandedBack, t.Lost} }

func (c Counts) plus(o Counts) Counts {
	return Counts{c.Finished + o.Finished, c.HandedBack + o.HandedBack, c.Lost + o.Lost}
}

func (c Counts) minus(o Counts) Counts {
	return Counts{c.Finished - o.Finished, c.HandedBack - o.HandedBack, c.Lost - o.Lost}
}

// Item is one piece of work in a status or a report.
type Item struct {
	// ID names the work: a row's key, a request's method and path, or what was given to [Begin].
	ID string `json:"id"`
	// State is running, cancelled, abandoned or lost.
	State State    `json:"state"`
	Age   Duration `json:"age_seconds"`
	// Stack is where it was when it was cancelled or abandoned, if its goroutine is known.
	Stack string `json:"stack,omitempty"`
}

// Status is what an app is doing now.
type Status struct {
	State State `json:"state"`
	// Ready is true from the end of start-up until the stop is asked for.
	Ready    bool     `json:"ready"`
	Uptime   Duration `json:"uptime_seconds"`
	Budget   Duration `json:"budget_seconds"`
	LameDuck Duration `json:"lame_duck_seconds"`
	// Stop is nil until the stop is asked for.
	Stop *StopStatus `json:"stop,omitempty"`
	// Phases are in starting order. They are known once Run has begun.
	Phases []PhaseStatus `json:"phases"`
	// LogDropped counts the log lines that were dropped because the log was blocked or too slow.
	LogDropped int64 `json:"log_dropped"`
	// ReloadError says why the latest [App.Reload] failed. One that succeeds clears it.
	ReloadError string `json:"reload_error,omitempty"`
}

// StopStatus describes a stop that has begun.
type StopStatus struct {
	Reason  string    `json:"reason"`
	Began   time.Time `json:"began"`
	Elapsed Duration  `json:"elapsed_seconds"`
	Aborted bool      `json:"aborted"`
}

// PhaseStatus is one phase of a [Status].
type PhaseStatus struct {
	// StopBegan and StopEnded are zero until the phase gets that far.
	StopBegan time.Time       `json:"stop_began,omitzero"`
	StopEnded time.Time       `json:"stop_ended,omitzero"`
	Services  []ServiceStatus `json:"services"`
}

// ServiceStatus is one service of a [Status]. Its counts run from the start.
type ServiceStatus struct {
	Name  string `json:"name"`
	State State  `json:"state"`
	Error string `json:"error,omitempty"`
	Counts
	// InFlight is the number of open pieces of work; Items holds the oldest 100.
	InFlight int    `json:"in_flight"`
	Items    []Item `json:"items,omitempty"`
}

// Status returns what the app is doing now.
func (a *App) Status() Status {
	const shown = 100
	a.mu.Lock()
	defer a.mu.Unlock()
	now := cmp.Or(a.stoppedAt, time.Now())
	status := Status{
		State:       a.state,
		Ready:       a.state == StateRunning,
		Uptime:      Duration(now.Sub(cmp.Or(a.runAt, now))),
		Budget:      Duration(a.cfg.Budget),
		LameDuck:    Duration(a.cfg.LameDuck),
		Phases:      []PhaseStatus{},
		LogDropped:  a.log.Dropped(),
		ReloadError: a.reloadError,
	}
	if scope.Closed(a.stopping) {
		status.Stop = &StopStatus{a.reason, a.stopAt, Duration(now.Sub(a.stopAt)), scope.Closed(a.aborting)}
	}
	for _, st := range a.stages {
		phase := PhaseStatus{StopBegan: st.stopAt, StopEnded: st.stoppedAt}
		for _, u := range st.units {
			tally := u.scope.Ledger.Tally()
			items := runningItems(tally.Running)
			phase.Services = append(phase.Services, ServiceStatus{
				Name:     u.name,
				State:    u.state,
				Error:    errorText(u.err),
				Counts:   countsOf(tally),
				InFlight: len(items),
				Items:    items[:min(len(items), shown)],
			})
		}
		status.Phases = append(status.Phases, phase)
	}
	return status
}

// runningItems lists open work, oldest first.
func runningItems(open []scope.Open) []Item {
	now := time.Now()
	items := make([]Item, len(open))
	for i, o := range open {
		items[i] = Item{ID: o.ID, State: StateRunning, Age: Duration(now.Sub(o.Began))}
	}
	slices.SortStableFunc(items, func(a, b Item) int { return cmp.Compare(b.Age, a.Age) })
	return items
}

func errorText(err error) string {
	if err == nil {
		return ""
	}
	return err.Error()
}
