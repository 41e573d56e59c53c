package host

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"sync"
	"syscall"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/activation"
	"github.com/lastcall/lastcall/internal/proc"
)

// The exit codes.
const (
	exitFailure = 1
	exitConfig  = 2
	exitCutOff  = 3
)

// Main runs app until it has stopped, prints its error if it has one, and exits
// the process with the [ExitCode]. Deferred calls do not run: add cleanup to the
// app with [lastcall.Closer], [lastcall.Defer] or [lastcall.OnStop], or use [Run].
func Main(app *lastcall.App) {
	err := Run(func(_ context.Context, serve func(*lastcall.App) error) error { return serve(app) })
	if err != nil {
		printBriefly(err.Error())
	}
	os.Exit(ExitCode(err))
}

// Run calls main with the operating system attached, and returns its error. It
// prints nothing, and exits the process only on a third signal. Call it once.
//
// main builds an app and calls serve, which runs it and returns the error of
// [lastcall.App.Run]. ctx ends when the system asks for the stop, even before
// there is an app. A service manager hears the outcome only once main has
// returned, so a failure before serve reaches it too, and work after serve is
// not cut short.
func Run(main func(ctx context.Context, serve func(*lastcall.App) error) error) error {
	activation.Seal()
	s := newSession()
	defer s.cancel(nil)

	signals := make(chan os.Signal, 3)
	signal.Notify(signals, syscall.SIGINT, syscall.SIGTERM)
	defer signal.Stop(signals)
	// Ctrl+C also ends the tee in "app | tee log". Unless SIGPIPE is caught, the
	// next line logged would then end the process in the middle of its stop.
	brokenPipe := make(chan os.Signal, 1)
	signal.Notify(brokenPipe, syscall.SIGPIPE)
	defer signal.Stop(brokenPipe)
	answerHangups := s.catchHangups()

	var helpers sync.WaitGroup
	defer helpers.Wait()
	alive, done := context.WithCancel(context.Background())
	defer done()
	helpers.Go(func() { s.obey(alive, signals) })
	helpers.Go(func() { answerHangups(alive) })
	helpers.Go(func() { proc.Reap(alive) })

	return underManager(s, func() error { return main(s.ctx, s.serve) })
}

// ExitCode returns the exit code for an error from [Run] or [lastcall.App.Run]:
// 0 for nil, 2 for [lastcall.ErrConfig], 3 for [lastcall.ErrCutOff], and otherwise 1.
//
// Under systemd, a failure in a stop that was asked for through the admin routes
// gives 3 as well, because systemd would answer 1 by starting the service again.
func ExitCode(err error) int {
	_, final := errors.AsType[finalFailure](err)
	switch {
	case err == nil:
		return 0
	case final:
		return exitCutOff
	case errors.Is(err, lastcall.ErrConfig):
		return exitConfig
	case errors.Is(err, lastcall.ErrCutOff):
		return exitCutOff
	}
	return exitFailure
}

// A finalFailure is one after which the service must stay stopped.
type finalFailure struct{ error }

func (f finalFailure) Unwrap() error { return f.error }

// obey answers signals until ctx ends. Only signals are counted: a SIGTERM that
// follows a stop asked for some other way, as after a preStop hook, is the first.
func (s *session) obey(ctx context.Context, signals <-chan os.Signal) {
	// One request can arrive twice: timeout(1) and other wrappers signal both the process and its group.
	const echo = 20 * time.Millisecond
	var last time.Time
	for count := 0; ; {
		var name string
		select {
		case sig := <-signals:
			name = proc.SignalName(sig.(syscall.Signal))
		case <-ctx.Done():
			return
		}
		if time.Since(last) < echo {
			continue
		}
		last = time.Now()
		switch count++; count {
		case 1:
			s.stop(name)
		case 2:
			s.abort(fmt.Sprintf("second signal (%s)", name))
		default:
			printBriefly(fmt.Sprintf("third signal (%s): exiting now, without cleanup", name))
			os.Exit(exitCutOff)
		}
	}
}
