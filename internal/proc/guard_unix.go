//go:build unix

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"sync"
	"syscall"
	"time"
)

// guardScript keeps the list of process groups that it is told about on its
// input, and kills them when the input ends. The kernel ends it when this
// process dies, whatever the cause.
//
// It is a shell script because a second copy of this executable would run the
// host program's initialisation and cost megabytes.
const guardScript = `trap '' HUP INT QUIT TERM
groups=' '
while read -r op id; do
	case $op$groups in
	+*) groups="$groups$id " ;;
	-*" $id "*) groups="${groups%%" $id "*} ${groups#*" $id "}" ;;
	esac
done
for id in $groups; do kill -s KILL -- "-$id"; done`

// A guard is the one process that kills the children's groups after a kill -9
// of this one, at the cost of two short writes per child. It misses:
//
//   - a descendant that left its group (setsid);
//   - a group started in the instant before it is told;
//   - everything, if it is killed at the same time or there is no /bin/sh.
//
// In the last two cases Linux still kills the direct child.
type guard struct {
	mu      sync.Mutex // guards the fields below
	input   *os.File   // nil while no guard runs
	groups  map[int]bool
	noShell bool
}

var theGuard = guard{groups: map[int]bool{}}

// ensure starts the guard unless it is running.
func (g *guard) ensure() {
	g.mu.Lock()
	defer g.mu.Unlock()
	// When PID 1 dies the kernel kills its whole namespace.
	if g.input != nil || g.noShell || os.Getpid() == 1 {
		return
	}
	r, w, err := os.Pipe()
	if err != nil {
		return
	}
	defer r.Close()
	cmd := exec.Command("/bin/sh", "-c", guardScript, "lastcall-guard")
	cmd.Stdin, cmd.Dir, cmd.Env = r, "/", []string{}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	if err := cmd.Start(); err != nil {
		g.noShell = os.IsNotExist(err)
		_ = w.Close()
		return
	}
	g.input = w
	for pgid := range g.groups {
		g.tell('+', pgid)
	}
	go g.replace(cmd)
}

// replace starts another guard if someone kills this one.
func (g *guard) replace(cmd *exec.Cmd) {
	_ = cmd.Wait()
	g.mu.Lock()
	_ = g.input.Close()
	g.input = nil
	g.mu.Unlock()
	time.Sleep(100 * time.Millisecond) // never spin on a shell that exits at once
	g.mu.Lock()
	needed := len(g.groups) > 0
	g.mu.Unlock()
	if needed {
		g.ensure()
	}
}

func (g *guard) add(pgid int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.groups[pgid] = true
	g.tell('+', pgid)
}

func (g *guard) remove(pgid int) {
	g.mu.Lock()
	defer g.mu.Unlock()
	delete(g.groups, pgid)
	g.tell('-', pgid)
}

func (g *guard) tell(op byte, pgid int) {
	if g.input != nil {
		_, _ = fmt.Fprintf(g.input, "%c %d\n", op, pgid) // its successor is told everything
	}
}
