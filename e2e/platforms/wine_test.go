//go:build linux

package platforms

import (
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A wine is a Windows machine of one test's own.
type wine struct {
	prefix          string
	lastcall, probe string
	boot            *process.Process // services inherit its output
}

var forWindows = []string{"GOOS=windows", "GOARCH=amd64", "CGO_ENABLED=0"}

func newWine(t *testing.T) *wine {
	if runtime.GOARCH != "amd64" {
		t.Skip("Wine runs the amd64 binary only on amd64")
	}
	testenv.Program(t, "wine")
	server, gcc := testenv.Program(t, "wineserver", "/usr/lib/wine"), testenv.Program(t, "x86_64-w64-mingw32-gcc")
	w := &wine{
		prefix:   t.TempDir(),
		lastcall: process.Build(t, "cmd/lastcall", forWindows...),
		probe:    process.Build(t, "e2e/platforms/testdata/winprobe", forWindows...),
	}
	// Without -p the server ends a second after each command, and its services with it.
	process.Start(t, w.command(server, "-p")).WantExit(0)
	t.Cleanup(func() {
		_ = w.command(server, "-k").Run() // this prefix's server, and no other
		_ = w.command(server, "-w").Run()
	})
	// Any command boots a new prefix. wineboot --init would start a second service manager.
	w.boot = process.Start(t, w.command("wine", "cmd", "/c", "exit"))
	w.boot.WantExit(0)
	dll := filepath.Join(w.prefix, "drive_c/windows/system32/bcryptprimitives.dll")
	if _, err := os.Stat(dll); err != nil {
		process.Start(t, exec.Command(gcc, "-shared", "-o", dll, "testdata/bcryptprimitives.c", "-ladvapi32")).WantExit(0)
	}
	return w
}

func (w *wine) command(name string, args ...string) *exec.Cmd {
	cmd := exec.Command(name, args...)
	cmd.Env = append(os.Environ(), "WINEPREFIX="+w.prefix, "WINEDEBUG=-all,+eventlog", "DISPLAY=", "LC_ALL=C.UTF-8",
		"WINEDLLOVERRIDES=mscoree,mshtml=;winemenubuilder.exe=d")
	return cmd
}

// run runs a Windows program, checks its exit code and returns its output.
func (w *wine) run(t *testing.T, code int, args ...string) string {
	t.Helper()
	p := process.Start(t, w.command("wine", args...))
	p.WantExit(code)
	return p.Output()
}

// folder makes a folder on drive C, with a space and an accent in its name.
func (w *wine) folder(t *testing.T, name string) string {
	dir := filepath.Join(w.prefix, "drive_c", "Café "+name)
	if err := os.Mkdir(dir, 0o755); err != nil {
		t.Fatal(err)
	}
	return dir
}

// path returns the Windows name of a file.
func (w *wine) path(file string) string {
	drive := "Z:"
	if rest, ok := strings.CutPrefix(file, filepath.Join(w.prefix, "drive_c")); ok {
		drive, file = "C:", rest
	}
	return drive + strings.ReplaceAll(file, "/", `\`)
}
