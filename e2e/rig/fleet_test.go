//go:build unix

package rig

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/dbserver"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/proxy"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

// fleet keeps one process running in each slot, as a service manager would.
// Only the test's goroutine uses it, apart from the watcher, which reads running.
type fleet struct {
	t       *testing.T
	bank    *bank
	server  *dbserver.Server // nil for SQLite
	configs [processes]string
	watcher *watcher

	links   [processes]*proxy.Proxy // nil for SQLite
	slots   [processes]*worker
	running [processes]atomic.Pointer[process.Process]
	history []*worker // every worker, indexed by its name
	lasting sync.WaitGroup
	exits   map[int]int // the exit codes of stops, counted

	outages []outage
	repairs []repair // in the order in which they are due
}

type worker struct {
	*process.Process
	slot    int
	started time.Time
	link    *proxy.Proxy
	asked   time.Time   // when it got SIGTERM
	struck  atomic.Bool // a lasting fault has it
	freezes []span      // written while struck
}

func (w *worker) ready() bool { return strings.Contains(w.Output(), "msg=ready") }

type span struct{ from, to time.Time }

func (s span) overlaps(other span) bool { return s.from.Before(other.to) && other.from.Before(s.to) }

func newFleet(t *testing.T, b *bank, server *dbserver.Server) *fleet {
	f := &fleet{t: t, bank: b, server: server, exits: map[int]int{}}
	for slot := range processes {
		f.configs[slot] = process.WriteFile(t, "lastcall.yaml", b.config(slot%2 == 1))
		if server != nil {
			f.links[slot] = proxy.New(t, server.Account())
		}
		f.start(slot)
	}
	for _, w := range f.slots {
		w.WaitOutput("ready")
	}
	f.watcher = watch(t, b, &f.running)
	return f
}

func (f *fleet) start(slot int) {
	w, url := &worker{slot: slot, started: time.Now(), link: f.links[slot]}, f.bank.db().URL
	if w.link != nil {
		url = w.link.URL
	} else {
		url += "?_pragma=synchronous(NORMAL)" // as on the private servers, only processes crash here
	}
	cmd := exec.Command(process.Lastcall(f.t), "run", f.configs[slot])
	cmd.Env = append(os.Environ(), "DATABASE_URL="+url, fmt.Sprint("SENDER=", len(f.history)))
	w.Process = process.Start(quiet{f.t}, cmd)
	f.slots[slot], f.history = w, append(f.history, w)
	f.running[slot].Store(w.Process)
}

// quiet keeps a failed run from logging the output of a thousand processes.
type quiet struct{ *testing.T }

func (quiet) Logf(string, ...any) {}

// during keeps other faults off w for a while, and then calls end.
func (f *fleet) during(w *worker, lasts time.Duration, end func()) {
	w.struck.Store(true)
	f.lasting.Go(func() {
		select {
		case <-time.After(lasts):
			end()
		case <-f.t.Context().Done():
		}
		w.struck.Store(false)
	})
}

// tend checks how each worker that has ended did so, and replaces it.
func (f *fleet) tend() {
	for slot, w := range f.slots {
		// The delay keeps a process that cannot start from using up the machine.
		const restartDelay = 500 * time.Millisecond
		if w.Exited() && !w.struck.Load() && (!w.asked.IsZero() || time.Since(w.Ended()) > restartDelay) {
			f.checkExit(w)
			f.start(slot)
		}
	}
}

func (f *fleet) checkExit(w *worker) {
	code, ready := w.Wait(), w.ready()
	life := span{w.started, w.Ended()}
	during := causesDuring(f.outages, life)
	switch {
	case !ready && code == 1 && (f.server != nil || len(during) > 0): // its database was away as it started
	case !ready && code == 2 && slices.Contains(during, task.StallSchema): // its config did not fit the table
	case w.asked.IsZero():
		f.t.Fatalf("a process ended unasked, with exit code %d:\n%s", code, w.Output())
	case code != 0 && code != 3: // 3 if another fault kept it from recording its work
		f.t.Fatalf("a stop ended with exit code %d:\n%s", code, w.Output())
	default:
		f.exits[code]++
		outbox.AtMost(f.t, "a stop", w.Ended().Sub(w.asked), budget)
	}
}

func (f *fleet) tendFor(d time.Duration) {
	for end := time.Now().Add(d); time.Now().Before(end); time.Sleep(10 * time.Millisecond) {
		f.tend()
	}
}

// pick returns the worker in the given slot, or the next that no fault has.
func (f *fleet) pick(slot int) (picked *worker) {
	testenv.Eventually(f.t, "a process to strike", func() bool {
		f.tend()
		for i := range processes {
			picked = f.slots[(slot+i)%processes]
			// Before its first line, a process does not yet catch signals.
			if !picked.struck.Load() && picked.asked.IsZero() && picked.Output() != "" && !picked.Exited() {
				return true
			}
		}
		return false
	})
	return picked
}

// workDown tends the fleet until no more than limit marks are open.
func (f *fleet) workDown(limit int) {
	for left, moved := f.bank.open(), time.Now(); left > limit; {
		f.tendFor(100 * time.Millisecond)
		f.repairUntil(time.Now())
		if now := f.bank.open(); now < left {
			left, moved = now, time.Now()
		} else if time.Since(moved) > testenv.Patience {
			f.logOutputs()
			f.t.Fatalf("%d marks are stuck; dead among them:\n%s", left, f.dead())
		}
	}
}

func (f *fleet) logOutputs() {
	for _, w := range f.slots {
		out := w.Output()
		f.t.Log(out[max(0, len(out)-4000):])
	}
}

// finish lets the faults run out and the fleet work off what is left, and stops it.
func (f *fleet) finish() {
	f.lasting.Wait()
	f.repairAll()
	f.workDown(0)
	f.watcher.finish()
	for _, w := range f.slots {
		if !w.Exited() && w.asked.IsZero() {
			w.WaitOutput("lastcall")
			w.asked = time.Now()
			w.Signal(syscall.SIGTERM)
		}
		f.checkExit(w)
	}
	f.t.Logf("%d processes ran; %d stops lost nothing and %d named work they could not record", len(f.history), f.exits[0], f.exits[3])
}

func (f *fleet) dead() (list string) {
	for name := range marks {
		cmd := exec.Command(process.Lastcall(f.t), "dead", "list", name, "-c", f.configs[0])
		cmd.Env = append(os.Environ(), "DATABASE_URL="+f.bank.db().URL, "SENDER=none")
		out, _ := process.Run(quiet{f.t}, cmd)
		list += out
	}
	return list
}

// frozenAround reports whether d's sender was frozen during it or just before.
func (f *fleet) frozenAround(d receiver.Delivery) bool {
	name, _ := strconv.Atoi(outbox.Sender(d))
	return slices.ContainsFunc(f.history[name].freezes, func(s span) bool {
		return span{s.from, s.to.Add(lease)}.overlaps(span{d.Start, d.End})
	})
}
