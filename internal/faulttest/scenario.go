package faulttest

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/spydriver"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

const (
	// lease also bounds, in real time, how long a server lets a hung transaction keep another waiting.
	lease = 2 * time.Second
	// longestRun ends a run that would never finish.
	longestRun = 5 * time.Minute
	// A test gives up after maxReports failed runs. The first few come with the task's log.
	maxReports, reportsWithLog = 50, 3
)

// Shape is a kind of table and a config for it.
type Shape struct {
	Name string
	// key declares the column id. The default is a serial key.
	key string
	cfg sqltable.Config
	// batched books every row in the ledger, in transactions that rows share.
	batched bool
}

// Batches puts the two rows that succeed first, so that they commit together once the batch is split.
var Batches = Shape{Name: "batches", cfg: sqltable.Config{Pending: "sent = 0", Done: "sent = 1", Sort: "n % 2 DESC"}, batched: true}

// Shapes between them take every way of finding rows and of marking them, with and without a fingerprint.
var Shapes = []Shape{
	{Name: "serial key", cfg: sqltable.Config{Pending: "sent = 0", Done: "sent = 1"}},
	{Name: "sorted, deleted, version", cfg: sqltable.Config{Delete: true, Sort: "n", Version: "v"}},
	{
		Name: "text key, groups, failed", key: "varchar(10) NOT NULL PRIMARY KEY",
		cfg: sqltable.Config{Pending: "sent = 0", Done: "sent = 1", Failed: "result = :lastcall_error", OrderedBy: "g", Sort: "n"},
	},
	Batches,
}

// scenario is a table of four rows, a ledger, and a pool that lasts from run to run, as do any faults that were left in it.
type scenario struct {
	t        *testing.T
	db       *testenv.DB // meets no faults
	pool     Pool
	cfg      sqltable.Config
	batched  bool
	injector atomic.Pointer[injector]
	reports  int
}

func newScenario(t *testing.T, subject Subject, db *testenv.DB, shape Shape) *scenario {
	s := &scenario{t: t, db: db, cfg: shape.cfg, batched: shape.batched}
	s.cfg.Table, s.cfg.SideTable, s.cfg.Lease = "work", "side", lease
	if shape.key == "" {
		shape.key = db.Serial()
	}
	for _, table := range []string{"work", "side", "ledger"} {
		db.MustExec("DROP TABLE IF EXISTS " + table)
	}
	db.MustExec("CREATE TABLE work (id " + shape.key + ", n integer NOT NULL, g integer NOT NULL, " +
		"sent integer NOT NULL DEFAULT 0, v integer NOT NULL DEFAULT 1, result text)")
	db.MustExec("CREATE TABLE ledger (n integer NOT NULL)") // nothing is unique, so a write made twice shows
	s.pool = subject(t, db, func(ctx context.Context, call *spydriver.Call) error { return s.injector.Load().hook(ctx, call) })
	s.run(new(survey), true)
	return s
}

// run plays the scenario once under a plan, audits it, and returns how many faults struck.
func (s *scenario) run(faults plan, firstStart bool) int {
	ctx, cancel := context.WithCancelCause(s.t.Context())
	in := &injector{plan: faults, ctx: ctx, cancel: cancel, seen: map[call]int{}, written: map[context.Context]string{}}
	s.injector.Store(in)
	s.reset(firstStart)

	began := time.Now()
	limit := time.AfterFunc(longestRun, func() { cancel(fmt.Errorf("the task had not finished after %v", longestRun)) })
	var log lockedBuilder
	h := newHandler(s.pool, s.batched)
	err := s.serve(in, h, slog.New(slog.NewTextHandler(&log, nil)), firstStart)
	limit.Stop()
	cancel(nil)
	synctest.Wait()

	strikes, lastFault := in.struck()
	if lastFault.IsZero() {
		lastFault = began
	}
	if errors.Is(err, errNotStarted) && slices.ContainsFunc(strikes, func(s strike) bool { return s.call.starting }) {
		return len(strikes)
	}
	if findings := s.audit(outcome{handler: h, err: err, strikes: strikes, recovery: time.Since(lastFault)}); len(findings) > 0 {
		s.report(findings, strikes, log.String())
	}
	return len(strikes)
}

func (s *scenario) reset(firstStart bool) {
	if firstStart {
		s.db.MustExec("DROP TABLE IF EXISTS side")
		s.pool.CloseIdle()
	} else {
		s.db.MustExec("DELETE FROM side")
	}
	s.db.MustExec("DELETE FROM ledger")
	s.db.MustExec("DELETE FROM work")
	// Where there are groups, the row that is booked waits for the one that fails once.
	s.db.MustExec(fmt.Sprintf("INSERT INTO work (id, n, g) VALUES ('%d', %[1]d, 1), ('%d', %[2]d, 2), ('%d', %[3]d, 2), ('%d', %[4]d, 3)",
		succeeds, failsOnce, isBooked, dies))
}

// errNotStarted ends a run whose start failed with nothing to create. The next run is its second try.
var errNotStarted = errors.New("the task did not start")

// serve runs the task until its table is empty. A start may fail, but must not blame the config.
// A first start may leave a side table half made, so it is tried again, as a service manager would.
func (s *scenario) serve(in *injector, h *handler, log *slog.Logger, firstStart bool) error {
	for ctx := in.ctx; ; {
		in.setStarting(true)
		source := &watchedSource{Source: s.pool.Source(s.cfg), injector: in}
		app := lastcall.New(lastcall.Config{Logger: log})
		app.Add(task.New(task.Config[Row]{
			Name: "work", Source: source, Handle: h.one, HandleBatch: h.batch, Workers: 4, UntilEmpty: true,
			Backoff: task.Backoff{Min: time.Millisecond}, PollInterval: time.Second,
		}))
		err := app.Run(ctx)
		switch {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case errors.Is(err, lastcall.ErrConfig):
			return fmt.Errorf("the fault was blamed on the config: %w", err)
		case source.opened.Load():
			return nil // the dead row makes it an error; the audit shows whether the task gave up early
		case !firstStart:
			return errNotStarted
		}
		time.Sleep(time.Second)
	}
}

func (s *scenario) report(findings []string, strikes []strike, log string) {
	text := strings.Join(findings, "\n")
	for _, strike := range strikes {
		text += fmt.Sprintf("\n  after %s at %.300s", strike.kind, strings.Join(strings.Fields(strike.call.String()), " "))
	}
	if s.reports++; s.reports <= reportsWithLog {
		text += fmt.Sprintf("\n%.3000s", log)
	}
	if s.t.Error(text); s.reports == maxReports {
		s.t.FailNow()
	}
}

// watchedSource notes when the start is over.
type watchedSource struct {
	task.Source[Row]
	injector *injector
	opened   atomic.Bool
}

func (w *watchedSource) Open(ctx context.Context, opts task.OpenOptions) (task.Session[Row], error) {
	session, err := w.Source.Open(ctx, opts)
	if err == nil {
		w.opened.Store(true)
		w.injector.setStarting(false)
	}
	return session, err
}

type lockedBuilder struct {
	mu   sync.Mutex
	text strings.Builder
}

func (b *lockedBuilder) Write(p []byte) (int, error) {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.Write(p)
}

func (b *lockedBuilder) String() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.text.String()
}
