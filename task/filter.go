package task

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode/utf8"
)

// ItemState says where an item stands at its source, across all processes.
type ItemState string

const (
	// StateRunning items are claimed by a process: with a handler, or about to be.
	StateRunning ItemState = "running"
	// StateWaiting items have failed, and wait for their next attempt.
	StateWaiting ItemState = "waiting"
	// StateDead items are offered no more.
	StateDead ItemState = "dead"
	// StateBlocked items are behind an item of their group that is running, waiting or dead.
	StateBlocked ItemState = "blocked"

	// StatePending items need work, and are in none of the states above. This state and the next two occur only in a [Story].
	StatePending ItemState = "pending"
	// StateNotPending items exist and need no work.
	StateNotPending ItemState = "not_pending"
	// StateAbsent says that no item has the key.
	StateAbsent ItemState = "absent"
)

// listedStates are in the order in which they are listed.
var listedStates = []ItemState{StateRunning, StateWaiting, StateDead, StateBlocked}

// Limits of a filter and a query.
const (
	defaultPageSize = 100
	maxPageSize     = 1000
	maxFilterText   = 16 << 10
)

// ErrBadQuery is matched by the error for a [Filter], a [Query] or a key that makes no sense.
var ErrBadQuery = errors.New("bad query")

func badQuery(format string, args ...any) error {
	return fmt.Errorf("%w: %s", ErrBadQuery, fmt.Sprintf(format, args...))
}

// Filter chooses items. All that is set must hold.
type Filter struct {
	// State is running, waiting, dead or blocked. Empty means any of them.
	State ItemState
	// Keys are whole keys, written as they are listed.
	Keys []string
	// Error is text within the item's last error. Case matters, and no character is a wildcard.
	Error string
	// Exact says that Error is the whole error, as an [ErrorGroup] has it.
	Exact bool
	// Since chooses the dead items that died at most this long ago.
	Since time.Duration
}

// states checks the filter, and returns those of the allowed states in which an item could pass it.
func (f Filter) states(allowed ...ItemState) ([]ItemState, error) {
	switch {
	case f.State != "" && !slices.Contains(allowed, f.State):
		return nil, badQuery("the state is %.40q; choose from %s", f.State, strings.Trim(fmt.Sprintf("%q", allowed), "[]"))
	case f.Since < 0:
		return nil, badQuery("since is %v; give a time such as 1h", f.Since)
	case f.Since > 0 && f.State != "" && f.State != StateDead:
		return nil, badQuery("since goes by the time of death, so it cannot choose among %s items", f.State)
	case !utf8.ValidString(f.Error) || strings.ContainsRune(f.Error, 0):
		return nil, badQuery("the error's text must be UTF-8 without NUL, as stored errors are")
	case len(f.Error) > maxFilterText || slices.ContainsFunc(f.Keys, func(key string) bool { return len(key) > maxFilterText }):
		return nil, badQuery("a key or an error's text is longer than %d KiB", maxFilterText>>10)
	case f.Since > 0:
		return []ItemState{StateDead}, nil
	case f.State != "":
		return []ItemState{f.State}, nil
	}
	return allowed, nil
}

// narrows reports whether the filter chooses by anything but the state.
func (f Filter) narrows() bool { return len(f.Keys) > 0 || f.Error != "" || f.Exact || f.Since > 0 }

// Query asks for one page of the items that pass a filter.
type Query struct {
	Filter
	// Limit is from 1 to 1,000. The default is 100.
	Limit int
	// After is the [Page.Next] of the page before.
	After string
}

func pageSize(limit int) (int, error) {
	if limit < 0 || limit > maxPageSize {
		return 0, badQuery("the limit is %d; give 1 to %d", limit, maxPageSize)
	}
	if limit == 0 {
		return defaultPageSize, nil
	}
	return limit, nil
}
