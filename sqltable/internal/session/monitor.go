package session

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/stall"
	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/dialect"
	"github.com/lastcall/lastcall/sqltable/internal/pace"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/sqltable/internal/trouble"
)

const (
	monitorEvery = time.Second
	// A call that has taken slowCall may be waiting for a lock on a whole table.
	slowCall = 2 * time.Second
	// tableLockLasts is how long such a lock is taken to hold after it was last seen. It spans the pause between two calls.
	tableLockLasts = 4 * time.Second
	// The table's storage is read once in storageEvery, and for at most a hundredth of the time.
	storageEvery  = 5 * time.Second
	storageFactor = 100
	// describeEvery is how often the table is looked up, for the changes that make no statement fail.
	describeEvery = 10 * time.Second
)

// monitor notices in the background what no failed statement announces.
type monitor struct {
	current  func() *store.Store
	storage  pace.Query
	describe pace.Query
}

func (m *monitor) run(ctx context.Context) {
	m.describe.Ended = time.Now()
	for conn.Sleep(ctx, scope.UntilBeat(monitorEvery)) {
		st := m.current()
		// Their errors are dropped, since whatever fails here fails the task's own statements as well.
		if m.storage.Due(storageFactor, storageEvery) {
			began := time.Now()
			_, _ = st.Storage.Read(ctx, st.Schema)
			m.storage.Record(time.Since(began))
		}
		if m.describe.Due(0, describeEvery) {
			if changed, _ := changedUnnoticed(ctx, st); changed {
				st.Trouble.DoubtSchema()
			}
			m.describe.Record(0)
		}
	}
}

// watchForTableLocks names the lock that slow calls wait for. It runs apart from the monitor, whose queries may wait for that lock too.
func watchForTableLocks(ctx context.Context, current func() *store.Store) {
	for conn.Sleep(ctx, scope.UntilBeat(monitorEvery)) {
		if st := current(); st.DB.LongestCall() > slowCall {
			lookForTableLock(ctx, st)
		}
	}
}

func lookForTableLock(ctx context.Context, st *store.Store) {
	s, holder := st.Schema, ""
	ctx, cancel := context.WithTimeout(ctx, slowCall)
	defer cancel()
	// It asks the pool directly, so that its own wait does not count as a slow call.
	if holder, _ = s.Dialect.Observer.TableLockHolder(ctx, st.DB.Pool(), s.Relation, s.Side.Name); holder != "" {
		st.Trouble.Report(trouble.TableLock, stall.Lock, s.Table.Name+" or its side table is locked by "+holder, tableLockLasts)
	}
}

// changedUnnoticed reports whether the key's type has changed, the table has become unfit, or the side table still lacks columns that could be added.
func changedUnnoticed(ctx context.Context, st *store.Store) (changed bool, err error) {
	s := st.Schema
	if !s.Side.Extended && s.Side.Alterable {
		return true, nil
	}
	err = st.DB.Direct(ctx, conn.Options{Job: "look the table up"}, func(ctx context.Context, q client.Querier) error {
		rel, err := s.Dialect.Catalog.Describe(ctx, q, s.Relation.Schema, s.Relation.Name)
		changed = err == nil && (rel == nil || rel.Unfit != "" || slices.ContainsFunc(s.Key, func(c *dialect.Column) bool {
			now := rel.Column(c.Name)
			return now == nil || now.Definition != c.Definition
		}))
		return err
	})
	return changed, err
}

// checkWritable returns an error if the task's statements reach a server that refuses to write.
// The server's own flag is not enough, since on MySQL a privileged account may write all the same.
func checkWritable(ctx context.Context, st *store.Store) error {
	readOnly, err := st.DB.ReadOnly(ctx)
	if !readOnly || err != nil {
		return err
	}
	err = st.DB.Write(ctx, conn.Options{Job: "test the mark", RollBack: true, NoSideTable: true}, st.Marker.MarkNone)
	if err != nil && st.DB.Classify(err) == dialect.ReadOnly {
		return fmt.Errorf("the database is read-only, as a replica or a demoted primary is; name the primary, or all the hosts: %w", err)
	}
	return err
}

// troubleOf returns what keeps a session's work from moving.
func troubleOf(st *store.Store) stall.Sign {
	topic, sign := st.Trouble.First()
	if since := st.DB.LockState().TheirsSince; !since.IsZero() && sign.Cause != stall.Schema {
		return stall.Sign{Cause: stall.Lock, Since: since, Detail: "another connection holds the database's write lock"}
	}
	// Locked rows and blocked groups are a stall only if they are all that is left.
	if topic >= trouble.RowLocks && st.Held.AnyRunning() {
		return stall.Sign{}
	}
	return sign
}
