package jetstream_test

import (
	"context"
	"encoding/json"
	"log"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

type Order struct {
	ID    int64  `json:"id"`
	Buyer string `json:"buyer"`
}

func ship(context.Context, string, Order) error { return nil }

func Example() {
	conn, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	js, err := natsjs.New(conn)
	if err != nil {
		log.Fatal(err)
	}

	app := lastcall.New(lastcall.Config{})
	app.Add(task.New(task.Config[Order]{
		Name:    "ship",
		Source:  jetstream.New[Order](js, jetstream.Config{Stream: "ORDERS", Subject: "orders.paid"}),
		Workers: 8,
		Handle: func(ctx context.Context, it task.Item[Order]) error {
			return ship(ctx, it.ID, it.Value)
		},
	}))
	host.Main(app)
}

func ExamplePublish() {
	conn, err := nats.Connect(nats.DefaultURL, nats.MaxReconnects(-1))
	if err != nil {
		log.Fatal(err)
	}
	js, err := natsjs.New(conn)
	if err != nil {
		log.Fatal(err)
	}

	app := lastcall.New(lastcall.Config{})
	app.Add(task.New(task.Config[time.Time]{
		Name:   "pulse",
		Source: task.Every(time.Minute),
		Handle: jetstream.Publish(js, func(it task.Item[time.Time]) (*nats.Msg, error) {
			data, err := json.Marshal(it.Value)
			return &nats.Msg{Subject: "shop.pulse", Data: data}, err
		}),
	}))
	host.Main(app)
}
