//go:build linux

package platforms

import (
	"context"
	"fmt"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/host"
)

// gatedRole is an app whose start, work and hook each wait for a file of that name.
func gatedRole() {
	app := lastcall.New(lastcall.Config{Budget: 10 * time.Minute})
	app.Add(lastcall.OnStop("backup", func(ctx context.Context) error { return awaitFile(ctx, "hook") }))
	app.Add(lastcall.OnStart("migrate", func(ctx context.Context) error { return awaitFile(ctx, "start") }))
	app.Add(lastcall.Func("worker", func(ctx context.Context) error {
		work := lastcall.Begin(ctx, "row 1")
		<-ctx.Done()
		if awaitFile(lastcall.Finishing(ctx), "work") != nil {
			work.End(lastcall.Lost)
		}
		work.End(lastcall.Finished)
		return nil
	}))
	host.Main(app)
}

// slowSetupRole builds its app only after the stop was asked for.
func slowSetupRole() {
	os.Exit(host.ExitCode(host.Run(func(ctx context.Context, serve func(*lastcall.App) error) error {
		_ = awaitFile(ctx, "a signal")
		app := lastcall.New(lastcall.Config{})
		app.Add(lastcall.Func("worker", func(context.Context) error { panic("started after the stop") }))
		defer func() { fmt.Println("after serve:", app.Report().Reason) }()
		return serve(app)
	})))
}

func startGated(t *testing.T, open ...string) (p *process.Process, dir string) {
	dir = t.TempDir()
	for _, gate := range open {
		writeFile(t, dir, gate, "")
	}
	p = process.Start(t, process.Self(t, "gated", dir))
	p.WaitOutput("INFO ready")
	return p, dir
}

func TestOneSignalLetsWorkFinish(t *testing.T) {
	t.Parallel()
	for name, sig := range map[string]os.Signal{"SIGTERM": syscall.SIGTERM, "SIGINT": syscall.SIGINT} {
		p, dir := startGated(t, "start", "hook")
		p.Signal(sig)
		p.WaitOutput("waiting for work")
		writeFile(t, dir, "work", "")
		p.WantExit(0)
		wantText(t, p.Output(), "reason="+name, "waiting for hook")
	}
}

// betweenSignals keeps a signal from being taken for the echo of the one before.
const betweenSignals = 50 * time.Millisecond

func TestASecondSignalCancelsWorkButNotHooks(t *testing.T) {
	t.Parallel()
	p, dir := startGated(t, "start")
	p.Signal(syscall.SIGINT)
	p.WaitOutput("waiting for work")
	time.Sleep(betweenSignals)
	p.Signal(syscall.SIGINT)
	p.WaitOutput("waiting for hook")
	writeFile(t, dir, "hook", "")
	p.WantExit(3)
	wantText(t, p.Output(), "second signal", `item="row 1"`, "worker: work was cut off: 1 lost")
}

func TestAThirdSignalExitsAtOnce(t *testing.T) {
	t.Parallel()
	p, _ := startGated(t, "start")
	for _, next := range []string{"waiting for work", "waiting for hook", "third signal"} {
		p.Signal(syscall.SIGTERM)
		p.WaitOutput(next)
		time.Sleep(betweenSignals)
	}
	p.WantExit(3)
}

func TestASignalBeforeThereIsAnAppIsKept(t *testing.T) {
	t.Parallel()
	p := process.Start(t, process.Self(t, "slow-setup", t.TempDir()))
	p.WaitOutput("waiting for a signal")
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
	wantText(t, p.Output(), "after serve: SIGTERM")
}

func TestTheStopSurvivesTheDeathOfItsLogReader(t *testing.T) {
	t.Parallel()
	r, w, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	defer w.Close()
	_ = r.Close()
	dir := t.TempDir()
	for _, gate := range []string{"start", "work", "hook"} {
		writeFile(t, dir, gate, "")
	}
	manager := listenAsSystemd(t)
	cmd := process.Self(t, "gated", dir)
	cmd.Stderr, cmd.Env = w, append(cmd.Env, manager.variable)
	p := process.Start(t, cmd)
	manager.await("READY=1", 1)
	p.Signal(syscall.SIGINT)
	p.WantExit(0)
	wantText(t, p.Output(), "waiting for hook")
}
