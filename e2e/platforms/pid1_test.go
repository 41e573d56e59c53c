//go:build linux

package platforms

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/internal/proc"
	"github.com/lastcall/lastcall/internal/testenv"
)

// initRole makes orphans while it has children of its own, of both kinds.
func initRole() {
	app := lastcall.New(lastcall.Config{})
	app.Add(lastcall.OnStart("orphans", func(ctx context.Context) error {
		// This one stays a zombie, for its owner to collect, for as long as the orphans do.
		own := exec.Command("sh", "-c", "exit 42")
		if err := own.Start(); err != nil {
			return err
		}
		out, err := exec.Command("sh", "-c", "for i in 1 2 3 4 5; do sleep 0.2 & echo $!; done").Output()
		if err != nil {
			return err
		}
		for orphan := range strings.FieldsSeq(string(out)) {
			for readFile("/proc", orphan, "stat") != "" && ctx.Err() == nil {
				if exit, err := proc.Run(ctx, exec.Command("sh", "-c", "exit 7"), 0); exit.Code != 7 {
					return fmt.Errorf("a status was stolen: %v, %w", exit, err)
				}
				time.Sleep(10 * time.Millisecond)
			}
		}
		fmt.Printf("pid %d reaped its orphans; its own child: %v\n", os.Getpid(), own.Wait())
		return nil
	}))
	host.Main(app)
}

func TestPID1ReapsOrphansAndLeavesItsOwnChildren(t *testing.T) {
	t.Parallel()
	unshare := []string{testenv.Program(t, "unshare"), "--pid", "--fork", "--mount-proc", "--kill-child"}
	if os.Geteuid() != 0 {
		unshare = append(unshare, "-Ur")
	}
	if out, code := process.Run(t, behind(exec.Command("true"), unshare...)); code != 0 {
		testenv.Missing(t, "cannot make a PID namespace: %s", out)
	}
	p := process.Start(t, behind(process.Self(t, "init"), unshare...))
	p.WaitOutput("INFO ready")
	wantText(t, p.Output(), "pid 1 reaped its orphans; its own child: exit status 42")

	id := strconv.Itoa(p.PID)
	pid, err := strconv.Atoi(strings.TrimSpace(readFile("/proc", id, "task", id, "children")))
	if err != nil {
		t.Fatal(err)
	}
	if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	p.WantExit(0)
}
