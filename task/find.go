package task

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"
	"time"
)

// Find lists a page of the items that pass a filter, across all processes. Running items come first, then waiting ones
// (next attempt first), dead ones (latest first) and blocked ones. A search among very many items stops after about
// half a second, so a page may be short, or empty, and still have [Page.More] set.
//
// Like the four methods that follow, it also works while the task is not running. It returns [ErrBadQuery]
// for a query that makes no sense, and [errors.ErrUnsupported] for one that the source cannot answer.
func (t *Task) Find(ctx context.Context, q Query) (page Page, err error) {
	states, err := q.states(listedStates...)
	if err != nil {
		return page, err
	}
	if q.Limit, err = pageSize(q.Limit); err != nil {
		return page, err
	}
	if q.After != "" {
		state, rest, ok := strings.Cut(q.After, cursorJoint)
		i := slices.Index(states, ItemState(state))
		if !ok || i < 0 {
			return page, badQuery("%.60q is not the cursor of a page with this filter", q.After)
		}
		states, q.After = states[i:], rest
	}
	return withExplorer(ctx, t, func(e Explorer) (Page, error) { return findIn(ctx, e, states, q) })
}

// cursorJoint joins a state and the source's own cursor within it.
const cursorJoint = "."

// searchTime is how long one page goes on asking a source that returns short ones.
const searchTime = 500 * time.Millisecond

// findIn fills a page from one state after another.
func findIn(ctx context.Context, e Explorer, states []ItemState, q Query) (Page, error) {
	page, asked, size, began := Page{Items: []ItemStatus{}}, q.State, q.Limit, time.Now()
	for len(states) > 0 {
		room := size - len(page.Items)
		q.State, q.Limit = states[0], max(room, 1) // a full page only asks whether there is more
		part, err := e.Find(ctx, q)
		if err != nil && (asked != "" || !errors.Is(err, errors.ErrUnsupported)) {
			return Page{}, err
		}
		if room == 0 && len(part.Items) > 0 {
			part = Page{More: true, Next: q.After}
		}
		page.Items, q.After = append(page.Items, part.Items...), part.Next
		switch {
		case !part.More:
			states, q.After = states[1:], ""
		case len(page.Items) == size || time.Since(began) >= searchTime:
			page.More, page.Next = true, string(q.State)+cursorJoint+part.Next
			return page, nil
		}
	}
	return page, nil
}

// ErrorGroups counts the dead and waiting items that pass a filter by their last error.
// It returns the largest groups, up to a limit as in [Query].
func (t *Task) ErrorGroups(ctx context.Context, f Filter, limit int) (ErrorSummary, error) {
	states, err := f.states(StateWaiting, StateDead)
	if err != nil {
		return ErrorSummary{}, err
	}
	if limit, err = pageSize(limit); err != nil {
		return ErrorSummary{}, err
	}
	return withExplorer(ctx, t, func(e Explorer) (ErrorSummary, error) {
		all, asked := ErrorSummary{Groups: []ErrorGroup{}}, f.State
		for _, f.State = range states {
			part, err := e.ErrorGroups(ctx, f, limit)
			if err != nil && (asked != "" || !errors.Is(err, errors.ErrUnsupported)) {
				return ErrorSummary{}, err
			}
			all = ErrorSummary{append(all.Groups, part.Groups...), all.More || part.More, all.Capped || part.Capped}
		}
		slices.SortStableFunc(all.Groups, func(a, b ErrorGroup) int { return cmp.Compare(b.Count, a.Count) })
		if len(all.Groups) > limit {
			all.Groups, all.More = all.Groups[:limit], true
		}
		return all, nil
	})
}

// Story says where the item with this key stands and why, with its history if the source keeps one.
// A key that no item has is no error: the state is [StateAbsent].
func (t *Task) Story(ctx context.Context, key string) (Story, error) {
	if _, err := (Filter{Keys: []string{key}}).states(); err != nil {
		return Story{}, err
	}
	story, err := withExplorer(ctx, t, func(e Explorer) (Story, error) { return e.Story(ctx, key) })
	story.History = append([]HistoryEntry{}, story.History...)
	return story, err
}

// RetryDeadWhere is [Task.RetryDead] for the dead items that pass a filter. With an empty one it takes all.
// After an error it returns how many it had retried.
func (t *Task) RetryDeadWhere(ctx context.Context, f Filter) (int, error) {
	return t.mendWhere(ctx, f, Explorer.RetryDeadWhere)
}

// SkipDeadWhere is [Task.SkipDead] for the dead items that pass a filter. That cannot be undone, so it refuses an empty one.
func (t *Task) SkipDeadWhere(ctx context.Context, f Filter) (int, error) {
	if !f.narrows() {
		return 0, badQuery("skipping cannot be undone, so it needs keys, an error or a time")
	}
	return t.mendWhere(ctx, f, Explorer.SkipDeadWhere)
}

func (t *Task) mendWhere(ctx context.Context, f Filter, mend func(Explorer, context.Context, Filter) (int, error)) (int, error) {
	if _, err := f.states(StateDead); err != nil {
		return 0, err
	}
	f.State = StateDead
	defer t.Wake()
	return withExplorer(ctx, t, func(e Explorer) (int, error) { return mend(e, ctx, f) })
}

func withExplorer[R any](ctx context.Context, t *Task, use func(Explorer) (R, error)) (R, error) {
	return withInspector(ctx, t, func(i Inspector) (R, error) {
		if e, ok := i.(Explorer); ok {
			return use(e)
		}
		return use(deadList{i})
	})
}
