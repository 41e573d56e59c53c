package task

import (
	"context"
	"slices"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

// haystack has 30 stretches of dead items. Each takes 100 ms to search, and two of them hold a match.
type haystack struct{ Explorer }

func (haystack) Find(_ context.Context, q Query) (page Page, _ error) {
	if q.State != StateDead {
		return page, nil
	}
	time.Sleep(100 * time.Millisecond)
	at, _ := strconv.Atoi(q.After) // no cursor is 0
	if at == 2 || at == 27 {
		page.Items = []ItemStatus{{Key: q.After}}
	}
	page.More, page.Next = at < 29, strconv.Itoa(at+1)
	return page, nil
}

func TestALongSearchComesInShortPages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var sizes []int
		for page := (Page{More: true, Next: "dead."}); page.More; {
			began := time.Now()
			var err error
			page, err = findIn(t.Context(), haystack{}, []ItemState{StateDead, StateBlocked}, Query{Limit: 10, After: page.Next[len("dead."):]})
			if took := time.Since(began); err != nil || took > searchTime {
				t.Fatalf("a page took %v: %v", took, err)
			}
			sizes = append(sizes, len(page.Items))
		}
		if want := []int{1, 0, 0, 0, 0, 1}; !slices.Equal(sizes, want) {
			t.Errorf("the pages have %v items, want %v", sizes, want)
		}
	})
}
