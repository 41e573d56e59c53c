package main

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

// run takes one order through the shipping task, with the task's own settings and no database.
func run(t *testing.T, payment func() paymentState, warehouse error) (shipments int, alerts []string) {
	t.Helper()
	source := tasktest.NewSource(order{ID: 1, Item: "teapot", Cents: 2500})
	cfg := shipper{
		payment: func(context.Context, int64) (paymentState, error) { return payment(), nil },
		ship: func(context.Context, task.Item[order]) error {
			shipments++
			return warehouse
		},
		alert: func(_ context.Context, message string) { alerts = append(alerts, message) },
	}.config(source)
	cfg.UntilEmpty = true
	if err := task.New(cfg).Run(t.Context()); err != nil && len(source.Dead()) == 0 {
		t.Fatal(err)
	}
	return shipments, alerts
}

func TestAnOrderWaitsForItsPaymentWithoutSpendingAttempts(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		paid := time.Now().Add(5 * time.Minute)
		shipments, alerts := run(t, func() paymentState {
			if time.Now().Before(paid) {
				return awaited
			}
			return settled
		}, nil)
		if shipments != 1 || len(alerts) > 0 || time.Now().Before(paid) {
			t.Errorf("%d shipments, %v after the payment; alerts %q", shipments, time.Since(paid), alerts)
		}
	})
}

func TestADeclinedPaymentRaisesAnAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shipments, alerts := run(t, func() paymentState { return declined }, nil)
		if shipments != 0 || !slices.Equal(alerts, []string{"order 1 is dead: the payment was declined"}) {
			t.Errorf("%d shipments; alerts %q", shipments, alerts)
		}
	})
}

func TestAWarehouseThatKeepsFailingRaisesOneAlert(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		shipments, alerts := run(t, func() paymentState { return settled }, errors.New("out of stock"))
		if shipments != 5 || !slices.Equal(alerts, []string{"order 1 is dead: out of stock"}) {
			t.Errorf("%d shipments; alerts %q", shipments, alerts)
		}
	})
}
