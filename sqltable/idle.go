package sqltable

import (
	"context"
	"database/sql"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"
)

const (
	// probeRows is how many keys a probe brings back.
	probeRows = 16
	// A probe that takes longer than slowProbe has no index to serve it.
	slowProbe = 10 * time.Millisecond
	// sharedProbeAge is the age up to which a polling task accepts what another has just asked for it.
	sharedProbeAge = 5 * time.Millisecond
)

func (l *layout) probeQuery(what, limit string) string {
	return "SELECT " + what + " FROM " + l.table + " WHERE " + l.pending + " ORDER BY " + list(l.keyRefs) + " LIMIT " + limit
}

// fromIdle is the short way through Claim for a task that found nothing last time. While no row
// at all is pending it costs one statement, and the first rows to arrive are claimed without a search.
func (r *round[T]) fromIdle(ctx context.Context) (answered bool, err error) {
	began := time.Now()
	if r.busy || began.Before(r.probeAt) {
		r.vacant.Store(false)
		return false, nil
	}
	wasVacant := r.vacant.Load()
	if r.Drained = wasVacant && r.demand.Polling && r.shared.stillVacant(ctx, r.store); r.Drained {
		return true, nil
	}

	r.vacant.Store(false) // if the table is locked, the shared probe must leave it out
	var keys []key
	began = time.Now()
	err = r.retrying(ctx, func(ctx context.Context) (err error) {
		keys, err = r.args().keys(ctx, r.db, r.probeQuery(r.selectKey, strconv.Itoa(probeRows)))
		return err
	})
	took := time.Since(began)
	if took <= slowProbe {
		r.slowProbes = 0
	} else if r.slowProbes++; r.slowProbes > 1 || took > 10*slowProbe { // leave the search to the paced sweep
		r.probeAt = began.Add(min(100*took, time.Hour))
	}
	r.Drained = err == nil && len(keys) == 0
	r.vacant.Store(r.Drained && took <= slowProbe)

	n := min(r.room(r.demand.Fresh), len(keys))
	if n == 0 || !wasVacant || r.group != nil || r.cfg.Sort != "" {
		return r.Drained, err
	}
	return true, r.claimFresh(ctx, candidatesOf(keys[:n]))
}

// vacancies is the last answer to the question which of a database's idle tasks still have no pending row.
type vacancies struct {
	mu     sync.Mutex
	asked  time.Time
	vacant map[*store]bool
}

// stillVacant probes for all idle tasks in one statement, since they poll on a common beat.
// It says false when in doubt, and the task then asks for itself.
func (sh *shared) stillVacant(ctx context.Context, s *store) bool {
	const maxTasks = 200
	v, called := &sh.vacancies, time.Now()
	v.mu.Lock()
	defer v.mu.Unlock()
	if called.Sub(v.asked) <= sharedProbeAge {
		return v.vacant[s]
	}

	var idle []*store
	registry.Lock()
	for other := range sh.sessions {
		if other.vacant.Load() && len(idle) < maxTasks {
			idle = append(idle, other)
		}
	}
	registry.Unlock()
	if len(idle) < 2 {
		return false
	}
	slices.SortFunc(idle, func(a, b *store) int { return strings.Compare(a.side, b.side) }) // for a cached plan
	found, dest := make([]sql.NullInt64, len(idle)), make([]any, len(idle))
	for i := range dest {
		dest[i] = &found[i]
	}
	query := "SELECT " + list(mapped(idle, func(s *store) string { return "(" + s.probeQuery("1", "1") + ")" }))
	v.asked, v.vacant = time.Now(), make(map[*store]bool, len(idle))
	ctx, cancel := context.WithTimeout(ctx, time.Second) // one locked table must not keep the other tasks waiting
	defer cancel()
	if _, err := first(ctx, sh.db, query, nil, dest...); err == nil && time.Since(v.asked) <= slowProbe {
		for i, other := range idle {
			v.vacant[other] = !found[i].Valid
		}
	}
	return v.vacant[s]
}
