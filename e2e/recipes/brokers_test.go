//go:build unix

package recipes

import (
	"bytes"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/testenv"
)

// kcat runs a client that shares no code with lastcall's, and returns the lines that it printed.
func kcat(t *testing.T, kafka *brokertest.Kafka, input string, args ...string) []string {
	t.Helper()
	var out bytes.Buffer
	cmd := exec.Command(testenv.Program(t, "kcat"), append([]string{"-b", strings.TrimPrefix(kafka.URL, "kafka://"), "-q"}, args...)...)
	cmd.Stdin, cmd.Stdout = strings.NewReader(input), &out
	process.Start(t, cmd).WantExit(0)
	return strings.Split(strings.TrimSpace(out.String()), "\n")
}

func TestDebeziumToKafka(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	kafka := brokertest.NewKafka(t, kfake.SeedTopics(7, "outbox.event.Order", "outbox.event.shop.Customer", "reference"))
	r := load(t, "Debezium to Kafka", db, "DATABASE_URL="+db.URL, "KAFKA_URL="+kafka.URL)
	db.MustExec(`INSERT INTO outboxevent (id, aggregatetype, aggregateid, type, payload)
		SELECT gen_random_uuid(), 'Order', 'Zoë ' || n % 12, 'Placed', jsonb_build_object('n', n, 'total', 39.90) FROM generate_series(1, 120) n`)
	db.MustExec(`INSERT INTO outboxevent (id, aggregatetype, aggregateid, type) VALUES ('4d47e190-0402-4048-bc2c-89dd54343cdc', 'shop.Customer', '', 'Left')`)
	want := db.Strings("SELECT aggregateid || '|id=' || id || '|' || payload FROM outboxevent WHERE aggregatetype = 'Order' ORDER BY seq")
	keys := db.Strings("SELECT DISTINCT aggregateid FROM outboxevent WHERE aggregatetype = 'Order'")
	wantText(t, r.lastcall(0, "check"), "topic: outbox.event.Order", "key: Zoë 1")
	r.drain(0)

	read := func(topic, format string) []string {
		return kcat(t, kafka, "", "-C", "-e", "-X", "check.crcs=true", "-X", "fetch.wait.max.ms=10", "-t", topic, "-f", format+`\n`)
	}
	byKey := func(lines []string) []string {
		key := func(line string) string { return line[:strings.Index(line, "|")] }
		slices.SortStableFunc(lines, func(a, b string) int { return strings.Compare(key(a), key(b)) })
		return lines
	}
	wantList(t, "the orders", byKey(read("outbox.event.Order", "%k|%h|%s")), byKey(want)...)
	// A length of -1 is null.
	wantList(t, "the customer", read("outbox.event.shop.Customer", "%K|%h|%S"), "0|id=4d47e190-0402-4048-bc2c-89dd54343cdc|-1")

	// This partitioner is librdkafka's counterpart of the Java client's.
	kcat(t, kafka, strings.Join(keys, "|x\n")+"|x\n", "-P", "-K|", "-X", "partitioner=murmur2_random", "-t", "reference")
	wantList(t, "the partitions", slices.Compact(byKey(read("outbox.event.Order", "%k|%p"))), byKey(read("reference", "%k|%p"))...)
	if left := db.Int("SELECT count(*) FROM outboxevent"); left != 0 {
		t.Errorf("%d rows are left", left)
	}
}

func TestRabbitMQTopicExchange(t *testing.T) {
	t.Parallel()
	db, mq := testenv.NewDB(t, testenv.Postgres), brokertest.NewRabbitMQ(t)
	r := load(t, "RabbitMQ topic exchange", db, "DATABASE_URL="+db.URL, "RABBITMQ_URL="+mq.URL, "EXCHANGE="+mq.Name)
	db.MustExec(`INSERT INTO order_events (order_id, type, payload)
		SELECT n % 10, (ARRAY['placed', 'paid', 'shipped'])[n / 10 + 1], jsonb_build_object('n', n) FROM generate_series(0, 29) n`)
	wantText(t, r.lastcall(0, "check"), "routing key: order.placed")
	r.drain(0)

	var got []string
	for _, m := range mq.Messages() {
		got = append(got, fmt.Sprintf("%s %s %s %s", m.Headers["order-id"], m.Key, m.ContentType, m.Body))
	}
	slices.SortStableFunc(got, func(a, b string) int { return strings.Compare(a[:1], b[:1]) })
	wantList(t, "the messages", got,
		db.Strings("SELECT order_id || ' order.' || type || ' application/json ' || payload FROM order_events WHERE sent_at IS NOT NULL ORDER BY order_id, id")...)
	if len(got) != 30 {
		t.Errorf("%d messages came", len(got))
	}
}
