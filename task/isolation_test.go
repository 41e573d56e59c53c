package task

import (
	"testing"
	"time"

	"github.com/lastcall/lastcall/task/internal/gate"
)

// timedTarget is a task whose other work, and then its suspect, end at set times.
type timedTarget struct {
	*bench
	workEnds, suspectEnds time.Duration
	full                  bool
}

func (t timedTarget) holdsNothing() bool   { return t.elapsed() >= t.workEnds }
func (t timedTarget) holdsNoSuspect() bool { return t.elapsed() >= t.suspectEnds }
func (t timedTarget) canStartAtOnce() bool { return !t.full }

func TestIsolation(t *testing.T) {
	const s, never = time.Second, time.Hour
	passable := func(g *gate.Gate) bool {
		giveUp := make(chan struct{})
		close(giveUp)
		entered, _ := g.Enter(giveUp)
		return entered
	}
	for _, c := range []struct {
		name               string
		target             timedTarget
		otherTaskRuns      bool
		claimedAt, endedAt time.Duration // A claimedAt of -1 means that there must be no claim.
	}{
		{"the suspect runs after the task's other work", timedTarget{workEnds: 2 * s, suspectEnds: 9 * s}, false, 2 * s, 9 * s},
		{"endless work does not keep it waiting", timedTarget{workEnds: never, suspectEnds: 20 * s}, true, 10 * s, 20 * s},
		{"an endless suspect does not keep the process waiting", timedTarget{suspectEnds: never}, false, 0, time.Minute},
		{"it is not claimed if it would have to wait", timedTarget{full: true}, false, -1, 0},
	} {
		onBench(t, c.name, func(b *bench) {
			c.target.bench = b
			for _, at := range []time.Duration{c.target.workEnds, c.target.suspectEnds} {
				defer time.AfterFunc(at, b.bells.room.ring).Stop()
			}
			iso := &isolation{gate: new(gate.Gate), target: c.target, times: b.times, changed: b.bells.room}
			if c.otherTaskRuns {
				iso.gate.Enter(nil)
			}
			claimedAt := time.Duration(-1)
			ran := iso.run(func(d Demand) int {
				if claimedAt = b.elapsed(); !d.Alone || d.Max != 1 || passable(iso.gate) {
					b.Errorf("claimed %+v, or with the gate open", d)
				}
				return 1
			})
			if ran != (c.claimedAt >= 0) || claimedAt != c.claimedAt || b.elapsed() != c.endedAt || !passable(iso.gate) {
				b.Errorf("ran %v, claimed at %v, ended at %v, or left the gate shut", ran, claimedAt, b.elapsed())
			}
		})
	}
}
