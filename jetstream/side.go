package jetstream

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/internal/fault"
)

// The side stream keeps the latest record on each subject, which is
//
//	_LASTCALL.v1.STREAM.CONSUMER.KIND.SEQUENCE.TIME
//
// The last two tokens identify a message even if its stream is deleted and made
// again. Records are written before the acknowledgement that depends on them
// and removed after it, so a kill in between causes a repeat, never a loss.
// This layout and the records' JSON are a format that later versions must read.
const (
	kindNote  = "note"  // a note, while the message has a history and is not done
	kindDead  = "dead"  // an obituary
	kindRetry = "retry" // an obituary that was given fresh attempts
	kindData  = "data"  // a dead message's data, apart because it may fill a whole message
)

// A note is what JetStream does not remember about a message.
type note struct {
	Attempts int `json:"attempts"`
	// Deliveries is how many are accounted for. Later ones ended in a lapse.
	Deliveries uint64 `json:"deliveries"`
	// Alone counts the runs with nothing beside it that began and never ended.
	Alone int `json:"alone,omitempty"`
}

// An obituary is a dead message, less its data.
type obituary struct {
	Subject  string      `json:"subject"`
	Header   nats.Header `json:"header,omitempty"`
	Sequence uint64      `json:"sequence"`
	Time     time.Time   `json:"time"`
	Attempts int         `json:"attempts"`
	Error    string      `json:"error"`
}

func (o obituary) message() Message {
	return Message{Subject: o.Subject, Header: o.Header, Sequence: o.Sequence, Time: o.Time}
}

type side struct {
	js      natsjs.JetStream
	stream  natsjs.Stream
	name    string
	prefix  string
	retries natsjs.Consumer // nil when inspecting
}

// sideOf names a side stream, which need not exist.
func sideOf(b *binding) *side {
	return &side{
		js:     b.js,
		name:   "lastcall_" + b.cfg.Stream + "_" + b.cfg.Consumer,
		prefix: "_LASTCALL.v1." + b.cfg.Stream + "." + b.cfg.Consumer + ".",
	}
}

// openSide returns nil if there is no side stream and create is false.
func openSide(ctx context.Context, b *binding, create bool) (*side, error) {
	s := sideOf(b)
	var err error
	s.stream, err = b.js.Stream(ctx, s.name)
	if errors.Is(err, natsjs.ErrStreamNotFound) {
		if !create {
			return nil, nil
		}
		source := b.stream.CachedInfo().Config
		s.stream, err = b.js.CreateStream(ctx, natsjs.StreamConfig{
			Name:              s.name,
			Description:       "Attempt counts and dead messages of a lastcall task",
			Subjects:          []string{s.prefix + ">"},
			MaxMsgsPerSubject: 1,
			Storage:           source.Storage,
			Replicas:          source.Replicas,
			Placement:         source.Placement,
		})
		if apiCode(err) != 0 && !isOutage(err) {
			return nil, fault.New("Stream", "the server would not create side stream %s: %v; create it yourself, with the subject %s>, one message per subject, "+
				"no age limit, and the discard policy new if it must have a size limit", s.name, err, s.prefix)
		}
	}
	if err != nil {
		return nil, fmt.Errorf("side stream %s: %w", s.name, err)
	}
	if have := s.stream.CachedInfo().Config; !slices.Equal(have.Subjects, []string{s.prefix + ">"}) || have.MaxMsgsPerSubject != 1 {
		return nil, fault.New("Consumer", "stream %s belongs to something else, or to a newer lastcall: upgrade, or name another consumer", s.name)
	}
	if !create {
		return s, nil
	}
	// Only the last is read. The others make the server keep a count of their kind.
	for _, kind := range []string{kindNote, kindDead, kindRetry} {
		if s.retries, err = putConsumer(ctx, s.stream, kind, s.prefix+kind+".>", b.lease); err != nil {
			return nil, fmt.Errorf("side stream %s: %w", s.name, err)
		}
	}
	return s, nil
}

func (s *side) subject(kind string, m Message) string {
	return fmt.Sprintf("%s%s.%d.%d", s.prefix, kind, m.Sequence, m.Time.UnixNano())
}

// deliveryID needs no storage: it follows from what identifies the message.
func (s *side) deliveryID(m Message) string {
	sum := sha256.Sum256([]byte(s.subject("id", m)))
	return fmt.Sprintf("%x", sum[:16])
}

func (s *side) put(ctx context.Context, kind string, m Message, data []byte) error {
	_, err := s.js.Publish(ctx, s.subject(kind, m), data)
	return err
}

func (s *side) putJSON(ctx context.Context, kind string, m Message, record any) error {
	data, err := json.Marshal(record)
	if err != nil {
		return err
	}
	return s.put(ctx, kind, m, data)
}

// get returns nil if there is no such record.
func (s *side) get(ctx context.Context, kind string, m Message) (*natsjs.RawStreamMsg, error) {
	return orNil(s.stream.GetLastMsgForSubject(ctx, s.subject(kind, m)))
}

func orNil(record *natsjs.RawStreamMsg, err error) (*natsjs.RawStreamMsg, error) {
	if errors.Is(err, natsjs.ErrMsgNotFound) {
		return nil, nil
	}
	return record, err
}

func (s *side) remove(ctx context.Context, kind string, m Message) error {
	record, err := s.get(ctx, kind, m)
	if record == nil {
		return err
	}
	return s.removeAt(ctx, record.Sequence)
}

// removeAt spares a newer record on the same subject, as a purge would not.
func (s *side) removeAt(ctx context.Context, sequence uint64) error {
	err := s.stream.DeleteMsg(ctx, sequence)
	if err != nil {
		if _, again := s.stream.GetMsg(ctx, sequence); errors.Is(again, natsjs.ErrMsgNotFound) {
			return nil
		}
	}
	return err
}
