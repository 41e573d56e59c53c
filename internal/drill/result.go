package drill

import (
	"slices"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/printable"
)

// Result is a whole drill. Its JSON form is a promise to users.
type Result struct {
	// Passed is true if nothing was dropped and the server always exited in time.
	Passed bool `json:"passed"`
	// Verdict is the outcome in one sentence.
	Verdict string `json:"verdict"`
	// Began is when the drill started.
	Began time.Time `json:"began"`
	// Program is the command without its arguments, which may hold secrets.
	Program  string            `json:"program"`
	URL      string            `json:"url"`
	Method   string            `json:"method"`
	Protocol string            `json:"protocol"`
	Stop     string            `json:"stop"`
	Clients  int               `json:"clients"`
	Gap      lastcall.Duration `json:"gap_seconds"`
	Counts
	Modes    []ModeResult `json:"modes"`
	Findings []Finding    `json:"findings"`
	// Example is code for the server's language that carries out the cures, if the drill has any.
	Example string  `json:"example,omitempty"`
	Rounds  []Round `json:"rounds"`
}

// Counts sorts attempts. Each is in exactly one of the first five fields.
type Counts struct {
	Answered int `json:"answered"`
	Refused  int `json:"refused"`
	Closed   int `json:"closed"`
	Declined int `json:"declined"`
	Dropped  int `json:"dropped"`
	// Statuses divides Answered, and Drops divides Dropped.
	Statuses map[int]int      `json:"statuses"`
	Drops    map[DropKind]int `json:"drops"`
}

// ModeResult sums the rounds of one mode.
type ModeResult struct {
	Mode            Mode `json:"mode"`
	Rounds          int  `json:"rounds"`
	RoundsWithDrops int  `json:"rounds_with_drops"`
	Counts
	SlowestExit lastcall.Duration `json:"slowest_exit_seconds"`

	worst Round // the round with most drops, which alone keeps its attempts
}

// Round is one start, load and stop.
type Round struct {
	Mode   Mode `json:"mode"`
	Number int  `json:"number"`
	Counts
	// ExitAfter runs from the request to stop until the exit, or the kill.
	ExitAfter lastcall.Duration `json:"exit_after_seconds"`
	// ExitCode is -1 if ExitSignal ended the server.
	ExitCode   int    `json:"exit_code"`
	ExitSignal string `json:"exit_signal,omitempty"`
	// Killed says that the server did not exit in time.
	Killed bool `json:"killed"`
	// Leftovers are the processes that outlived the server. The drill killed them.
	Leftovers []string `json:"leftovers,omitempty"`

	stop     time.Time
	attempts [][]attempt // by client
}

func newCounts() Counts { return Counts{Statuses: map[int]int{}, Drops: map[DropKind]int{}} }

func (c *Counts) merge(o Counts) {
	c.Answered += o.Answered
	c.Refused += o.Refused
	c.Closed += o.Closed
	c.Declined += o.Declined
	c.Dropped += o.Dropped
	for status, n := range o.Statuses {
		c.Statuses[status] += n
	}
	for kind, n := range o.Drops {
		c.Drops[kind] += n
	}
}

// sort counts the attempts of a round that was asked to stop at the time stop.
func (r *Round) sort(attempts [][]attempt, stop time.Time) {
	r.Counts, r.attempts, r.stop = newCounts(), attempts, stop
	for _, client := range attempts {
		for _, a := range client {
			switch a.outcome {
			case answered:
				r.Answered++
				r.Statuses[a.status]++
			case refused:
				r.Refused++
			case closed:
				r.Closed++
			case declined:
				r.Declined++
			case dropped:
				r.Dropped++
				r.Drops[a.kind(stop)]++
			}
		}
	}
}

func (d *drill) newResult() *Result {
	protocol := "HTTP/1.1"
	if d.HTTP2 {
		protocol = "HTTP/2"
	}
	return &Result{
		Began:   time.Now().Truncate(time.Second),
		Program: printable.Line(d.Command[0]), URL: d.target.String(), Method: d.Method, Protocol: protocol,
		Stop: d.stopName(), Clients: d.Clients, Gap: lastcall.Duration(d.Gap), Counts: newCounts(),
	}
}

// add takes rounds in order, mode by mode.
func (r *Result) add(round Round) {
	if round.Number == 1 {
		r.Modes = append(r.Modes, ModeResult{Mode: round.Mode, Counts: newCounts(), worst: round})
	}
	mode := &r.Modes[len(r.Modes)-1]
	mode.Rounds++
	mode.merge(round.Counts)
	mode.SlowestExit = max(mode.SlowestExit, round.ExitAfter)
	if round.Dropped > 0 {
		mode.RoundsWithDrops++
	}
	if round.Dropped > mode.worst.Dropped {
		mode.worst = round
	}
	r.merge(round.Counts)
	round.attempts = nil
	r.Rounds = append(r.Rounds, round)
}

func (r *Result) conclude() *Result {
	r.Passed = r.Dropped == 0 && r.Answered > 0 && !r.killed()
	r.Verdict, r.Findings = r.verdict(), r.findings()
	r.Example = r.example()
	return r
}

func (r *Result) killed() bool {
	return slices.ContainsFunc(r.Rounds, func(round Round) bool { return round.Killed })
}
