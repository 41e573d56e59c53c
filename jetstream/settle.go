package jetstream

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"github.com/nats-io/nats.go"

	"github.com/lastcall/lastcall/task"
)

const maxErrorText = 2000

// Settle implements [task.Session]. It writes the side stream, then
// acknowledges, then removes the records that are no longer needed.
func (s *session[T]) Settle(ctx context.Context, results []task.Result) error {
	var open []task.Result
	for _, result := range results {
		switch r := result.Receipt.(*receipt); {
		case r.state != unsettled:
		case result.Outcome != task.Done && s.leases.lapsed(r): // work that is done is done, whoever holds it now
			s.leases.release(r)
			r.state = superseded
		default:
			open = append(open, result)
		}
	}

	var failure error
	var recorded []task.Result
	for i, err := range inParallel(ctx, open, s.record) {
		r := open[i].Receipt.(*receipt)
		if err != nil {
			failure = cmp.Or(failure, fmt.Errorf("writing to stream %s: %w", s.side.name, err))
			continue
		}
		s.leases.release(r)
		if open[i].Outcome == task.Abandoned {
			r.state = settled
		} else {
			recorded = append(recorded, open[i])
		}
	}
	failure = cmp.Or(failure, s.acknowledge(ctx, recorded))
	inParallel(ctx, recorded, s.tidy) // a record left behind only takes up room

	refused := task.BatchError{}
	for i, result := range results {
		if result.Receipt.(*receipt).state == superseded {
			refused[i] = task.ErrSuperseded
		}
	}
	switch {
	case errors.Is(failure, nats.ErrConnectionClosed):
		return task.Permanent(failure)
	case failure == nil && len(refused) > 0:
		return refused
	}
	return failure
}

// acknowledge tells the server, and settles the receipts that it confirms.
func (s *session[T]) acknowledge(ctx context.Context, results []task.Result) (failure error) {
	acks := make([]ack, len(results))
	for i, result := range results {
		acks[i] = ack{result.Receipt.(*receipt).reply, ackBody(result)}
	}
	waitCtx, cancel := context.WithTimeout(ctx, replyTimeout)
	defer cancel()
	confirmed, err := sendAcks(s.js.Conn(), acks).wait(waitCtx)
	for i, result := range results {
		switch r := result.Receipt.(*receipt); {
		case confirmed[i]:
			r.state = settled
		case ctx.Err() == nil && s.js.Conn().IsConnected() && s.leases.lapsed(r):
			// A new leader never answers for a delivery that it did not learn
			// of. It will make it again, but only if the task goes on claiming.
			r.state = superseded
		default:
			failure = fmt.Errorf("acknowledging to stream %s: %w", s.cfg.Stream, err)
		}
	}
	return failure
}

// settleOrDrop settles once, and otherwise leaves the messages to come again.
func (s *session[T]) settleOrDrop(ctx context.Context, results []task.Result) {
	if len(results) > 0 && s.Settle(ctx, results) != nil {
		for _, result := range results {
			s.leases.release(result.Receipt.(*receipt))
		}
	}
}

func ackBody(result task.Result) string {
	switch {
	case result.Outcome == task.Done, result.Outcome == task.Dead: // a dead one lives on in the side stream
		return "+ACK"
	case result.Delay > 0:
		return fmt.Sprintf(`-NAK {"delay":%d}`, result.Delay.Nanoseconds())
	}
	return "-NAK"
}

// record returns the step that must succeed before the result is acknowledged, if there is one.
func (s *session[T]) record(result task.Result) step {
	r := result.Receipt.(*receipt)
	next := note{Attempts: r.note.Attempts, Deliveries: r.deliveries}
	switch result.Outcome {
	case task.Done:
		return nil
	case task.Dead:
		return func(ctx context.Context) error { return s.bury(ctx, r, result.Err) }
	case task.Retry:
		next.Attempts++
	case task.HandedBack, task.Abandoned:
		if r.deliveries == 1 {
			return nil // it will pass for one lapse, which is harmless, and a stop stays quick
		}
	}
	return func(ctx context.Context) error { return s.side.putJSON(ctx, kindNote, r.message, next) }
}

func (s *session[T]) bury(ctx context.Context, r *receipt, cause error) error {
	m, text := r.message, fmt.Sprint(cause)
	if r.revived == 0 {
		if err := s.side.put(ctx, kindData, m, m.Data); err != nil {
			return err
		}
	}
	o := obituary{
		Subject: m.Subject, Header: m.Header, Sequence: m.Sequence, Time: m.Time,
		Attempts: r.note.Attempts + 1, Error: strings.ToValidUTF8(text[:min(len(text), maxErrorText)], ""),
	}
	err := s.side.putJSON(ctx, kindDead, m, o)
	if errors.Is(err, nats.ErrMaxPayload) {
		o.Header, o.Error = nil, o.Error+" (its headers were too large to keep)"
		return s.side.putJSON(ctx, kindDead, m, o)
	}
	return err
}

// tidy returns the step that removes the records of a message that is over, if it has any.
func (s *session[T]) tidy(result task.Result) step {
	r := result.Receipt.(*receipt)
	over := r.state == settled && (result.Outcome == task.Done || result.Outcome == task.Dead)
	if !over || !r.noted && r.revived == 0 {
		return nil
	}
	return func(ctx context.Context) (err error) {
		if r.noted {
			err = s.side.remove(ctx, kindNote, r.message)
		}
		if r.revived != 0 {
			err = errors.Join(err, s.side.removeAt(ctx, r.revived))
		}
		if r.revived != 0 && result.Outcome == task.Done {
			err = errors.Join(err, s.side.remove(ctx, kindData, r.message))
		}
		return err
	}
}
