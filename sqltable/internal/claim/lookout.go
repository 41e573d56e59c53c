package claim

import (
	"context"
	"time"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/conn"
	"github.com/lastcall/lastcall/sqltable/internal/side"
	"github.com/lastcall/lastcall/sqltable/internal/store"
)

// lookEvery is how often the side table is read for entries that other processes have freed.
const lookEvery = 250 * time.Millisecond

// lookout remembers what the last look at the side table found.
type lookout struct {
	store *store.Store
	// now is the database's clock at that look.
	now int64
	// due says which states have an entry that is due.
	due [side.Dead]bool
	// earliest is the least due_ms of each state that has entries.
	earliest [side.Dead]int64
	// anyLive says that some entry will run without anyone's help, and anyHeld that some wait for their group.
	anyLive, anyHeld bool
	// crashes is the least count among the suspects.
	crashes int
}

// look reads the earliest entry of each state, and sets the alarm for the next look.
func (l *lookout) look(ctx context.Context) error {
	st, began := l.store, time.Now()
	st.Alarm.Silence()
	defer func() { st.Alarm.RingIn(pauseAfterLook(time.Since(began), st.Schema.Config.Lease)) }()

	var overview side.Overview
	err := st.DB.Read(ctx, conn.Options{Job: "look for due rows"}, func(ctx context.Context, q client.Querier) (err error) {
		overview, err = st.Entries.Overview(ctx, q)
		return err
	})
	if err != nil {
		return err
	}
	*l = lookout{store: st, now: overview.Now, anyHeld: overview.DueAt[side.Held].Valid, crashes: overview.Crashes}
	for state, at := range overview.DueAt {
		if !at.Valid {
			continue
		}
		l.earliest[state] = at.Int64
		l.anyLive = l.anyLive || side.State(state) != side.Held
		if l.due[state] = at.Int64 <= l.now; !l.due[state] {
			st.Alarm.RingIn(time.Duration(at.Int64-l.now) * time.Millisecond)
		}
	}
	return nil
}

// pauseAfterLook gives looking a twentieth of the time, and more where a lapsed lease would otherwise be noticed late.
func pauseAfterLook(took, lease time.Duration) time.Duration {
	cheap := max(lookEvery, 20*took)
	prompt := max(lease/10, 2*took)
	return min(cheap, prompt)
}

func (l *lookout) anyLapsed() bool {
	return l.due[side.Claimed] || l.due[side.Alone] || l.due[side.Abandoned]
}
