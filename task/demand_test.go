package task

import (
	"testing"
	"time"
)

func TestPlanner(t *testing.T) {
	now := time.Unix(1e9, 0)
	// A quick planner has seen calls of 1 ms, so its four workers get through 400 items in the horizon.
	quick := func(retries bool) *planner {
		p := &planner{workers: 4, batchSize: 1}
		for range 1000 {
			p.called(now, time.Millisecond, 1, retries)
		}
		return p
	}
	fresh := func() *planner { return &planner{workers: 4, batchSize: 1} }
	for _, c := range []struct {
		name         string
		planner      *planner
		load         load
		max, retries int
	}{
		{"at first, one for each worker", fresh(), load{}, 4, 3},
		{"nothing while all are busy", fresh(), load{busyWorkers: 4}, 0, 0},
		{"an idle worker is fed though the queue is over half full", fresh(), load{queued: 3}, 1, 1},
		{"the last worker is not for retries", fresh(), load{busyWorkers: 3, retries: 3}, 1, 0},
		{"quick work is claimed ahead, but not retries of unknown pace", quick(false), load{busyWorkers: 4}, 400, 3},
		{"quick retries are claimed ahead", quick(true), load{busyWorkers: 4}, 400, 303},
		{"no top-up before half is gone", quick(false), load{busyWorkers: 4, queued: 201}, 0, 0},
		{"a top-up at half", quick(false), load{busyWorkers: 4, queued: 200}, 200, 3},
		{"nothing beyond the bytes", quick(false), load{queued: 2, queuedBytes: maxQueuedBytes}, 0, 0},
		{"nothing while results pile up", fresh(), load{unrecorded: 5}, 0, 0},
		{"no more than the rate needs", &planner{workers: 50, batchSize: 1}, load{rate: 20}, 3, 3},
		{"a claim is bounded", &planner{workers: 100, batchSize: 100}, load{}, maxClaim, maxClaim},
	} {
		if d, _ := c.planner.demand(now, c.load); d.Max != c.max || d.Retries != c.retries {
			t.Errorf("%s: %+v, want Max %d and Retries %d", c.name, d, c.max, c.retries)
		}
	}
}

func TestALoneWorkerAlternatesRetriesAndFirstAttempts(t *testing.T) {
	p := &planner{workers: 1, batchSize: 1}
	for turn := range 4 {
		d, _ := p.demand(time.Now(), load{})
		if d.Retries != 1-turn%2 {
			t.Fatalf("turn %d: %+v", turn, d)
		}
		p.claimed(d.Retries > 0)
	}
}

func TestSlowFailuresKeepTheNewestItemsInTurnUntilTheyEnd(t *testing.T) {
	p, now := &planner{workers: 1, batchSize: 1}, time.Now()
	newestAfterCall := func(failed bool) bool {
		p.attempted(now, false, failed)
		now = now.Add(2 * newestFor)
		d, _ := p.demand(now, load{})
		return d.Newest
	}
	for range newestAfter {
		newestAfterCall(true)
	}
	for call := range 100 {
		if oldest := call%2 == 1; !newestAfterCall(oldest) {
			t.Fatalf("the newest items lost their turn after %d calls, though the oldest still fail", call+1)
		}
	}
	for range newestAfter - 1 {
		newestAfterCall(false)
	}
	if newestAfterCall(false) {
		t.Error("the newest items keep their turn though nothing fails")
	}
}

func TestFailingFirstAttemptsTurnToTheNewestItemsUntilNoneAreLeft(t *testing.T) {
	p, now := &planner{workers: 4, batchSize: 1}, time.Now()
	newest := func(after time.Duration) bool {
		d, _ := p.demand(now.Add(after), load{})
		return d.Newest
	}
	for range newestAfter {
		if newest(0) {
			t.Fatal("too early")
		}
		p.attempted(now, false, true)
	}
	began := newest(0)
	p.attempted(now, false, false)
	lasts := newest(3 * time.Second)
	p.ranDry()
	if ends := !newest(6 * time.Second); !began || !lasts || !ends {
		t.Errorf("began %v, outlasts a success %v, ends %v", began, lasts, ends)
	}
}
