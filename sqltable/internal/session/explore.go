package session

import (
	"context"
	"regexp"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/explore"
	"github.com/lastcall/lastcall/sqltable/internal/history"
	"github.com/lastcall/lastcall/sqltable/internal/tidy"
	"github.com/lastcall/lastcall/task"
)

var _ task.Explorer = (*Session[any])(nil)

// Find lists a page of the rows in one state.
func (s *Session[T]) Find(ctx context.Context, q task.Query) (task.Page, error) {
	return explore.Find(ctx, s.store(), q)
}

// ErrorGroups counts waiting or dead rows by their last error.
func (s *Session[T]) ErrorGroups(ctx context.Context, f task.Filter, limit int) (task.ErrorSummary, error) {
	return explore.ErrorGroups(ctx, s.store(), f, limit)
}

var uuid = regexp.MustCompile(`[[:xdigit:]]{8}(-[[:xdigit:]]{4}){3}-[[:xdigit:]]{12}`)

// Story says where one row stands, and what has happened to it.
// A UUID may be given in capitals. Once its row is deleted, the database can no longer say how it was spelt.
func (s *Session[T]) Story(ctx context.Context, key string) (task.Story, error) {
	known := func(story task.Story) bool { return story.State != task.StateAbsent || len(story.History) > 0 }
	story, err := s.storyOf(ctx, key)
	if lower := uuid.ReplaceAllStringFunc(key, strings.ToLower); err == nil && !known(story) && lower != key {
		if other, err := s.storyOf(ctx, lower); err != nil || known(other) {
			return other, err
		}
	}
	return story, err
}

func (s *Session[T]) storyOf(ctx context.Context, key string) (task.Story, error) {
	st := s.store()
	story, err := explore.Story(ctx, st, key)
	if err == nil && st.Schema.History != nil {
		story.HistoryKept = true
		story.History, err = history.Read(ctx, st.DB, st.Schema, story.Key)
	}
	return story, err
}

// RetryDeadWhere gives dead rows fresh attempts, under their old delivery ids.
func (s *Session[T]) RetryDeadWhere(ctx context.Context, f task.Filter) (int, error) {
	return tidy.DeadRows{Store: s.store()}.Retry(ctx, f)
}

// SkipDeadWhere applies the mark to dead rows without delivering them.
func (s *Session[T]) SkipDeadWhere(ctx context.Context, f task.Filter) (int, error) {
	return tidy.DeadRows{Store: s.store()}.Skip(ctx, f)
}
