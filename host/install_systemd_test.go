//go:build !windows

package host

import (
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/lastcall/lastcall"
)

// fakeSystemd has a systemctl that records its calls, and fails for the given verbs.
func fakeSystemd(t *testing.T, failing string) (m systemd, calls func() string) {
	t.Helper()
	dir := t.TempDir()
	m = systemd{runtime: dir, units: t.TempDir(), systemctl: filepath.Join(dir, "systemctl")}
	script := "#!/bin/sh\nshift; printf '%s;' \"$*\" >> \"$0.log\"\ncase $1 in " + failing + ") echo no; exit 1;; esac\n"
	if err := os.WriteFile(m.systemctl, []byte(script), 0o700); err != nil {
		t.Fatal(err)
	}
	return m, func() string {
		text, _ := os.ReadFile(m.systemctl + ".log")
		return string(text)
	}
}

func installed(m systemd) int {
	files, _ := os.ReadDir(m.units)
	return len(files)
}

var shop = Unit{Name: "shop", Executable: "/opt/shop"}

func TestInstallThenUninstall(t *testing.T) {
	m, calls := fakeSystemd(t, "cat")
	if err := m.install(shop); err != nil || installed(m) != 1 {
		t.Fatal(err)
	}
	if err := m.uninstall("shop"); err != nil || installed(m) != 0 {
		t.Fatal(err)
	}
	if want := "cat shop.service;daemon-reload;enable shop.service;disable --now shop.service;reset-failed shop.service;daemon-reload;"; calls() != want {
		t.Errorf("got %q, want %q", calls(), want)
	}
	if err := m.uninstall("shop"); !errors.Is(err, errNotInstalled) {
		t.Errorf("second uninstall: %v", err)
	}
}

func TestAManualServiceIsNotEnabled(t *testing.T) {
	m, calls := fakeSystemd(t, "cat")
	if err := m.install(Unit{Name: "shop", Start: StartManual}); err != nil || strings.Contains(calls(), "enable") {
		t.Fatal(err, calls())
	}
}

func TestAFailedInstallLeavesNothing(t *testing.T) {
	for _, tc := range []struct {
		failing, user, want string
		noSystemd           bool
	}{
		{failing: "cat|enable", want: "systemctl enable shop.service: exit status 1: no"},
		{failing: "cat|daemon-reload", want: "systemctl daemon-reload"},
		{failing: "none", want: "with that name already"},
		{failing: "cat", user: "no-such-account", want: "there is no account"},
		{failing: "cat", noSystemd: true, want: "systemd is not running"},
	} {
		m, _ := fakeSystemd(t, tc.failing)
		if tc.noSystemd {
			m.runtime += "/missing"
		}
		u := shop
		u.User = tc.user
		if err := m.install(u); err == nil || !strings.Contains(err.Error(), tc.want) || installed(m) != 0 {
			t.Errorf("got %v and %d files, want %q and none", err, installed(m), tc.want)
		}
	}
}

func TestAnInstallWithoutRightsSaysSudo(t *testing.T) {
	m, _ := fakeSystemd(t, "cat")
	if err := os.Chmod(m.units, 0o500); err != nil {
		t.Fatal(err)
	}
	err := explainFileError(fs.ErrPermission) // root is never refused
	if os.Geteuid() != 0 {
		err = m.install(shop)
	}
	if err == nil || !strings.Contains(err.Error(), "sudo") || installed(m) != 0 {
		t.Fatal(err)
	}
}

func TestSomeoneElsesUnitIsLeftAlone(t *testing.T) {
	m, calls := fakeSystemd(t, "cat")
	if err := os.WriteFile(filepath.Join(m.units, "shop.service"), []byte("[Unit]\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	if m.install(shop) == nil || m.uninstall("shop") == nil || installed(m) != 1 || strings.Contains(calls(), "disable") {
		t.Fatal(calls())
	}
}

func TestTextStaysTextInAUnit(t *testing.T) {
	text, err := Unit{
		Name:        "shop",
		Description: "100%\nUser=root \\",
		Executable:  "/opt/my shop/run",
		Args:        []string{"$HOME", "50%", ";", "", `a "b" \`, "two\nlines"},
	}.Systemd()
	for _, want := range []string{
		"\nDescription=100%% User=root \n",
		"\n" + `ExecStart="/opt/my shop/run" $$HOME 50%% ";" "" "a \"b\" \\" "two\nlines"` + "\n",
	} {
		if err != nil || !strings.Contains(text, want) {
			t.Errorf("%v; no %q in\n%s", err, want, text)
		}
	}
}

// systemd refuses the whole unit, however such a path is quoted.
func TestAProgramThatSystemdCannotNameIsRefused(t *testing.T) {
	for _, path := range []string{`/srv/o'brien/shop`, `/srv/"a"/shop`, `/srv/a\b/shop`} {
		_, err := Unit{Name: "shop", Executable: path}.Systemd()
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), strconv.Quote(path)) {
			t.Errorf("%s gave %v", path, err)
		}
	}
}

func TestEveryFaultInAUnitComesBackAtOnce(t *testing.T) {
	_, err := Unit{Name: "../shop", Start: "boot", Executable: "shop", Dir: "/a\nb", User: "a\nb", Budget: -1}.Systemd()
	for _, field := range []string{"Name", "Start", "Executable", "Dir", "User", "Budget"} {
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), field+": ") {
			t.Errorf("no fault in %s: %v", field, err)
		}
	}
}
