package find

import (
	"context"
	"slices"

	"github.com/lastcall/lastcall/sqltable/internal/key"
	"github.com/lastcall/lastcall/sqltable/internal/lists"
)

// Candidate is a pending row that had no entry when it was found.
type Candidate struct {
	Key   key.Key
	Group int64
}

// Search is what a claim asks of a Finder.
type Search struct {
	// Max bounds the candidates.
	Max int
	// Newest asks for half of them from the newest end.
	Newest bool
	// Untried rounds that half up, so that a search for one row gets the newest.
	Untried bool
	// Shares bounds the candidates of each partition. It is nil without partitions.
	Shares *Shares
	// Thorough forbids an empty answer unless the whole table was searched just now.
	Thorough bool
}

// Finder proposes rows to claim. What it knows is only ever a hint: the claim and the read after it decide.
// Ended is safe for concurrent use; the other methods are for the one goroutine that claims.
type Finder interface {
	// Find returns candidates, and whether to ask again at once even if there are none.
	Find(context.Context, Search) (found []Candidate, more bool, err error)
	// Missed is told of candidates that were not claimed. stale says that what it has read ahead is likely gone too.
	Missed(lost []Candidate, stale bool)
	// Taken is told of a row that was claimed through its entry, and Ended of any row that was let go.
	Taken(group int64)
	Ended(group int64, done bool)
	// Outlook says what the last search left behind.
	Outlook() Outlook
}

// Outlook is what a Finder knows of the rows that it has not handed out.
type Outlook struct {
	// Queued says that some rows wait for their partition to have room, or for their turn.
	Queued bool
	// Blocker is set while every pending row is dead or waits behind a dead row of its group. It is a row that others wait behind.
	Blocker *key.Key
	// hasRows reports whether a partition has rows without an entry. It is nil without partitions.
	hasRows func(partition string) bool
}

// Candidates returns the keys of some lists as candidates without a group, each once.
func Candidates(found ...[]key.Key) []Candidate {
	keys := slices.Concat(found...)
	oneList := slices.ContainsFunc(found, func(list []key.Key) bool { return len(list) == len(keys) })
	if !oneList {
		keys = distinct(keys)
	}
	return lists.Map(keys, func(k key.Key) Candidate { return Candidate{Key: k} })
}

// distinct removes repeats, in place.
func distinct(keys []key.Key) []key.Key {
	seen := make(map[key.Key]bool, len(keys))
	return slices.DeleteFunc(keys, func(k key.Key) bool {
		repeated := seen[k]
		seen[k] = true
		return repeated
	})
}
