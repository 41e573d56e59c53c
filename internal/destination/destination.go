// Package destination turns a config file's webhook, command or publish key
// into a task's handler.
//
// A packer (packer.go) makes a delivery of a table's row or a stream's message,
// whose format is in format.go. A sender (sender.go) sends it. There is one
// sender for each kind of destination, and kinds.go lists them.
package destination

import (
	"context"
	"errors"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/task"
)

// maxParallel bounds the requests or messages of one batch that await their answers.
const maxParallel = 256

// A Destination delivers items of type T.
type Destination[T any] struct {
	keys   config.Task
	kind   *kind
	sender sender
	packer packer[T]
	uses   uses
}

// New returns the destination that cfg gives, or nil if sql is all there is. It
// opens no connection. Its faults are joined *lastcall.ConfigError values whose
// Field is a key's path within the task, such as webhook.url.
func New[T any](cfg Config, format Format[T]) (*Destination[T], error) {
	k, err := kindOf(cfg.Keys)
	if k == nil {
		return nil, err
	}
	b := &builder{Config: cfg}
	d := &Destination[T]{keys: cfg.Keys, kind: k, sender: k.build(b)}
	d.uses = b.uses
	d.packer = packer[T]{format: format, body: cfg.Keys.Body, private: namesOf(b.uses.private), credentials: namesOf(b.uses.credentials)}
	d.packer.traceparent, d.packer.unsent = cfg.Keys.Traceparent, namesOf(b.uses.private)
	if cfg.Keys.FetchesTraceparent() {
		d.packer.unsent = append(d.packer.unsent, cfg.Keys.Traceparent)
	}

	if d.sendsArrays() && len(b.uses.placeholders) > 0 {
		first := b.uses.placeholders[0]
		b.faults.Add(first.field, "{%s} cannot be used with batch, since one request holds many rows: remove one or the other", first.name)
	}
	for _, u := range append([]use{{"body", cfg.Keys.Body}}, b.uses.placeholders...) {
		b.faults.AddIf(slices.Contains(d.packer.private, u.name), u.field,
			"%s is the row's URL or signing secret, which is never sent: to send it after all, select it under a second name", u.name)
	}
	if len(b.faults) > 0 {
		return nil, b.faults.Err()
	}
	return d, nil
}

// Key returns the task's key that configures the destination, such as webhook.
func (d *Destination[T]) Key() string { return d.kind.key }

func (d *Destination[T]) sendsArrays() bool { return d.keys.Batch > 0 && d.kind.arrays }

// A Shape describes a table's rows. A stream's messages have the zero Shape.
type Shape struct {
	// Names are the delivered values, and Key the columns of the table's key.
	Names, Key []string
}

// Check reports the names in the config that do not fit items of that shape.
func (d *Destination[T]) Check(shape Shape) error {
	var faults fault.List
	unknown := func(name string) string { return d.packer.format.unknown(name, shape.Names) }
	needed := slices.Concat(d.uses.placeholders, d.uses.private)
	if d.keys.Body != "" {
		needed = append(needed, use{"body", d.keys.Body})
	}
	for _, u := range needed {
		if problem := unknown(u.name); problem != "" && u.name != idName && u.name != attemptName {
			faults.Add(u.field, "%s", problem)
		}
	}
	for _, u := range d.uses.private {
		faults.AddIf(slices.Contains(shape.Key, u.name), u.field, "%s is part of the table's key, which logs and status show: use another key", u.name)
	}
	for _, u := range d.uses.unfilled {
		faults.AddIf(unknown(u.name) == "", u.field,
			"{%s} is not filled in an argument, where a value could pass for an option: read it from the JSON on standard input", u.name)
	}
	return faults.Err()
}

// Open connects, if the destination keeps a connection. It sends nothing. The Field of a
// fault is a key within the destination's own section, like url. Any other error may pass.
func (d *Destination[T]) Open(ctx context.Context) error { return d.sender.Open(ctx) }

// Probe tries, for lastcall check, what a run leaves to its first delivery. It returns
// what works but should be mended. Its error is like Open's.
func (d *Destination[T]) Probe(ctx context.Context) (advice []string, err error) {
	if p, ok := d.sender.(prober); ok {
		return p.Probe(ctx)
	}
	return nil, nil
}

// Close drops the destination's connections. Open may follow.
func (d *Destination[T]) Close(ctx context.Context) error { return d.sender.Close(ctx) }

// Render shows what delivering item would send, with secrets hidden. The result
// is safe to print on a terminal.
func (d *Destination[T]) Render(item task.Item[T]) (string, error) {
	out, err := d.packer.packToShow(item)
	if err != nil {
		return "", err
	}
	if d.sendsArrays() {
		out = joinBatch([]*delivery{out})
	}
	out.traceparent = onwardTrace(context.Background(), out.traceparent)
	return d.sender.Render(out)
}

// Handle delivers one item.
func (d *Destination[T]) Handle(ctx context.Context, item task.Item[T]) error {
	out, err := d.packer.pack(item)
	if err != nil {
		return task.Permanent(err)
	}
	_, err = d.send(ctx, out, item)
	return err
}

// send sends out, and passes the reply on to the items that out was made of.
func (d *Destination[T]) send(ctx context.Context, out *delivery, items ...task.Item[T]) (reply, error) {
	out.traceparent = onwardTrace(ctx, out.traceparent)
	answer, err := d.sender.Send(ctx, out)
	if err == nil || answer.status != 0 {
		body := answer.stored()
		for _, item := range items {
			d.packer.format.answered(item, answer.status, body)
		}
	}
	if d.keys.History > 0 {
		kept := answer.forHistory(out.body)
		for _, item := range items {
			d.packer.format.keepReply(item, kept)
		}
		err = withoutEcho(err, out.body)
	}
	return answer, err
}

// HandleBatch delivers items as one array for each endpoint, or as one message each.
func (d *Destination[T]) HandleBatch(ctx context.Context, items []task.Item[T]) error {
	errs := make([]error, len(items))
	if !d.kind.arrays {
		inParallel(len(items), func(i int) { errs[i] = d.Handle(ctx, items[i]) })
		return batchError(errs)
	}

	parts := make([]*delivery, len(items))
	for i, item := range items {
		var err error
		if parts[i], err = d.packer.pack(item); err != nil {
			// The task tries each item alone before any dies of an error for the whole batch.
			return task.Permanent(err)
		}
	}
	groups := groupBy(parts, d.packer.private)
	if len(groups) == 1 {
		_, err := d.sendArray(ctx, items, parts)
		return err
	}
	// The requests go side by side, so that one endpoint cannot use up the others' time.
	inParallel(len(groups), func(g int) { d.sendGroup(ctx, items, parts, groups[g], errs) })
	return batchError(errs)
}

// sendArray sends parts, which were made of items, in one call. Its error is a
// task.BatchError if the reply tells which of them failed.
func (d *Destination[T]) sendArray(ctx context.Context, items []task.Item[T], parts []*delivery) (reply, error) {
	answer, err := d.send(ctx, joinBatch(parts), items...)
	if err == nil && d.keys.Partial {
		err = readPartial(answer, parts)
	}
	return answer, err
}

// sendGroup sends the items at the given indexes in one call, and puts their outcomes in errs.
// The task takes each of those for the item's own fault. So if the receiver refuses
// the call as a whole, the items go again one by one, to find which of them it means.
func (d *Destination[T]) sendGroup(ctx context.Context, items []task.Item[T], parts []*delivery, group []int, errs []error) {
	answer, err := d.sendArray(ctx, pick(items, group), pick(parts, group))
	failed, itemised := errors.AsType[task.BatchError](err)
	refused := err != nil && answer.status != 0 && !isBusyStatus(answer.status)
	for n, i := range group {
		switch {
		case itemised:
			errs[i] = failed[n]
		case refused && len(group) > 1:
			d.sendGroup(ctx, items, parts, []int{i}, errs)
		default:
			errs[i] = err
		}
	}
}

func inParallel(n int, do func(int)) {
	var group errgroup.Group
	group.SetLimit(maxParallel)
	for i := range n {
		group.Go(func() error {
			do(i)
			return nil
		})
	}
	_ = group.Wait()
}
