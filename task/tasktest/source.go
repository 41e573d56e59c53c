package tasktest

import (
	"context"
	"crypto/rand"
	"fmt"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/lastcall/lastcall/task"
)

// Source is a [task.Source] in memory that behaves as a table does: it counts attempts, keeps delays and dead items,
// and outlives the tasks that run on it. An item's Key is its number, from 1 in the order of adding.
//
// It starts no goroutine, so it works under testing/synctest. Its methods are safe for concurrent use.
type Source[T any] struct {
	mu    sync.Mutex
	added int
	// pending is in the order of adding. Done and dead are in the order in which items got there.
	pending, done, dead []*entry[T]
}

type entry[T any] struct {
	item task.Item[T] // Its Attempt counts the failures so far.
	// holder is the session that has claimed it, or nil. Claims counts its deliveries.
	holder *session[T]
	claims int

	added, due, died time.Time
	lastError        string
}

// NewSource returns a source with one pending item for each value.
func NewSource[T any](values ...T) *Source[T] {
	s := new(Source[T])
	s.Add(values...)
	return s
}

// Add appends one pending item for each value, also while a task runs.
func (s *Source[T]) Add(values ...T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, value := range values {
		s.added++
		item := task.Item[T]{Value: value, ID: rand.Text(), Key: strconv.Itoa(s.added)}
		s.pending = append(s.pending, &entry[T]{item: item, added: time.Now()})
	}
}

// Done returns the values of the items that are done or were skipped, in the order in which that was recorded.
func (s *Source[T]) Done() []T { return s.values(&s.done) }

// Dead returns the values of the dead items, in the order of their deaths. [task.Task.Dead] gives their errors.
func (s *Source[T]) Dead() []T { return s.values(&s.dead) }

func (s *Source[T]) values(list *[]*entry[T]) (values []T) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, e := range *list {
		values = append(values, e.item.Value)
	}
	return values
}

// Open implements [task.Source]. All sessions share the items, whatever their task's name. Each is a [task.Inspector].
func (s *Source[T]) Open(context.Context, task.OpenOptions) (task.Session[T], error) {
	return &session[T]{s}, nil
}

type session[T any] struct{ source *Source[T] }

// receipt stands for one delivery of an entry.
type receipt[T any] struct {
	entry *entry[T]
	claim int
}

func (s *session[T]) Claim(_ context.Context, demand task.Demand) (task.Claimed[T], error) {
	source, now := s.source, time.Now()
	source.mu.Lock()
	defer source.mu.Unlock()
	claimed := task.Claimed[T]{Drained: len(source.pending) == 0}
	take := func(share *int, wanted func(*entry[T]) bool) {
		for _, e := range source.pending {
			if *share == 0 || len(claimed.Deliveries) == demand.Max {
				return
			}
			if e.holder == nil && !e.due.After(now) && wanted(e) {
				*share--
				claimed.Deliveries = append(claimed.Deliveries, s.deliver(e))
			}
		}
	}
	if demand.Untried {
		take(&demand.Fresh, func(e *entry[T]) bool { return e.claims == 0 })
	}
	take(&demand.Retries, func(e *entry[T]) bool { return e.item.Attempt > 0 })
	take(&demand.Fresh, func(e *entry[T]) bool { return e.item.Attempt == 0 })
	return claimed, nil
}

func (s *session[T]) deliver(e *entry[T]) task.Delivery[T] {
	e.holder = s
	e.claims++
	item := e.item
	item.Attempt++
	return task.Delivery[T]{Item: item, Receipt: receipt[T]{e, e.claims}}
}

func (s *session[T]) Settle(_ context.Context, results []task.Result) error {
	source, now := s.source, time.Now()
	source.mu.Lock()
	defer source.mu.Unlock()
	ended := map[*entry[T]]bool{}
	for _, result := range results {
		r, ok := result.Receipt.(receipt[T])
		e := r.entry
		if !ok || e.holder != s || e.claims != r.claim || result.Outcome == task.Abandoned {
			continue
		}
		e.holder, e.due = nil, now.Add(result.Delay)
		switch result.Outcome {
		case task.Done:
			source.done, ended[e] = append(source.done, e), true
		case task.Dead:
			e.item.Attempt++
			e.died, e.lastError = now, fmt.Sprint(result.Err)
			source.dead, ended[e] = append(source.dead, e), true
		case task.Retry:
			e.item.Attempt++
		}
	}
	source.pending = slices.DeleteFunc(source.pending, func(e *entry[T]) bool { return ended[e] })
	return nil
}

// Close lets the session's leases lapse at once.
func (s *session[T]) Close(context.Context) error {
	s.source.mu.Lock()
	defer s.source.mu.Unlock()
	for _, e := range s.source.pending {
		if e.holder == s {
			e.holder = nil
		}
	}
	return nil
}

func (s *session[T]) Backlog(context.Context) (task.Backlog, error) {
	source := s.source
	source.mu.Lock()
	defer source.mu.Unlock()
	backlog := task.Backlog{Pending: int64(len(source.pending)), Dead: int64(len(source.dead))}
	for _, e := range source.pending {
		if e.holder == nil && e.item.Attempt > 0 {
			backlog.Waiting++
		}
		if backlog.Oldest.IsZero() || e.added.Before(backlog.Oldest) {
			backlog.Oldest = e.added
		}
	}
	return backlog, nil
}

func (s *session[T]) Dead(_ context.Context, limit int) (items []task.DeadItem, _ error) {
	s.source.mu.Lock()
	defer s.source.mu.Unlock()
	for _, e := range slices.Backward(s.source.dead) {
		if len(items) < limit {
			items = append(items, task.DeadItem{Key: e.item.Key, ID: e.item.ID, Attempts: e.item.Attempt, Error: e.lastError, Died: e.died})
		}
	}
	return items, nil
}

func (s *session[T]) RetryDead(_ context.Context, keys ...string) (int, error) {
	return s.moveDead(keys, &s.source.pending), nil
}

func (s *session[T]) SkipDead(_ context.Context, keys ...string) (int, error) {
	return s.moveDead(keys, &s.source.done), nil
}

// moveDead moves the dead entries with these keys, or all if there are none, and forgets their failures.
func (s *session[T]) moveDead(keys []string, to *[]*entry[T]) (moved int) {
	s.source.mu.Lock()
	defer s.source.mu.Unlock()
	s.source.dead = slices.DeleteFunc(s.source.dead, func(e *entry[T]) bool {
		if len(keys) > 0 && !slices.Contains(keys, e.item.Key) {
			return false
		}
		e.item.Attempt = 0
		*to = append(*to, e)
		moved++
		return true
	})
	return moved
}
