package sqltable

import (
	"context"
	"database/sql"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"
)

// store is the part of a session that does not depend on the item type.
type store struct {
	*layout
	db *sql.DB
	// pool is db as a place for reads, or nil if they need a transaction.
	pool   querier
	shared *shared
	log    *slog.Logger
	// sideMissing is set for an inspector of a task that has never run.
	sideMissing bool

	printSpec, contentSpec *readSpec

	stopBackground context.CancelFunc
	background     sync.WaitGroup
	closeOnce      sync.Once
	parked         atomic.Int64 // entries without a lease, as the janitor last counted them
	patience       patience
	vacant         atomic.Bool // the last probe found no pending row, and found that out quickly
	backlog        backlogCache

	mu      sync.Mutex // guards all below
	claims  map[*claim]struct{}
	strays  []*claim  // claims that may have committed although they failed
	lookAt  time.Time // when to look for due entries again
	failure error

	// Only Claim uses these, except that finder.settled is safe for concurrent use.
	finder     finder
	due        dueEntries
	reaping    reaping
	echoes     echoes
	rowBytes   int // a moving average
	toldOfEdit time.Time
	probed     duty
	busy       bool // the last Claim found something
}

// session is a task's use of a Table.
type session[T any] struct {
	*store
	valueSpec *readSpec
}

func newSession[T any](db *sql.DB, l *layout, log *slog.Logger) *session[T] {
	s := &store{layout: l, db: db, log: log, claims: map[*claim]struct{}{}, stopBackground: func() {}}
	if s.shared = join(db, s); !l.syntax.cachesPlans {
		s.pool = db
	}
	s.printSpec, s.contentSpec = l.newReadSpec(l.rel.reusesKeys, false), l.newReadSpec(true, false)
	s.finder = newFinder(s)
	return &session[T]{s, l.newReadSpec(true, true)}
}

func (s *store) start(ctx context.Context, sideExists bool) error {
	if err := s.shared.admit(ctx, s); err != nil {
		return err
	}
	if s.syntax.cachesPlans {
		s.pool = withFreshPlans(ctx, s.db)
	}
	if !sideExists {
		if err := s.ensureSide(ctx); err != nil {
			return err
		}
	}
	ctx, s.stopBackground = context.WithCancel(context.WithoutCancel(ctx))
	s.background.Go(func() { s.keepLeases(ctx) })
	s.background.Go(func() {
		for _, advice := range s.advice(ctx, s.db) {
			s.log.Warn(advice)
		}
		s.runJanitor(ctx)
	})
	return nil
}

// Close stops renewing leases. It returns the failure that Claim had no chance to tell.
func (s *store) Close(ctx context.Context) (err error) {
	s.closeOnce.Do(func() {
		s.stopBackground()
		s.background.Wait()
		ctx, cancel := context.WithTimeout(ctx, time.Second)
		defer cancel()
		err = s.releaseStrays(ctx)
		s.shared.leave(s)
		s.mu.Lock()
		defer s.mu.Unlock()
		for c := range s.claims {
			c.lease.End()
		}
		if s.failure != nil {
			err = s.failure
		}
	})
	return err
}

// outage prepares an error for the task. A side table that was dropped is made again, which costs repeats but no loss.
func (s *store) outage(ctx context.Context, err error) error {
	if err != nil && s.dialect.classify(err) == classSchema {
		if sideErr := s.ensureSide(ctx); sideErr != nil {
			return sideErr
		}
	}
	return err
}
