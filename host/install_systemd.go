//go:build !windows

package host

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"os/user"
	"path/filepath"
	"strings"
)

var checkInstalledName = checkUnitName

// A systemd is where units are installed. Tests use one of their own.
type systemd struct {
	runtime   string // exists while systemd runs; see sd_booted(3)
	units     string
	systemctl string
}

var machine = systemd{runtime: "/run/systemd/system", units: "/etc/systemd/system", systemctl: "systemctl"}

func install(u Unit) error        { return machine.install(u) }
func uninstall(name string) error { return machine.uninstall(name) }

func (m systemd) install(u Unit) error {
	text, err := u.Systemd()
	if err != nil {
		return err
	}
	if err := m.checkRunning(); err != nil {
		return err
	}
	if err := checkAccount(u.User); err != nil {
		return err
	}
	name := u.Name + ".service"
	if m.run("cat", name) == nil { // also finds a packaged unit, which ours would hide
		return errInstalled
	}
	path := filepath.Join(m.units, name)
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_CREATE|os.O_EXCL, 0o644)
	if err != nil {
		return explainFileError(err)
	}
	_, err = file.WriteString(text)
	if err = errors.Join(err, file.Close()); err == nil {
		err = m.run("daemon-reload")
	}
	if err == nil && u.Start != StartManual {
		if err = m.run("enable", name); err != nil {
			_ = m.run("disable", name)
		}
	}
	if err != nil {
		err = errors.Join(err, os.Remove(path))
		_ = m.run("daemon-reload")
	}
	return err
}

func (m systemd) uninstall(name string) error {
	if err := m.checkRunning(); err != nil {
		return err
	}
	name += ".service"
	path := filepath.Join(m.units, name)
	text, err := os.ReadFile(path)
	if err != nil {
		return explainFileError(err)
	}
	if !bytes.HasPrefix(text, []byte(unitHeader)) {
		return fmt.Errorf("lastcall did not write %s: if it should go, remove it by hand", path)
	}
	// Find out about rights first, rather than stop a service that then stays installed.
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	if err != nil {
		return explainFileError(err)
	}
	_ = file.Close()
	if err := m.run("disable", "--now", name); err != nil {
		return err
	}
	// A failed unit stays listed even without its file. The call fails for one that is not loaded.
	_ = m.run("reset-failed", name)
	if err := os.Remove(path); err != nil {
		return explainFileError(err)
	}
	return m.run("daemon-reload")
}

func (m systemd) checkRunning() error {
	if _, err := os.Stat(m.runtime); err != nil {
		return errors.New("systemd is not running on this machine: have its own service manager run the program, and stop it with SIGTERM")
	}
	return nil
}

// checkAccount refuses a name that is surely unknown. Without cgo, package user
// reads only /etc/passwd, so id gets a say about directory accounts.
func checkAccount(name string) error {
	if name == "" {
		return nil
	}
	if _, err := user.Lookup(name); err != nil && exec.Command("id", name).Run() != nil {
		return fmt.Errorf("there is no account %q: create it first, as with useradd --system", name)
	}
	return nil
}

func (m systemd) run(args ...string) error {
	out, err := exec.Command(m.systemctl, append([]string{"--no-ask-password"}, args...)...).CombinedOutput()
	if err != nil {
		return fmt.Errorf("systemctl %s: %w: %s", strings.Join(args, " "), err, bytes.TrimSpace(out))
	}
	return nil
}

func explainFileError(err error) error {
	switch {
	case errors.Is(err, fs.ErrPermission):
		return fmt.Errorf("%w: run this as root, with sudo", err)
	case errors.Is(err, fs.ErrExist):
		return errInstalled
	case errors.Is(err, fs.ErrNotExist):
		return errNotInstalled
	}
	return err
}
