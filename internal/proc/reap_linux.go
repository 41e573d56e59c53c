package proc

import (
	"context"
	"os"
	"os/signal"
	"strconv"
	"strings"
	"syscall"
	"time"
)

// reapDelay is how long an ended process is left for its owner to collect.
const reapDelay = 500 * time.Millisecond

// Reap collects the orphans that the kernel hands to PID 1, until ctx ends. In
// any other process it returns at once.
//
// It never waits for "any child", which would steal exit statuses from os/exec.
// It takes a zombie only if it is not one of Start's, has been left for
// reapDelay, and no os.Process refers to it.
func Reap(ctx context.Context) {
	if os.Getpid() != 1 {
		return
	}
	ended := make(chan os.Signal, 1)
	signal.Notify(ended, syscall.SIGCHLD)
	defer signal.Stop(ended)

	var seen map[identity]bool
	for {
		if seen = reapSeen(seen); len(seen) == 0 {
			select {
			case <-ended:
			case <-ctx.Done():
				return
			}
		}
		select {
		case <-time.After(reapDelay):
		case <-ctx.Done():
			return
		}
	}
}

// reapSeen collects the ownerless zombies among seen and returns the others.
func reapSeen(seen map[identity]bool) map[identity]bool {
	var held map[int]bool
	if len(seen) > 0 {
		held = heldProcesses()
	}
	left := map[identity]bool{}
	for _, e := range processTable() {
		switch {
		case !e.zombie || e.parent != 1 || theGuard.has(e.pid):
		case seen[e.identity] && !held[e.pid]:
			_, _ = syscall.Wait4(e.pid, nil, syscall.WNOHANG, nil)
		default:
			left[e.identity] = true
		}
	}
	return left
}

// heldProcesses returns the ids for which this process holds a pidfd. Since
// Linux 5.4 package os holds one for each child until it is waited for.
func heldProcesses() map[int]bool {
	held := map[int]bool{}
	fds, _ := os.ReadDir("/proc/self/fdinfo")
	for _, fd := range fds {
		info, _ := os.ReadFile("/proc/self/fdinfo/" + fd.Name())
		_, rest, _ := strings.Cut(string(info), "\nPid:\t")
		number, _, _ := strings.Cut(rest, "\n")
		if pid, err := strconv.Atoi(number); err == nil {
			held[pid] = true
		}
	}
	return held
}

func (g *guard) has(pgid int) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.groups[pgid]
}
