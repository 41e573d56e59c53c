package task_test

import (
	"context"
	"fmt"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall/task"
)

// batches is a handler that takes a set time, and keeps the sizes of its batches.
type batches struct {
	takes time.Duration

	mu    sync.Mutex
	sizes []int
}

func (b *batches) handle(_ context.Context, items []task.Item[int]) error {
	b.mu.Lock()
	b.sizes = append(b.sizes, len(items))
	b.mu.Unlock()
	time.Sleep(b.takes)
	return nil
}

func (b *batches) seen() []int {
	b.mu.Lock()
	defer b.mu.Unlock()
	return slices.Clone(b.sizes)
}

func TestWithABacklogBatchesAreFull(t *testing.T) {
	for name, c := range map[string]struct {
		source  *depot
		workers int
		takes   time.Duration
		rate    float64
		want    int
	}{
		"a slow receiver":            {&depot{}, 8, 2 * second, 0, 200},
		"one worker":                 {&depot{}, 1, 300 * time.Millisecond, 0, 200},
		"a rate":                     {&depot{}, 4, second, 700, 200},
		"a source with small claims": {&depot{maxClaim: 130}, 8, 2 * second, 0, 200},
		"items that reach 8 MiB":     {&depot{size: 64 << 10}, 4, 2 * second, 0, 128},
		"partitions":                 {&depot{partitioned: true}, 8, 900 * time.Millisecond, 0, 200},
	} {
		fakeTime(t, name, func(t *testing.T) {
			c.source.add(0, 20_000)
			b := &batches{takes: c.takes}
			start(t, task.Config[int]{Source: c.source, Workers: c.workers, BatchSize: 200, Rate: c.rate, HandleBatch: b.handle}).at(20 * second)
			if sizes := b.seen(); len(sizes) < 35 || slices.Min(sizes) != c.want {
				t.Errorf("sizes: %v", sizes)
			}
		})
	}
}

func TestBatchWait(t *testing.T) {
	for _, partitioned := range []bool{false, true} {
		fakeTime(t, fmt.Sprint("a batch waits until it is full or the time is up; partitioned ", partitioned), func(t *testing.T) {
			source, b := &depot{partitioned: partitioned}, new(batches)
			r := start(t, task.Config[int]{Source: source, Workers: 2, BatchSize: 10, BatchWait: 5 * second, HandleBatch: b.handle})
			for range 13 {
				source.add(0, 1)
				time.Sleep(200 * time.Millisecond)
			}
			r.at(6900 * time.Millisecond)
			early := b.seen()
			if stats := r.at(7200 * time.Millisecond); fmt.Sprint(early, b.seen()) != "[10] [10 3]" || stats.HandedBack != 0 {
				t.Errorf("%v, then %v; %+v", early, b.seen(), stats)
			}
		})
	}
	fakeTime(t, "by default the end of a backlog does not wait", func(t *testing.T) {
		b := new(batches)
		start(t, task.Config[int]{Source: depotOf(350), Workers: 4, HandleBatch: b.handle}).at(10 * time.Millisecond)
		if got := fmt.Sprint(slices.Sorted(slices.Values(b.seen()))); got != "[50 100 100 100]" {
			t.Error(got)
		}
	})
	fakeTime(t, "a source that blocks when it is empty holds the last batch for a second at most", func(t *testing.T) {
		s, b := newShelf(150), new(batches)
		blocking := altered{s, func(ctx context.Context, d task.Demand) (task.Claimed[int], error) {
			if s.count("") == 0 {
				<-ctx.Done()
			}
			return s.Claim(ctx, d)
		}}
		if stats := start(t, task.Config[int]{Source: blocking, Workers: 4, HandleBatch: b.handle}).at(1100 * time.Millisecond); stats.Done != 150 {
			t.Errorf("%+v", stats)
		}
	})
}
