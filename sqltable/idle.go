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
	// A probe that takes longer than slowProbe twice running has no index to serve it, and gets a hundredth of the time.
	slowProbe       = 10 * time.Millisecond
	slowProbeFactor = 100
	// sharedProbeAge is the age up to which a polling task accepts what another has just asked for it.
	sharedProbeAge = 5 * time.Millisecond
)

func (l *layout) probeQuery(what, limit string) string {
	return "SELECT " + what + " FROM " + l.table + " WHERE " + l.pending + " ORDER BY " + list(l.keyRefs) + " LIMIT " + limit
}

// fromIdle is the short way through Claim for a task that found nothing last time. While no row
// at all is pending it costs one statement, and the first rows to arrive are claimed without a search.
func (r *round[T]) fromIdle(ctx context.Context) (answered bool, err error) {
	if r.busy || min(r.probed.before, r.probed.took) > slowProbe && !r.probed.due(slowProbeFactor, 0) { // leave the search to the paced sweep
		r.vacant.Store(false)
		return false, nil
	}
	wasVacant := r.vacant.Load()
	if r.Drained = wasVacant && r.demand.Polling && r.shared.stillVacant(ctx, r.store); r.Drained {
		return true, nil
	}

	r.vacant.Store(false) // if the table is locked, the shared probe must leave it out
	var keys []key
	began := time.Now()
	err = r.retrying(ctx, func(ctx context.Context) (err error) {
		keys, err = r.args().keys(ctx, r.db, r.probeQuery(r.selectKey, strconv.Itoa(probeRows)))
		return err
	})
	r.probed.record(time.Since(began))
	r.Drained = err == nil && len(keys) == 0
	r.vacant.Store(r.Drained && r.probed.took <= slowProbe)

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
	// askers have asked since. A paused task is not among them, so a lock on its table delays no other.
	askers []*store
}

// stillVacant probes for all idle tasks in one statement, since they poll on a common beat.
// It says false when in doubt, and the task then asks for itself.
func (sh *shared) stillVacant(ctx context.Context, s *store) bool {
	const maxTasks = 200
	v, called := &sh.vacancies, time.Now()
	v.mu.Lock()
	defer v.mu.Unlock()
	if !slices.Contains(v.askers, s) && len(v.askers) < maxTasks {
		v.askers = append(v.askers, s)
	}
	if called.Sub(v.asked) <= sharedProbeAge {
		return v.vacant[s]
	}

	v.askers = slices.DeleteFunc(v.askers, func(other *store) bool { return !other.vacant.Load() })
	if len(v.askers) < 2 {
		return false
	}
	idle := v.askers
	v.askers = []*store{s}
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
