// Package destination turns a config file's webhook, command or publish key
// into a task's handler.
//
// A format (format.go) makes a delivery of a table's row or a stream's message,
// and a sender, one for each key, sends it.
package destination

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// Config describes one task's destination. Exactly one of Webhook, Command and
// Publish is set.
type Config struct {
	Task string
	// Body names the one value to send, in place of the whole row.
	Body string
	// Batch says that HandleBatch will be used, and not Handle.
	Batch bool

	Webhook *Webhook
	Command *Command
	Publish *Publish
}

// A delivery is an item, or a batch of them, ready to send.
type delivery struct {
	id          string
	attempt     int
	batch       bool // id stands for this grouping alone, so it is no key for deduplication
	body        []byte
	verbatim    bool // body is the user's own bytes
	contentType string
	values      values
}

// values returns an item's named value as text, or nil for NULL.
type values func(name string) ([]byte, error)

// A reply is what a destination answered, if anything.
type reply struct {
	status int
	body   []byte
}

// maxReply is how much of a reply is kept.
const maxReply = 64 << 10

type sender interface {
	// send is safe for concurrent use. Its error is a task handler's.
	send(context.Context, *delivery) (reply, error)
	// render describes what send would do, without secrets or the body.
	render(*delivery) (string, error)
	open(context.Context) error
	close()
}

// A Destination delivers items of type T. Faults in its config are joined
// *lastcall.ConfigError values whose Field is a key's path, like webhook.url.
type Destination[T any] struct {
	cfg    Config
	format format[T]
	sender sender
	uses   []use
}

// A use is a place where the config names one of an item's values.
type use struct{ field, name string }

// A builder gathers what is wrong with a config, and the names it uses.
type builder struct {
	faults []error
	uses   []use
}

func (b *builder) fault(field, format string, args ...any) {
	b.faults = append(b.faults, &lastcall.ConfigError{Field: field, Problem: fmt.Sprintf(format, args...)})
}

func (b *builder) template(field, text string, at place) template {
	t, err := parseTemplate(text, at)
	if err != nil {
		b.fault(field, "%v", err)
		return template{literals: []string{"x"}}
	}
	for _, hole := range t.holes {
		b.uses = append(b.uses, use{field, hole.name})
	}
	return t
}

func newDestination[T any](cfg Config, f format[T]) (*Destination[T], error) {
	var b builder
	d := &Destination[T]{cfg: cfg, format: f}
	switch {
	case cfg.Webhook != nil && cfg.Command == nil && cfg.Publish == nil:
		d.sender = newWebhook(&b, *cfg.Webhook)
		if cfg.Batch && len(b.uses) > 0 {
			b.fault(b.uses[0].field, "{%s} cannot be used with batch, since one request holds many rows: remove one or the other", b.uses[0].name)
		}
	case cfg.Command != nil && cfg.Webhook == nil && cfg.Publish == nil:
		d.sender = newCommand(&b, *cfg.Command, cfg.Task)
	case cfg.Publish != nil && cfg.Webhook == nil && cfg.Command == nil:
		d.sender = newPublisher(&b, *cfg.Publish)
	default:
		b.fault("", "give exactly one of webhook, command and publish")
	}
	if cfg.Body != "" {
		b.uses = append(b.uses, use{"body", cfg.Body})
	}
	if len(b.faults) > 0 {
		return nil, errors.Join(b.faults...)
	}
	d.uses = b.uses
	return d, nil
}

// Check reports placeholders, and a body, that name none of the delivered columns.
func (d *Destination[T]) Check(columns []string) error {
	var b builder
	for _, u := range d.uses {
		if problem := d.format.unknown(u.name, columns); problem != "" {
			b.fault(u.field, "%s", problem)
		}
	}
	if c := d.cfg.Command; c != nil {
		for _, arg := range c.Argv {
			if name, ok := wholePlaceholder(arg); ok && d.format.unknown(name, columns) == "" {
				b.fault("command", "{%s} is not filled in an argument, where a value could pass for an option: read it from the JSON on standard input", name)
			}
		}
	}
	return errors.Join(b.faults...)
}

// Open connects, if the destination keeps a connection. It sends nothing. The
// Field of a fault is a key within the destination's own section, like url.
func (d *Destination[T]) Open(ctx context.Context) error { return d.sender.open(ctx) }

// Close drops the destination's connections.
func (d *Destination[T]) Close() error {
	d.sender.close()
	return nil
}

// Handle delivers one item.
func (d *Destination[T]) Handle(ctx context.Context, item task.Item[T]) error {
	out, err := d.prepare(item)
	if err != nil {
		return task.Permanent(err)
	}
	return d.send(ctx, out, item)
}

func (d *Destination[T]) send(ctx context.Context, out *delivery, items ...task.Item[T]) error {
	answer, err := d.sender.send(ctx, out)
	if err == nil || answer.status != 0 {
		for _, item := range items {
			d.format.answered(item, answer)
		}
	}
	return err
}

func (d *Destination[T]) prepare(item task.Item[T]) (*delivery, error) {
	out := &delivery{id: item.ID, attempt: item.Attempt, values: d.format.values(item.Value)}
	if d.cfg.Body == "" {
		return out, d.format.fill(out, item.Value)
	}
	var err error
	out.body, err = out.values(d.cfg.Body)
	out.contentType, out.verbatim = contentType(out.body), true
	return out, err
}

// Render shows what delivering item would send, with secrets hidden. The result
// is safe to print on a terminal.
func (d *Destination[T]) Render(item task.Item[T]) (string, error) {
	out, err := d.prepare(item)
	if err != nil {
		return "", err
	}
	if d.cfg.Batch && d.cfg.Publish == nil {
		out = joinBatch([]*delivery{out})
	}
	head, err := d.sender.render(out)
	if err != nil {
		return "", err
	}
	return strings.TrimRight(head, "\n") + "\n\n" + excerpt(out.body, 2000), nil
}
