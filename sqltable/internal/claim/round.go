package claim

import (
	"github.com/lastcall/lastcall/sqltable/internal/find"
	"github.com/lastcall/lastcall/task"
)

// round is one call of Claim: what the task asked for, and what it gets.
type round[T any] struct {
	claimed task.Claimed[T]
	// demand shrinks as deliveries are added.
	demand task.Demand
	// maxKeys bounds the rows of one claim.
	maxKeys int
	// shares bounds the rows of each partition. It is nil without partitions.
	shares *find.Shares
}

// room bounds a number of rows by what is left of the demand.
func (r *round[T]) room(n int) int {
	if !r.empty() && r.demand.Bytes <= 0 {
		return 0
	}
	return max(min(n, r.demand.Max, r.maxKeys), 0)
}

func (r *round[T]) empty() bool { return len(r.claimed.Deliveries) == 0 }

func (r *round[T]) add(d task.Delivery[T]) {
	r.claimed.Deliveries = append(r.claimed.Deliveries, d)
	r.demand.Max--
	r.demand.Bytes -= d.Size
}
