package task_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/task"
)

// gauge keeps the most calls that ran at once under each name.
type gauge struct {
	mu        sync.Mutex
	now, most map[int]int
}

func (g *gauge) enter(name int) (leave func()) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.now == nil {
		g.now, g.most = map[int]int{}, map[int]int{}
	}
	g.now[name]++
	g.most[name] = max(g.most[name], g.now[name])
	return func() {
		g.mu.Lock()
		defer g.mu.Unlock()
		g.now[name]--
	}
}

// peak returns the most since it was last asked.
func (g *gauge) peak(name int) int {
	g.mu.Lock()
	defer g.mu.Unlock()
	most := g.most[name]
	g.most[name] = g.now[name]
	return most
}

func TestPartitionLimitsNeedPartitions(t *testing.T) {
	for _, source := range []task.Source[int]{newShelf(1), depotOf(1)} {
		err := task.New(task.Config[int]{Name: "t", Source: source, PartitionWorkers: 1, PartitionRate: 1, Handle: sleeper(0)}).Run(t.Context())
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), "PartitionWorkers: ") || !strings.Contains(err.Error(), "PartitionRate: ") {
			t.Errorf("%T: %v", source, err)
		}
	}
}

func TestPartitionLimitsHoldWhateverTheSourceGives(t *testing.T) {
	for _, ignoresRooms := range []bool{false, true} {
		filled := func() *depot {
			source := &depot{partitioned: true, ignoresRooms: ignoresRooms}
			source.add(1, 500)
			source.add(2, 500)
			return source
		}
		for workers, want := range map[int]int{0: 4, 2: 2} {
			fakeTime(t, fmt.Sprint("workers ", workers, ", ignoring rooms ", ignoresRooms), func(t *testing.T) {
				var g gauge
				r := start(t, task.Config[int]{Source: filled(), Workers: 9, PartitionWorkers: workers, Handle: func(_ context.Context, it task.Item[int]) error {
					defer g.enter(it.Value / perBin)()
					time.Sleep(20 * time.Millisecond)
					return nil
				}})
				took, ideal := r.whenDone(1000, time.Hour), 10*second/time.Duration(want)
				if one, two := g.peak(1), g.peak(2); one != want || two != want || took > ideal*5/4 {
					t.Errorf("%d and %d at once, in %v", one, two, took)
				}
			})
		}
		fakeTime(t, fmt.Sprint("rate, ignoring rooms ", ignoresRooms), func(t *testing.T) {
			_, handle := answering(func(context.Context, int, time.Duration) error { return nil })
			r := start(t, task.Config[int]{Source: filled(), Workers: 8, PartitionRate: 5, PollInterval: minute, Handle: handle})
			if stats := r.at(10 * second); stats.Done < 98 || stats.Done > 100 || !ignoresRooms && (stats.Queued > 4 || stats.HandedBack > 0) {
				t.Errorf("%+v", stats)
			}
		})
	}
}

func TestPartitions(t *testing.T) {
	fakeTime(t, "a slow rate is kept while the partition is idle, and its turn wakes the task", func(t *testing.T) {
		source := &depot{partitioned: true}
		source.add(1, 3)
		r := start(t, task.Config[int]{Source: source, PartitionRate: 1.0 / 100, PollInterval: time.Hour, Handle: sleeper(0)})
		r.wantNoStall(199 * second)
		if before, after := r.Stats(), r.at(201*second); before.Done != 2 || after.Done != 3 {
			t.Errorf("%d done, then %d", before.Done, after.Done)
		}
	})
	fakeTime(t, "a batch holds one partition's items", func(t *testing.T) {
		source := &depot{partitioned: true}
		for number := range 10 {
			source.add(number, 7)
		}
		r := start(t, task.Config[int]{Source: source, Workers: 4, BatchSize: 5, HandleBatch: func(_ context.Context, items []task.Item[int]) error {
			if items[0].Value/perBin != items[len(items)-1].Value/perBin {
				t.Errorf("a batch from %d to %d", items[0].Value, items[len(items)-1].Value)
			}
			return nil
		}})
		if stats := r.at(second); stats.Done != 70 {
			t.Errorf("%+v", stats)
		}
	})
	fakeTime(t, "one that turns to hanging with a large backlog delays another's new item by under a second", func(t *testing.T) {
		source := &depot{partitioned: true}
		source.add(1, 100_000)
		_, handle := answering(func(ctx context.Context, value int, at time.Duration) error {
			return downUntil(map[bool]time.Duration{true: time.Hour}[value/perBin == 1 && at > second/2], nil)(ctx, value, at)
		})
		r := start(t, task.Config[int]{Source: source, Workers: 8, Timeout: 30 * second, OutageGrace: grace, Handle: handle})
		for _, at := range []time.Duration{600 * time.Millisecond, 10 * second, 100 * second} {
			done := r.at(at).Done
			source.add(2, 1)
			if took := r.whenDone(done+1, time.Hour) - at; took > second/2 {
				t.Errorf("at %v it took %v", at, took)
			}
		}
		if queued := r.Stats().Queued; queued > 1 {
			t.Errorf("%d items are still held", queued)
		}
	})
	for name, takes := range map[string]time.Duration{"very slow": 3 * second, "slower than the others": 400 * time.Millisecond} {
		fakeTime(t, "those that are "+name+" get half the workers", func(t *testing.T) {
			source := &depot{partitioned: true}
			source.add(0, 1)
			for number := 1; number <= 6; number++ {
				source.add(number, 500)
			}
			var g gauge
			r := start(t, task.Config[int]{Source: source, Workers: 8, PartitionWorkers: 2, Handle: func(ctx context.Context, it task.Item[int]) error {
				defer g.enter(0)()
				return sleeper(takes*time.Duration(min(it.Value/perBin, 1)))(ctx, it)
			}})
			r.at(15 * second)
			g.peak(0)
			if r.at(40 * second); g.peak(0) != 4 {
				t.Errorf("%d ran at once", g.now[0])
			}
		})
	}
	fakeTime(t, "an ordinary pace is not slow, if all have it", func(t *testing.T) {
		source := &depot{partitioned: true}
		for number := range 6 {
			source.add(number, 500)
		}
		if stats := start(t, task.Config[int]{Source: source, Workers: 8, Handle: sleeper(400 * time.Millisecond)}).at(10 * second); stats.Done < 190 {
			t.Errorf("%+v", stats)
		}
	})
	fakeTime(t, "outages are listed, and are a stall only when all that have work are down", func(t *testing.T) {
		source := &depot{partitioned: true}
		source.add(0, 20)
		for number := 1; number <= 120; number++ {
			source.add(number, 6)
		}
		_, handle := answering(func(ctx context.Context, value int, at time.Duration) error {
			return downUntil(map[bool]time.Duration{true: 4 * minute}[value > perBin], err503)(ctx, value, at)
		})
		r := start(t, task.Config[int]{Source: source, Workers: 8, Attempts: 1, PartitionRate: 0.1, OutageGrace: grace, Handle: handle})
		r.wantNoStall(190 * second)
		if down := r.Stats().Partitions; down.Down != 120 || len(down.Outages) != 100 || down.Outages[0].Error != "503" {
			t.Errorf("%+v", down)
		}
		r.wantStall(210*second, task.StallDestination, "every partition")
		if stats := r.at(6 * minute); stats.Done != 740 || stats.Stall != nil || stats.Partitions.Down != 0 {
			t.Errorf("%+v", stats)
		}
	})
}

// A tenth of a thousand customers are down, hanging, slow or limiting their rate, and have a backlog.
func TestHealthyCustomersStayPromptAmongTroubledOnes(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		const noticed, end = 2 * minute, 150 * second
		source := &depot{partitioned: true}
		for number := range 100 {
			source.add(number, 200)
		}
		var g gauge
		var mu sync.Mutex
		var delays []time.Duration
		added, lastCall := map[int]time.Time{}, map[int]time.Time{}
		r := start(t, task.Config[int]{
			Source: source, Workers: 32, PartitionWorkers: 2, PartitionRate: 5, Timeout: 5 * second, Attempts: 3, OutageGrace: grace,
			Handle: func(ctx context.Context, it task.Item[int]) error {
				customer := it.Value / perBin
				defer g.enter(customer)()
				mu.Lock()
				gap := time.Since(lastCall[customer])
				lastCall[customer] = time.Now()
				if customer >= 100 {
					delays = append(delays, time.Since(added[it.Value]))
				}
				mu.Unlock()
				if gap < 190*time.Millisecond {
					t.Errorf("customer %d was called again after %v", customer, gap)
				}
				switch {
				case customer >= 100:
					return sleeper(10*time.Millisecond)(ctx, it)
				case customer%4 == 0:
					return errRefused
				case customer%4 == 1:
					return sleeper(time.Hour)(ctx, it)
				case customer%4 == 2:
					return sleeper(2*second)(ctx, it)
				case gap < 2*second:
					return task.RateLimited(2*second, nil)
				}
				return nil
			},
		})
		r.at(noticed)
		for n := 0; time.Since(r.began) < end; n++ {
			mu.Lock()
			added[source.add(100+n*7%900, 1)] = time.Now()
			mu.Unlock()
			time.Sleep(20 * time.Millisecond)
		}
		stats := r.at(end + second)
		mu.Lock()
		defer mu.Unlock()
		slices.Sort(delays)
		if p99 := delays[len(delays)*99/100]; len(delays) != len(added) || p99 > second/4 || stats.Dead != 0 || stats.Partitions.Down != 50 {
			t.Errorf("%d of %d delivered, p99 %v, %d dead, %d down", len(delays), len(added), p99, stats.Dead, stats.Partitions.Down)
		}
		for customer := range 1000 {
			if most := g.peak(customer); most > 2 {
				t.Errorf("customer %d had %d calls at once", customer, most)
			}
		}
	})
}
