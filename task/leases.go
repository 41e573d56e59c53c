package task

import (
	"context"
	"fmt"
)

// leaseWatch ties one worker's calls to the leases of their items.
type leaseWatch[T any] struct {
	leases []context.Context
	ctx    context.Context
	stop   func()
}

// watch returns a child of parent that ends with the lease of any of the jobs. Jobs that follow each other
// mostly share one lease, so the context is kept until the leases change.
func (w *leaseWatch[T]) watch(parent context.Context, jobs []*job[T]) context.Context {
	same := len(w.leases) == 1
	for _, j := range jobs {
		same = same && j.Lease == w.leases[0]
	}
	if same {
		return w.ctx
	}
	w.close()
	ctx, cancel := context.WithCancelCause(parent)
	var stops []func() bool
	for i, j := range jobs {
		lease := j.Lease
		if i > 0 && lease == jobs[i-1].Lease {
			continue
		}
		w.leases = append(w.leases, lease)
		if lease != nil {
			stops = append(stops, context.AfterFunc(lease, func() { cancel(context.Cause(lease)) }))
		}
	}
	w.ctx = ctx
	w.stop = func() {
		for _, stop := range stops {
			stop()
		}
		cancel(nil)
	}
	return ctx
}

// lost returns why one of the leases ended, or nil. It asks the leases themselves, because after
// a freeze of the process their end may not have reached the context yet.
func (w *leaseWatch[T]) lost() error {
	for _, lease := range w.leases {
		switch {
		case lease == nil || lease.Err() == nil:
		case len(w.leases) > 1:
			return fmt.Errorf("for an item of its batch, %w", context.Cause(lease))
		default:
			return context.Cause(lease)
		}
	}
	return nil
}

func (w *leaseWatch[T]) close() {
	if w.stop != nil {
		w.stop()
	}
	w.leases, w.stop = w.leases[:0], nil
}
