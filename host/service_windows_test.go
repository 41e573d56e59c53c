package host

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"golang.org/x/sys/windows/svc"

	"github.com/lastcall/lastcall"
)

// These tests feed the handler directly, since only a real shutdown sends some requests.

// execute runs a service that is sent request once it is running. stop is what
// its one service does when asked to stop; it gets each further status.
func execute(t *testing.T, request svc.Cmd, stop func(changes <-chan svc.Status) error) (lastcall.Report, uint32) {
	t.Helper()
	requests, changes := make(chan svc.ChangeRequest), make(chan svc.Status, 1000)
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(lastcall.Func("worker", func(ctx context.Context) error {
		for status := range changes {
			if status.State == svc.StartPending && status.Accepts != 0 {
				t.Errorf("controls are accepted while starting: %+v", status)
			}
			if status.State == svc.Running && status.Accepts == svc.AcceptStop|svc.AcceptPreShutdown|svc.AcceptShutdown {
				break
			}
		}
		requests <- svc.ChangeRequest{Cmd: svc.Interrogate}
		requests <- svc.ChangeRequest{Cmd: request}
		<-ctx.Done()
		return stop(changes)
	}))
	defer time.AfterFunc(time.Minute, func() { app.Abort("the test is stuck") }).Stop()
	s := newSession()
	h := &handler{session: s, main: func() error { return s.serve(app) }, outcome: make(chan error, 1)}
	_, code := h.Execute([]string{"lastcall-test"}, requests, changes)
	return app.Report(), code
}

func TestEachStopRequestDrainsWithRisingCheckpoints(t *testing.T) {
	for request, reason := range map[svc.Cmd]string{svc.Stop: "service stop", svc.PreShutdown: "system shutdown", svc.Shutdown: "system shutdown"} {
		report, code := execute(t, request, func(changes <-chan svc.Status) error {
			for want := uint32(1); want <= 2; want++ {
				if got := <-changes; got.State != svc.StopPending || got.CheckPoint != want || got.WaitHint == 0 {
					t.Errorf("got %+v, want checkpoint %d", got, want)
				}
			}
			return nil
		})
		if report.Reason != reason || report.ExitCode != 0 || code != 0 {
			t.Errorf("request %d: code %d, %v", request, code, report)
		}
	}
}

func TestARequestedStopNeverTriggersRecovery(t *testing.T) {
	report, code := execute(t, svc.Stop, func(<-chan svc.Status) error { return errors.New("the backup failed") })
	if report.ExitCode != 1 || code != 0 {
		t.Errorf("code %d, %v", code, report)
	}
}
