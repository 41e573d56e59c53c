package task

import (
	"strconv"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/task/internal/health"
)

func dividedLanes(rate float64) *lanes {
	ls := &lanes{workers: 8, batchSize: 1, monitor: health.Monitor{Grace: time.Hour, MinBackoff: time.Second}}
	ls.divide(0, rate)
	return ls
}

// callOn makes one call in a lane, which ends at now.
func (ls *lanes) callOn(name string, now time.Time, took time.Duration, failures ...health.Failure) *lane {
	l := ls.enter(name)
	c := ls.started(l, now.Add(-took), 1)
	ls.monitor.End(&l.destination, c, now, len(failures) == 0, failures)
	ls.ended(l, now, took)
	return l
}

func TestLanesAreRememberedOnlyWhileThereIsAReason(t *testing.T) {
	now := time.Unix(1e9, 0)
	healthy, limited := dividedLanes(0), dividedLanes(1)
	for n := range maxLanes + 1000 {
		healthy.callOn(strconv.Itoa(n), now, 0)
		limited.callOn(strconv.Itoa(n), now, 0)
	}
	if len(healthy.byName) != 0 || len(limited.byName) != maxLanes {
		t.Errorf("%d healthy lanes are kept, and %d that wait for their rate", len(healthy.byName), len(limited.byName))
	}
	for range maxLanes / lanesPerSweep {
		limited.sweep(now.Add(time.Second))
	}
	if len(limited.byName) != 0 {
		t.Errorf("%d lanes outlived their wait", len(limited.byName))
	}
}

func TestOneHiccupDoesNotMakeALaneSlow(t *testing.T) {
	const hiccup = 300 * time.Millisecond
	ls, now := dividedLanes(0), time.Unix(1e9, 0)
	ls.callOn("quick", now, time.Millisecond)
	ls.callOn("a", now, hiccup)
	if ls.callOn("a", now.Add(time.Millisecond), hiccup).impaired {
		t.Error("two calls that overlapped made it slow")
	}
	if !ls.callOn("a", now.Add(time.Second), hiccup).impaired {
		t.Error("two slow calls in a row did not")
	}
	if ls.callOn("a", now.Add(2*time.Second), time.Millisecond).impaired || ls.impairedQueued != 0 || ls.impairedRunning != 0 {
		t.Errorf("a quick call did not clear it: %+v", ls)
	}
}

func TestThePartitionOfNoValueIsShownAsNull(t *testing.T) {
	ls, now := dividedLanes(0), time.Unix(1e9, 0)
	for n := range 5 {
		ls.callOn(partition.Null, now, 0, health.Failure{Item: strconv.Itoa(n), Attempt: 1, Error: "401"})
	}
	if got := ls.stats(now); got.Down != 1 || got.Outages[0] != (PartitionOutage{"NULL", now, "401"}) {
		t.Errorf("%+v", got)
	}
}

func TestALaneIsSlowWhileItsFirstCallStillHangs(t *testing.T) {
	ls, now := dividedLanes(0), time.Unix(1e9, 0)
	l := ls.enter("a")
	ls.started(l, now, 1)
	if ls.stillRunning(l, now.Add(2*time.Second), 2*time.Second); ls.impairedRunning != 1 {
		t.Errorf("%+v", l)
	}
}

func TestALanesRoomOpensWhenHalfOfItsQueueIsGone(t *testing.T) {
	ls, now := dividedLanes(0), time.Unix(1e9, 0)
	for queued := 1; queued <= 51; queued++ {
		want := map[bool]int{true: 100 - queued}[queued <= 50]
		if room := ls.room(ls.enter("a"), now, 96); room.Items != want {
			t.Fatalf("with %d queued the room is %d, want %d", queued, room.Items, want)
		}
	}
}
