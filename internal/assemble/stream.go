package assemble

import (
	"context"
	"fmt"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/destination"
	"github.com/lastcall/lastcall/internal/natsconn"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

// streamWorker stands behind a task that reads JetStream.
type streamWorker struct {
	lateSource[jetstream.Message, *jetstream.Source[jetstream.Message]]

	plan      *Plan
	name, key string
	cfg       config.Task
	dest      *destination.Destination[jetstream.Message] // nil if at fault
	conn      *nats.Conn
}

func (p *Plan) planStream(name string, c config.Task, opts Options) (worker, *task.Task) {
	w := &streamWorker{plan: p, name: name, key: "tasks." + name, cfg: c}
	p.add(w.key+".stream.url", natsconn.Validate(c.Stream.URL))
	w.dest = planDestination(p, name, c, destination.ForMessages)
	cfg := taskConfig[jetstream.Message](name, c, w, opts)
	deliverTo(&cfg, w.dest)
	return w, task.New(cfg)
}

func (w *streamWorker) connect(ctx context.Context, _ purpose) problems {
	if w.source.Load() != nil {
		return nil
	}
	s := w.cfg.Stream
	conn, err := natsconn.Dial(ctx, s.URL)
	if err != nil {
		return place(w.plan.file, w.key+".stream.url", err)
	}
	w.conn = conn
	js, err := natsjs.New(conn)
	if err != nil {
		return place(w.plan.file, w.key+".stream.url", err)
	}
	source := jetstream.New[jetstream.Message](js, jetstream.Config{Stream: s.Name, Consumer: s.Consumer, Subject: s.Subject, Lease: w.cfg.Lease})
	w.source.Store(&source)
	return nil
}

func (w *streamWorker) verify(ctx context.Context, why purpose) (TaskFindings, problems) {
	findings := TaskFindings{Name: w.name, Stream: w.cfg.Stream.Name}
	found := openDestination(ctx, w.plan.file, w.key, w.dest, nil)
	if len(w.plan.sourceFaults(w.name)) > 0 {
		return findings, found
	}
	if more := w.connect(ctx, why); len(more) > 0 {
		return findings, append(found, more...)
	}
	seen, err := (*w.source.Load()).Check(ctx, w.name)
	if found = append(found, placeChecked(w.plan.file, w.key, err)...); len(found) > 0 {
		return findings, found
	}
	findings.Pending, findings.Dead, findings.Advice = seen.Backlog.Pending, seen.Backlog.Dead, seen.Advice
	if seen.Sample != nil && w.dest != nil && why == forChecking {
		if findings.Sample, err = w.dest.Render(*seen.Sample); err != nil {
			findings.Advice = append(findings.Advice, fmt.Sprintf("the next message, %s, would be dead at once: %v", seen.Sample.Key, err))
		}
	}
	return findings, nil
}

func (w *streamWorker) close() error {
	w.source.Store(nil)
	if w.conn != nil {
		w.conn.Close()
	}
	if w.dest != nil {
		return w.dest.Close()
	}
	return nil
}
