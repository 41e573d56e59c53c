//go:build unix

package rig

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

const (
	// recovery is how soon after the end of a fault rows must move.
	recovery = 15 * time.Second
	// needsStall is the length from which a pause must have been shown as a stall.
	needsStall = 10 * time.Second
	// longOutage is sure to make such a pause.
	longOutage = 12 * time.Second
	// askAfter is the length from which a pause is kept, and the processes are asked about it.
	askAfter = 3 * time.Second
)

// A watcher finds the pauses in each task's work. It reads the table itself, and so takes no process's word for progress.
type watcher struct {
	t       *testing.T
	bank    *bank
	running *[processes]atomic.Pointer[process.Process]
	stop    func()

	mu    sync.Mutex
	tasks map[string]*progress
}

// progress is what has been seen of one task.
type progress struct {
	done int
	// missed says that the last look failed, so the rows that the next one finds done may be from before an outage.
	missed bool
	// well is the start of the latest look that found more rows done, or none open.
	well    time.Time
	stalled []task.StallCause // what the processes have shown since then
	pauses  []pause
}

// A pause is a time in which a task had open rows, or might have had, and marked none.
type pause struct {
	span
	stalled []task.StallCause
}

// saw takes in a look at the table that began at this time.
func (p *progress) saw(at time.Time, done, open int) {
	if open == 0 || done > p.done && !p.missed {
		p.sawWell(at)
	}
	p.done, p.missed = done, false
}

// sawWell ends the pause that was going on.
func (p *progress) sawWell(at time.Time) {
	if at.Sub(p.well) > askAfter {
		p.pauses = append(p.pauses, pause{span{p.well, at}, p.stalled})
	}
	p.well, p.stalled = at, nil
}

func watch(t *testing.T, b *bank, running *[processes]atomic.Pointer[process.Process]) *watcher {
	w := &watcher{t: t, bank: b, running: running, tasks: map[string]*progress{}}
	for name := range marks {
		w.tasks[name] = &progress{well: time.Now()}
	}
	ctx, cancel := context.WithCancel(t.Context())
	var loops sync.WaitGroup
	every := func(interval time.Duration, look func(context.Context)) {
		loops.Go(func() {
			for ; ctx.Err() == nil; time.Sleep(interval) {
				look(ctx)
			}
		})
	}
	every(200*time.Millisecond, w.readTable)
	every(500*time.Millisecond, w.askAboutPauses)
	w.stop = func() { cancel(); loops.Wait() }
	t.Cleanup(w.stop)
	return w
}

func (w *watcher) readTable(ctx context.Context) {
	for name, mark := range marks {
		var ordered, open int
		began := time.Now()
		query := fmt.Sprintf("SELECT coalesce(max(id), 0), (SELECT count(*) FROM transfers WHERE %s = 0) FROM transfers", mark)
		err := w.bank.db().QueryRowContext(ctx, query).Scan(&ordered, &open)
		w.mu.Lock()
		if p := w.tasks[name]; err != nil {
			p.missed = true // the database is away, so nothing moves
		} else {
			p.saw(began, ordered-open, open)
		}
		w.mu.Unlock()
	}
}

func (w *watcher) askAboutPauses(ctx context.Context) {
	if w.movedSince(time.Now().Add(-askAfter)) {
		return
	}
	stalls := w.stalls(ctx)
	w.mu.Lock()
	defer w.mu.Unlock()
	for name, p := range w.tasks {
		p.stalled = slices.Compact(slices.Sorted(slices.Values(append(p.stalled, stalls[name]...))))
	}
}

var adminURL = regexp.MustCompile(`url=(http://127\.0\.0\.1:\d+/actuator)`)

// stalls returns the causes that the running processes show for each task.
func (w *watcher) stalls(ctx context.Context) map[string][]task.StallCause {
	ctx, cancel := context.WithTimeout(ctx, 3*time.Second) // a status may wait 2 s for a count
	defer cancel()
	var statuses [processes]admin.Status
	var asking sync.WaitGroup
	for slot := range w.running {
		p := w.running[slot].Load()
		if url := adminURL.FindStringSubmatch(p.Output()); url != nil && !p.Exited() {
			asking.Go(func() {
				statuses[slot], _ = (&admin.Client{URL: url[1]}).Status(ctx) // a frozen or dying process shows nothing
			})
		}
	}
	asking.Wait()
	causes := map[string][]task.StallCause{}
	for _, status := range statuses {
		for _, t := range status.Tasks {
			if t.Stall != nil {
				causes[t.Name] = append(causes[t.Name], t.Stall.Cause)
			}
		}
	}
	return causes
}

// movedSince reports whether every task has marked a row, or had none open, since then.
func (w *watcher) movedSince(then time.Time) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	for _, p := range w.tasks {
		if p.well.Before(then) {
			return false
		}
	}
	return true
}

// finish is called once all work is done. It checks that no stall is left showing, and stops watching.
func (w *watcher) finish() {
	done := time.Now()
	testenv.Eventually(w.t, "every stall to clear", func() bool { return w.movedSince(done) && len(w.stalls(w.t.Context())) == 0 })
	outbox.AtMost(w.t, "clearing the stalls", time.Since(done), 5*time.Second)
	w.stop()
}

// audit checks every pause. Only an outage excuses one: after any other fault, some process is free to work.
func (w *watcher) audit(outages []outage) {
	var slowest time.Duration
	stalls := 0
	for name, progress := range w.tasks {
		for _, p := range progress.pauses {
			excusedUntil, after := p.from, "no outage"
			for _, o := range outages {
				if o.overlaps(p.span) {
					excusedUntil, after = o.to, o.name
				}
			}
			length := p.to.Sub(p.from).Round(time.Millisecond)
			what := fmt.Sprintf("%s paused for %v at %s (%s)", name, length, p.from.Format(time.TimeOnly), after)
			outbox.AtMost(w.t, what+": going on", p.to.Sub(excusedUntil), recovery)
			slowest = max(slowest, p.to.Sub(excusedUntil))
			if length <= needsStall {
				continue
			}
			stalls++
			right := causesDuring(outages, p.span)
			if !slices.ContainsFunc(p.stalled, func(c task.StallCause) bool { return slices.Contains(right, c) }) {
				w.t.Errorf("%s: the processes showed the stalls %q, want one of %q", what, p.stalled, right)
			}
		}
	}
	w.t.Logf("%d pauses needed a stall; of those over %v, the slowest to end took %v beyond its cause", stalls, askAfter, slowest.Round(time.Millisecond))
}
