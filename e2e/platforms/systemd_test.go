//go:build linux

package platforms

import (
	"context"
	"fmt"
	"net"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A notifySocket stands where systemd would, and keeps every line it is sent.
type notifySocket struct {
	t        *testing.T
	variable string // NOTIFY_SOCKET=…

	mu    sync.Mutex
	lines []string
}

func listenAsSystemd(t *testing.T) *notifySocket {
	name := "@" + testenv.Name()
	conn, err := net.ListenPacket("unixgram", name)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.Close() })
	s := &notifySocket{t: t, variable: "NOTIFY_SOCKET=" + name}
	go func() {
		for buf := make([]byte, 4096); ; {
			n, _, err := conn.ReadFrom(buf)
			if err != nil {
				return
			}
			s.mu.Lock()
			s.lines = append(s.lines, strings.Split(string(buf[:n]), "\n")...)
			s.mu.Unlock()
		}
	}()
	return s
}

// values returns what followed prefix in each line that has it.
func (s *notifySocket) values(prefix string) []string {
	s.mu.Lock()
	defer s.mu.Unlock()
	var values []string
	for _, line := range s.lines {
		if value, ok := strings.CutPrefix(line, prefix); ok {
			values = append(values, value)
		}
	}
	return values
}

func (s *notifySocket) await(prefix string, n int) {
	s.t.Helper()
	testenv.Eventually(s.t, fmt.Sprintf("%d of %q", n, prefix), func() bool { return len(s.values(prefix)) >= n })
}

func TestSystemdHearsOfEveryStage(t *testing.T) {
	t.Parallel()
	dir, manager := t.TempDir(), listenAsSystemd(t)
	cmd := process.Self(t, "gated", dir)
	cmd.Env = append(cmd.Env, manager.variable, "WATCHDOG_USEC=100000")
	p := process.Start(t, cmd)

	manager.await("STATUS=starting: migrate", 1)
	manager.await("EXTEND_TIMEOUT_USEC=", 2)
	if len(manager.values("READY=")) > 0 {
		t.Fatal("ready before start-up had finished")
	}
	writeFile(t, dir, "start", "")
	manager.await("READY=1", 1)
	manager.await("STATUS=running: worker (1 in flight)", 1)

	p.Signal(syscall.SIGTERM)
	manager.await("STOPPING=1", 1)
	manager.await("STATUS=draining: worker (1 in flight)", 1)
	manager.await("WATCHDOG=1", len(manager.values("WATCHDOG=1"))+3)
	extensions := manager.values("EXTEND_TIMEOUT_USEC=")
	usec, _ := strconv.Atoi(extensions[len(extensions)-1])
	if extra := time.Duration(usec) * time.Microsecond; extra < 9*time.Minute || extra > 10*time.Minute+5*time.Second {
		t.Errorf("asked for %v more, with a budget of 10m", extra)
	}

	writeFile(t, dir, "work", "")
	writeFile(t, dir, "hook", "")
	p.WantExit(0)
	manager.await("STATUS=stopped: nothing lost", 1)
	if all := manager.values(""); len(manager.values("READY=")) != 1 || slices.Index(all, "STOPPING=1") < slices.Index(all, "READY=1") {
		t.Errorf("got %q", all)
	}
}

func TestSystemdHearsOfABadConfigAndNeverOfReadiness(t *testing.T) {
	t.Parallel()
	manager := listenAsSystemd(t)
	cmd := exec.Command(process.Lastcall(t), "run", process.WriteFile(t, "lastcall.yaml", "stop: {budget: soon}\nlog: {level: loud}\n"))
	cmd.Env = append(cmd.Environ(), manager.variable)
	process.Start(t, cmd).WantExit(2)
	manager.await("STATUS=stopped: ", 1)
	wantText(t, manager.values("STATUS=stopped: ")[0], "stop.budget", "log.level")
	if len(manager.values("READY=")) > 0 {
		t.Error("reported ready")
	}
}

// The unit does not restart exit code 2, which is also Go's code for a crash.
func TestUnderSystemdACrashIsNotMistakenForABadConfig(t *testing.T) {
	t.Parallel()
	for name, crash := range map[string]func(p *process.Process, dir string){
		"a panic":      func(_ *process.Process, dir string) { writeFile(t, dir, "panic", "") },
		"the watchdog": func(p *process.Process, _ string) { p.Signal(syscall.SIGABRT) },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			dir, manager := t.TempDir(), listenAsSystemd(t)
			cmd := behind(process.Self(t, "crashing", dir), "sh", "-c", `ulimit -c 0; exec "$@"`, "sh")
			cmd.Env = append(cmd.Env, manager.variable)
			p := process.Start(t, cmd)
			manager.await("READY=1", 1)
			crash(p, dir)
			p.Wait()
			if cmd.ProcessState.Sys().(syscall.WaitStatus).Signal() != syscall.SIGABRT {
				t.Errorf("it ended with %v, want SIGABRT", cmd.ProcessState)
			}
		})
	}
}

func crashingRole() {
	go func() { panic(fmt.Sprint("as asked ", awaitFile(context.Background(), "panic"))) }()
	app := lastcall.New(lastcall.Config{})
	app.Add(lastcall.Func("worker", func(ctx context.Context) error {
		<-ctx.Done()
		return nil
	}))
	host.Main(app)
}

func TestThePrintedUnitPassesVerify(t *testing.T) {
	t.Parallel()
	analyze := testenv.Program(t, "systemd-analyze")
	dir := filepath.Join(t.TempDir(), `café 100% "$shop"`)
	config := writeFile(t, dir, "lastcall.yaml", "stop: {budget: 2m}\nservice: {name: shop, description: 100% Shop}\nadmin: {token: '${SHOP_TOKEN}'}\n")
	var unit strings.Builder
	cmd := exec.Command(process.Lastcall(t), "service", "print", "systemd", "-c", config, "--user", "daemon")
	cmd.Stdout = &unit
	warnings, code := process.Run(t, cmd)
	if code != 0 {
		t.Fatal(warnings)
	}
	wantText(t, warnings, "will not have the variable SHOP_TOKEN")
	wantText(t, unit.String(), "\nTimeoutStopSec=125\n", "\nKillMode=mixed\n", "\nOOMPolicy=continue\n", "\nUser=daemon\n", "\nExecReload=")

	verify := func(text string) (string, int) {
		return process.Run(t, exec.Command(analyze, "verify", "--recursive-errors=no", process.WriteFile(t, "shop.service", text)))
	}
	if out, code := verify(unit.String()); code != 0 || strings.Contains(out, "shop.service") {
		t.Errorf("exit %d: %s\n%s", code, out, &unit)
	}
	if _, code := verify(strings.Replace(unit.String(), "KillMode", "KilMode", 1)); code == 0 {
		t.Error("verify passed a unit with a typo, so it proves nothing")
	}
}

func TestSystemdWaitsForWorkThatComesBeforeTheApp(t *testing.T) {
	t.Parallel()
	manager := listenAsSystemd(t)
	cmd := process.Self(t, "slow-setup", t.TempDir())
	cmd.Env = append(cmd.Env, manager.variable)
	p := process.Start(t, cmd)
	manager.await("STATUS=preparing to start", 1)
	manager.await("EXTEND_TIMEOUT_USEC=", 2)
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
}

// The unit restarts exit code 1, unless systemd itself asked for the stop.
func TestAFailureDuringLastcallStopDoesNotInviteARestart(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		systemd, signal bool
		code            int
	}{
		"under systemd":  {systemd: true, code: 3},
		"systemctl stop": {systemd: true, signal: true, code: 1},
		"elsewhere":      {code: 1},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			config := process.WriteFile(t, "lastcall.yaml",
				fmt.Sprintf("admin: {listen: '%s', shutdown: true}\non_stop: [{name: backup, command: ['false']}]\n", testenv.FreeAddr(t)))
			cmd, manager := exec.Command(process.Lastcall(t), "run", config), listenAsSystemd(t)
			if tc.systemd {
				cmd.Env = append(cmd.Environ(), manager.variable)
			}
			p := process.Start(t, cmd)
			p.WaitOutput("msg=ready")
			if tc.signal {
				p.Signal(syscall.SIGTERM)
			} else if out, code := process.Run(t, exec.Command(process.Lastcall(t), "stop", "-c", config)); code != 1 || !strings.Contains(out, "error: backup") {
				t.Errorf("lastcall stop gave exit code %d and\n%s", code, out)
			}
			p.WantExit(tc.code)
			if tc.systemd {
				manager.await("STATUS=stopped: backup", 1)
			}
		})
	}
}
