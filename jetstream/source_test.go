package jetstream_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

// A stream belongs to one test. Its subjects are NAME.>.
type stream struct {
	natsjs.Stream
	t    *testing.T
	js   natsjs.JetStream
	name string
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func connect(t *testing.T) natsjs.JetStream {
	conn := must(nats.Connect(testenv.NATS(t)))
	t.Cleanup(conn.Close)
	return must(natsjs.New(conn))
}

func newStream(t *testing.T, cfg natsjs.StreamConfig) *stream {
	s := &stream{t: t, js: connect(t), name: testenv.Name()}
	cfg.Name, cfg.Subjects = s.name, []string{s.name + ".>"}
	s.Stream = must(s.js.CreateStream(t.Context(), cfg))
	t.Cleanup(func() {
		for _, name := range s.family() {
			_ = s.js.DeleteStream(context.Background(), name)
		}
	})
	return s
}

// family lists the stream and its side streams.
func (s *stream) family() (names []string) {
	for name := range s.js.StreamNames(context.Background()).Name() {
		if strings.Contains(name, s.name) {
			names = append(names, name)
		}
	}
	return names
}

func (s *stream) add(data ...string) {
	for _, d := range data {
		must(s.js.Publish(s.t.Context(), s.name+".a", []byte(d)))
	}
}

func (s *stream) sideRecords() uint64 {
	return must(s.js.Stream(s.t.Context(), "lastcall_"+s.name+"_work")).CachedInfo().State.Msgs
}

// drain runs a task named work until nothing is left, and returns it with Run's error.
func drain[T any](s *stream, cfg task.Config[T]) (*task.Task, error) {
	cfg.Name, cfg.UntilEmpty = "work", true
	if cfg.Source == nil {
		cfg.Source = jetstream.New[T](s.js, jetstream.Config{Stream: s.name})
	}
	ctx, cancel := context.WithTimeout(s.t.Context(), testenv.Patience)
	defer cancel()
	work := task.New(cfg)
	return work, work.Run(ctx)
}

// A session is driven by hand, in place of a task.
type session struct {
	task.Session[[]byte]
	t *testing.T
}

func (s *stream) open(js natsjs.JetStream, lease time.Duration) session {
	source := jetstream.New[[]byte](js, jetstream.Config{Stream: s.name, Lease: lease})
	opened := must(source.Open(s.t.Context(), task.OpenOptions{Task: "work", Logger: slog.Default()}))
	s.t.Cleanup(func() { _ = opened.Close(context.Background()) })
	return session{opened, s.t}
}

// next waits for one delivery, and reports whether it had to run alone.
func (s session) next() (d task.Delivery[[]byte], alone bool) {
	s.t.Helper()
	testenv.Eventually(s.t, "a delivery", func() bool {
		claimed := must(s.Claim(s.t.Context(), task.Demand{Max: 1, Bytes: 1 << 20}))
		if alone = claimed.Suspect; alone {
			claimed = must(s.Claim(s.t.Context(), task.Demand{Max: 1, Alone: true}))
		}
		if len(claimed.Deliveries) > 0 {
			d = claimed.Deliveries[0]
		}
		return d.Receipt != nil
	})
	return d, alone
}

func (s session) settle(d task.Delivery[[]byte], outcome task.Outcome) error {
	return s.Settle(s.t.Context(), []task.Result{{Receipt: d.Receipt, Outcome: outcome, Err: errors.New("failed")}})
}

func TestOnlyFailuresCountAsAttempts(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	s.add("a")
	var attempts []int
	ids := map[string]bool{}
	back := task.HandedBack
	for _, outcome := range []task.Outcome{back, back, back, back, back, task.Retry, back, task.Retry, task.Done} {
		process := s.open(s.js, 0)
		d, alone := process.next()
		if err := process.settle(d, outcome); err != nil || alone {
			t.Fatalf("alone: %v, error: %v", alone, err)
		}
		attempts, ids[d.Item.ID] = append(attempts, d.Item.Attempt), true
	}
	if !slices.Equal(attempts, []int{1, 1, 1, 1, 1, 1, 2, 2, 3}) || len(ids) != 1 || s.sideRecords() != 0 {
		t.Errorf("attempts %v under %d ids left %d records", attempts, len(ids), s.sideRecords())
	}
}

func TestAMessageThatKillsItsProcessEndsDead(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	s.add("poison")
	lone := 0
	for range 30 {
		js := connect(t)
		d, alone := s.open(js, 500*time.Millisecond).next()
		if d.Err != nil {
			if lone < 1 || lone > 3 || d.Item.Attempt != 1 { // under 3 if a lone run lapsed before it began
				t.Errorf("dead after %d lone runs, at attempt %d", lone, d.Item.Attempt)
			}
			return
		}
		if alone {
			lone++
		}
		js.Conn().Close()
	}
	t.Error("it never died")
}

func TestALostLeaseCancelsTheHandlerAndSparesThePeer(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	s.add("a")
	js := connect(t)
	first := s.open(js, time.Second)
	d, _ := first.next()
	js.Conn().Close()
	again, _ := s.open(s.js, 0).next()
	testenv.Eventually(t, "the lease to end", func() bool { return d.Lease.Err() != nil })
	refused, _ := errors.AsType[task.BatchError](first.settle(d, task.Retry))
	if !errors.Is(refused[0], task.ErrSuperseded) || again.Item.ID != d.Item.ID {
		t.Errorf("the late result gave %v; ids %s and %s", refused, d.Item.ID, again.Item.ID)
	}
}

func TestAnAckThatNobodyAnswersIsGivenUpWithItsLease(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	s.add("a")
	process := s.open(s.js, time.Second)
	d, _ := process.next()
	if err := s.DeleteConsumer(t.Context(), "work"); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the ack to be given up", func() bool {
		refused, _ := errors.AsType[task.BatchError](process.settle(d, task.Done))
		return errors.Is(refused[0], task.ErrSuperseded)
	})
}

func TestADeadMessageOutlivesItsStreamsRetention(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{Retention: natsjs.WorkQueuePolicy})
	full := bytes.Repeat([]byte{0xff}, int(s.js.Conn().MaxPayload()))
	s.add(string(full))
	must(s.js.PublishMsg(t.Context(), &nats.Msg{Subject: s.name + ".b", Header: nats.Header{"trace": {"7"}}}))

	var seen [2][]string
	handler := func(round int, result error) task.Config[jetstream.Message] {
		return task.Config[jetstream.Message]{Handle: func(_ context.Context, it task.Item[jetstream.Message]) error {
			m := it.Value
			seen[round] = append(seen[round], fmt.Sprint(it.ID, it.Attempt, m.Subject, m.Header.Get("trace"), m.Sequence, m.Time.UnixNano(), bytes.Equal(m.Data, full)))
			clear(m.Data) // the handler's own copy
			return result
		}}
	}
	work, err := drain(s, handler(0, task.Permanent(errors.New("no"))))
	if err == nil || !strings.Contains(err.Error(), "2 dead") {
		t.Fatalf("got %v", err)
	}
	testenv.Eventually(t, "the work queue to empty", func() bool { return must(s.Info(t.Context())).State.Msgs == 0 })
	if n := must(work.RetryDead(t.Context(), "1", "2", "3", ">")); n != 2 {
		t.Errorf("retried %d", n)
	}
	if _, err := drain(s, handler(1, nil)); err != nil || !slices.Equal(seen[0], seen[1]) || s.sideRecords() != 0 {
		t.Errorf("first %q, then %q, leaving %d records: %v", seen[0], seen[1], s.sideRecords(), err)
	}
}

func TestDeadMessagesAreListedLatestFirst(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	const count = 80
	s.add(slices.Repeat([]string{"not JSON"}, count)...)
	work, _ := drain(s, task.Config[int]{Handle: func(context.Context, task.Item[int]) error { return nil }})
	all := must(work.Dead(t.Context(), 1000))
	if len(all) != count || !slices.IsSortedFunc(all, func(a, b task.DeadItem) int { return b.Died.Compare(a.Died) }) ||
		!strings.Contains(all[0].Error, "cannot be decoded") || !slices.Equal(must(work.Dead(t.Context(), 50)), all[:50]) {
		t.Fatalf("listed %d: %+v", len(all), all)
	}
	if n := must(work.SkipDead(t.Context(), "7")); n != 1 || must(work.Backlog(t.Context())).Dead != count-1 {
		t.Errorf("skipped %d, leaving %+v", n, must(work.Backlog(t.Context())))
	}
	if n := must(work.SkipAllDead(t.Context())); n != count-1 || s.sideRecords() != 0 {
		t.Errorf("skipped %d, leaving %d records", n, s.sideRecords())
	}
}

func TestFailuresDoNotBlockHealthyMessages(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	const failing = 1100 // past the server's default limit on unacknowledged messages
	for range failing {
		must(s.js.PublishAsync(s.name+".a", []byte("bad")))
	}
	<-s.js.PublishAsyncComplete()
	s.add("good")
	process, good := s.open(s.js, time.Minute), false
	testenv.Eventually(t, "the healthy message", func() bool {
		var results []task.Result
		for _, d := range must(process.Claim(t.Context(), task.Demand{Max: 500, Bytes: 1 << 20})).Deliveries {
			if string(d.Item.Value) == "good" {
				good = true
			} else {
				results = append(results, task.Result{Receipt: d.Receipt, Outcome: task.Retry, Delay: time.Hour})
			}
		}
		return process.Settle(t.Context(), results) == nil && good
	})
	backlog := must(process.Session.(task.Inspector).Backlog(t.Context()))
	if backlog.Pending != failing+1 || backlog.Waiting != failing || backlog.Oldest.IsZero() {
		t.Errorf("the backlog is %+v", backlog)
	}
}

func TestCheckCountsAndCreatesNothing(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	s.add("1", "2")
	must(s.js.Publish(t.Context(), s.name+".b", []byte("3")))
	source := jetstream.New[int](s.js, jetstream.Config{Stream: s.name, Subject: s.name + ".a"})
	found := must(source.Check(t.Context(), "work"))
	if found.Sample == nil || found.Sample.Value != 1 {
		t.Fatalf("the sample is %+v", found.Sample)
	}
	if as := must(jetstream.New[bool](s.js, jetstream.Config{Stream: s.name}).Check(t.Context(), "work")); as.Sample != nil || len(as.Advice) != 1 {
		t.Errorf("of a message that cannot be decoded: %+v", as)
	}
	if n := found.Backlog.Pending; n != 2 || len(s.family()) != 1 || must(s.Info(t.Context())).State.Consumers != 0 {
		t.Errorf("counted %d, and there are the streams %v", n, s.family())
	}
	sum := 0
	_, err := drain(s, task.Config[int]{Source: source, Handle: func(_ context.Context, it task.Item[int]) error {
		if sum += it.Value; it.Value == 1 && it.ID != found.Sample.ID {
			t.Errorf("the id is %s, and the sample's was %s", it.ID, found.Sample.ID)
		}
		return nil
	}})
	if n := must(source.Check(t.Context(), "work")).Backlog.Pending; err != nil || n != 0 || sum != 1+2 {
		t.Errorf("%d are left, the sum is %d: %v", n, sum, err)
	}
}

func TestSettingsThatWouldLoseMessagesAreRefused(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	must(s.CreateOrUpdateConsumer(t.Context(), natsjs.ConsumerConfig{Durable: "limited", MaxDeliver: 3}))
	must(s.CreateOrUpdateConsumer(t.Context(), natsjs.ConsumerConfig{Durable: "all", AckPolicy: natsjs.AckAllPolicy}))
	must(s.CreateOrUpdateConsumer(t.Context(), natsjs.ConsumerConfig{Durable: "wide"}))
	must(s.CreateOrUpdateConsumer(t.Context(), natsjs.ConsumerConfig{Durable: "brief", InactiveThreshold: time.Hour}))
	must(s.js.CreateStream(t.Context(), natsjs.StreamConfig{Name: s.name + "_squatter", Subjects: []string{"_LASTCALL.v1." + s.name + ".crowded.>"}}))
	must(s.CreateOrUpdatePushConsumer(t.Context(), natsjs.ConsumerConfig{Durable: "push", DeliverSubject: nats.NewInbox()}))
	for want, cfg := range map[string]jetstream.Config{
		"Stream: there is no stream": {Stream: s.name + "x"},
		"cannot name a consumer":     {Stream: s.name, Consumer: "a.b"},
		"Lease":                      {Stream: s.name, Lease: time.Millisecond},
		"limit on deliveries":        {Stream: s.name, Consumer: "limited"},
		"explicit acks":              {Stream: s.name, Consumer: "all"},
		"inactive threshold":         {Stream: s.name, Consumer: "brief"},
		"create it yourself":         {Stream: s.name, Consumer: "crowded"},
		"push consumer":              {Stream: s.name, Consumer: "push"},
		"Subject: consumer":          {Stream: s.name, Consumer: "wide", Subject: s.name + ".a"},
	} {
		_, err := jetstream.New[int](s.js, cfg).Open(t.Context(), task.OpenOptions{Task: "work"})
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gave %v, want %q", cfg, err, want)
		}
	}
}

func TestFirstStartsAtOnceAllWork(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	var starts sync.WaitGroup
	for range 5 {
		starts.Go(func() {
			if _, err := drain(s, task.Config[int]{Handle: func(context.Context, task.Item[int]) error { return nil }}); err != nil {
				t.Error(err)
			}
		})
	}
	starts.Wait()
}

func TestPublishStoresARepeatOnceAndGivesUpOnTheOversized(t *testing.T) {
	t.Parallel()
	from, to := newStream(t, natsjs.StreamConfig{}), newStream(t, natsjs.StreamConfig{MaxMsgSize: 1000})
	from.add("small", strings.Repeat("x", 2000), "long subject")
	publish := jetstream.Publish(to.js, func(it task.Item[[]byte]) (*nats.Msg, error) {
		if it.Key == "3" {
			return &nats.Msg{Subject: to.name + "." + strings.Repeat("x", 5000)}, nil
		}
		return &nats.Msg{Subject: to.name + ".a", Data: it.Value}, nil
	})
	work, _ := drain(from, task.Config[[]byte]{Handle: func(ctx context.Context, it task.Item[[]byte]) error {
		return errors.Join(publish(ctx, it), publish(ctx, it))
	}})
	dead := must(work.Dead(t.Context(), 10))
	if stored := must(to.Info(t.Context())).State.Msgs; stored != 1 || len(dead) != 2 || dead[0].Attempts+dead[1].Attempts != 2 {
		t.Errorf("%d stored; dead: %+v", stored, dead)
	}
}

func TestALowLimitOnUnacknowledgedMessagesIsNamedAndCostsNoPauses(t *testing.T) {
	t.Parallel()
	for _, limit := range []int{1, 3} {
		s := newStream(t, natsjs.StreamConfig{})
		must(s.CreateConsumer(t.Context(), natsjs.ConsumerConfig{Durable: "work", MaxAckPending: limit}))
		// At one round of the limit a second, these would outlast the test's patience.
		count := 2 * limit * int(testenv.Patience/time.Second)
		s.add(slices.Repeat([]string{"a"}, count)...)

		found := must(jetstream.New[[]byte](s.js, jetstream.Config{Stream: s.name}).Check(t.Context(), "work"))
		if want := fmt.Sprint("max_ack_pending ", limit); !strings.Contains(fmt.Sprint(found.Advice), want) {
			t.Errorf("the advice %q does not name %s", found.Advice, want)
		}
		var calls atomic.Int64
		_, err := drain(s, task.Config[[]byte]{Workers: 8, Handle: func(context.Context, task.Item[[]byte]) error {
			calls.Add(1)
			return nil
		}})
		if err != nil || calls.Load() != int64(count) {
			t.Fatalf("with a limit of %d: %d calls for %d messages, %v", limit, calls.Load(), count, err)
		}
	}
}
