package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/lastcall/lastcall/task"
)

// askAgainAfter is short so that the example is quick to try.
const askAgainAfter = 2 * time.Second

// shipper ships the orders that are paid. It takes the outside world as functions, so that tests can stand in for it.
type shipper struct {
	payment func(ctx context.Context, orderID int64) (paymentState, error)
	ship    func(context.Context, task.Item[order]) error
	alert   func(ctx context.Context, message string)
}

func (s shipper) config(source task.Source[order]) task.Config[order] {
	return task.Config[order]{Name: "shipping", Source: source, Workers: 2, Attempts: 5, Handle: s.handle, OnResult: alertOnDeath(s.alert)}
}

func (s shipper) handle(ctx context.Context, it task.Item[order]) error {
	switch state, err := s.payment(ctx, it.Value.ID); {
	case err != nil:
		return fmt.Errorf("looking up the payment: %w", err)
	case state == awaited:
		return task.Snooze(askAgainAfter)
	case state == declined:
		return task.Permanent(errors.New("the payment was declined"))
	}
	return s.ship(ctx, it)
}

func alertOnDeath(alert func(context.Context, string)) func(context.Context, task.Item[order], task.Result) {
	return func(ctx context.Context, it task.Item[order], result task.Result) {
		if result.Outcome == task.Dead {
			alert(ctx, fmt.Sprintf("order %s is dead: %v", it.Key, result.Err))
		}
	}
}
