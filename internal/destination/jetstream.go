package destination

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/natsconn"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

// publisher sends each delivery as a JetStream message.
type publisher struct {
	url     string
	subject template

	// Set by Open.
	conn    *nats.Conn
	publish func(context.Context, task.Item[*delivery]) error
}

func newJetStream(b *builder) sender {
	cfg := b.Keys.Publish
	p := &publisher{url: cfg.URL, subject: b.template("publish.subject", cfg.Subject, inSubject)}
	b.faults.Check("publish.url", natsconn.Validate(cfg.URL))
	b.takesOnly("NATS", "subject")
	subject := p.subject.fill("x")
	if cfg.Subject == "" {
		b.faults.Add("publish.subject", "missing; name the subject, which may hold {column}")
	} else if strings.ContainsAny(subject, "*>") || strings.ContainsFunc(subject, unicode.IsSpace) || slices.Contains(strings.Split(subject, "."), "") {
		b.faults.Add("publish.subject", "%q is not a subject: write words joined by dots, like orders.{type}, with no space, * or >", cfg.Subject)
	}
	return p
}

func (p *publisher) Open(ctx context.Context) error {
	conn, err := natsconn.Dial(ctx, p.url)
	if errors.Is(err, natsconn.ErrUnreachable) {
		return err
	} else if err != nil {
		return fault.New("url", "%v", err)
	}
	js, err := natsjs.New(conn)
	if err != nil {
		conn.Close()
		return err
	}
	// Other errors are let pass: an account may publish yet not list streams.
	if _, err := js.StreamNameBySubject(ctx, p.pattern()); errors.Is(err, natsjs.ErrStreamNotFound) {
		conn.Close()
		return errors.Join(ErrAbsent, fault.New("subject",
			"no stream stores %[1]s: correct the subject, or run: nats stream add NAME --subjects '%[1]s'", p.pattern()))
	}
	p.conn, p.publish = conn, jetstream.Publish(js, p.message)
	return nil
}

// pattern returns a wildcard that covers every subject the template can give.
func (p *publisher) pattern() string {
	const mark = "*" // no literal holds one
	tokens := strings.Split(p.subject.fill(mark), ".")
	holes := p.subject.holes
	for i, token := range tokens {
		n := strings.Count(token, mark)
		if slices.ContainsFunc(holes[:n], func(h placeholder) bool { return h.parts }) {
			return strings.Join(append(tokens[:i], ">"), ".")
		}
		if n > 0 {
			tokens[i], holes = mark, holes[n:]
		}
	}
	return strings.Join(tokens, ".")
}

func (p *publisher) Close(context.Context) error {
	if p.conn != nil {
		p.conn.Close()
	}
	return nil
}

func (p *publisher) message(item task.Item[*delivery]) (*nats.Msg, error) {
	d := item.Value
	subject, err := p.subject.expand(d.values)
	if err != nil {
		return nil, task.Permanent(err)
	}
	header := nats.Header{"Content-Type": {d.contentType}}
	if d.traceparent != "" {
		header.Set(traceHeader, d.traceparent)
	}
	return &nats.Msg{Subject: subject, Data: d.body, Header: header}, nil
}

func (p *publisher) Send(ctx context.Context, d *delivery) (reply, error) {
	return reply{}, p.publish(ctx, task.Item[*delivery]{Value: d, ID: d.id})
}

func (p *publisher) Render(d *delivery) (string, error) {
	subject, err := p.subject.expand(d.values)
	if err != nil {
		return "", err
	}
	return withBody(fmt.Sprintf("PUB %s\nContent-Type: %s\n%s: %s", subject, d.contentType, natsjs.MsgIDHeader, d.id), d.body), nil
}
