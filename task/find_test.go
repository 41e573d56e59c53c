package task_test

import (
	"errors"
	"slices"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/task"
)

func TestPagesOfAPlainInspectorMissAndRepeatNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) { // in fake time, many die at the same moment
		push := deadOf(slices.Repeat([]string{"no"}, 30)...)
		var keys []string
		for q := (task.Query{Limit: 4}); ; {
			page, err := push.Find(t.Context(), q)
			if err != nil {
				t.Fatal(err)
			}
			for _, item := range page.Items {
				keys = append(keys, item.Key)
			}
			// The item that the cursor names is gone when the next page is read.
			if _, err := push.SkipDead(t.Context(), keys[len(keys)-1]); err != nil {
				t.Fatal(err)
			}
			if q.After = page.Next; !page.More {
				break
			}
		}
		for i := range 30 {
			if len(keys) != 30 || keys[i] != strconv.Itoa(30-i) {
				t.Fatalf("the pages have %v", keys)
			}
		}
	})
}

func TestAFilterThatNothingPassesMendsNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		push := deadOf("no", "no")
		time.Sleep(time.Hour)
		for _, f := range []task.Filter{{Error: "yes"}, {Error: "n", Exact: true}, {Since: time.Minute}, {Keys: []string{"3"}}} {
			if n, err := push.SkipDeadWhere(t.Context(), f); n != 0 || err != nil {
				t.Errorf("%+v skips %d, %v", f, n, err)
			}
		}
		for _, f := range []task.Filter{{}, {State: task.StateDead}, {Keys: []string{}}, {State: task.StateWaiting, Error: "no"}, {Since: -1}} {
			if n, err := push.SkipDeadWhere(t.Context(), f); n != 0 || !errors.Is(err, task.ErrBadQuery) {
				t.Errorf("%+v skips %d, %v", f, n, err)
			}
		}
	})
}

func TestAQueryThatCannotBeAnsweredSaysWhy(t *testing.T) {
	push := deadOf("no")
	for want, q := range map[string]task.Query{
		"choose from":     {Filter: task.Filter{State: task.StatePending}},
		"time of death":   {Filter: task.Filter{State: task.StateWaiting, Since: time.Hour}},
		"UTF-8":           {Filter: task.Filter{Error: "\x00"}},
		"16 KiB":          {Filter: task.Filter{Keys: []string{strings.Repeat("k", 20_000)}}},
		"1 to 1000":       {Limit: 1001},
		"this filter":     {Filter: task.Filter{State: task.StateDead}, After: "waiting."},
		"not from a page": {After: "dead.%"},
		"only dead items": {Filter: task.Filter{State: task.StateWaiting}},
	} {
		if _, err := push.Find(t.Context(), q); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
	if _, err := push.Story(t.Context(), "2"); !errors.Is(err, errors.ErrUnsupported) {
		t.Errorf("the story of an item that is not dead gives %v", err)
	}
}
