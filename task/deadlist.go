package task

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
	"time"
)

// deadList is the [Explorer] of a source that can only list its dead items.
type deadList struct{ source Inspector }

// everything is a limit that no list reaches.
const everything = math.MaxInt32

func onlyDead(f Filter) error {
	if f.State == StateDead {
		return nil
	}
	return fmt.Errorf("this task's source can list only dead items, not %s ones: %w", f.State, errors.ErrUnsupported)
}

func latestFirst(a, b DeadItem) int {
	return cmp.Or(b.Died.Compare(a.Died), cmp.Compare(len(b.Key), len(a.Key)), strings.Compare(b.Key, a.Key))
}

// search returns the dead items that pass a filter and come after an item: all of them, or at least enough.
func (d deadList) search(ctx context.Context, f Filter, after *DeadItem, enough int) ([]DeadItem, error) {
	keys, now := slices.Sorted(slices.Values(f.Keys)), time.Now()
	unwanted := func(item DeadItem) bool {
		_, named := slices.BinarySearch(keys, item.Key)
		return len(keys) > 0 && !named || !strings.Contains(item.Error, f.Error) || f.Exact && item.Error != f.Error ||
			f.Since > 0 && now.Sub(item.Died) > f.Since || after != nil && latestFirst(item, *after) <= 0
	}
	const growth = 8
	for limit := enough; ; limit = int(min(growth*int64(limit), everything)) {
		items, err := d.source.Dead(ctx, limit)
		if err != nil {
			return nil, err
		}
		items = slices.SortedFunc(slices.Values(items), latestFirst)
		whole := len(items) < limit
		if !whole { // the limit may have parted items that died at the same moment
			last := items[len(items)-1].Died
			items = slices.DeleteFunc(items, func(item DeadItem) bool { return item.Died.Equal(last) })
		}
		if items = slices.DeleteFunc(items, unwanted); whole || len(items) >= enough {
			return items, nil
		}
	}
}

func (d deadList) Find(ctx context.Context, q Query) (page Page, err error) {
	if err := onlyDead(q.Filter); err != nil {
		return page, err
	}
	after, err := parseDeadCursor(q.After)
	if err != nil {
		return page, err
	}
	items, err := d.search(ctx, q.Filter, after, q.Limit+1)
	if len(items) > q.Limit {
		items = items[:q.Limit]
		page.More, page.Next = true, deadCursor(items[q.Limit-1])
	}
	for _, item := range items {
		page.Items = append(page.Items, ItemStatus{Key: item.Key, ID: item.ID, State: StateDead, Attempts: item.Attempts, Error: item.Error, Died: item.Died})
	}
	return page, err
}

func deadCursor(item DeadItem) string {
	return base64.RawURLEncoding.EncodeToString([]byte(item.Died.Format(time.RFC3339Nano) + " " + item.Key))
}

func parseDeadCursor(cursor string) (*DeadItem, error) {
	if cursor == "" {
		return nil, nil
	}
	text, err := base64.RawURLEncoding.DecodeString(cursor)
	when, key, _ := strings.Cut(string(text), " ")
	died, timeErr := time.Parse(time.RFC3339Nano, when)
	if err != nil || timeErr != nil {
		return nil, badQuery("the cursor is not from a page of this task")
	}
	return &DeadItem{Key: key, Died: died}, nil
}

// ErrorGroups leaves the limit to the task.
func (d deadList) ErrorGroups(ctx context.Context, f Filter, _ int) (summary ErrorSummary, err error) {
	if err := onlyDead(f); err != nil {
		return summary, err
	}
	items, err := d.search(ctx, f, nil, everything)
	counts := map[string]int64{}
	for _, item := range items {
		counts[item.Error]++
	}
	for _, text := range slices.Sorted(maps.Keys(counts)) {
		summary.Groups = append(summary.Groups, ErrorGroup{StateDead, text, counts[text]})
	}
	return summary, err
}

func (d deadList) Story(ctx context.Context, key string) (Story, error) {
	page, err := d.Find(ctx, Query{Filter: Filter{State: StateDead, Keys: []string{key}}, Limit: 1})
	if err != nil {
		return Story{}, err
	}
	if len(page.Items) == 0 {
		return Story{}, fmt.Errorf("no dead item has the key %.100q, and this task's source can tell only of dead ones: %w", key, errors.ErrUnsupported)
	}
	return Story{ItemStatus: page.Items[0], Reason: "It is not tried again until it is retried or skipped."}, nil
}

func (d deadList) RetryDeadWhere(ctx context.Context, f Filter) (int, error) {
	return d.mend(ctx, f, d.source.RetryDead)
}

func (d deadList) SkipDeadWhere(ctx context.Context, f Filter) (int, error) {
	return d.mend(ctx, f, d.source.SkipDead)
}

func (d deadList) mend(ctx context.Context, f Filter, mend func(context.Context, ...string) (int, error)) (int, error) {
	if beyondKeys := (Filter{Error: f.Error, Exact: f.Exact, Since: f.Since}); !beyondKeys.narrows() {
		return mend(ctx, f.Keys...)
	}
	items, err := d.search(ctx, f, nil, everything)
	if len(items) == 0 { // no keys would mean all
		return 0, err
	}
	keys := make([]string, len(items))
	for i, item := range items {
		keys[i] = item.Key
	}
	return mend(ctx, keys...)
}
