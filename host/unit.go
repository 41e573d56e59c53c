package host

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/account"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/proc"
)

// Unit describes a program to the system's service manager. Only Name is required.
type Unit struct {
	// Name is that of the systemd unit, without ".service", or of the Windows service.
	Name string
	// DisplayName is shown in the Windows service list. The default is Name.
	DisplayName string
	// Description is one line about the service.
	Description string
	// Start says whether it starts at boot. The default is [StartAuto].
	Start StartMode
	// Executable is an absolute path. The default is this program.
	Executable string
	// Args are its arguments.
	Args []string
	// Dir is its working folder under systemd. Windows has no such setting, and
	// starts every service in System32.
	Dir string
	// User is the account to run as. The default is root, or LocalSystem. On Windows
	// it must need no password, like `NT AUTHORITY\LocalService`.
	User string
	// Budget is the app's [lastcall.Config.Budget], with the same default. The
	// manager is told to wait 5 s longer.
	Budget time.Duration
	// Reload says that the app has [lastcall.App.OnReload], so that systemctl reload may send it SIGHUP.
	Reload bool
}

// StartMode says whether a service starts at boot.
type StartMode string

// The start modes.
const (
	StartAuto    StartMode = "auto"
	StartDelayed StartMode = "delayed" // shortly after boot on Windows; the same as auto under systemd
	StartManual  StartMode = "manual"
)

// Install registers u with systemd or the Windows service manager, without
// starting it. The service is restarted after a failure. Install needs root or
// an administrator, refuses to replace a service, and leaves nothing behind if
// it fails. Faults in u match [lastcall.ErrConfig]. Under systemd they include
// a User who cannot run Executable or enter Dir.
func Install(u Unit) error {
	u, err := u.complete(checkInstalledName)
	if err != nil {
		return err
	}
	if err := proc.Find(u.Executable, u.Dir); err != nil {
		return &lastcall.ConfigError{Field: "Executable", Problem: err.Error()}
	}
	if strings.Contains(u.Executable, string(filepath.Separator)+"go-build") {
		return &lastcall.ConfigError{Field: "Executable", Problem: u.Executable +
			" is a temporary file of go run: build the program, put it where it will stay, and install from there"}
	}
	if err := u.checkAccess(); err != nil {
		return err
	}
	if err := install(u); err != nil {
		return fmt.Errorf("cannot install the service %s: %w", u.Name, err)
	}
	return nil
}

// checkAccess refuses an account that could not even start the program.
func (u Unit) checkAccess() error {
	var faults fault.List
	runner := account.Find(u.User)
	faults.Check("User", runner.Check(account.Run, u.Executable))
	faults.Check("User", runner.Check(account.Enter, u.Dir))
	return faults.Err()
}

// Uninstall stops the named service, waits for it, and removes it.
func Uninstall(name string) error {
	if err := checkInstalledName(name); err != nil {
		return &lastcall.ConfigError{Field: "Name", Problem: err.Error()}
	}
	if err := uninstall(name); err != nil {
		return fmt.Errorf("cannot uninstall the service %s: %w", name, err)
	}
	return nil
}

var (
	errInstalled    = errors.New("there is one with that name already: uninstall it first, or choose another name")
	errNotInstalled = errors.New("it is not installed: check the name")
)

// complete fills in u's defaults and returns its faults.
func (u Unit) complete(checkName func(string) error) (Unit, error) {
	var faults fault.List
	if err := checkName(u.Name); err != nil {
		faults.Add("Name", "%v", err)
	}
	if u.Start = cmp.Or(u.Start, StartAuto); !slices.Contains([]StartMode{StartAuto, StartDelayed, StartManual}, u.Start) {
		faults.Add("Start", "%q is not a start mode: use auto, delayed or manual", u.Start)
	}
	if u.Budget < 0 {
		faults.Add("Budget", "%v is negative: give the app's budget, or none for the default", u.Budget)
	}
	u.Budget = time.Duration(lastcall.New(lastcall.Config{Budget: u.Budget}).Status().Budget)
	if u.Executable == "" {
		var err error
		if u.Executable, err = os.Executable(); err != nil {
			faults.Add("Executable", "this program's path is unknown (%v): set it", err)
		}
	}
	for _, f := range []struct{ field, path string }{{"Executable", u.Executable}, {"Dir", u.Dir}} {
		if f.path != "" && !filepath.IsAbs(f.path) && f.path[0] != '/' || strings.ContainsFunc(f.path, unicode.IsControl) {
			faults.Add(f.field, "%q must be an absolute path, without control characters", f.path)
		}
	}
	u.DisplayName = strings.Join(strings.Fields(cmp.Or(u.DisplayName, u.Name)), " ")
	u.Description = strings.Join(strings.Fields(u.Description), " ")
	return u, faults.Err()
}

// stopTimeout is how long the manager should wait, in whole seconds.
func (u Unit) stopTimeout() time.Duration {
	return (u.Budget + margin + time.Second - 1).Truncate(time.Second)
}
