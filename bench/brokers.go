package main

import (
	"context"
	"crypto/rand"
	"database/sql"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	amqp "github.com/rabbitmq/amqp091-go"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"
)

// relayConfig leaves every key that sets the pace at its default.
const relayConfig = `database: ${BENCH_DATABASE}
log: {level: warn}
tasks:
  notes:
    table: notes
    pending: done = 0
    done: done = 1
    publish: %s
`

// A broker is where a relay sends.
type broker struct {
	name string
	// publish is the task's key of that name, and bare is the job that sends as much with no database.
	publish string
	bare    job
	// empty deletes what the broker holds, and returns how many messages that was.
	empty func() (int, error)
}

func (b *bench) rabbitMQ(ctx context.Context) (err error) {
	conn, err := amqp.Dial(b.rabbitmq)
	if err != nil {
		return err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err != nil {
		return err
	}
	queue := "lastcall_bench_" + strings.ToLower(rand.Text()[:12])
	if _, err := ch.QueueDeclare(queue, true, false, false, false, nil); err != nil {
		return err
	}
	defer func() {
		_, failure := ch.QueueDelete(queue, false, false, false)
		err = errors.Join(err, failure)
	}()
	return b.relay(ctx, broker{
		name: "RabbitMQ", publish: fmt.Sprintf("{url: %q, routing_key: %s}", b.rabbitmq, queue),
		bare:  job{Role: "publish", Receiver: b.rabbitmq, Queue: queue},
		empty: func() (int, error) { return ch.QueuePurge(queue, false) },
	})
}

func (b *bench) kafka(ctx context.Context) error {
	const partitions = 6
	cluster, err := kfake.NewCluster(kfake.SeedTopics(partitions, notes))
	if err != nil {
		return err
	}
	defer cluster.Close()
	brokers := strings.Join(cluster.ListenAddrs(), ",")
	return b.relay(ctx, broker{
		name: "a fake Kafka", publish: fmt.Sprintf(`{url: "kafka://%s", topic: %s, key: "{grp}"}`, brokers, notes),
		bare: job{Role: "produce", Receiver: brokers},
		empty: func() (held int, _ error) {
			for _, partition := range cluster.PartitionInfos(notes) {
				held += int(partition.HighWatermark)
			}
			return held, errors.Join(cluster.DeleteTopic(notes), cluster.CreateTopic(notes, partitions, nil))
		},
	})
}

// relay measures the command against the slower of its two ends.
func (b *bench) relay(ctx context.Context, to broker) error {
	command, err := b.build(ctx, filepath.Join("..", "cmd", "lastcall"), "lastcall")
	if err != nil {
		return err
	}
	config := filepath.Join(b.programs, "relay.yaml")
	if err := os.WriteFile(config, fmt.Appendf(nil, relayConfig, to.publish), 0o600); err != nil {
		return err
	}
	e := engines["postgres"]
	measure := func(send func(*scratch) (outcome, error)) func() (float64, error) {
		return func() (rate float64, err error) {
			err = b.withScratch(ctx, e, func(s *scratch) error {
				o, err := send(s)
				rate = o.rate()
				return err
			})
			held, failure := to.empty()
			if err = errors.Join(err, failure); err == nil && held != b.rows {
				err = fmt.Errorf("the broker got %d messages for %d rows", held, b.rows)
			}
			return rate, err
		}
	}
	var memory uint64
	to.bare.Rows = b.rows
	rates, err := medians(b.rounds,
		measure(func(s *scratch) (outcome, error) {
			o, err := b.runCommand(ctx, s, command, config)
			memory = max(memory, o.PeakMemory)
			return o, err
		}),
		measure(func(s *scratch) (outcome, error) { return s.run(ctx, to.bare) }),
		b.freshRate(ctx, e, "plain", table{pending: b.rows}))
	if err != nil {
		return err
	}
	work, peer := e.name+", relay to "+to.name, "bare client"
	if rates[2] < rates[1] {
		peer = "plain"
	}
	b.recordRates(work, rates[0], peer, min(rates[1], rates[2]), 0.5)
	b.record(result{work: work + ", peak memory", ours: humanize.IBytes(memory), target: "< 96 MiB", met: memory < 96<<20})
	return nil
}

func bareRow(id int) []byte {
	return fmt.Appendf(nil, `{"id":%d,"grp":%d,"body":%q,"done":0}`, id, id%groups, body)
}

// publishBare sends messages like the command's, with up to a thousand unconfirmed.
func publishBare(ctx context.Context, _ *sql.DB, j job) (outcome, error) {
	const window = 1000
	o := outcome{Began: time.Now()}
	conn, err := amqp.Dial(j.Receiver)
	if err != nil {
		return o, err
	}
	defer conn.Close()
	ch, err := conn.Channel()
	if err == nil {
		err = ch.Confirm(false)
	}
	var confirms [window]*amqp.DeferredConfirmation
	for i := 0; i < j.Rows+window && err == nil; i++ {
		if i >= window && confirms[i%window].Wait() {
			o.Handled++
		}
		if i < j.Rows {
			confirms[i%window], err = ch.PublishWithDeferredConfirmWithContext(ctx, "", j.Queue, true, false,
				amqp.Publishing{DeliveryMode: amqp.Persistent, MessageId: rand.Text(), ContentType: "application/json", Body: bareRow(i)})
		}
	}
	o.Ended = time.Now()
	return o, err
}

// produceBare sends records like the command's, as fast as the client takes them.
func produceBare(ctx context.Context, _ *sql.DB, j job) (outcome, error) {
	o := outcome{Began: time.Now()}
	client, err := kgo.NewClient(kgo.SeedBrokers(strings.Split(j.Receiver, ",")...), kgo.ProducerBatchCompression(kgo.NoCompression()))
	if err != nil {
		return o, err
	}
	defer client.Close()
	for i := range j.Rows {
		record := &kgo.Record{
			Topic: notes, Key: strconv.AppendInt(nil, int64(i%groups), 10), Value: bareRow(i),
			Headers: []kgo.RecordHeader{{Key: "id", Value: []byte(rand.Text())}},
		}
		client.Produce(ctx, record, func(_ *kgo.Record, err error) { // The calls do not overlap.
			if err == nil {
				o.Handled++
			}
		})
	}
	err = client.Flush(ctx)
	o.Ended = time.Now()
	return o, err
}
