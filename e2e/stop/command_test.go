//go:build unix

package stop

import (
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/internal/testenv"
)

// script is a shell script that serves as a task's command. It finds a folder of its own in $1.
type script struct {
	t    *testing.T
	dir  string
	argv []string
}

func newScript(t *testing.T, text string) script {
	dir := t.TempDir()
	return script{t, dir, []string{"sh", "-c", text, "sh", dir}}
}

// words returns what the script has written to one of its files.
func (s script) words(file string) []string {
	text, _ := os.ReadFile(filepath.Join(s.dir, file)) // missing until the first write
	return strings.Fields(string(text))
}

func (s script) waitWords(file string, n int) []string {
	s.t.Helper()
	testenv.Eventually(s.t, strconv.Itoa(n)+" words in "+file, func() bool { return len(s.words(file)) >= n })
	return s.words(file)
}

func (s script) touch(file string) {
	if err := os.WriteFile(filepath.Join(s.dir, file), nil, 0o600); err != nil {
		s.t.Fatal(err)
	}
}

const gatedScript = `echo $$ >>"$1/pids"
until [ -e "$1/go" ]; do sleep 0.1; done
echo "$LASTCALL_ATTEMPT" >>"$1/finished"`

func TestCtrlCToTheProcessGroupLetsCommandsFinish(t *testing.T) {
	t.Parallel()
	o := outbox.New(t, testenv.NewDB(t, testenv.SQLite), nil)
	o.Add(3, "hello")
	s := newScript(t, gatedScript)
	w := o.Start(outbox.Config{Workers: 3, Command: s.argv})
	s.waitWords("pids", 3)
	w.SignalGroup(syscall.SIGINT)
	w.WaitOutput("waiting for")
	s.touch("go")
	w.WantExit(0)
	if finished, pending := len(s.words("finished")), o.Pending(); finished != 3 || pending != 0 {
		t.Errorf("%d commands finished and %d rows are pending, want 3 and 0", finished, pending)
	}
}

// systemd's default KillMode signals every process of the unit, in no promised order.
func TestSIGTERMToParentAndChildrenCountsNoFailure(t *testing.T) {
	t.Parallel()
	for _, first := range []string{"parent", "children"} {
		t.Run(first+" first", func(t *testing.T) {
			t.Parallel()
			o := outbox.New(t, testenv.NewDB(t, testenv.SQLite), nil)
			o.Add(3, "hello")
			s := newScript(t, gatedScript)
			cfg := outbox.Config{Workers: 3, Lease: longLease, Command: s.argv, Task: []string{"attempts: 1"}}
			w := o.Start(cfg)
			children := s.waitWords("pids", 3)
			if first == "parent" {
				w.Signal(syscall.SIGTERM)
			}
			for _, child := range children {
				pid, _ := strconv.Atoi(child)
				if err := syscall.Kill(pid, syscall.SIGTERM); err != nil {
					t.Fatal(err)
				}
			}
			if first == "children" {
				time.Sleep(20 * time.Millisecond)
				w.Signal(syscall.SIGTERM)
			}
			w.WantExit(0)
			if got := outbox.Service(w.Report(), "push").Total; got != (lastcall.Counts{HandedBack: 3}) {
				t.Errorf("the report counts %+v, want three rows handed back", got)
			}

			s.touch("go")
			o.Start(cfg, "--until-empty").WantExit(0)
			if got := strings.Join(s.words("finished"), " "); got != "1 1 1" || o.Pending() != 0 {
				t.Errorf("the rows finished at attempts %q with %d pending, want all at their first", got, o.Pending())
			}
		})
	}
}

func TestNoDescendantOutlivesAKill(t *testing.T) {
	t.Parallel()
	ps := testenv.Program(t, "ps")
	o := outbox.New(t, testenv.NewDB(t, testenv.SQLite), nil)
	o.Add(2, "hello")
	s := newScript(t, `trap '' TERM HUP
if [ -e "$1/killed" ]; then echo again >>"$1/again"; exit; fi
sh -c 'sleep 90 & echo $$ $! >>"$1/pids"; wait' sh "$1" &
echo $$ >>"$1/pids"
wait`)
	cfg := outbox.Config{Workers: 2, Lease: 2 * time.Second, Command: s.argv}
	w := o.Start(cfg)
	descendants := s.waitWords("pids", 6)
	s.touch("killed")
	w.Kill()

	peer := o.Start(cfg)
	s.waitWords("again", 1)
	for _, pid := range descendants {
		// ps prints nothing for a process that is gone, and Z for one that only waits to be reaped.
		state, _ := exec.Command(ps, "-o", "stat=", "-p", pid).Output()
		if state := strings.TrimSpace(string(state)); state != "" && state[0] != 'Z' {
			t.Errorf("process %s is in state %s although its row has been claimed again", pid, state)
		}
	}
	o.WaitPending(0)
	peer.Stop()
}
