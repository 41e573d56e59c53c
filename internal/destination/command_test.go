//go:build unix

package destination

import (
	"context"
	"errors"
	"log/slog"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

// script runs text in a folder of its own, which is the last argument.
func script(t *testing.T, text string) config.Task {
	return config.Task{Command: config.Argv{"sh", "-c", `cd "$0"; ` + text, t.TempDir()}}
}

// pidOf waits for a script to write its process id to the file pid.
func pidOf(t *testing.T, cfg config.Task) (pid int) {
	testenv.Eventually(t, "the command to start", func() bool {
		text, _ := os.ReadFile(filepath.Join(cfg.Command[3], "pid"))
		pid, _ = strconv.Atoi(strings.TrimSpace(string(text)))
		return pid > 0
	})
	return pid
}

func TestCommandGetsTheRowAndAnswersOnStdout(t *testing.T) {
	it := item("d1", "v", "$(false)")
	it.Attempt = 3
	d := build(t, script(t, `read -r row && echo "$LASTCALL_ID $LASTCALL_TASK $LASTCALL_ATTEMPT $row"`))
	if err := d.Handle(t.Context(), it); err != nil || string(it.Value.answer.body) != `d1 mail 3 {"v":"$(false)"}` {
		t.Errorf("got %q, %v", it.Value.answer.body, err)
	}

	cfg := script(t, "wc -c")
	cfg.Body = "v"
	if err := build(t, cfg).Handle(t.Context(), it); err != nil || strings.TrimSpace(string(it.Value.answer.body)) != "8" {
		t.Errorf("a chosen body of 8 bytes arrived as %s, %v", it.Value.answer.body, err)
	}
}

func TestCommandExitDecidesTheOutcome(t *testing.T) {
	t.Parallel()
	for text, want := range map[string]task.Result{
		"exit 0":                           {Outcome: task.Done},
		"head -c 5000000 /dev/zero":        {Outcome: task.Done},
		"echo no such user >&2; exit 65":   {Outcome: task.Dead, Err: errors.New("exit code 65: no such user")},
		"seq 100000 >&2; exit 1 # hunter2": {Outcome: task.Retry, Err: errors.New(`99999\n100000`)},
		"kill -TERM $$":                    {Outcome: task.Retry, Err: errors.New("SIGTERM")}, // with no stop
	} {
		it := item("d", "unread", strings.Repeat("x", 1<<20))
		got := settle(t, build(t, script(t, text)), it)["d"]
		if got.Outcome != want.Outcome || len(it.Value.answer.body) > maxReply {
			t.Errorf("%s gave %+v", text, got)
		}
		if want.Err != nil {
			wantError(t, got.Err, want.Err.Error())
		}
	}
}

func TestACommandKilledJustBeforeTheStopIsHandedBack(t *testing.T) {
	t.Parallel()
	for _, text := range []string{"echo $$ >pid; exec sleep 60", "trap 'exit 143' TERM; echo $$ >pid; sleep 60 & wait"} {
		cfg := script(t, text)
		work, results := newTask(build(t, cfg), item("d"))
		app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
		app.Add(work)
		stopped := make(chan error)
		go func() { stopped <- app.Run(t.Context()) }()

		pid := pidOf(t, cfg)
		if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
			t.Fatal(err)
		}
		testenv.Eventually(t, "the command to be reaped", func() bool { return syscall.Kill(pid, 0) != nil })
		time.Sleep(2 * stopLag)
		app.Stop("SIGTERM")
		<-stopped
		if results["d"].Outcome != task.HandedBack {
			t.Errorf("%s gave %+v", text, results["d"])
		}
	}
}

func TestACancelledCommandIsNotDoneEvenIfItExitsCleanly(t *testing.T) {
	for _, trap := range []string{"'exit 0'", "''"} {
		cfg := script(t, "trap "+trap+" TERM; echo $$ >pid; sleep 60 & wait")
		d := build(t, cfg)
		ctx, cancel := context.WithCancel(t.Context())
		result := make(chan error)
		go func() { result <- d.Handle(ctx, item("d")) }()
		pid := pidOf(t, cfg)
		cancel()
		if err := <-result; !errors.Is(err, context.Canceled) || syscall.Kill(pid, 0) == nil {
			t.Errorf("with trap %s: %v, or the command still runs", trap, err)
		}
	}
}

func TestPlaceholdersAreRefusedInArguments(t *testing.T) {
	for arg, refused := range map[string]bool{"{id}": true, "--user={id}": true, "out/{id}.pdf": true, "echo ${id}": false, "{print}": false} {
		err := build(t, config.Task{Command: config.Argv{"echo", arg}}).Check(Shape{Names: []string{"id"}})
		if (err != nil) != refused {
			t.Errorf("%s gave %v", arg, err)
		}
	}
}

func TestACommandsOutputMayListTheRowsThatFailed(t *testing.T) {
	keys := script(t, `echo '{"failed":[{"id":"b","error":"no such user","dead":true},{"id":"c"}]}'`)
	keys.Batch, keys.Partial = 3, true
	got := settle(t, build(t, keys), item("a"), item("b"), item("c"))
	if wantError(t, got["b"].Err, "no such user"); got["a"].Outcome != task.Done || got["b"].Outcome != task.Dead || got["c"].Outcome != task.Retry {
		t.Errorf("got %+v", got)
	}
}
