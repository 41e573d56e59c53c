//go:build !windows

package host

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

const (
	// A shell or a terminal window that closes sends SIGHUP a moment before the terminal goes.
	hangupSkew   = time.Second
	terminalPoll = 20 * time.Millisecond
)

// startedUnderNohup is read before main, since a program that catches SIGHUP itself hides the answer.
var startedUnderNohup = signal.Ignored(syscall.SIGHUP)

// catchHangups keeps SIGHUP from killing the process. It returns a function that answers
// the signal until its context ends.
func (s *session) catchHangups() (answer func(context.Context)) {
	followsTerminal := !startedUnderNohup && hasTerminal()
	hangups := make(chan os.Signal, 1)
	if !signal.Ignored(syscall.SIGHUP) { // catching it would end the immunity that children inherit
		signal.Notify(hangups, syscall.SIGHUP)
	}
	return func(ctx context.Context) {
		defer signal.Stop(hangups)
		// Signals that come during a reload ask for one more, since the file may have changed again.
		requests := make(chan struct{}, 1)
		var reloader sync.WaitGroup
		defer reloader.Wait()
		reloader.Go(func() { s.reloadOn(ctx, requests) })
		for served := s.served; ; {
			select {
			case <-served:
				served = nil
				if scope.Reloadable(s.current()) {
					signal.Notify(hangups, syscall.SIGHUP) // even under nohup
				}
			case <-hangups:
				if followsTerminal && terminalGoes(ctx) {
					s.stop("SIGHUP: the terminal has gone")
				} else if len(requests) == 0 {
					requests <- struct{}{}
				}
			case <-ctx.Done():
				return
			}
		}
	}
}

// reloadOn reloads the app at each request, once there is an app, until ctx ends.
func (s *session) reloadOn(ctx context.Context, requests <-chan struct{}) {
	select {
	case <-s.served:
	case <-ctx.Done():
		return
	}
	for app := s.current(); ; {
		select {
		case <-requests:
		case <-ctx.Done():
			return
		}
		// The app logs any other outcome.
		if _, err := app.Reload(ctx); err != nil && !scope.Reloadable(app) {
			scope.LogOf(app).Post(slog.LevelInfo, "SIGHUP received; carrying on (SIGTERM asks for the stop)")
		}
	}
}

// terminalGoes reports whether the process is without a terminal, now or within hangupSkew.
func terminalGoes(ctx context.Context) bool {
	ctx, cancel := context.WithTimeout(ctx, hangupSkew)
	defer cancel()
	for hasTerminal() {
		if ctx.Err() != nil {
			return false
		}
		time.Sleep(terminalPoll)
	}
	return true
}

// hasTerminal reports whether the process has a controlling terminal, wherever its streams lead.
func hasTerminal() bool {
	tty, err := os.OpenFile("/dev/tty", os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		// Any other error, such as a lack of descriptors, says nothing about the terminal.
		return !errors.Is(err, syscall.ENXIO) && !errors.Is(err, syscall.EIO)
	}
	_ = tty.Close()
	return true
}
