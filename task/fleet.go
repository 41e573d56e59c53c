package task

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
	"unicode/utf8"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/fleet"
)

const (
	maxReason = 500
	// maxAskedAtOnce bounds the tasks whose sources ListFleet opens side by side.
	maxAskedAtOnce = 8
)

// PauseFleet pauses the task in every process that runs it, through its source. Each stops claiming within 2 s, and
// one that starts later starts paused. Only [Task.ResumeFleet] lifts it. It also works while the task is not running.
//
// The reason, of up to 500 characters, is shown wherever the pause is; a longer one is an error that matches [lastcall.ErrConfig].
// The error matches [errors.ErrUnsupported] if the source cannot keep a pause, and then says what it needs.
func (t *Task) PauseFleet(ctx context.Context, reason string) error {
	if n := utf8.RuneCountInString(reason); n > maxReason {
		return &lastcall.ConfigError{Field: "reason", Problem: fmt.Sprintf("has %d characters; give at most %d", n, maxReason)}
	}
	return t.withFleet(ctx, func(s fleet.Session) error { return s.PauseFleet(ctx, reason) })
}

// ResumeFleet undoes PauseFleet. A process in which [Task.Pause] was called stays paused.
func (t *Task) ResumeFleet(ctx context.Context) error {
	return t.withFleet(ctx, func(s fleet.Session) error { return s.ResumeFleet(ctx) })
}

func (t *Task) withFleet(ctx context.Context, use func(fleet.Session) error) error {
	return t.withSession(ctx, func(session closer) error {
		s, ok := session.(fleet.Session)
		if !ok {
			return fmt.Errorf("the source of task %q keeps no fleet, as only a database does: %w", t.name, errors.ErrUnsupported)
		}
		return use(s)
	})
}

// Fleet is the processes at work on some tasks.
type Fleet struct {
	// Time is this process's clock, against which to read LastSeen.
	Time time.Time `json:"time"`
	// Tasks are those that were asked about, in that order.
	Tasks []FleetTask `json:"tasks"`
	// Processes are ordered by host, and then by start.
	Processes []FleetProcess `json:"processes"`
}

// FleetTask is what holds for a task in all of a [Fleet].
type FleetTask struct {
	Name string `json:"name"`
	// Pause is nil unless [Task.PauseFleet] is in force.
	Pause *FleetPause `json:"pause,omitempty"`
	// Error says why nothing is known of the task's processes.
	Error string `json:"error,omitempty"`
}

// FleetProcess is one process of a [Fleet]. It reports every 10 s, and is left out after 40 s of silence.
type FleetProcess struct {
	// ID is new at each start.
	ID   string `json:"id"`
	Host string `json:"host"`
	PID  int    `json:"pid"`
	// Version is that of the program's main module.
	Version  string    `json:"version"`
	Started  time.Time `json:"started"`
	LastSeen time.Time `json:"last_seen"`
	// Self says that it is the process that asked.
	Self  bool               `json:"self,omitempty"`
	Tasks []FleetProcessTask `json:"tasks"`
}

// FleetProcessTask is how one task was doing in a [FleetProcess] when that last reported.
type FleetProcessTask struct {
	Name string `json:"name"`
	// Rate is the items done per second since the report before.
	Rate   float64 `json:"rate"`
	Paused bool    `json:"paused"`
	Stall  *Stall  `json:"stall,omitempty"`
}

// ListFleet returns the processes at work on these tasks, which need not be running here.
// A task whose source could not tell has its [FleetTask.Error] set, and does not keep the others from being listed.
func ListFleet(ctx context.Context, tasks ...*Task) Fleet {
	list := Fleet{Tasks: []FleetTask{}, Processes: []FleetProcess{}}
	for i, answer := range askForRolls(ctx, tasks) {
		t := FleetTask{Name: tasks[i].name}
		if answer.err != nil {
			t.Error = answer.err.Error()
		} else if pause := answer.roll.Pauses[answer.key]; pause != nil {
			t.Pause = new(FleetPause(*pause))
		}
		list.Tasks = append(list.Tasks, t)
		for _, p := range answer.roll.Processes {
			if work, ok := p.Tasks[answer.key]; ok {
				list.add(p, t.Name, work)
			}
		}
	}
	slices.SortFunc(list.Processes, func(a, b FleetProcess) int {
		return cmp.Or(cmp.Compare(a.Host, b.Host), a.Started.Compare(b.Started), cmp.Compare(a.ID, b.ID))
	})
	list.Time = time.Now()
	return list
}

func (f *Fleet) add(p fleet.Process, name string, work fleet.Work) {
	i := slices.IndexFunc(f.Processes, func(listed FleetProcess) bool { return listed.ID == p.ID })
	if i < 0 {
		i = len(f.Processes)
		f.Processes = append(f.Processes, FleetProcess{ID: p.ID, Host: p.Host, PID: p.PID, Version: p.Version, Started: p.Started, LastSeen: p.LastSeen, Self: p.Self})
	}
	listed := &f.Processes[i]
	if slices.ContainsFunc(listed.Tasks, func(t FleetProcessTask) bool { return t.Name == name }) {
		return
	}
	t := FleetProcessTask{Name: name, Rate: work.Rate, Paused: work.Paused}
	if s := work.Stall; s != nil {
		t.Stall = &Stall{Cause: StallCause(s.Cause), Since: s.Since, Detail: s.Detail}
	}
	listed.Tasks = append(listed.Tasks, t)
}

// rollAnswer is the roll that one task is on, and its key there.
type rollAnswer struct {
	roll fleet.Roll
	key  string
	err  error
}

// askForRolls reads each roll once, however many of the tasks are on it.
func askForRolls(ctx context.Context, tasks []*Task) []rollAnswer {
	var (
		answers = make([]rollAnswer, len(tasks))
		readers sync.Map // by Seat.Roll
		asking  sync.WaitGroup
		turns   = make(chan struct{}, maxAskedAtOnce)
	)
	for i, t := range tasks {
		turns <- struct{}{}
		asking.Go(func() {
			defer func() { <-turns }()
			answer := &answers[i]
			answer.err = t.withFleet(ctx, func(s fleet.Session) (err error) {
				seat := s.FleetSeat()
				read, _ := readers.LoadOrStore(seat.Roll, sync.OnceValues(func() (fleet.Roll, error) { return s.ReadFleet(ctx) }))
				answer.key = seat.Key
				answer.roll, err = read.(func() (fleet.Roll, error))()
				return err
			})
		})
	}
	asking.Wait()
	return answers
}
