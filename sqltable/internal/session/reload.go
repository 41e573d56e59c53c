package session

import (
	"cmp"
	"context"
	"errors"
	"reflect"
	"strings"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/schema"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/sqltable/internal/trouble"
)

const (
	// reloadPause is the least time between two loads of the schema. It does not grow with their cost:
	// a load that waited for a migration's lock is the one that is most needed again.
	reloadPause = time.Second
	// minReloadTime is the least time that loading it gets.
	minReloadTime = 10 * time.Second
	// untilCleared keeps a report on the board for as long as it takes.
	untilCleared = 100 * 365 * 24 * time.Hour
)

// reloader loads the schema again when something suggests that the database has changed. It is safe for concurrent use.
type reloader struct {
	request schema.Request
	// current returns the tables as the session has them, and use replaces them.
	current func() *store.Store
	use     func(*store.Store)

	// loading lets one load run at a time, and guards lastLoad, which is when one last ended.
	loading  atomic.Bool
	lastLoad time.Time
	// misfit holds the faults of the last load, if the config no longer fits.
	misfit atomic.Pointer[error]
}

// check loads the schema again if that is called for, and returns an error while the config does not fit.
func (r *reloader) check(ctx context.Context) error {
	board := r.current().Trouble
	if doubted := board.TakeDoubt(); (doubted || r.misfit.Load() != nil) && !r.tryLoad(ctx) {
		board.DoubtSchema()
	}
	if misfit := r.misfit.Load(); misfit != nil {
		return *misfit
	}
	return nil
}

// after is told how a call ended, and returns the error for the task: the config's faults if they explain it.
func (r *reloader) after(ctx context.Context, err error) error {
	st := r.current()
	if err == nil || ctx.Err() != nil {
		return err
	}
	// A missing side table shows on SQLite as a transaction that cannot begin, so only the code is asked.
	if class := st.DB.Classify(err); class == dialect.Lost || class == dialect.Conflict || class == dialect.ReadOnly || errors.Is(err, conn.ErrPoolBusy) {
		return err
	}
	st.Trouble.DoubtSchema()
	return cmp.Or(r.check(ctx), err)
}

// tryLoad reports whether the database gave an answer.
func (r *reloader) tryLoad(ctx context.Context) bool {
	if !r.loading.CompareAndSwap(false, true) {
		return false
	}
	defer r.loading.Store(false)
	if time.Since(r.lastLoad) < reloadPause {
		return false
	}
	err := r.load(ctx)
	r.lastLoad = time.Now()

	board := r.current().Trouble
	switch {
	case err == nil:
		if r.misfit.Swap(nil) != nil {
			board.Clear(trouble.Refusal) // the misfit was its cause
		}
		board.Clear(trouble.Misfit)
	case errors.Is(err, lastcall.ErrConfig):
		// Only the text is kept: as a fault of the config the error would fail the task, which must wait instead.
		misfit := errors.New(strings.ReplaceAll(err.Error(), "\n", "; "))
		r.misfit.Store(&misfit)
		cause := stall.Schema
		if errors.Is(err, schema.ErrDenied) {
			cause = stall.Database
		}
		board.Report(trouble.Misfit, cause, misfit.Error(), untilCleared)
	default:
		return false
	}
	return true
}

func (r *reloader) load(ctx context.Context) error {
	st := r.current()
	bounded, cancel := context.WithTimeout(ctx, max(st.Schema.Config.Lease, minReloadTime))
	defer cancel()
	loaded, err := schema.Load(bounded, st.DB.Pool(), r.request)
	if err != nil {
		return err
	}
	installed, err := schema.Install(ctx, st.DB, loaded)
	if err != nil {
		return err
	}
	if err := schema.InstallHistory(ctx, st.DB, installed); err != nil {
		return err
	}
	if !loaded.Side.Exists {
		st.Log.Warn("the side table was gone, and has been made again; its delivery ids, attempts and dead rows are forgotten, "+
			"so rows that were in flight, waiting or dead go again under new ids", "side_table", installed.Side.Name)
	}
	if installed.Side.Extended == st.Schema.Side.Extended && reflect.DeepEqual(installed.Relation, st.Schema.Relation) {
		return nil
	}
	st.Log.Info("the schema has changed, and the config still fits it", "table", installed.Table.Name)
	st.Marks.DismissAll()
	st.Reads.DismissAll()
	r.use(st.With(installed))
	return nil
}
