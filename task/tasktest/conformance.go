package tasktest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// Fixture is one empty backlog, for [TestSource].
type Fixture[T any] struct {
	// Source returns a source over the backlog, as a new process would make it. Leases should be about a second.
	Source func() task.Source[T]
	// Add appends one item per number.
	Add func(numbers ...int)
	// Number returns the number that an item was added with.
	Number func(T) int
	// Durable says that items and their state outlive a session. The rules on restarts, peers and dead items need it,
	// and the last of them needs sessions that are a [task.Inspector].
	Durable bool
}

// TestSource checks that a source keeps the rules of [task.Session]. Each case is a subtest named for its rule.
// It calls fixture once per case, and runs the cases in parallel and in real time, which takes about five seconds.
// Later versions may check more of those rules.
func TestSource[T any](t *testing.T, fixture func(*testing.T) Fixture[T]) {
	t.Helper()
	for _, c := range []struct {
		name    string
		durable bool
		test    func(*suite[T])
	}{
		{"every item is delivered once with its own id", false, (*suite[T]).deliversOnce},
		{"items added while idle are delivered", false, (*suite[T]).deliversLateItems},
		{"a retry keeps its id, counts its attempt and waits its backoff", false, (*suite[T]).retries},
		{"a snoozed item waits, and comes back under its id at no cost", false, (*suite[T]).snoozes},
		{"an item dies after its attempts and blocks nothing", false, (*suite[T]).dies},
		{"a batch error gives each item its own outcome", false, (*suite[T]).batches},
		{"a stop finishes what has begun and loses nothing", false, (*suite[T]).stops},
		{"a cancelled item comes back under its id at no cost", true, (*suite[T]).handsBack},
		{"a lease outlives a slow handler", true, (*suite[T]).renews},
		{"an unsettled item comes back under its id", true, (*suite[T]).lapses},
		{"peers never share an item", true, (*suite[T]).peers},
		{"dead items can be listed, retried and skipped", true, (*suite[T]).mends},
	} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			s := &suite[T]{T: t, Fixture: fixture(t), calls: map[int][]call{}}
			if c.durable && !s.Durable {
				t.Log("the rule is for durable sources")
				return
			}
			c.test(s)
		})
	}
}

const taskName = "conformance"

type call struct {
	id, key string
	attempt int
	at      time.Time
}

type suite[T any] struct {
	*testing.T
	Fixture[T]

	mu    sync.Mutex
	calls map[int][]call
}

func (s *suite[T]) record(it task.Item[T]) int {
	s.mu.Lock()
	defer s.mu.Unlock()
	n := s.Number(it.Value)
	s.calls[n] = append(s.calls[n], call{it.ID, it.Key, it.Attempt, time.Now()})
	return n
}

func (s *suite[T]) callsOf(n int) []call {
	s.mu.Lock()
	defer s.mu.Unlock()
	return append([]call(nil), s.calls[n]...)
}

func (s *suite[T]) addUpTo(n int) {
	numbers := make([]int, n)
	for i := range numbers {
		numbers[i] = i + 1
	}
	s.Add(numbers...)
}

func (s *suite[T]) wantOnce(from, to int) {
	s.Helper()
	ids := map[string]bool{}
	for n := from; n <= to; n++ {
		calls := s.callsOf(n)
		if len(calls) != 1 || calls[0].attempt != 1 || calls[0].id == "" || calls[0].key == "" || ids[calls[0].id] {
			s.Fatalf("item %d: want one first attempt with a key and an id of its own, got %+v", n, calls)
		}
		ids[calls[0].id] = true
	}
}

func (s *suite[T]) await(what string, done func() bool) {
	s.Helper()
	for end := time.Now().Add(time.Minute); !done(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(end) {
			s.Fatalf("timed out waiting for %s", what)
		}
	}
}

// process is a task in an app of its own.
type process struct {
	*lastcall.App
	task *task.Task
	wait func() error
}

func (p process) stop() error {
	p.Stop("test")
	return p.wait()
}

// start runs a task whose handler gets each item's number, after the call is recorded.
func (s *suite[T]) start(cfg task.Config[T], handle func(ctx context.Context, n, attempt int) error) process {
	cfg.Name, cfg.Source = taskName, s.Source()
	if cfg.HandleBatch == nil {
		cfg.Handle = func(ctx context.Context, it task.Item[T]) error { return handle(ctx, s.record(it), it.Attempt) }
	}
	p := process{App: lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(s.Output(), nil))}), task: task.New(cfg)}
	p.Add(p.task)
	ctx, cancel := context.WithTimeout(context.Background(), 2*time.Minute)
	result := make(chan error, 1)
	go func() { result <- p.Run(ctx) }()
	p.wait = sync.OnceValue(func() error { return <-result })
	s.Cleanup(func() {
		p.Abort("the test is over")
		_ = p.wait() // the case has judged it, or has failed already
		cancel()
	})
	return p
}

func (s *suite[T]) must(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

func succeed(context.Context, int, int) error { return nil }

func (s *suite[T]) deliversOnce() {
	s.addUpTo(300)
	p := s.start(task.Config[T]{Workers: 8, UntilEmpty: true}, succeed)
	s.must(p.wait())
	s.must(s.start(task.Config[T]{UntilEmpty: true}, succeed).wait())
	s.wantOnce(1, 300)
	if done := p.task.Stats().Done; done != 300 {
		s.Errorf("Done = %d, want 300", done)
	}
}

func (s *suite[T]) deliversLateItems() {
	p := s.start(task.Config[T]{}, succeed)
	for n := 1; n <= 3; n++ {
		time.Sleep(50 * time.Millisecond)
		s.Add(n)
		s.await("the item", func() bool { return p.task.Stats().Done == int64(n) })
	}
	s.must(p.stop())
	s.wantOnce(1, 3)
}

func (s *suite[T]) retries() {
	const backoff = 150 * time.Millisecond
	s.Add(1)
	s.must(s.start(task.Config[T]{Attempts: 3, Backoff: task.Backoff{Min: backoff}, UntilEmpty: true}, func(_ context.Context, _, attempt int) error {
		if attempt == 1 {
			panic("first")
		}
		return map[int]error{2: errors.New("second")}[attempt]
	}).wait())
	calls := s.callsOf(1)
	if len(calls) != 3 {
		s.Fatalf("calls = %+v, want 3", calls)
	}
	for i := 1; i < 3; i++ {
		if gap := calls[i].at.Sub(calls[i-1].at); calls[i].id != calls[0].id || calls[i].attempt != i+1 || gap < backoff<<(i-1) {
			s.Errorf("call %d came after %v as %+v; the first was %+v", i+1, gap, calls[i], calls[0])
		}
	}
}

func (s *suite[T]) snoozes() {
	const snooze = 150 * time.Millisecond
	s.Add(1)
	s.must(s.start(task.Config[T]{Attempts: 1, UntilEmpty: true}, func(context.Context, int, int) error {
		if len(s.callsOf(1)) < 4 {
			return task.Snooze(snooze)
		}
		return nil
	}).wait())
	s.wantRepeat(1, 4)
	calls := s.callsOf(1)
	for i := 1; i < len(calls); i++ {
		if gap := calls[i].at.Sub(calls[i-1].at); gap < snooze-time.Millisecond { // A source's clock may count whole milliseconds.
			s.Errorf("call %d came after %v, want %v", i+1, gap, snooze)
		}
	}
}

// kill leaves items 1 and 2 dead, and 3 to 10 done.
func (s *suite[T]) kill() process {
	s.addUpTo(10)
	p := s.start(task.Config[T]{Attempts: 2, Backoff: task.Backoff{Min: time.Millisecond}, UntilEmpty: true}, func(_ context.Context, n, _ int) error {
		return map[int]error{1: errors.New("it's \x00 broken"), 2: task.Permanent(errors.New("refused"))}[n]
	})
	if err := p.wait(); err == nil || !strings.Contains(err.Error(), "2 dead") {
		s.Fatalf("Run = %v, want a failure for 2 dead items", err)
	}
	return p
}

func (s *suite[T]) dies() {
	stats := s.kill().task.Stats()
	s.wantOnce(2, 10)
	if got := fmt.Sprint(len(s.callsOf(1)), stats.Done, stats.Retried, stats.Dead); got != "2 8 1 2" {
		s.Errorf("calls of item 1, done, retried, dead = %s, want 2 8 1 2", got)
	}
}

func (s *suite[T]) batches() {
	s.addUpTo(20)
	cfg := task.Config[T]{BatchSize: 4, Workers: 2, Backoff: task.Backoff{Min: time.Millisecond}, UntilEmpty: true}
	cfg.HandleBatch = func(_ context.Context, items []task.Item[T]) error {
		if len(items) > 4 {
			s.Errorf("a batch of %d", len(items))
		}
		failed := task.BatchError{}
		for i, it := range items {
			if s.record(it) == 1 && it.Attempt == 1 {
				failed[i] = errors.New("not yet")
			}
		}
		return failed
	}
	s.must(s.start(cfg, nil).wait())
	s.wantOnce(2, 20)
	if calls := s.callsOf(1); len(calls) != 2 {
		s.Errorf("calls of the failing item = %+v, want 2", calls)
	}
}

func (s *suite[T]) stops() {
	s.addUpTo(400)
	p := s.start(task.Config[T]{Workers: 4}, func(ctx context.Context, n, _ int) error {
		if n >= 50 { // by now the task has claimed ahead
			<-lastcall.Stopping(ctx)
		}
		return ctx.Err()
	})
	s.await("four blocked handlers", func() bool { stats := p.task.Stats(); return stats.InFlight == 4 && stats.Done >= 40 })
	s.must(p.stop())
	if report := p.Report(); report.Finished == 0 || report.Lost != 0 {
		s.Errorf("report:\n%v", report)
	}
	s.must(s.start(task.Config[T]{Workers: 4, UntilEmpty: true}, succeed).wait())
	s.wantOnce(1, 400)
}

func (s *suite[T]) wantRepeat(n, times int) {
	s.Helper()
	calls := s.callsOf(n)
	for _, c := range calls {
		if len(calls) != times || c.id != calls[0].id || c.attempt != 1 {
			s.Fatalf("item %d: want %d first attempts under one id, got %+v", n, times, calls)
		}
	}
}

func (s *suite[T]) handsBack() {
	s.Add(1)
	for round := 1; round <= 3; round++ {
		p := s.start(task.Config[T]{Attempts: 1}, func(ctx context.Context, _, _ int) error {
			<-ctx.Done()
			return ctx.Err()
		})
		s.await("the handler", func() bool { return len(s.callsOf(1)) == round })
		p.Abort("test")
		s.must(p.wait())
		if report := p.Report(); report.HandedBack != 1 {
			s.Fatalf("report:\n%v", report)
		}
	}
	s.must(s.start(task.Config[T]{Attempts: 1, UntilEmpty: true}, succeed).wait())
	s.wantRepeat(1, 4)
}

func (s *suite[T]) renews() {
	s.Add(1)
	slow := func(ctx context.Context, _, _ int) error {
		select {
		case <-time.After(4 * time.Second):
		case <-ctx.Done():
		}
		return context.Cause(ctx)
	}
	a, b := s.start(task.Config[T]{Workers: 2, UntilEmpty: true}, slow), s.start(task.Config[T]{UntilEmpty: true}, slow)
	s.must(errors.Join(a.wait(), b.wait()))
	s.wantOnce(1, 1)
}

func (s *suite[T]) lapses() {
	s.Add(1)
	session, err := s.Source().Open(s.Context(), task.OpenOptions{Task: taskName, Logger: slog.New(slog.DiscardHandler)})
	s.must(err)
	s.await("a delivery", func() bool {
		claimed, err := session.Claim(s.Context(), task.Demand{Max: 1, Fresh: 1, Retries: 1, Bytes: 1 << 20, Window: 1})
		s.must(err)
		for _, d := range claimed.Deliveries {
			s.record(d.Item)
		}
		return len(claimed.Deliveries) > 0
	})
	s.must(session.Close(s.Context()))
	s.must(s.start(task.Config[T]{Attempts: 1, UntilEmpty: true}, succeed).wait())
	s.wantRepeat(1, 2)
}

func (s *suite[T]) peers() {
	s.addUpTo(300)
	var peers []process
	for range 3 {
		peers = append(peers, s.start(task.Config[T]{Workers: 4, UntilEmpty: true}, func(context.Context, int, int) error {
			time.Sleep(5 * time.Millisecond)
			return nil
		}))
	}
	for _, p := range peers {
		s.must(p.wait())
	}
	s.wantOnce(1, 300)
}

func (s *suite[T]) mends() {
	stopped, ctx := s.kill().task, s.Context()
	broken, refused := s.callsOf(1)[0], s.callsOf(2)[0]
	backlog, err := stopped.Backlog(ctx)
	if s.must(err); backlog.Dead != 2 || backlog.Pending != 0 {
		s.Errorf("backlog = %+v, want 2 dead and none pending", backlog)
	}
	dead, err := stopped.Dead(ctx, 10)
	if s.must(err); len(dead) != 2 {
		s.Fatalf("dead = %+v, want 2", dead)
	}
	for _, d := range dead {
		isBroken := d.Key == broken.key && d.ID == broken.id && d.Attempts == 2 && strings.Contains(d.Error, "broken")
		isRefused := d.Key == refused.key && d.ID == refused.id && d.Attempts == 1 && d.Error == "refused"
		if !isBroken && !isRefused || time.Since(d.Died).Abs() > 5*time.Minute {
			s.Errorf("unexpected dead item %+v", d)
		}
	}

	if n, err := stopped.SkipDead(ctx); n != 0 || err != nil {
		s.Errorf("SkipDead without keys = %d, %v", n, err)
	}
	skipped, err := stopped.SkipDead(ctx, refused.key)
	s.must(err)
	retried, err := stopped.RetryDead(ctx)
	if s.must(err); skipped != 1 || retried != 1 {
		s.Fatalf("skipped %d and retried %d, want 1 each", skipped, retried)
	}
	s.must(s.start(task.Config[T]{UntilEmpty: true}, succeed).wait())
	s.wantOnce(2, 10)
	if calls := s.callsOf(1); len(calls) != 3 || calls[2].attempt != 1 || calls[2].id != broken.id {
		s.Errorf("calls of the retried item = %+v, want a third, as a first attempt under its old id", calls)
	}
}
