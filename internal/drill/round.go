package drill

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os/exec"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/internal/proc"
)

const (
	probeInterval = 20 * time.Millisecond
	// settleTime is how long children get to follow their parent out, and
	// clients to read what was sent before the exit.
	settleTime = time.Second
)

// ErrInterrupted is Run's error when its context ends.
var ErrInterrupted = errors.New("the drill was interrupted, and the server killed")

// round starts the server, loads it and stops it.
func (d *drill) round(ctx context.Context, mode Mode, number int) (Round, error) {
	if err := d.checkPortsFree(ctx); err != nil {
		return Round{}, err
	}
	var output tail
	cmd := exec.Command(d.Command[0], d.Command[1:]...) //nolint:gosec,noctx // the user's own command; proc ends it
	cmd.Env, cmd.Stdout, cmd.Stderr = d.Env, &output, &output
	server, err := proc.Start(cmd)
	if err != nil {
		return Round{}, &lastcall.ConfigError{Field: "command", Problem: err.Error()}
	}
	round := Round{Mode: mode, Number: number}
	if err = d.awaitReady(ctx, server); err == nil {
		err = d.exercise(ctx, server, &round)
	}
	server.Close()
	switch {
	case ctx.Err() != nil:
		return Round{}, ErrInterrupted
	case err != nil:
		return Round{}, fmt.Errorf("%w%s", err, output.quote())
	}
	return round, nil
}

// checkPortsFree keeps the load and the stop away from servers that the drill did not start.
func (d *drill) checkPortsFree(ctx context.Context) error {
	held := func(flag string, t *target) error {
		if t == nil {
			return nil
		}
		if addr := t.holder(ctx); addr != "" {
			return &lastcall.ConfigError{
				Field:   flag,
				Problem: fmt.Sprintf("%s is already in use, and a drill touches only the server it starts; stop what holds the port, or choose another", addr),
			}
		}
		return nil
	}
	if err := held("--url", d.target); err != nil {
		return err
	}
	return held("--stop-url", d.stopURL)
}

// awaitReady waits for an answer that is not a server error.
func (d *drill) awaitReady(ctx context.Context, server *proc.Process) error {
	ctx, cancel := context.WithTimeout(ctx, d.StartTimeout)
	defer cancel()
	var last error
	for {
		status, err := d.target.probe(ctx)
		if err == nil && status < http.StatusInternalServerError {
			return nil
		}
		if err == nil {
			err = fmt.Errorf("it answers with status %d", status)
		}
		if timeout, ok := errors.AsType[net.Error](err); last == nil || !ok || !timeout.Timeout() { // running out of time explains least
			last = err
		}
		select {
		case <-server.Done():
			return exitedEarly(server, "before it answered "+d.target.String())
		case <-ctx.Done():
			check := "the URL's port and scheme"
			if d.HTTP2 {
				check += " and that the server speaks HTTP/2"
			}
			return fmt.Errorf("the command did not answer %v within %v (%w); check %s, or raise --start-timeout",
				d.target, d.StartTimeout, last, check)
		case <-time.After(probeInterval):
		}
	}
}

func exitedEarly(server *proc.Process, when string) error {
	exit := server.Wait()
	if exit.Success() {
		return fmt.Errorf("the command ended (%v) %s; if it puts itself in the background, run it in the foreground", exit, when)
	}
	return fmt.Errorf("the command ended (%v) %s; run it by hand to see why", exit, when)
}

// exercise loads a ready server, stops it, and fills in the round.
func (d *drill) exercise(ctx context.Context, server *proc.Process, round *Round) error {
	load := startLoad(ctx, d.target, round.Mode, d.Clients, d.Gap)
	defer load.finish(0)
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-server.Done():
		return exitedEarly(server, "before it was asked to stop")
	case <-time.After(d.Warmup):
	}
	if load.exhausted() {
		return fmt.Errorf("the load reached its limit of %d attempts before the stop; shorten --warmup or use fewer --clients", maxAttempts)
	}

	stop := time.Now()
	exited, err := d.stop(ctx, server)
	if err != nil {
		return err
	}
	round.Killed, round.ExitAfter = !exited, lastcall.Duration(time.Since(stop))
	load.halt()
	if exited {
		round.Leftovers = leftovers(server)
	}
	if len(round.Leftovers) > 0 && d.target.holder(ctx) != "" { // only a wrapper has exited
		round.Killed, round.ExitAfter = true, lastcall.Duration(time.Since(stop))
	}
	server.Kill()
	exit := server.Wait()
	if round.ExitCode = exit.Code; exit.Signal != 0 {
		round.ExitSignal = proc.SignalName(exit.Signal)
	}
	load.finish(settleTime)
	round.sort(load.attempts, stop)
	return nil
}

// leftovers lists what still runs a moment after the server has exited.
func leftovers(server *proc.Process) []string {
	members := server.Members()
	for deadline := time.Now().Add(settleTime); len(members) > 0 && time.Now().Before(deadline); members = server.Members() {
		time.Sleep(50 * time.Millisecond)
	}
	var names []string
	for _, m := range members {
		names = append(names, printable.Line(m.String()))
	}
	return names
}
