package session

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/firing"
	"github.com/lastcall/lastcall/task"
)

// unstarted is a session for inspecting a schedule that has never run, and so has no tables and no firings.
type unstarted[T any] struct {
	*Session[T]
	timer firing.Timer
}

func (u unstarted[T]) Backlog(ctx context.Context) (task.Backlog, error) {
	p, err := u.timer.Position(ctx)
	return task.Backlog{Schedule: scheduleStatus(u.timer.Rule, p)}, err
}

func (unstarted[T]) Dead(context.Context, int) ([]task.DeadItem, error)       { return nil, nil }
func (unstarted[T]) RetryDead(context.Context, ...string) (int, error)        { return 0, nil }
func (unstarted[T]) SkipDead(context.Context, ...string) (int, error)         { return 0, nil }
func (unstarted[T]) RetryDeadWhere(context.Context, task.Filter) (int, error) { return 0, nil }
func (unstarted[T]) SkipDeadWhere(context.Context, task.Filter) (int, error)  { return 0, nil }

func (unstarted[T]) Find(context.Context, task.Query) (task.Page, error) {
	return task.Page{Items: []task.ItemStatus{}}, nil
}

func (unstarted[T]) ErrorGroups(context.Context, task.Filter, int) (task.ErrorSummary, error) {
	return task.ErrorSummary{Groups: []task.ErrorGroup{}}, nil
}

func (unstarted[T]) Story(_ context.Context, key string) (task.Story, error) {
	status := task.ItemStatus{Key: key, State: task.StateAbsent}
	return task.Story{ItemStatus: status, Reason: "The schedule has never run.", History: []task.HistoryEntry{}}, nil
}
