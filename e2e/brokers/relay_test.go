//go:build unix

package brokers

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestMain(m *testing.M) { process.Main(m, 8, nil) }

const accounts = 20

// A relay is a table of events, and the broker that gets each account's in order.
type relay struct {
	t  *testing.T
	db *testenv.DB
	// publish is the task's key of that name. It sends an event where its kind says, and only the kind order has a place.
	publish  string
	network  *brokertest.Network
	messages func() []brokertest.Message
	// kafka is nil for RabbitMQ.
	kafka *brokertest.Kafka
}

func newRelay(t *testing.T) *relay {
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE events (id serial PRIMARY KEY, account integer NOT NULL, kind text NOT NULL DEFAULT 'order', body text, sent boolean NOT NULL DEFAULT false)")
	db.MustExec("CREATE INDEX ON events (account, id) WHERE NOT sent")
	return &relay{t: t, db: db}
}

func toRabbitMQ(t *testing.T, mq *brokertest.RabbitMQ) *relay {
	r := newRelay(t)
	r.publish = fmt.Sprintf(`{url: %q, exchange: %s, routing_key: "{kind}"}`, mq.URL, mq.Name)
	r.network, r.messages = mq.Network, mq.Messages
	return r
}

func toKafka(t *testing.T) *relay {
	r := newRelay(t)
	r.kafka = brokertest.NewKafka(t, kfake.SeedTopics(6, "order"))
	r.publish = fmt.Sprintf(`{url: %q, topic: "{kind}", key: "{account}"}`, r.kafka.URL)
	r.network, r.messages = r.kafka.Network, func() []brokertest.Message { return r.kafka.Messages("order") }
	return r
}

func eachBroker(t *testing.T, test func(*testing.T, *relay)) {
	t.Parallel()
	t.Run("rabbitmq", func(t *testing.T) {
		t.Parallel()
		test(t, toRabbitMQ(t, brokertest.NewRabbitMQ(t)))
	})
	t.Run("kafka", func(t *testing.T) {
		t.Parallel()
		test(t, toKafka(t))
	})
}

// add inserts n events, for the accounts in turn.
func (r *relay) add(n int) {
	r.db.MustExec(fmt.Sprintf("INSERT INTO events (account) SELECT n %% %d FROM generate_series(1, %d) n", accounts, n))
}

func (r *relay) pending() int { return r.db.Int("SELECT count(*) FROM events WHERE NOT sent") }

func (r *relay) marked() int { return r.db.Int("SELECT count(*) FROM events WHERE sent") }

func (r *relay) waitForPending(n int) {
	r.t.Helper()
	testenv.CountDown(r.t, "the pending events", n, r.pending)
}

// file writes the config. top is more YAML for the file, and keys are more lines for the task.
func (r *relay) file(top string, keys ...string) string {
	keys = append(keys, "table: events", "pending: NOT sent", "done: sent = true", "ordered_by: account", "publish: "+r.publish)
	return process.WriteFile(r.t, "lastcall.yaml", fmt.Sprintf("database: %q\n%s\ntasks:\n  relay:\n    %s\n", r.db.URL, top, strings.Join(keys, "\n    ")))
}

func (r *relay) start(file string) *process.Process {
	r.t.Helper()
	p := process.StartLastcall(r.t, "run", file)
	p.WaitOutput("ready")
	return p
}

func stop(p *process.Process) {
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
}

// lastcall runs the command to its end, and returns what it printed.
func (r *relay) lastcall(wantCode int, args ...string) string {
	r.t.Helper()
	p := process.Start(r.t, exec.Command(process.Lastcall(r.t), args...))
	p.WantExit(wantCode)
	return p.Output()
}

// audit checks that the broker has every marked event, that a repeat has its first id, that
// no two events share one, and that each account's first deliveries are in order. It counts the repeats.
func (r *relay) audit() (repeats int) {
	r.t.Helper()
	ids, events, latest := map[int]string{}, map[string]int{}, map[int]int{}
	for _, m := range r.messages() {
		var event struct{ ID, Account int }
		if err := json.Unmarshal(m.Body, &event); err != nil || m.ID == "" {
			r.t.Fatalf("a message has the id %q and the body %.100q", m.ID, m.Body)
		}
		if first, seen := ids[event.ID]; seen {
			if repeats++; m.ID != first {
				r.t.Errorf("event %d came as %s, and again as %s", event.ID, first, m.ID)
			}
			continue
		}
		if other, taken := events[m.ID]; taken {
			r.t.Errorf("events %d and %d share an id", other, event.ID)
		}
		if event.ID < latest[event.Account] {
			r.t.Errorf("event %d of account %d came after %d", event.ID, event.Account, latest[event.Account])
		}
		ids[event.ID], events[m.ID], latest[event.Account] = m.ID, event.ID, event.ID
	}
	received := map[string]bool{}
	for id := range ids {
		received[fmt.Sprint(id)] = true
	}
	marked := r.db.Strings("SELECT id FROM events WHERE sent")
	if lost := slices.DeleteFunc(marked, func(id string) bool { return received[id] }); len(lost) > 0 {
		r.t.Errorf("%d events are marked and not in the broker, such as %s", len(lost), lost[0])
	}
	return repeats
}

func wantText(t *testing.T, text string, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if !strings.Contains(text, part) {
			t.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	if strings.Contains(text, "hunter2") {
		t.Errorf("a secret is in:\n%s", text)
	}
}
