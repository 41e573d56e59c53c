package lastcall

import (
	"cmp"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// maxReportItems bounds the items named per service.
const maxReportItems = 1000

// maxReportNotes bounds the notes kept per service.
const maxReportNotes = 20

// Report says how a stop went. Its counts are of work that ended after the stop was asked for.
type Report struct {
	Reason  string    `json:"reason"`
	Began   time.Time `json:"began"`
	Took    Duration  `json:"took_seconds"`
	Budget  Duration  `json:"budget_seconds"`
	Aborted bool      `json:"aborted"`
	// ExitCode is 2 for a bad configuration, else 1 for a failure, else 3 if work was cut off, else 0.
	ExitCode int `json:"exit_code"`
	// Errors are the parts of the error that Run returns.
	Errors []string `json:"errors,omitempty"`
	Counts
	// Phases are in stopping order.
	Phases []PhaseReport `json:"phases"`
}

// PhaseReport is one phase of a [Report].
type PhaseReport struct {
	Took     Duration        `json:"took_seconds"`
	Services []ServiceReport `json:"services"`
}

// ServiceReport is one service of a [Report].
type ServiceReport struct {
	Name string `json:"name"`
	// State is how it ended; StateNew means that it never started.
	State State `json:"state"`
	// Took is how long its phase waited for it.
	Took  Duration `json:"took_seconds"`
	Error string   `json:"error,omitempty"`
	Counts
	// Total counts the whole run, not only the stop.
	Total Counts `json:"total"`
	// Items are the pieces of work that were abandoned, lost or cancelled, in that order; at most 1,000.
	Items []Item `json:"items,omitempty"`
	// Notes tell of trouble that lost nothing, such as a program that needed SIGTERM; the latest 20.
	Notes []string `json:"notes,omitempty"`
	// Stack shows the service's goroutines when it was cancelled or abandoned, or where it panicked.
	Stack string `json:"stack,omitempty"`
}

// Report returns how the stop went. During the stop it covers the phases that have
// stopped so far; before it, it is the zero Report.
func (a *App) Report() Report {
	a.mu.Lock()
	defer a.mu.Unlock()
	if !scope.Closed(a.stopping) {
		return Report{}
	}
	r := Report{
		Reason:  a.reason,
		Began:   a.stopAt,
		Took:    Duration(cmp.Or(a.stoppedAt, time.Now()).Sub(a.stopAt)),
		Budget:  Duration(a.cfg.Budget),
		Aborted: scope.Closed(a.aborting),
		Phases:  []PhaseReport{},
	}
	r.ExitCode, _ = verdict(a.faults)
	for _, err := range a.faults {
		r.Errors = append(r.Errors, err.Error())
	}
	for _, st := range slices.Backward(a.stages) {
		if st.stoppedAt.IsZero() {
			break
		}
		phase := PhaseReport{Took: Duration(st.stoppedAt.Sub(st.stopAt))}
		for _, u := range st.units {
			service := *u.report
			service.Items, service.Notes = slices.Clone(service.Items), slices.Clone(service.Notes)
			phase.Services = append(phase.Services, service)
			r.Counts = r.plus(service.Counts)
		}
		r.Phases = append(r.Phases, phase)
	}
	return r
}

// summarize writes a unit's report once its phase has stopped. Abandoned work counts as lost.
func (u *unit) summarize(askedAt time.Time, tally scope.Tally, abandoned []cutItem) *ServiceReport {
	r := &ServiceReport{Name: u.name, State: u.state, Error: errorText(u.err), Total: countsOf(tally), Notes: slices.Clone(u.notes), Stack: u.stack}
	if u.returnedAt.After(askedAt) {
		r.Took = Duration(u.returnedAt.Sub(askedAt))
	}
	r.Total.Lost += int64(len(abandoned))
	r.Counts = r.Total.minus(u.baseline)

	// A cancelled item that was then lost or abandoned is listed once, under its later fate.
	type identity struct {
		id, lane string
		began    int64
	}
	cancelled := map[identity]cutItem{}
	for _, c := range u.cancelled {
		cancelled[identity{c.ID, c.Lane, c.Began.UnixNano()}] = c
	}
	add := func(state State, c cutItem) {
		key := identity{c.ID, c.Lane, c.Began.UnixNano()}
		r.Items = append(r.Items, Item{c.ID, state, Duration(c.at.Sub(c.Began)), cmp.Or(c.stack, cancelled[key].stack)})
		delete(cancelled, key)
	}
	oldestFirst := func(a, b cutItem) int { return a.Began.Compare(b.Began) }
	for _, c := range slices.SortedStableFunc(slices.Values(abandoned), oldestFirst) {
		add(StateAbandoned, c)
	}
	for _, loss := range u.scope.Ledger.TakeLosses() {
		add(StateLost, cutItem{Open: loss.Open, at: loss.Ended})
	}
	for _, c := range slices.SortedStableFunc(slices.Values(u.cancelled), oldestFirst) {
		if _, only := cancelled[identity{c.ID, c.Lane, c.Began.UnixNano()}]; only {
			add(StateCancelled, c)
		}
	}
	r.Items = r.Items[:min(len(r.Items), maxReportItems)]
	return r
}
