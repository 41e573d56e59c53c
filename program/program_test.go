//go:build unix

package program_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/program"
)

// idle is the end of a script that has set its traps: it says so, then waits.
const idle = `; echo $$ >> up; while :; do sleep 0.05; done`

// A run is an app with one program, a shell script in a folder of its own.
type run struct {
	*lastcall.App
	t    *testing.T
	dir  string
	done chan error
}

func sh(script string) []string { return []string{"sh", "-c", script} }

func start(t *testing.T, budget time.Duration, cfg program.Config, wrap ...func(lastcall.Service) lastcall.Service) *run {
	t.Helper()
	r := &run{t: t, dir: t.TempDir(), done: make(chan error, 1)}
	cfg.Name, cfg.Dir, cfg.Log = "shop", r.dir, filepath.Join(r.dir, "logs", "out.log")
	var service lastcall.Service = program.New(cfg)
	for _, w := range wrap {
		service = w(service)
	}
	r.App = lastcall.New(lastcall.Config{Budget: budget, Logger: slog.New(slog.NewTextHandler(t.Output(), nil))})
	r.Add(service)
	finished := make(chan struct{})
	go func() {
		defer close(finished)
		r.done <- r.Run(context.Background())
	}()
	t.Cleanup(func() {
		r.Abort("end of test")
		<-finished
	})
	return r
}

func (r *run) read(name string) string {
	text, _ := os.ReadFile(filepath.Join(r.dir, name))
	return string(text)
}

// up waits until n processes have written their ids, and returns them.
func (r *run) up(n int) []int {
	r.t.Helper()
	testenv.Eventually(r.t, "the program to come up", func() bool { return strings.Count(r.read("up"), "\n") >= n })
	var pids []int
	for field := range strings.FieldsSeq(r.read("up")) {
		pid, _ := strconv.Atoi(field)
		pids = append(pids, pid)
	}
	return pids
}

// want waits for the end, and checks the exit code and the text of the report.
func (r *run) want(code int, texts ...string) {
	r.t.Helper()
	select {
	case <-r.done:
	case <-time.After(testenv.Patience):
		r.t.Fatal("the app did not stop")
	}
	report := r.Report()
	if report.ExitCode != code {
		r.t.Errorf("exit code %d, want %d:\n%v", report.ExitCode, code, report)
	}
	for _, text := range texts {
		if !strings.Contains(report.String(), text) {
			r.t.Errorf("the report lacks %q:\n%v", text, report)
		}
	}
}

func (r *run) wantGone(pids []int) {
	r.t.Helper()
	for _, pid := range pids {
		testenv.Eventually(r.t, fmt.Sprintf("process %d to end", pid), func() bool {
			stat, _ := os.ReadFile(fmt.Sprintf("/proc/%d/stat", pid))
			return syscall.Kill(pid, 0) != nil || strings.Contains(string(stat), ") Z ")
		})
	}
}

func TestItGetsItsFolderEnvironmentAndLog(t *testing.T) {
	t.Parallel()
	r := start(t, 0, program.Config{Command: sh(`echo "$PROFILE"; echo oops >&2; touch here`), Env: map[string]string{"PROFILE": "a $b"}}, lastcall.Job)
	r.want(0)
	if _, err := os.Stat(filepath.Join(r.dir, "here")); err != nil || r.read("logs/out.log") != "a $b\noops\n" {
		t.Errorf("log %q, %v", r.read("logs/out.log"), err)
	}
}

func TestItsLogIsRotated(t *testing.T) {
	t.Parallel()
	const size = 11 << 20
	r := start(t, 0, program.Config{Command: []string{"head", "-c", strconv.Itoa(size), "/dev/zero"}}, lastcall.Job)
	r.want(0)
	files, _ := os.ReadDir(filepath.Join(r.dir, "logs"))
	if len(files) != 2 || len(r.read("logs/"+files[0].Name()))+len(r.read("logs/"+files[1].Name())) != size {
		t.Errorf("logs: %v", files)
	}
}

func TestAFolderIsRefusedAsItsLogAndLeftInPlace(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	err := program.New(program.Config{Command: sh("true"), Log: dir}).Run(t.Context())
	if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), "is a folder") {
		t.Errorf("got %v", err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		t.Errorf("the folder is gone: %v", err)
	}
}

func TestAReadyAddressNeedsAPortThatCanBeDialled(t *testing.T) {
	t.Parallel()
	for address, valid := range map[string]bool{"localhost:8080": true, "[::1]:http": true, "localhost:": false, "localhost:0": false, "localhost:80800": false} {
		if err := (program.Config{Command: sh("true"), Ready: program.Ready{Address: address}}).Validate(); (err == nil) != valid {
			t.Errorf("%s: %v", address, err)
		}
	}
}

func TestWaysToStop(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, traps string
		stop        program.Stop
		code        int
		report      string
	}{
		{name: "SIGTERM by default", traps: "true"},
		{name: "143 after SIGTERM is clean", traps: "trap 'exit 143' TERM"},
		{name: "another code is a failure", traps: "trap 'exit 7' TERM", code: 1, report: "exit code 7"},
		{name: "a chosen signal", traps: "trap 'exit 9' TERM; trap 'exit 0' USR1", stop: program.Stop{Signal: "usr1"}},
		{name: "a command", traps: "trap 'exit 9' TERM; trap 'exit 0' USR2", stop: program.Stop{Command: sh("kill -USR2 $LASTCALL_PID")}},
		{name: "a failed command is not waited for", traps: "true", stop: program.Stop{Command: sh("exit 4")}, report: "stop command failed (exit code 4), so it was sent SIGTERM"},
		{name: "an ignored signal", traps: "trap '' HUP", stop: program.Stop{Signal: "HUP", Timeout: 3 * time.Second}, report: "still running 3s after its SIGHUP"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			r := start(t, time.Hour, program.Config{Command: sh(tc.traps + idle), Stop: tc.stop})
			pids := r.up(1)
			r.Stop("test")
			r.want(tc.code, tc.report)
			r.wantGone(pids)
		})
	}
}

func TestReadinessAndTheStopGoOverHTTP(t *testing.T) {
	t.Parallel()
	var probes, pid atomic.Int64
	mux := http.NewServeMux()
	mux.HandleFunc("GET /health", func(w http.ResponseWriter, _ *http.Request) {
		if probes.Add(1); pid.Load() == 0 {
			w.WriteHeader(http.StatusServiceUnavailable)
		}
	})
	mux.HandleFunc("POST /shutdown", func(http.ResponseWriter, *http.Request) { _ = syscall.Kill(int(pid.Load()), syscall.SIGUSR1) })
	server := httptest.NewServer(mux)
	defer server.Close()

	r := start(t, time.Hour, program.Config{
		Command: sh("trap 'exit 9' TERM; trap 'exit 0' USR1" + idle),
		Ready:   program.Ready{URL: server.URL + "/health"},
		Stop:    program.Stop{URL: server.URL + "/shutdown"},
	})
	pids := r.up(1)
	testenv.Eventually(t, "three probes", func() bool { return probes.Load() > 3 })
	if r.Status().Ready {
		t.Fatal("ready on a 503")
	}
	pid.Store(int64(pids[0]))
	<-r.Started()
	r.Stop("test")
	r.want(0)
}

func TestABrokenStopIsFollowedByASignalAndAKillOnTime(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]program.Stop{
		"the command hangs": {Command: sh("trap '' TERM" + idle)},
		"the URL is closed": {URL: "http://admin:hunter2@" + testenv.FreeAddr(t) + "/hunter2"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			const budget = 6 * time.Second
			r := start(t, budget, program.Config{Command: sh(`sh -c 'trap "" TERM; echo $$ >> up; exec sleep 600' & trap 'echo > termed' TERM` + idle), Stop: stop})
			pids := r.up(2)
			r.Stop("test")
			r.want(3, "killed", fmt.Sprintf("(pid %d) lost", pids[0]), fmt.Sprintf("(pid %d) lost", pids[1]))
			r.wantGone(r.up(2))
			report := r.Report()
			if r.read("termed") == "" || report.Phases[0].Services[0].State == lastcall.StateAbandoned || strings.Contains(report.String(), "hunter2") {
				t.Errorf("SIGTERM seen: %q\n%v", r.read("termed"), report)
			}
		})
	}
}

func TestAChosenSignalGivesTheWholeTreeItsTime(t *testing.T) {
	t.Parallel()
	// The wrapper dies of the signal at once, while the server behind it drains.
	const server = "trap 'sleep 1; echo > drained; exit 0' USR1" + idle
	r := start(t, time.Hour, program.Config{
		Command: []string{"sh", "-c", `sh -c "$0"; true`, server},
		Stop:    program.Stop{Signal: "USR1"},
	})
	pids := r.up(1)
	r.Stop("test")
	r.want(0)
	r.wantGone(pids)
	if r.read("drained") == "" {
		t.Errorf("SIGTERM cut the server's drain short:\n%v", r.Report())
	}
}

func TestLeftoversAreEndedAndNamed(t *testing.T) {
	t.Parallel()
	r := start(t, time.Hour, program.Config{
		Command: sh(`sh -c 'echo $$ >> up; exec sleep 600' & trap 'exit 0' USR1` + idle),
		Stop:    program.Stop{Command: sh("kill -USR1 $LASTCALL_PID")},
	})
	pids := r.up(2)
	r.Stop("test")
	r.want(0, "it left s")
	r.wantGone(pids)
}

func TestAnAbortDoesNotWaitForTheBudget(t *testing.T) {
	t.Parallel()
	r := start(t, time.Hour, program.Config{Command: sh("trap '' TERM" + idle), Stop: program.Stop{Command: sh("true")}})
	pids := r.up(1)
	r.Stop("test")
	r.Abort("test")
	r.want(3, "killed")
	r.wantGone(pids)
}

func TestASignalSentToBothIsNoFailure(t *testing.T) {
	t.Parallel()
	r := start(t, 0, program.Config{Command: sh("true" + idle), Restart: program.Always})
	_ = syscall.Kill(r.up(1)[0], syscall.SIGTERM)
	r.Stop("test")
	r.want(0)
}

func TestExitsAndRestarts(t *testing.T) {
	t.Parallel()
	for _, tc := range []struct {
		name, script string
		restart      program.Restart
		runs         int
		report       string
	}{
		{"never", "exit 4", "", 1, "exit code 4; its output is in"},
		{"on failure, until the limit", "exit 4", program.OnFailure, 6, "after 5 restarts"},
		{"on failure, but not success", "exit 0", program.OnFailure, 1, "returned before the stop"},
		{"a daemon", "sleep 600 &", "", 1, "use its foreground mode"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			t.Parallel()
			r := start(t, 0, program.Config{Command: sh("echo $$ >> up; " + tc.script), Restart: tc.restart})
			r.want(1, tc.report)
			if runs := len(r.up(1)); runs != tc.runs {
				t.Errorf("%d runs, want %d", runs, tc.runs)
			}
		})
	}
	t.Run("always", func(t *testing.T) {
		t.Parallel()
		r := start(t, 0, program.Config{Command: sh("echo $$ >> up"), Restart: program.Always})
		r.up(3)
		r.Stop("test")
		r.want(0)
	})
}

func TestAProgramThatNeverGetsReadyIsStopped(t *testing.T) {
	t.Parallel()
	r := start(t, 0, program.Config{
		Command: sh("true" + idle),
		Restart: program.Always,
		Ready:   program.Ready{Address: testenv.FreeAddr(t), Timeout: 2 * time.Second},
	})
	r.want(1, "not ready after 2s", "connection refused")
	r.wantGone(r.up(1))
}

func TestEveryFaultComesBackAtOnce(t *testing.T) {
	t.Parallel()
	err := program.New(program.Config{
		Command: []string{"no-such-program"},
		Env:     map[string]string{"A=B": ""},
		Restart: "sometimes",
		Ready:   program.Ready{URL: "localhost:80/hunter2", Address: "8080", Timeout: -1},
		Stop:    program.Stop{Command: []string{"./missing"}, Signal: "STOP"},
	}).Run(t.Context())
	for _, field := range []string{"Command", "Env", "Restart", "Ready", "Ready.URL", "Ready.Address", "Ready.Timeout", "Stop", "Stop.Command", "Stop.Signal"} {
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains("\n"+err.Error(), "\n"+field+": ") {
			t.Errorf("no fault in %s: %v", field, err)
		}
	}
	if strings.Contains(err.Error(), "hunter2") {
		t.Errorf("a URL was quoted: %v", err)
	}
}
