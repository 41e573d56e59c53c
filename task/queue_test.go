package task

import (
	"fmt"
	"testing"
)

// drain takes batches of up to limit from the lines that are not held.
func drain(q *queue[int], limit int, held *lane) (batches [][]int) {
	for {
		batch := q.take(nil, func(l *line[int]) int {
			if l.lane == held {
				return 0
			}
			return l.batch(limit)
		})
		if batch == nil {
			return batches
		}
		batches = append(batches, valuesOf(batch))
	}
}

func TestQueueKeepsOrderAndGivesSinglesABatchOfTheirOwn(t *testing.T) {
	var q queue[int]
	only := new(lane)
	for n := 1; n <= 9; n++ {
		j := numbered(n)
		j.lane, j.single = only, n == 6
		q.push(j)
	}
	removed := q.remove(q.lines[0], 1, func(j *job[int]) bool { return j.Item.Value <= 2 })
	if len(removed) != 1 || q.bytes != 80 {
		t.Errorf("removed %v, leaving %d bytes", valuesOf(removed), q.bytes)
	}
	if got := fmt.Sprint(drain(&q, 3, nil), q.len(), q.bytes); got != "[[1 3 4] [5] [6] [7 8 9]] 0 0" {
		t.Errorf("batches, items, bytes = %s", got)
	}
}

func TestLinesTakeTurnsAndNeverShareABatch(t *testing.T) {
	var q queue[int]
	var lanes [5]lane
	for _, n := range []int{11, 12, 13, 14, 15, 21, 41, 31, 32, 33} {
		j := numbered(n)
		j.lane = &lanes[n/10]
		q.push(j)
	}
	if got := fmt.Sprint(drain(&q, 2, &lanes[4]), q.len()); got != "[[11 12] [21] [31 32] [13 14] [33] [15]] 1" {
		t.Errorf("batches, items left = %s", got)
	}
}
