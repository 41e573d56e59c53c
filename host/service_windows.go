package host

import (
	"fmt"
	"os"
	"strings"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"

	"github.com/lastcall/lastcall"
)

const (
	// waitHint promises the next checkpoint. It spans many pulses, since a
	// machine that is booting or shutting down is busy.
	waitHint = 10 * time.Second
	accepted = svc.AcceptStop | svc.AcceptPreShutdown | svc.AcceptShutdown

	maxEventBytes = 30_000 // ReportEvent refuses a string of over 31,839 characters
)

// The ids of events in the Application log.
const (
	eventStarted = 1
	eventStopped = 2
	eventFailed  = 3
)

var stopReasons = map[svc.Cmd]string{
	svc.Stop:        "service stop",
	svc.PreShutdown: "system shutdown",
	svc.Shutdown:    "system shutdown",
}

// underManager runs main, as a service if the service manager started this process.
func underManager(s *session, main func() error) error {
	if !startedByServiceManager() {
		return main()
	}
	h := &handler{session: s, main: main, outcome: make(chan error, 1)}
	if err := svc.Run("", h); err != nil { // a process with one service need not name it
		return fmt.Errorf("connect to the service manager: %w", err)
	}
	return <-h.outcome
}

// startedByServiceManager is svc.IsWindowsService without its demand for session
// 0, which Wine and Windows containers do not meet.
func startedByServiceManager() bool {
	snapshot, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPPROCESS, 0)
	if err != nil {
		return false
	}
	defer windows.CloseHandle(snapshot)
	parent := uint32(os.Getppid())
	entry := windows.ProcessEntry32{Size: uint32(unsafe.Sizeof(windows.ProcessEntry32{}))}
	for err := windows.Process32First(snapshot, &entry); err == nil; err = windows.Process32Next(snapshot, &entry) {
		if entry.ProcessID == parent {
			return strings.EqualFold(windows.UTF16ToString(entry.ExeFile[:]), "services.exe")
		}
	}
	return false
}

// A handler is the service that the manager sees.
type handler struct {
	session *session
	main    func() error
	outcome chan error // gets main's error
}

// Execute implements svc.Handler.
func (h *handler) Execute(args []string, requests <-chan svc.ChangeRequest, changes chan<- svc.Status) (bool, uint32) {
	source := args[0] // the service's name
	var err error
	done, quiet := make(chan struct{}), make(chan struct{})
	go func() {
		defer close(done)
		err = h.main()
	}()
	go func() {
		defer close(quiet)
		h.reportProgress(done, source, changes)
	}()
	for {
		select {
		case request := <-requests:
			// Interrogate needs no answer: the manager has the latest status.
			if reason, ok := stopReasons[request.Cmd]; ok {
				h.session.stop(reason)
			}
		case <-quiet:
			h.logOutcome(source, err)
			h.outcome <- err
			return true, h.serviceExitCode(err)
		}
	}
}

func (h *handler) reportProgress(done <-chan struct{}, source string, changes chan<- svc.Status) {
	var last svc.Status
	h.session.watch(done, pulse, func(status lastcall.Status) {
		// The documentation of SetServiceStatus forbids accepting controls while starting.
		next := svc.Status{State: svc.StartPending, WaitHint: uint32(waitHint.Milliseconds())}
		switch {
		case status.Stop != nil || h.session.ctx.Err() != nil:
			next.State = svc.StopPending
		case status.Ready && last.State == svc.Running:
			return
		case status.Ready:
			last = svc.Status{State: svc.Running, Accepts: accepted}
			changes <- last
			logEvent(source, (*eventlog.Log).Info, eventStarted, "Started.")
			return
		}
		if next.CheckPoint = 1; next.State == last.State {
			next.CheckPoint = last.CheckPoint + 1
		}
		last = next
		changes <- next
	})
}

// serviceExitCode is what the manager is told. Any code but 0 triggers the
// recovery actions, so a stop that someone asked for must give 0, or the service
// would come back by itself. The event log has the true code.
func (h *handler) serviceExitCode(err error) uint32 {
	asked := h.session.ctx.Err() != nil || h.session.stoppedByAdmin()
	if code := ExitCode(err); code != exitCutOff && !asked {
		return uint32(code)
	}
	return 0
}

func (h *handler) logOutcome(source string, err error) {
	report := ""
	if app := h.session.current(); app != nil {
		report = app.Report().String()
	}
	if err == nil {
		logEvent(source, (*eventlog.Log).Info, eventStopped, "Exit code 0.\n"+report)
	} else {
		logEvent(source, (*eventlog.Log).Error, eventFailed, fmt.Sprintf("Exit code %d: %v\n%s", ExitCode(err), err, report))
	}
}

func logEvent(source string, write func(*eventlog.Log, uint32, string) error, id uint32, text string) {
	log, err := eventlog.Open(source)
	if err != nil {
		return // a service has nowhere else to say so
	}
	defer log.Close()
	_ = write(log, id, strings.ReplaceAll(text[:min(len(text), maxEventBytes)], "\x00", ""))
}
