// Package drill checks whether a server drops requests when it is stopped.
//
// A round starts the server's command, waits for its URL, loads it with requests
// that are never retried, asks it to stop, and sorts every attempt. A request is
// dropped if it was written and got no whole response, so that its client cannot
// know whether it ran.
package drill

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/proc"
)

// Options describe a drill. Start from Defaults.
type Options struct {
	Command []string
	Env     []string // nil means this process's

	URL    string
	Method string // "" means POST with a Body and GET without
	Header http.Header
	Body   []byte
	HTTP2  bool

	Modes   []Mode
	Clients int
	Rounds  int           // per mode
	Gap     time.Duration // between checking a connection and writing to it
	Warmup  time.Duration // of load, before the stop

	// At most one of these says how to stop the server. The default is SIGTERM.
	Signal      string
	StopURL     string
	StopCommand string

	StartTimeout, StopTimeout time.Duration

	// Progress, if set, is called after each round.
	Progress func(Round)
}

// Defaults returns the options that need only a Command and a URL.
func Defaults() Options {
	return Options{
		Modes: slices.Clone(Modes), Clients: 32, Rounds: 5,
		Gap: 2 * time.Millisecond, Warmup: 300 * time.Millisecond,
		StartTimeout: time.Minute, StopTimeout: 30 * time.Second,
	}
}

// The limits that keep a drill bounded.
const (
	// MaxBody is the size of the largest request body.
	MaxBody    = 16 << 20
	maxClients = 512
	maxRounds  = 1000
	maxTimeout = 10 * time.Minute
)

// Validate reports every fault in o. It starts nothing.
func (o Options) Validate() error {
	_, err := prepare(o)
	return err
}

// Run carries out the drill and leaves no process behind. Drops are not errors:
// they are in the Result. The error wraps lastcall.ErrConfig if nothing was started.
func Run(ctx context.Context, opts Options) (*Result, error) {
	d, err := prepare(opts)
	if err != nil {
		return nil, err
	}
	result := d.newResult()
	for _, mode := range opts.Modes {
		for number := 1; number <= opts.Rounds; number++ {
			round, err := d.round(ctx, mode, number)
			if err != nil {
				return nil, err
			}
			result.add(round)
			if opts.Progress != nil {
				opts.Progress(round)
			}
			if round.Killed {
				break // more rounds of this mode would only wait as long again
			}
		}
	}
	return result.conclude(), nil
}

// drill is checked Options.
type drill struct {
	Options
	target  *target
	signal  syscall.Signal
	stopURL *target
}

// prepare reports every fault in opts at once, by the name of its flag.
func prepare(opts Options) (*drill, error) {
	d := &drill{Options: opts, signal: syscall.SIGTERM}
	var faults fault.List

	if len(opts.Command) == 0 {
		faults.Check("command", errors.New("is missing; put the server's command after --, as in: drill --url URL -- node server.js"))
	} else {
		faults.Check("command", proc.Find(opts.Command[0], ""))
	}
	if d.Method == "" {
		if d.Method = http.MethodGet; len(opts.Body) > 0 {
			d.Method = http.MethodPost
		}
	}
	if e, err := parseEndpoint(opts.URL); faults.Check("--url", err) {
		d.target, err = newTarget(e, d.Method, opts.Header, opts.Body, opts.HTTP2)
		faults.Check("--method", err)
	}
	if len(opts.Body) > MaxBody {
		faults.Check("--body", fmt.Errorf("is over the limit of %d MiB; send a smaller one", MaxBody>>20))
	}
	faults.Check("--mode", checkModes(opts.Modes))
	faults.Check("--clients", within(opts.Clients, 1, maxClients))
	faults.Check("--rounds", within(opts.Rounds, 1, maxRounds))
	faults.Check("--gap", within(opts.Gap, 0, time.Second))
	faults.Check("--warmup", within(opts.Warmup, time.Millisecond, time.Minute))
	faults.Check("--start-timeout", within(opts.StartTimeout, time.Millisecond, maxTimeout))
	faults.Check("--stop-timeout", within(opts.StopTimeout, time.Millisecond, maxTimeout))

	if ways := slices.DeleteFunc([]string{opts.Signal, opts.StopURL, opts.StopCommand}, func(s string) bool { return s == "" }); len(ways) > 1 {
		faults.Check("--signal, --stop-url, --stop-command", errors.New("are three ways to stop the server; choose one"))
	}
	if opts.Signal != "" {
		var err error
		d.signal, err = proc.ParseSignal(opts.Signal)
		faults.Check("--signal", err)
	}
	if opts.StopURL != "" {
		if e, err := parseEndpoint(opts.StopURL); faults.Check("--stop-url", err) {
			d.stopURL, err = newTarget(e, http.MethodPost, stopHeader(opts.Header), nil, false)
			faults.Check("--stop-url", err)
		}
	}
	return d, faults.Err()
}

// stopHeader is the load's header, for its credentials, without what describes the load's body.
func stopHeader(load http.Header) http.Header {
	header := load.Clone()
	maps.DeleteFunc(header, func(name string, _ []string) bool { return strings.HasPrefix(name, "Content-") })
	return header
}

func checkModes(modes []Mode) error {
	if len(modes) == 0 {
		return errors.New("is empty; choose from keep-alive, pauses and new")
	}
	for i, mode := range modes {
		if !slices.Contains(Modes, mode) {
			return fmt.Errorf("%q is unknown; choose from keep-alive, pauses and new", mode)
		}
		if slices.Contains(modes[:i], mode) {
			return fmt.Errorf("names %s twice; use --rounds to repeat it", mode)
		}
	}
	return nil
}

func within[T int | time.Duration](value, low, high T) error {
	if value < low || value > high {
		return fmt.Errorf("is %v; use a value from %v to %v", value, low, high)
	}
	return nil
}
