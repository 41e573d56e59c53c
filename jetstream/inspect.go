package jetstream

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/task"
)

// Backlog implements [task.Inspector].
func (b *binding) Backlog(ctx context.Context) (backlog task.Backlog, err error) {
	var floor uint64
	if backlog.Pending, floor, err = b.pending(ctx); err != nil {
		return backlog, err
	}
	if backlog.Dead, err = b.side.count(ctx, kindDead); err != nil || backlog.Pending == 0 {
		return backlog, err
	}
	if backlog.Waiting, err = b.side.count(ctx, kindNote); err != nil {
		return backlog, err
	}
	backlog.Waiting = min(backlog.Waiting, backlog.Pending)
	// The age is optional, and the account may not be allowed to read messages this way.
	if first, err := b.stream.GetMsg(ctx, floor+1, natsjs.WithGetMsgSubject(b.filter())); err == nil {
		backlog.Oldest = first.Time
	}
	return backlog, nil
}

func (b *binding) filter() string {
	if b.consumer != nil {
		return cmp.Or(b.consumer.CachedInfo().Config.FilterSubject, ">")
	}
	return cmp.Or(b.cfg.Subject, ">")
}

// pending counts the messages that are not done or dead. All up to floor are one or the other.
func (b *binding) pending(ctx context.Context) (count int64, floor uint64, err error) {
	if b.consumer == nil {
		count, err = b.stored(ctx)
		return count, 0, err
	}
	if count, floor, err = unacknowledged(ctx, b.stream, b.cfg.Consumer); err != nil {
		return 0, 0, err
	}
	revived, err := b.side.count(ctx, kindRetry)
	return count + revived, floor, err
}

// stored counts what a new consumer would deliver.
func (b *binding) stored(ctx context.Context) (count int64, err error) {
	if b.cfg.Subject == "" {
		return int64(b.stream.CachedInfo().State.Msgs), nil
	}
	stream, err := b.js.Stream(ctx, b.cfg.Stream) // Info is not safe on a shared handle
	if err != nil {
		return 0, err
	}
	info, err := stream.Info(ctx, natsjs.WithSubjectFilter(b.cfg.Subject))
	if err != nil {
		return 0, err
	}
	for _, n := range info.State.Subjects {
		count += int64(n)
	}
	return count, nil
}

func unacknowledged(ctx context.Context, stream natsjs.Stream, name string) (count int64, floor uint64, err error) {
	consumer, err := stream.Consumer(ctx, name)
	if err != nil {
		return 0, 0, err
	}
	info := consumer.CachedInfo()
	return int64(info.NumPending) + int64(info.NumAckPending), info.AckFloor.Stream, nil
}

func (s *side) count(ctx context.Context, kind string) (int64, error) {
	if s == nil {
		return 0, nil
	}
	count, _, err := unacknowledged(ctx, s.stream, kind)
	if errors.Is(err, natsjs.ErrConsumerNotFound) {
		return 0, nil // the first start is still making it
	}
	return count, err
}

// Dead implements [task.Inspector].
func (s *session[T]) Dead(ctx context.Context, limit int) ([]task.DeadItem, error) {
	var items []task.DeadItem
	last, err := s.side.lastSequence(ctx)
	// A stream is searched only forwards, so go back in widening steps.
	for step := uint64(64); err == nil && last > 0 && len(items) < limit; step *= 2 {
		first, n := last-min(step, last)+1, len(items)
		err = s.side.eachDead(ctx, ">", first, last, func(o obituary, record *natsjs.RawStreamMsg) error {
			items = append(items, task.DeadItem{
				Key: strconv.FormatUint(o.Sequence, 10), ID: s.side.deliveryID(o.message()),
				Attempts: o.Attempts, Error: o.Error, Died: record.Time,
			})
			return nil
		})
		slices.Reverse(items[n:])
		last = first - 1
	}
	return items[:min(limit, len(items))], err
}

// RetryDead implements [task.Inspector]. Other consumers of the stream see nothing of it.
func (s *session[T]) RetryDead(ctx context.Context, keys ...string) (int, error) {
	defer s.retriesDue.Store(true)
	return s.side.mendDead(ctx, keys, func(o obituary, record *natsjs.RawStreamMsg) error {
		if err := s.side.put(ctx, kindRetry, o.message(), record.Data); err != nil {
			return err
		}
		return s.side.removeAt(ctx, record.Sequence)
	})
}

// SkipDead implements [task.Inspector].
func (s *session[T]) SkipDead(ctx context.Context, keys ...string) (int, error) {
	return s.side.mendDead(ctx, keys, func(o obituary, record *natsjs.RawStreamMsg) error {
		if err := s.side.remove(ctx, kindData, o.message()); err != nil {
			return err
		}
		return s.side.removeAt(ctx, record.Sequence)
	})
}

type visitor func(obituary, *natsjs.RawStreamMsg) error

// mendDead applies mend to the messages that are dead now and have one of keys, or to all.
func (s *side) mendDead(ctx context.Context, keys []string, mend visitor) (mended int, err error) {
	filters := []string{">"}
	if len(keys) > 0 {
		filters = nil
	}
	for _, key := range keys {
		if sequence, err := strconv.ParseUint(key, 10, 64); err == nil { // no message has any other key
			filters = append(filters, fmt.Sprintf("%d.*", sequence))
		}
	}
	last, err := s.lastSequence(ctx)
	for i := 0; i < len(filters) && err == nil; i++ {
		err = s.eachDead(ctx, filters[i], 1, last, func(o obituary, record *natsjs.RawStreamMsg) error {
			err := mend(o, record)
			if err == nil {
				mended++
			}
			return err
		})
	}
	return mended, err
}

func (s *side) lastSequence(ctx context.Context) (uint64, error) {
	if s == nil {
		return 0, nil
	}
	stream, err := s.js.Stream(ctx, s.name)
	if err != nil {
		return 0, err
	}
	return stream.CachedInfo().State.LastSeq, nil
}

// eachDead visits the matching obituaries from first to last in the side stream.
func (s *side) eachDead(ctx context.Context, filter string, first, last uint64, visit visitor) error {
	for first <= last {
		record, err := orNil(s.stream.GetMsg(ctx, first, natsjs.WithGetMsgSubject(s.prefix+kindDead+"."+filter)))
		if record == nil || record.Sequence > last {
			return err
		}
		var o obituary
		if err := json.Unmarshal(record.Data, &o); err != nil {
			return fmt.Errorf("record %d of stream %s is not lastcall's: %w", record.Sequence, s.name, err)
		}
		if err := visit(o, record); err != nil {
			return err
		}
		first = record.Sequence + 1
	}
	return nil
}
