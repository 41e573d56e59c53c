package pool

import "fmt"

// State is where a pool is in its life. It only moves forward:
//
//	Running ──Shutdown──▶ ShuttingDown ──last job ends──▶ Terminated
//	   │                       │ Abort                        ▲
//	   └────────Abort──────────┴──▶ Aborting ──last job ends──┘
type State int

const (
	// Running accepts jobs.
	Running State = iota
	// ShuttingDown accepts no more jobs and runs those it has.
	ShuttingDown
	// Aborting has emptied the queue and cancelled the jobs still running.
	Aborting
	// Terminated has no job left.
	Terminated
)

// String returns "running", "shutting_down", "aborting" or "terminated".
func (s State) String() string {
	switch s {
	case Running:
		return "running"
	case ShuttingDown:
		return "shutting_down"
	case Aborting:
		return "aborting"
	case Terminated:
		return "terminated"
	}
	return fmt.Sprintf("State(%d)", int(s))
}

// MarshalText returns the same text as String.
func (s State) MarshalText() ([]byte, error) { return []byte(s.String()), nil }

// UnmarshalText is the inverse of MarshalText.
func (s *State) UnmarshalText(text []byte) error {
	for state := Running; state <= Terminated; state++ {
		if state.String() == string(text) {
			*s = state
			return nil
		}
	}
	return fmt.Errorf("pool: unknown state %q", text)
}

// Stats is a consistent snapshot of a pool. Every accepted job is in exactly
// one of Queued, InFlight, Done, Failed and Dropped.
type Stats struct {
	State         State `json:"state"`
	Workers       int   `json:"workers"`        // the limit on jobs running on workers
	QueueCapacity int   `json:"queue_capacity"` // the limit on jobs waiting for a busy worker

	InFlight int `json:"in_flight"` // includes jobs run in their callers
	Queued   int `json:"queued"`    // accepted and not yet started
	Blocked  int `json:"blocked"`   // callers waiting for room

	Done     int64 `json:"done"`     // returned nil
	Failed   int64 `json:"failed"`   // returned an error or panicked
	Dropped  int64 `json:"dropped"`  // never started: aborted, or their future was cancelled
	Rejected int64 `json:"rejected"` // refused with ErrFull or ErrClosed
}

// State returns the pool's current state.
func (p *Pool) State() State {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.state
}

// Stats returns the pool's current counts. It is cheap.
func (p *Pool) Stats() Stats {
	p.mu.Lock()
	defer p.mu.Unlock()
	return Stats{
		State: p.state, Workers: p.cfg.Workers, QueueCapacity: p.cfg.Queue,
		InFlight: p.busy + len(p.callers), Queued: p.queue.len, Blocked: p.blocked.len,
		Done: p.done, Failed: p.failed, Dropped: p.dropped, Rejected: p.rejected,
	}
}
