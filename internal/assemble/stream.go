package assemble

import (
	"context"
	"fmt"
	"slices"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/internal/destination"
	"github.com/lastcall/lastcall/internal/natsconn"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

// streamPipeline stands behind a task that reads JetStream.
type streamPipeline struct {
	entry  entry
	faults *planFaults
	work   *task.Task
	source lateSource[jetstream.Message, *jetstream.Source[jetstream.Message]]
	dest   *destination.Destination[jetstream.Message] // It is nil if at fault.
	conn   *nats.Conn
}

func planStream(e entry, faults *planFaults) *streamPipeline {
	faults.add(e.key()+".stream.url", natsconn.Validate(e.keys.Stream.URL))
	p := &streamPipeline{entry: e, faults: faults, dest: planDestination(e, faults, destination.Messages)}
	faults.add(e.key()+".traceparent", destination.Messages.CheckName(e.keys.Traceparent, nil))
	cfg := taskConfig(e, &p.source)
	cfg.Traceparent = traceparentOf(e, destination.Messages)
	deliverTo(&cfg, p.dest)
	p.work = task.New(cfg)
	return p
}

func (p *streamPipeline) task() *task.Task { return p.work }

func (p *streamPipeline) connect(ctx context.Context, _ purpose) problems {
	e, stream := p.entry, p.entry.keys.Stream
	conn, err := natsconn.Dial(ctx, stream.URL)
	if err != nil {
		return placeMarked(e.file, e.key()+".stream.url", err)
	}
	p.conn = conn
	js, err := natsjs.New(conn)
	if err != nil {
		return placeMarked(e.file, e.key()+".stream.url", err)
	}
	source := jetstream.New[jetstream.Message](js, jetstream.Config{Stream: stream.Name, Consumer: stream.Consumer, Subject: stream.Subject, Lease: e.keys.Lease})
	p.source.connected.Store(&source)
	return nil
}

func (p *streamPipeline) verify(ctx context.Context, why purpose) (TaskFindings, problems) {
	e := p.entry
	findings := TaskFindings{Name: e.name, Stream: e.keys.Stream.Name}
	advice, found := verifyDestination(ctx, e, p.dest, destination.Shape{}, why)
	if len(p.faults.ofSource(e.name)) > 0 {
		return findings, found
	}
	if more := p.connect(ctx, why); len(more) > 0 {
		return findings, append(found, more...)
	}
	seen, err := (*p.source.connected.Load()).Check(ctx, e.name)
	found = append(found, placeMarked(e.file, e.key(), err)...)
	if len(found) > 0 {
		return findings, found
	}
	findings.Pending, findings.Dead = seen.Backlog.Pending, seen.Backlog.Dead
	findings.Advice = slices.Concat(seen.Advice, advice)
	if seen.Sample != nil && p.dest != nil && why == forChecking {
		if findings.Sample, err = p.dest.Render(*seen.Sample); err != nil {
			findings.Advice = append(findings.Advice, fmt.Sprintf("the next message, %s, would be dead at once: %v", seen.Sample.Key, err))
		}
	}
	return findings, nil
}

func (p *streamPipeline) close(ctx context.Context) error {
	p.source.connected.Store(nil)
	if p.conn != nil {
		p.conn.Close()
	}
	if p.dest == nil {
		return nil
	}
	return p.dest.Close(ctx)
}
