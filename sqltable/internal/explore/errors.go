package explore

import (
	"context"
	"maps"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/client"
	"github.com/lastcall/lastcall/sqltable/internal/store"
	"github.com/lastcall/lastcall/task"
)

// maxGrouped is how many entries are read to count their errors.
const maxGrouped = 100_000

// ErrorGroups is task.Explorer.ErrorGroups.
func ErrorGroups(ctx context.Context, st *store.Store, f task.Filter, limit int) (summary task.ErrorSummary, err error) {
	switch {
	case !st.Schema.Side.Exists:
		return summary, nil
	case len(f.Keys) > 0:
		return groupNamed(ctx, st, f)
	}
	return read(ctx, st, "count errors", func(ctx context.Context, q client.Querier) (task.ErrorSummary, error) {
		groups, capped, err := st.Entries.CountByError(ctx, q, failedStates[f.State], MatchOf(f), maxGrouped, limit+1)
		for i := range groups {
			groups[i].State = f.State
		}
		return task.ErrorSummary{Groups: groups[:min(len(groups), limit)], More: len(groups) > limit, Capped: capped}, err
	})
}

// groupNamed leaves the order and the limit to the task.
func groupNamed(ctx context.Context, st *store.Store, f task.Filter) (summary task.ErrorSummary, err error) {
	found, _, err := listing{store: st, filter: f}.rows(ctx)
	counts := map[string]int64{}
	for _, s := range found {
		counts[s.LastError]++
	}
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		summary.Groups = append(summary.Groups, task.ErrorGroup{State: f.State, Error: text, Count: counts[text]})
	}
	return summary, err
}
