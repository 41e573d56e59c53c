package kafka

import (
	"context"
	"errors"
	"slices"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kgo"
)

// maxRecord keeps a request under the 100 MiB beyond which a broker hangs up by default.
const maxRecord = 99 << 20

// A Header is one header of a record.
type Header = kgo.RecordHeader

// A Record with a nil Key or Value has null there, which is not the same as empty.
type Record struct {
	Topic      string
	Key, Value []byte
	Headers    []Header
}

// A session is the clients of a producer, and what they have learnt. It is safe for concurrent use.
type session struct {
	topics topics
	// batching takes every record first. single takes one at a time, of any size, and connects only when it is needed.
	batching, single *kgo.Client
	// turn is held while single has a record.
	turn chan struct{}
}

func newSession(options []kgo.Opt) (*session, error) {
	s := &session{turn: make(chan struct{}, 1)}
	options = slices.Clip(options)
	var err error
	if s.batching, err = kgo.NewClient(append(options, kgo.ProducerBatchMaxBytesFn(s.topics.batchSize))...); err != nil {
		return nil, err
	}
	if s.single, err = kgo.NewClient(append(options, kgo.ProducerBatchMaxBytes(maxRecord))...); err != nil {
		s.batching.Close()
		return nil, err
	}
	return s, nil
}

// produce sends r in a batch. One bad record fails its batch and all that wait
// behind it, so each of those goes again alone, and gets an answer of its own.
func (s *session) produce(ctx context.Context, r Record) error {
	err := send(ctx, s.batching, r, func() {})
	if !isTooLarge(err) && !isInvalid(err) {
		return err
	}
	select {
	case s.turn <- struct{}{}:
		return send(ctx, s.single, r, func() { <-s.turn })
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// send calls finished when the client is done with r, which may be after send has returned.
func send(ctx context.Context, client *kgo.Client, r Record, finished func()) error {
	if ctx.Err() != nil {
		finished()
		return context.Cause(ctx)
	}
	result := make(chan error, 1)
	// The client would fail a whole partition's records when the context of the first one ends.
	client.TryProduce(context.Background(), &kgo.Record{Topic: r.Topic, Key: r.Key, Value: r.Value, Headers: r.Headers}, func(_ *kgo.Record, err error) {
		finished()
		result <- err
	})
	select {
	case err := <-result:
		return err
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

func (s *session) close() {
	s.batching.Close()
	s.single.Close()
}

func isTooLarge(err error) bool {
	return errors.Is(err, kerr.MessageTooLarge) || errors.Is(err, kerr.RecordListTooLarge)
}

// isInvalid reports whether the broker found fault with a record, such as one with no key for a compacted topic.
func isInvalid(err error) bool {
	return errors.Is(err, kerr.InvalidRecord) || errors.Is(err, kerr.CorruptMessage)
}

func isUnknownTopic(err error) bool {
	return errors.Is(err, kerr.UnknownTopicOrPartition) || errors.Is(err, kerr.UnknownTopicID)
}

// spoils reports whether err may have left a client unable to go on. A client
// keeps to a topic that was deleted, and to the failure to get a producer id.
func spoils(err error) bool {
	refusal, ok := errors.AsType[*kerr.Error](err)
	ownFault := isTooLarge(err) || isInvalid(err) || errors.Is(err, kerr.TopicAuthorizationFailed)
	return isUnknownTopic(err) || ok && !refusal.Retriable && !ownFault
}
