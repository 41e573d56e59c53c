package host

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
	"unicode"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/svc"
	"golang.org/x/sys/windows/svc/eventlog"
	"golang.org/x/sys/windows/svc/mgr"
)

// recovery lists what follows each failure within a day. The last action repeats.
var recovery = []mgr.RecoveryAction{
	{Type: mgr.ServiceRestart, Delay: 5 * time.Second},
	{Type: mgr.ServiceRestart, Delay: 30 * time.Second},
	{Type: mgr.ServiceRestart, Delay: time.Minute},
}

const (
	forgetFailures = 24 * time.Hour
	// stalled is how long a stopping service may go without advancing its checkpoint.
	stalled = 2 * time.Minute
)

func checkInstalledName(name string) error {
	if name == "" || len(name) > 256 || strings.ContainsAny(name, `/\`) || strings.ContainsFunc(name, unicode.IsControl) {
		return fmt.Errorf("%q cannot name a Windows service: use 1 to 256 characters, and no slash or backslash", name)
	}
	return nil
}

func install(u Unit) error {
	m, err := mgr.Connect()
	if err != nil {
		return explainManagerError(err)
	}
	defer m.Disconnect()
	cfg := mgr.Config{
		DisplayName:      u.DisplayName,
		Description:      u.Description,
		ServiceStartName: u.User,
		ErrorControl:     mgr.ErrorNormal,
		StartType:        mgr.StartAutomatic,
		DelayedAutoStart: u.Start == StartDelayed,
	}
	if u.Start == StartManual {
		cfg.StartType = mgr.StartManual
	}
	service, err := m.CreateService(u.Name, u.Executable, cfg, u.Args...)
	if err != nil {
		return explainManagerError(err)
	}
	defer service.Close()
	if err := configure(service, u); err != nil {
		return errors.Join(err, service.Delete())
	}
	// This fails if the source exists, as it does after WinSW. Events are logged either way.
	_ = eventlog.InstallAsEventCreate(u.Name, eventlog.Error|eventlog.Warning|eventlog.Info)
	return nil
}

func configure(service *mgr.Service, u Unit) error {
	preshutdown := uint32(min(u.stopTimeout().Milliseconds(), math.MaxUint32)) // SERVICE_PRESHUTDOWN_INFO
	if err := windows.ChangeServiceConfig2(service.Handle, windows.SERVICE_CONFIG_PRESHUTDOWN_INFO, (*byte)(unsafe.Pointer(&preshutdown))); err != nil {
		return fmt.Errorf("set its preshutdown timeout: %w", err)
	}
	if err := service.SetRecoveryActions(recovery, uint32(forgetFailures.Seconds())); err != nil {
		return fmt.Errorf("set its recovery actions: %w", err)
	}
	// Wine does not know this setting, and answers "invalid level".
	if err := service.SetRecoveryActionsOnNonCrashFailures(true); err != nil && !errors.Is(err, windows.ERROR_INVALID_LEVEL) {
		return fmt.Errorf("turn on recovery after a non-zero exit: %w", err)
	}
	return nil
}

func uninstall(name string) error {
	m, err := mgr.Connect()
	if err != nil {
		return explainManagerError(err)
	}
	defer m.Disconnect()
	service, err := m.OpenService(name)
	if err != nil {
		return explainManagerError(err)
	}
	defer service.Close()
	if err := stopAndWait(service); err != nil {
		return err
	}
	if err := service.Delete(); err != nil {
		return explainManagerError(err)
	}
	_ = eventlog.Remove(name) // there may be none
	return nil
}

// stopAndWait waits for as long as the service shows progress.
func stopAndWait(service *mgr.Service) error {
	var last windows.SERVICE_STATUS
	for changed := time.Now(); time.Since(changed) < stalled; time.Sleep(100 * time.Millisecond) {
		var status windows.SERVICE_STATUS // mgr's Query leaves out the checkpoint
		if err := windows.QueryServiceStatus(service.Handle, &status); err != nil {
			return err
		}
		if svc.State(status.CurrentState) == svc.Stopped {
			return nil
		}
		if status != last {
			last, changed = status, time.Now()
		}
		if status.ControlsAccepted&windows.SERVICE_ACCEPT_STOP != 0 {
			if _, err := service.Control(svc.Stop); errors.Is(err, windows.ERROR_DEPENDENT_SERVICES_RUNNING) {
				return errors.New("other running services depend on it: stop them first")
			}
		}
	}
	return fmt.Errorf("its stop made no progress for %v: end its process, and try again", stalled)
}

func explainManagerError(err error) error {
	switch {
	case errors.Is(err, windows.ERROR_ACCESS_DENIED):
		return errors.New("access is denied: use a prompt opened with \"Run as administrator\"")
	case errors.Is(err, windows.ERROR_SERVICE_EXISTS), errors.Is(err, windows.ERROR_DUPLICATE_SERVICE_NAME):
		return errInstalled
	case errors.Is(err, windows.ERROR_SERVICE_DOES_NOT_EXIST):
		return errNotInstalled
	case errors.Is(err, windows.ERROR_SERVICE_MARKED_FOR_DELETE):
		return errors.New("it is still being removed: close the Services window, and try again")
	case errors.Is(err, windows.ERROR_INVALID_SERVICE_ACCOUNT):
		return errors.New(`the account is unknown or needs a password: use one such as NT AUTHORITY\LocalService`)
	}
	return err
}
