// Package fleet is what a task and this module's sources tell each other about the other processes that run the task.
package fleet

import (
	"context"
	"time"
)

// Session is a task.Session whose source keeps a roll of the processes at work, and a pause that binds them all.
// Where it cannot keep them, the errors of its methods match errors.ErrUnsupported.
type Session interface {
	// JoinFleet puts the task on the roll until the session is closed. It is called at most once, before the first claim.
	// It passes on any pause before it returns; if it could not find out, claims fail until it has.
	JoinFleet(context.Context, Member)
	// FleetSeat says where the task is found in a [Roll].
	FleetSeat() Seat
	ReadFleet(context.Context) (Roll, error)
	// PauseFleet and ResumeFleet have told the members in this process when they return.
	PauseFleet(ctx context.Context, reason string) error
	ResumeFleet(context.Context) error
}

// Member is a running task. Neither method blocks.
type Member interface {
	Report() Report
	// SetPause is called when the pause changes, with nil when it is lifted.
	SetPause(*Pause)
}

// Seat is a task's place in a roll.
type Seat struct {
	// Roll is comparable, and equal for the tasks that share a roll.
	Roll any
	// Key tells the task from the others there.
	Key string
}

// Report is how a member is doing.
type Report struct {
	Done   int64
	Paused bool
	Stall  *Stall
}

// Stall is task.Stall.
type Stall struct {
	Cause  string    `json:"cause"`
	Since  time.Time `json:"since"`
	Detail string    `json:"detail"`
}

// Pause is task.FleetPause.
type Pause struct {
	Reason string    `json:"reason,omitempty"`
	Since  time.Time `json:"-"`
	By     string    `json:"by"`
}

// Roll is all that is known of the tasks that share one. Its maps go by [Seat.Key], and its times by this process's clock.
type Roll struct {
	Pauses map[string]*Pause
	// Processes may hold one process more than once, with different tasks.
	Processes []Process
}

// Process is one process's latest word. Its JSON is stored, and is read by other releases.
type Process struct {
	ID       string          `json:"id"`
	Host     string          `json:"host"`
	PID      int             `json:"pid"`
	Version  string          `json:"version"`
	Started  time.Time       `json:"started"`
	LastSeen time.Time       `json:"-"`
	Self     bool            `json:"-"`
	Tasks    map[string]Work `json:"tasks"`
}

// Work is how one task is doing in one process.
type Work struct {
	Rate   float64 `json:"rate"`
	Paused bool    `json:"paused,omitempty"`
	Stall  *Stall  `json:"stall,omitempty"`
}
