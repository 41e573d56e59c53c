//go:build linux

package platforms

import (
	"fmt"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

const hangupLogged = "SIGHUP received"

// startOnTerminal gives cmd a session and a terminal of its own. hangUp closes the terminal, as a lost ssh connection does.
func startOnTerminal(t *testing.T, cmd *exec.Cmd) (p *process.Process, hangUp func()) {
	t.Helper()
	master, err := os.OpenFile("/dev/ptmx", os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { master.Close() })
	number, err := unix.IoctlGetUint32(int(master.Fd()), unix.TIOCGPTN)
	if err != nil || unix.IoctlSetPointerInt(int(master.Fd()), unix.TIOCSPTLCK, 0) != nil {
		t.Fatal("cannot unlock the terminal", err)
	}
	terminal, err := os.OpenFile(fmt.Sprint("/dev/pts/", number), os.O_RDWR|syscall.O_NOCTTY, 0)
	if err != nil {
		t.Fatal(err)
	}
	defer terminal.Close()
	cmd.Stdin, cmd.SysProcAttr = terminal, &syscall.SysProcAttr{Setsid: true, Setctty: true}
	p = process.Start(t, cmd)
	p.WaitOutput("INFO ready")
	return p, func() { master.Close() }
}

// gated returns the gated role with its start and its hook open, and SIGHUP as env(1) is told to set it.
func gated(t *testing.T, disposition string) (cmd *exec.Cmd, dir string) {
	dir = t.TempDir()
	writeFile(t, dir, "start", "")
	writeFile(t, dir, "hook", "")
	return behind(process.Self(t, "gated", dir), "env", "--"+disposition+"-signal=HUP"), dir
}

func finishWork(t *testing.T, p *process.Process, dir, reason string) {
	t.Helper()
	p.WaitOutput("waiting for work")
	writeFile(t, dir, "work", "")
	p.WantExit(0)
	wantText(t, p.Output(), reason, "waiting for hook")
}

func TestALostTerminalBeginsTheOrdinaryStop(t *testing.T) {
	t.Parallel()
	cmd, dir := gated(t, "default")
	p, hangUp := startOnTerminal(t, cmd)
	p.Signal(syscall.SIGHUP)
	p.WaitOutput(hangupLogged)
	if strings.Contains(p.Output(), "stopping") {
		t.Fatal("it stopped while its terminal was still there")
	}
	hangUp()
	p.WaitOutput("waiting for work")
	p.Signal(syscall.SIGHUP) // a shell passes it on too, and that is no second request
	finishWork(t, p, dir, "SIGHUP: the terminal has gone")
}

func TestSIGHUPWithNoTerminalIsOnlyLogged(t *testing.T) {
	t.Parallel()
	cmd, dir := gated(t, "default")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true}
	p := process.Start(t, cmd)
	p.WaitOutput("INFO ready")
	for n := range 3 {
		p.Signal(syscall.SIGHUP)
		testenv.Eventually(t, "its line in the log", func() bool { return strings.Count(p.Output(), hangupLogged) > n })
	}
	p.Signal(syscall.SIGTERM)
	finishWork(t, p, dir, "reason=SIGTERM")
}

func TestUnderNohupALostTerminalChangesNothing(t *testing.T) {
	t.Parallel()
	cmd, dir := gated(t, "ignore")
	p, hangUp := startOnTerminal(t, cmd)
	hangUp()
	var ignored uint64
	_, mask, _ := strings.Cut(readFile("/proc", fmt.Sprint(p.PID), "status"), "SigIgn:")
	if fmt.Sscanf(mask, "%x", &ignored); ignored&(1<<(syscall.SIGHUP-1)) == 0 {
		t.Error("SIGHUP is no longer ignored, so children would die of it")
	}
	p.Signal(syscall.SIGTERM)
	finishWork(t, p, dir, "reason=SIGTERM")
}
