package drill

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"os"
	"strconv"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/proc"
)

// stop asks the server to stop, and reports whether it exited within StopTimeout.
func (d *drill) stop(ctx context.Context, server *proc.Process) (exited bool, err error) {
	var asking sync.WaitGroup
	defer asking.Wait()
	ctx, cancel := context.WithTimeout(ctx, d.StopTimeout)
	defer cancel()

	asked := make(chan error, 1)
	asking.Go(func() { asked <- d.ask(ctx, server) })
	for {
		select {
		case <-server.Done():
			return true, nil
		case <-ctx.Done():
			return false, nil
		case err := <-asked:
			if err == nil || ctx.Err() != nil {
				continue
			}
			// A server may well exit without answering the request to do so.
			select {
			case <-server.Done():
				return true, nil
			case <-time.After(settleTime):
				return false, err
			}
		}
	}
}

func (d *drill) ask(ctx context.Context, server *proc.Process) error {
	switch {
	case d.stopURL != nil:
		status, err := d.stopURL.probe(ctx)
		if errors.Is(err, errNoResponse) {
			return nil // it may have heard; the exit will tell
		}
		if err == nil && status >= http.StatusMultipleChoices {
			err = fmt.Errorf("status %d", status)
		}
		if err != nil {
			return fmt.Errorf("the POST to %v failed (%w); check --stop-url, and that the server enables it", d.stopURL, err)
		}
		return nil
	case d.StopCommand != "":
		return d.runStopCommand(ctx, server.PID())
	default:
		return server.Signal(d.signal)
	}
}

func (d *drill) runStopCommand(ctx context.Context, pid int) error {
	var output tail
	cmd := shell(d.StopCommand)
	cmd.Env = append(os.Environ(), "LASTCALL_PID="+strconv.Itoa(pid))
	cmd.Stdout, cmd.Stderr = &output, &output
	exit, err := proc.Run(ctx, cmd, 0)
	if err == nil && !exit.Success() {
		err = errors.New(exit.String())
	}
	if err != nil {
		return fmt.Errorf("the stop command failed (%w); check --stop-command%s", err, output.indented())
	}
	return nil
}

// stopName says how the drill stops the server.
func (d *drill) stopName() string {
	switch {
	case d.stopURL != nil:
		return "POST " + d.stopURL.String()
	case d.StopCommand != "":
		return "the stop command"
	default:
		return proc.SignalName(d.signal)
	}
}
