//go:build !windows

package host

import (
	"fmt"
	"os"
	"runtime/debug"
	"strings"
	"time"

	"github.com/coreos/go-systemd/v22/daemon"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/services"
	"github.com/lastcall/lastcall/task"
)

// maxStatusBytes keeps a message well inside the 4,096 bytes that systemd reads.
const maxStatusBytes = 1000

// underManager runs main, and keeps systemd informed if it is listening.
func underManager(s *session, main func() error) error {
	if os.Getenv("NOTIFY_SOCKET") == "" {
		return main()
	}
	// Go ends a panic, a fatal error and the watchdog's SIGABRT with exit code 2,
	// which the unit takes for a bad config and does not restart.
	debug.SetTraceback("crash")
	n, interval := &notifier{session: s}, pulse
	if limit, _ := daemon.SdWatchdogEnabled(false); limit > 0 {
		n.watchdog, interval = true, min(pulse, limit/2)
	}
	done, quiet := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(quiet)
		s.watch(done, interval, n.report)
	}()
	err := main()
	close(done)
	briefly(func() {
		<-quiet
		n.conclude(err)
	})
	if ExitCode(err) == exitFailure && s.stoppedByAdmin() {
		return finalFailure{err}
	}
	return err
}

// A notifier speaks sd_notify(3).
type notifier struct {
	session         *session
	watchdog        bool
	ready, stopping bool // what has been said
	status          string
}

// report is called only while the app answers, which is what the watchdog vouches for.
func (n *notifier) report(status lastcall.Status) {
	line := describe(status, n.tasks())
	var lines []string
	if !n.ready && n.started() { // even if it is stopping by now, as after a short job
		n.send(once(&n.ready, daemon.SdNotifyReady), line)
	}
	switch {
	case status.Stop != nil:
		lines = once(&n.stopping, daemon.SdNotifyStopping)
		if left := time.Duration(status.Budget - status.Stop.Elapsed); left > 0 && status.State != lastcall.StateStopped {
			lines = append(lines, extend(left+margin))
		}
	case status.State == lastcall.StateStarting: // which the app's StartTimeout bounds
		lines = append(lines, extend(margin))
	case status.State == lastcall.StateNew && n.session.ctx.Err() == nil: // work before the app, such as a setup script
		lines = append(lines, extend(margin))
	}
	if n.watchdog {
		lines = append(lines, daemon.SdNotifyWatchdog)
	}
	n.send(lines, line)
}

func (n *notifier) started() bool {
	app := n.session.current()
	return app != nil && scope.Closed(app.Started())
}

func (n *notifier) tasks() (stats []task.Stats) {
	if app := n.session.current(); app != nil {
		for _, t := range services.Of[*task.Task](app) {
			stats = append(stats, t.Stats())
		}
	}
	return stats
}

// conclude leaves the outcome where systemctl status shows it.
func (n *notifier) conclude(err error) {
	if app := n.session.current(); app != nil {
		n.report(app.Status())
	}
	if err != nil {
		n.send(nil, "stopped: "+err.Error())
	} else {
		n.send(nil, "stopped: nothing lost")
	}
}

func (n *notifier) send(lines []string, status string) {
	if status != n.status {
		n.status = status
		status = printable.Line(strings.Join(strings.Fields(status), " ")) // a newline would start another assignment
		lines = append(lines, "STATUS="+strings.ToValidUTF8(status[:min(len(status), maxStatusBytes)], ""))
	}
	if len(lines) > 0 {
		_, _ = daemon.SdNotify(false, strings.Join(lines, "\n")) // the app runs on without a manager
	}
}

func once(said *bool, line string) []string {
	if *said {
		return nil
	}
	*said = true
	return []string{line}
}

func extend(d time.Duration) string { return fmt.Sprintf("EXTEND_TIMEOUT_USEC=%d", d.Microseconds()) }

// describe puts a status in one line, with the stalls first.
func describe(status lastcall.Status, tasks []task.Stats) string {
	// A long detail must leave room for the other stalls.
	const maxDetail = 200
	var parts []string
	for _, t := range tasks {
		if stall := t.Stall; stall != nil {
			since := stall.Since.Local().Format(time.DateTime)
			parts = append(parts, fmt.Sprintf("%s is stalled (%s) since %s: %.*s", t.Name, stall.Cause, since, maxDetail, stall.Detail))
		}
	}
	if status.ReloadError != "" {
		parts = append(parts, fmt.Sprintf("the last reload failed: %.*s", maxDetail, status.ReloadError))
	}
	return strings.Join(append(parts, describeWork(status)), "; ")
}

// describeWork gives a line such as "draining: push (3 in flight)".
func describeWork(status lastcall.Status) string {
	var busy []string
	var finished int64
	for _, phase := range status.Phases {
		for _, service := range phase.Services {
			finished += service.Finished
			switch {
			case service.InFlight > 0:
				busy = append(busy, fmt.Sprintf("%s (%d in flight)", service.Name, service.InFlight))
			case service.State == lastcall.StateStarting, service.State == lastcall.StateStopping:
				busy = append(busy, service.Name)
			}
		}
	}
	if status.State == lastcall.StateNew {
		return "preparing to start"
	}
	line := strings.ReplaceAll(string(status.State), "_", " ")
	if finished > 0 {
		line += fmt.Sprintf(", %d finished", finished)
	}
	if len(busy) > 0 {
		line += ": " + strings.Join(busy, ", ")
	}
	return line
}
