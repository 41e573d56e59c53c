package destination

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"unicode/utf8"

	"golang.org/x/sync/errgroup"

	"github.com/lastcall/lastcall/task"
)

// maxPublishes bounds the messages of one batch that await their acks.
const maxPublishes = 256

// HandleBatch delivers items in one request, or as one message each. When a
// request is rejected, the task tries its items singly before any dies.
func (d *Destination[T]) HandleBatch(ctx context.Context, items []task.Item[T]) error {
	if d.cfg.Publish != nil {
		return d.sendEach(ctx, items)
	}
	parts := make([]*delivery, len(items))
	for i, item := range items {
		var err error
		if parts[i], err = d.prepare(item); err != nil {
			return task.Permanent(err)
		}
	}
	return d.send(ctx, joinBatch(parts), items...)
}

// sendEach keeps a message to an item, since JetStream drops repeats by message.
func (d *Destination[T]) sendEach(ctx context.Context, items []task.Item[T]) error {
	errs := make([]error, len(items))
	var group errgroup.Group
	group.SetLimit(maxPublishes)
	for i, item := range items {
		group.Go(func() error {
			errs[i] = d.Handle(ctx, item)
			return errs[i]
		})
	}
	if group.Wait() == nil {
		return nil
	}
	return task.BatchError(maps.Collect(slices.All(errs)))
}

func joinBatch(parts []*delivery) *delivery {
	out := &delivery{batch: true, contentType: jsonType, body: []byte{'['}}
	id := sha256.New()
	for i, part := range parts {
		if i > 0 {
			out.body = append(out.body, ',')
		}
		quoted, _ := json.Marshal(part.id)
		out.body = fmt.Appendf(out.body, `{"id":%s,"attempt":%d,"row":%s}`, quoted, part.attempt, asJSON(part))
		out.attempt = max(out.attempt, part.attempt)
		id.Write(quoted)
	}
	out.body = append(out.body, ']')
	out.id = fmt.Sprintf("batch_%x", id.Sum(nil)[:16])
	return out
}

// asJSON nests a JSON body, and makes a string of any other: binary in base64.
func asJSON(part *delivery) []byte {
	var text []byte
	switch {
	case !part.verbatim || utf8.Valid(part.body) && json.Valid(part.body):
		text = bytes.TrimSpace(part.body)
	case part.body != nil && utf8.Valid(part.body):
		text, _ = json.Marshal(string(part.body))
	default:
		text, _ = json.Marshal(part.body)
	}
	return text
}
