package task

import (
	"context"
	"time"
)

// Explorer is a [Session] that can search its items. Its methods are safe for concurrent use. Each [Filter] that the
// task gives it is checked and has a State, and each limit is at least 1. For a state that it cannot
// list it returns [errors.ErrUnsupported], and for a cursor that is not its own [ErrBadQuery].
//
// Of an [Inspector] that is no Explorer, only the dead items can be found, by reading through them.
type Explorer interface {
	// Find is [Task.Find]. To bound its work it may return a short page with More set; the task then asks again.
	Find(context.Context, Query) (Page, error)
	// ErrorGroups is [Task.ErrorGroups].
	ErrorGroups(ctx context.Context, f Filter, limit int) (ErrorSummary, error)
	// Story is [Task.Story].
	Story(ctx context.Context, key string) (Story, error)
	// RetryDeadWhere is [Inspector.RetryDead] for the dead items that pass a filter.
	RetryDeadWhere(context.Context, Filter) (int, error)
	// SkipDeadWhere is [Inspector.SkipDead] for the dead items that pass a filter.
	SkipDeadWhere(context.Context, Filter) (int, error)
}

// ItemStatus is where one item stands.
type ItemStatus struct {
	Key string `json:"key"`
	// ID is the delivery id. It is empty until the item is first claimed.
	ID    string    `json:"id"`
	State ItemState `json:"state"`
	// Attempts counts those that failed, and Error is that of the last.
	Attempts int    `json:"attempts"`
	Error    string `json:"error"`
	// NextAttempt is set for an item that waits, and Died for a dead one.
	NextAttempt time.Time `json:"next_attempt,omitzero"`
	Died        time.Time `json:"died,omitzero"`
	// BlockedBy is the key of the item that a blocked one is behind.
	BlockedBy string `json:"blocked_by,omitempty"`
}

// Page is the answer to a [Query].
type Page struct {
	Items []ItemStatus `json:"items"`
	// More says that the search has not reached the end, however few items the page has. Next is then the cursor for [Query.After].
	More bool   `json:"more"`
	Next string `json:"next,omitempty"`
}

// ErrorGroup counts the items in one state that have the same last error.
type ErrorGroup struct {
	State ItemState `json:"state"`
	Error string    `json:"error"`
	Count int64     `json:"count"`
}

// ErrorSummary is the errors of dead and waiting items, the most common first.
type ErrorSummary struct {
	Groups []ErrorGroup `json:"groups"`
	// More says that there are further groups.
	More bool `json:"more"`
	// Capped says that counting stopped early, so the counts are lower bounds and some errors may be missing.
	Capped bool `json:"capped"`
}

// Story is all that a source knows of one item.
type Story struct {
	ItemStatus
	// Reason explains the state in a sentence.
	Reason string `json:"reason"`
	// HistoryKept says that the source is set to keep a history. History has the latest 1,000 entries, oldest first.
	HistoryKept bool           `json:"history_kept"`
	History     []HistoryEntry `json:"history"`
}

// HistoryEntry is one attempt at an item, or something that a person did to it.
type HistoryEntry struct {
	// At is when the outcome was recorded.
	At time.Time `json:"at"`
	// ID is the delivery id.
	ID string `json:"id"`
	// Attempt counts from 1. It is 0 for an entry that is no attempt.
	Attempt int `json:"attempt"`
	// Outcome is "done", "retry", "dead", "handed_back" or "abandoned" for an attempt, and "revived" or "skipped" for a dead item.
	Outcome string `json:"outcome"`
	// Error is the start of the error.
	Error string `json:"error"`
	// DurationMS is how long the handler took, in milliseconds.
	DurationMS float64 `json:"duration_ms,omitempty"`
	// Host is the name of the machine that wrote the entry.
	Host string `json:"host"`
	// Status and Reply are the receiver's status and the start of its answer, if the handler told the source of them.
	Status int    `json:"status,omitempty"`
	Reply  string `json:"reply,omitempty"`
}
