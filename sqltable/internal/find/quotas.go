package find

// quotas bounds the rows that one scan keeps of each partition.
type quotas struct {
	shares *Shares
	// taken counts the rows that each partition was given since the last scan.
	taken map[string]int

	// left is how many more rows each partition that was seen may keep. It is negative once one was refused.
	left map[string]int
	// open counts those of them that have room.
	open    int
	refused bool
}

func newQuotas(shares *Shares, taken map[string]int) *quotas {
	return &quotas{shares: shares, taken: taken, left: map[string]int{}}
}

// admit reports whether another row of a partition may be kept, and counts it.
func (q *quotas) admit(partition string) bool {
	left, seen := q.left[partition]
	if !seen {
		left = q.shares.depth(partition, q.taken[partition])
		if q.shares.room(partition).Items > 0 {
			q.open++
		}
	}
	q.left[partition] = max(left-1, -1)
	q.refused = q.refused || left <= 0
	return left > 0
}

// full reports whether a row of a partition was refused.
func (q *quotas) full(partition string) bool { return q.left[partition] < 0 }
