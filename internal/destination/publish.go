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

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/natsconn"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

// Publish sends each item as a JetStream message.
type Publish struct {
	URL string
	// Subject may hold placeholders.
	Subject string
}

type publisher struct {
	url     string
	subject template

	// Set by open.
	conn    *nats.Conn
	publish func(context.Context, task.Item[*delivery]) error
}

func newPublisher(b *builder, cfg Publish) *publisher {
	p := &publisher{url: cfg.URL, subject: b.template("publish.subject", cfg.Subject, inSubject)}
	if err := natsconn.Validate(cfg.URL); err != nil {
		b.fault("publish.url", "%v", err)
	}
	subject := p.subject.fill("x")
	if strings.ContainsAny(subject, "*>") || strings.ContainsFunc(subject, unicode.IsSpace) || slices.Contains(strings.Split(subject, "."), "") {
		b.fault("publish.subject", "%q is not a subject: write words joined by dots, like orders.{type}, with no space, * or >", cfg.Subject)
	}
	return p
}

func (p *publisher) open(ctx context.Context) error {
	p.close() // tasks are checked a second time once the programs are ready
	conn, err := natsconn.Dial(ctx, p.url)
	if errors.Is(err, natsconn.ErrUnreachable) {
		return err
	} else if err != nil {
		return &lastcall.ConfigError{Field: "url", Problem: err.Error()}
	}
	js, err := natsjs.New(conn)
	if err != nil {
		conn.Close()
		return err
	}
	// Other errors are let pass: an account may publish yet not list streams.
	if _, err := js.StreamNameBySubject(ctx, p.pattern()); errors.Is(err, natsjs.ErrStreamNotFound) {
		conn.Close()
		return &lastcall.ConfigError{Field: "subject", Problem: fmt.Sprintf(
			"no stream stores %[1]s: correct the subject, or run: nats stream add NAME --subjects '%[1]s'", p.pattern())}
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

func (p *publisher) close() {
	if p.conn != nil {
		p.conn.Close()
	}
}

func (p *publisher) message(item task.Item[*delivery]) (*nats.Msg, error) {
	d := item.Value
	subject, err := p.subject.expand(d.values)
	if err != nil {
		return nil, task.Permanent(err)
	}
	return &nats.Msg{Subject: subject, Data: d.body, Header: nats.Header{"Content-Type": {d.contentType}}}, nil
}

func (p *publisher) send(ctx context.Context, d *delivery) (reply, error) {
	return reply{}, p.publish(ctx, task.Item[*delivery]{Value: d, ID: d.id})
}

func (p *publisher) render(d *delivery) (string, error) {
	subject, err := p.subject.expand(d.values)
	return fmt.Sprintf("PUB %s\nContent-Type: %s\n%s: %s", subject, d.contentType, natsjs.MsgIDHeader, d.id), err
}
