package find

import (
	"slices"

	"github.com/lastcall/lastcall/internal/partition"
)

// line is what waits in one partition.
type line[T any] struct {
	partition string
	items     []T
}

// turns gives partitions their turns. Without partitions it has one line, whose name is empty.
type turns[T any] struct {
	lines map[string]*line[T]
	// order has the lines by their next turn.
	order []*line[T]
}

// push adds items to a partition's line. A new line has the last turn.
func (t *turns[T]) push(partition string, items ...T) {
	l := t.lines[partition]
	if l == nil {
		if t.lines == nil {
			t.lines = map[string]*line[T]{}
		}
		l = &line[T]{partition: partition}
		t.lines[partition], t.order = l, append(t.order, l)
	}
	l.items = append(l.items, items...)
}

// waiting returns what waits in a partition.
func (t *turns[T]) waiting(partition string) []T {
	if l := t.lines[partition]; l != nil {
		return l.items
	}
	return nil
}

// replace takes the lines of another. Partitions that are in both keep their place, ahead of the new ones.
func (t *turns[T]) replace(next turns[T]) {
	order := make([]*line[T], 0, len(next.order))
	for _, old := range t.order {
		if l := next.lines[old.partition]; l != nil {
			order = append(order, l)
		}
	}
	for _, l := range next.order {
		if t.lines[l.partition] == nil {
			order = append(order, l)
		}
	}
	t.lines, t.order = next.lines, order
}

// deal goes round the partitions that have room, a batch at a time, until n items are dealt or none is left.
// It reports whether some may be left.
//
// take removes up to room.Items from a line, and returns how many it dealt. A line that deals none is passed over.
func (t *turns[T]) deal(n int, shares *Shares, take func(l *line[T], room partition.Room) int) (more bool) {
	var passed []*line[T]
	for left := n; left > 0 && len(t.order) > 0; {
		l := t.order[0]
		room := shares.room(l.partition)
		room.Items = min(room.Items, room.Batch)
		if left < min(room.Items, len(l.items)) && left < n {
			break // the next claim has room for its whole batch
		}
		t.order = t.order[1:]
		dealt := 0
		if room.Items = min(room.Items, left); room.Items > 0 {
			dealt = take(l, room)
		}
		switch {
		case len(l.items) == 0:
			delete(t.lines, l.partition)
		case dealt == 0:
			passed = append(passed, l)
		default:
			t.order = append(t.order, l)
		}
		if dealt > 0 {
			left -= dealt
			shares.spend(l.partition, dealt)
		}
	}
	more = len(t.order) > 0
	if len(passed) > 0 {
		t.order = slices.Concat(passed, t.order)
	}
	return more
}

// canDeal reports whether the partitions that have room have n items between them.
func (t *turns[T]) canDeal(n int, shares *Shares) bool {
	for i := 0; n > 0 && i < len(t.order); i++ {
		n -= min(len(t.order[i].items), shares.room(t.order[i].partition).Items)
	}
	return n <= 0
}

// pop removes up to n items from the front.
func (l *line[T]) pop(n int) []T {
	n = min(n, len(l.items))
	items := l.items[:n:n]
	l.items = l.items[n:]
	return items
}
