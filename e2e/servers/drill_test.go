package servers

import (
	"context"
	"encoding/json"
	"errors"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/drill"
	"github.com/lastcall/lastcall/internal/testenv"
)

// drillFault returns a short drill of a faulty server, and the file in which
// that records its process id. The test fails if the server outlives it.
func drillFault(t *testing.T, fault string) (opts drill.Options, pidFile string) {
	needSignals(t)
	t.Parallel()
	addr, pidFile := testenv.FreeAddr(t), filepath.Join(t.TempDir(), "pid")
	t.Cleanup(func() {
		text, _ := os.ReadFile(pidFile)
		pid, err := strconv.Atoi(string(text))
		if err != nil {
			t.Fatalf("the server never ran: %v", err)
		}
		testenv.Eventually(t, "the server's process to be gone", func() bool {
			state, _ := exec.Command("ps", "-o", "stat=", "-p", strconv.Itoa(pid)).Output()
			return len(state) == 0 || strings.Contains(string(state), "Z")
		})
	})
	testenv.Program(t, "ps")
	opts = drillOf(process.Self(t, "faulty", addr, fault, pidFile), "http://"+addr+"/work")
	opts.Modes, opts.Rounds, opts.Clients = []drill.Mode{drill.KeepAlive}, 1, 8
	return opts, pidFile
}

func wantFindings(t *testing.T, result *drill.Result, codes ...string) {
	t.Helper()
	for _, code := range codes {
		if !slices.ContainsFunc(result.Findings, func(f drill.Finding) bool { return f.Code == code }) {
			t.Errorf("no finding %s in:\n%v", code, result)
		}
	}
}

func TestDrillExplainsACommandThatNeverServes(t *testing.T) {
	t.Parallel()
	for fault, want := range map[string][]string{
		"exits":         {"ended", "7", "before it answered", `| no such database \x1b[2J`},
		"never-listens": {"did not answer", "refused", "--start-timeout"},
		"never-answers": {"did not answer", "no whole HTTP response"},
	} {
		t.Run(fault, func(t *testing.T) {
			opts, _ := drillFault(t, fault)
			if fault != "exits" {
				opts.StartTimeout = 3 * time.Second
			}
			_, err := drill.Run(t.Context(), opts)
			for _, text := range want {
				if err == nil || !strings.Contains(err.Error(), text) {
					t.Errorf("got %v, want it to say %q", err, text)
				}
			}
		})
	}
}

func TestDrillKillsAServerThatNeverStops(t *testing.T) {
	opts, _ := drillFault(t, "never-stops")
	opts.Rounds, opts.StopTimeout = 5, 300*time.Millisecond
	result := runDrill(t, opts)
	wantFindings(t, result, "never_stopped")
	if result.Passed || len(result.Rounds) != 1 {
		t.Errorf("want a failure after one round:\n%v", result)
	}
}

func TestDrillNamesAMissingSignalHandler(t *testing.T) {
	// Under nohup the server would inherit an ignored SIGHUP. A caught one is reset to its default.
	hangups := make(chan os.Signal, 1)
	signal.Notify(hangups, syscall.SIGHUP)
	defer signal.Stop(hangups)

	opts, _ := drillFault(t, "no-handler")
	opts.Signal = "HUP"
	result := runDrill(t, opts)
	wantFindings(t, result, "ended_by_signal")
	if result.Passed || result.Rounds[0].ExitSignal != "SIGHUP" {
		t.Errorf("want drops, and an end by SIGHUP:\n%v", result)
	}
}

func TestDrillNamesAndKillsWhatAWrapperLeaves(t *testing.T) {
	opts, _ := drillFault(t, "no-handler")
	opts.Command = append([]string{"sh", "-c", `"$@"; true`, "sh"}, opts.Command...)
	wantFindings(t, runDrill(t, opts), "leftovers", "never_stopped")
}

func TestInterruptedDrillKillsTheServer(t *testing.T) {
	opts, pidFile := drillFault(t, "never-stops")
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() {
		_, err := drill.Run(ctx, opts)
		done <- err
	}()
	testenv.Eventually(t, "the server to start", func() bool {
		pid, _ := os.ReadFile(pidFile)
		return len(pid) > 0
	})
	cancel()
	if err := <-done; !errors.Is(err, drill.ErrInterrupted) {
		t.Errorf("got %v, want ErrInterrupted", err)
	}
}

func TestDrillStopsByURLOrCommand(t *testing.T) {
	t.Parallel()
	for name, c := range map[string]struct{ path, command, fault string }{
		"url":            {path: "/stop"},
		"command":        {command: `kill -INT "$LASTCALL_PID"`},
		"wrong url":      {path: "/nope", fault: "status 404"},
		"broken command": {command: "echo no such service; exit 4", fault: "| no such service"},
	} {
		t.Run(name, func(t *testing.T) {
			opts, _ := drillFault(t, "stops-by-url")
			if opts.StopCommand = c.command; c.path != "" {
				opts.StopURL = strings.Replace(opts.URL, "/work", c.path, 1)
			}
			result, err := drill.Run(t.Context(), opts)
			if c.fault == "" && (err != nil || !result.Passed || len(result.Findings) > 0) {
				t.Errorf("got %v, %v; want a clean pass", result, err)
			}
			if c.fault != "" && (err == nil || !strings.Contains(err.Error(), c.fault)) {
				t.Errorf("got %v, want it to say %q", err, c.fault)
			}
		})
	}
}

func TestDrillCommandReportsByExitCodeJSONAndPage(t *testing.T) {
	needSignals(t)
	t.Parallel()
	for role, want := range map[string]int{"lastcall": 0, "faulty": 1} {
		dir := t.TempDir()
		addr, page := testenv.FreeAddr(t), filepath.Join(dir, "my page.html")
		server := process.Self(t, role, addr, "no-handler", filepath.Join(dir, "pid"))
		cmd := exec.Command(process.Lastcall(t), append([]string{
			"drill", "--url", "http://user:secret@" + addr + "/?key=secret", "-H", "X-Key: secret",
			"--rounds", "1", "--clients", "8", "--json", "--html", page, "--",
		}, server.Args...)...)
		var stdout strings.Builder
		cmd.Env, cmd.Stdout = server.Env, &stdout
		p := process.Start(t, cmd)
		p.WantExit(want)

		var result drill.Result
		if err := json.Unmarshal([]byte(stdout.String()), &result); err != nil || len(result.Rounds) != 3 || result.Passed != (want == 0) {
			t.Errorf("%s: error %v in\n%s", role, err, &stdout)
		}
		html, err := os.ReadFile(page)
		if err != nil || strings.Count(string(html), "<svg") != 3 || !strings.Contains(p.Output(), "[3/3]") {
			t.Errorf("%s: want three timelines and progress; got %v and\n%s", role, err, p.Output())
		}
		if strings.Contains(string(html)+stdout.String()+p.Output(), "secret") {
			t.Errorf("%s: a secret was printed", role)
		}
	}
}

func TestDrillCommandRefusesBadUsageAndStartsNothing(t *testing.T) {
	needSignals(t)
	t.Parallel()
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	held, free := "http://"+holder.Addr().String(), "http://"+testenv.FreeAddr(t)
	marker := filepath.Join(t.TempDir(), "ran")
	for _, c := range []struct {
		want string
		args []string
	}{
		{"already in use", []string{"--url", held}},
		{"already in use", []string{"--url", free, "--stop-url", held}},
		{"no-such-server", []string{"--url", free, "no-such-server"}},
		{"--html", []string{"--url", free, "--html", filepath.Join(marker, "page.html")}},
		{"--body-file", []string{"--url", free, "--body-file", marker}},
		{"--url", nil},
	} {
		args := slices.Concat([]string{"drill"}, c.args, []string{"--", "touch", marker})
		if output, code := process.Run(t, exec.Command(process.Lastcall(t), args...)); code != 2 || !strings.Contains(output, c.want) {
			t.Errorf("%v: exit %d, want 2 and %q in:\n%s", c.args, code, c.want, output)
		}
	}
	if _, err := os.Stat(marker); !errors.Is(err, syscall.ENOENT) {
		t.Errorf("the command was run: %v", err)
	}
}
