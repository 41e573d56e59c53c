package task_test

import (
	"context"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/partition"
	"github.com/lastcall/lastcall/task"
)

// depot is a durable source in memory that heeds all of a demand, and can have partitions.
// An item's value is its partition's number times perBin, plus its own number.
type depot struct {
	partitioned bool
	// ignoresRooms makes it give whatever it has.
	ignoresRooms bool
	// maxClaim, if set, bounds each claim. Size is that of each item.
	maxClaim, size int

	mu     sync.Mutex
	rooms  partition.Rooms
	bins   map[int]*bin
	turns  []*bin // The bins that have items, in the order of their turns.
	claims int
}

const perBin = 1_000_000

type bin struct {
	name     string
	untried  []*crate
	returned []*crate // They are in the order in which they fall due.
	added    int
	inTurns  bool
}

type crate struct {
	bin             *bin
	value, attempts int
	due             time.Time
}

func (c *crate) Partition() string { return c.bin.name }

// add appends n items to a partition, and returns the value of the last.
func (d *depot) add(number, n int) (last int) {
	d.mu.Lock()
	defer d.mu.Unlock()
	if d.bins == nil {
		d.bins = map[int]*bin{}
	}
	b := d.bins[number]
	if b == nil {
		b = &bin{name: strconv.Itoa(number)}
		d.bins[number] = b
	}
	for range n {
		b.added++
		b.untried = append(b.untried, &crate{bin: b, value: number*perBin + b.added})
	}
	d.giveTurn(b)
	return number*perBin + b.added
}

func depotOf(n int) *depot {
	d := new(depot)
	d.add(0, n)
	return d
}

func (d *depot) giveTurn(b *bin) {
	if !b.inTurns && len(b.untried)+len(b.returned) > 0 {
		b.inTurns, d.turns = true, append(d.turns, b)
	}
}

func (d *depot) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return d, nil }
func (d *depot) Close(context.Context) error                                       { return nil }

func (d *depot) UsePartitions(rooms partition.Rooms) bool {
	d.rooms = rooms
	return d.partitioned
}

func (d *depot) Claim(_ context.Context, demand task.Demand) (claimed task.Claimed[int], _ error) {
	time.Sleep(2 * time.Millisecond)
	d.mu.Lock()
	defer d.mu.Unlock()
	d.claims++
	if d.maxClaim > 0 {
		demand.Max = min(demand.Max, d.maxClaim)
	}
	if d.size > 0 {
		demand.Max = min(demand.Max, max(demand.Bytes/d.size, 1))
	}
	for left := len(d.turns); left > 0 && len(claimed.Deliveries) < demand.Max; left-- {
		b := d.turns[0]
		d.turns, b.inTurns = d.turns[1:], false
		room := partition.Room{Items: demand.Max, Untried: demand.Untried, Newest: demand.Newest}
		if d.partitioned && !d.ignoresRooms {
			room = d.rooms.Room(b.name)
		}
		for range min(room.Items, demand.Max-len(claimed.Deliveries)) {
			c := b.next(&demand, room)
			if c == nil {
				break
			}
			item := task.Item[int]{Value: c.value, Key: strconv.Itoa(c.value), Attempt: c.attempts + 1}
			claimed.Deliveries = append(claimed.Deliveries, task.Delivery[int]{Item: item, Receipt: c, Size: d.size})
		}
		d.giveTurn(b)
	}
	return claimed, nil
}

// next takes one item out of the bin and off the demand, or returns nil.
func (b *bin) next(demand *task.Demand, room partition.Room) (c *crate) {
	allowance := func(c *crate) *int {
		if c.attempts > 0 {
			return &demand.Retries
		}
		return &demand.Fresh
	}
	now, due := time.Now(), -1
	for i := 0; i < len(b.returned) && due < 0 && !b.returned[i].due.After(now); i++ {
		if *allowance(b.returned[i]) > 0 {
			due = i
		}
	}
	switch last := len(b.untried) - 1; {
	case due >= 0 && (!room.Untried || last < 0):
		c = b.returned[due]
		b.returned = slices.Delete(b.returned, due, due+1)
	case last < 0 || demand.Fresh == 0:
		return nil
	case room.Newest && (room.Untried || demand.Fresh%2 == 0):
		c, b.untried = b.untried[last], b.untried[:last]
	default:
		c, b.untried = b.untried[0], b.untried[1:]
	}
	*allowance(c)--
	return c
}

func (d *depot) Settle(_ context.Context, results []task.Result) error {
	d.mu.Lock()
	defer d.mu.Unlock()
	for _, result := range results {
		c, _ := result.Receipt.(*crate)
		if result.Outcome == task.Retry {
			c.attempts++
		} else if result.Outcome != task.HandedBack {
			continue
		}
		c.due = time.Now().Add(result.Delay)
		at, _ := slices.BinarySearchFunc(c.bin.returned, c.due.Add(1), func(c *crate, t time.Time) int { return c.due.Compare(t) })
		c.bin.returned = slices.Insert(c.bin.returned, at, c)
		d.giveTurn(c.bin)
	}
	return nil
}

// receiver is a handler that keeps the times of its calls.
type receiver struct {
	began time.Time

	mu    sync.Mutex
	calls []time.Duration
}

// answering returns a receiver and its handler, which takes 5 ms and then asks answer.
func answering(answer func(ctx context.Context, value int, at time.Duration) error) (*receiver, func(context.Context, task.Item[int]) error) {
	r := &receiver{began: time.Now()}
	return r, func(ctx context.Context, it task.Item[int]) error {
		r.mu.Lock()
		at := time.Since(r.began)
		r.calls = append(r.calls, at)
		r.mu.Unlock()
		time.Sleep(5 * time.Millisecond)
		return answer(ctx, it.Value, at)
	}
}

func (r *receiver) callsBetween(from, to time.Duration) int {
	r.mu.Lock()
	defer r.mu.Unlock()
	first, _ := slices.BinarySearch(r.calls, from)
	end, _ := slices.BinarySearch(r.calls, to)
	return end - first
}

// whenDone returns how long after the start n items were done. It gives up at limit.
func (r *running) whenDone(n int64, limit time.Duration) time.Duration {
	for r.Stats().Done < n && time.Since(r.began) < limit {
		time.Sleep(50 * time.Millisecond)
	}
	return time.Since(r.began)
}
