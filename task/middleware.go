package task

import "context"

// Middleware wraps each call of a task's handler, for tracing, metrics and the like. One value can serve tasks of any item type.
//
// It calls next to run the handler, and what it returns counts as the handler's answer; see [OutcomeOf].
// A panic in next comes back as an error. [Config.Timeout] covers the middleware too.
type Middleware func(ctx context.Context, call Call, next func(context.Context) error) error

// Call describes one call of a handler to [Middleware], which must not change it.
type Call struct {
	// Task is the task's name.
	Task string
	// Items has one entry for Handle. For HandleBatch it has the batch's items in order, so a [BatchError] indexes it.
	Items []CallItem
}

// CallItem is an [Item] without its value.
type CallItem struct {
	ID      string
	Key     string
	Attempt int
	// Traceparent is what [Config.Traceparent] returned for the item.
	Traceparent string
}

// through calls last inside all of the chain.
func through(ctx context.Context, chain []Middleware, call Call, last func(context.Context) error) error {
	if len(chain) == 0 {
		return last(ctx)
	}
	next := func(ctx context.Context) error { return through(ctx, chain[1:], call, last) }
	return guard(func() error { return chain[0](ctx, call, next) })
}
