package destination

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/twmb/franz-go/pkg/kerr"
	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kmsg"

	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

var onProduce = []kmsg.Key{kmsg.Produce}

// anyBatch reports whether a batch of a produce request matches.
func anyBatch(request kmsg.Request, match func(kmsg.RecordBatch) bool) bool {
	for _, topic := range request.(*kmsg.ProduceRequest).Topics {
		for _, partition := range topic.Partitions {
			var batch kmsg.RecordBatch
			if batch.ReadFrom(partition.Records) == nil && match(batch) {
				return true
			}
		}
	}
	return false
}

func TestAKeyLandsWhereTheJavaClientPutsIt(t *testing.T) {
	t.Parallel()
	// These are from the test of murmur2 in Apache Kafka's UtilsTest.
	hashes := map[string]int32{
		"21": -973932308, "foobar": -790332482, "abc": 479470107,
		"a-little-bit-long-string": -985981536, "a-little-bit-longer-string": -1486304829,
	}
	const partitions = 47
	k := brokertest.NewKafka(t, kfake.SeedTopics(partitions, "orders"))
	careless := k.Cluster.Fault(kfake.Fault{Keys: onProduce, Count: -1, Observe: true, When: func(r kmsg.Request) bool {
		return r.(*kmsg.ProduceRequest).Acks != -1 || anyBatch(r, func(b kmsg.RecordBatch) bool { return b.ProducerID < 0 })
	}})
	d := build(t, publishing(config.Publish{URL: k.URL, Topic: "orders", Key: "{v}", Headers: map[string]string{"id": "own-{v}"}}))
	for key := range hashes {
		mustHandle(t, d, item("d1", "v", key))
	}
	got := k.Messages("orders")
	for _, m := range got {
		if want := hashes[string(m.Key)] & math.MaxInt32 % partitions; m.Partition != want || m.ID != "own-"+string(m.Key) {
			t.Errorf("%s is in partition %d with the id %s, want partition %d", m.Key, m.Partition, m.ID, want)
		}
	}
	if len(got) != len(hashes) || careless.Hits() > 0 {
		t.Errorf("%d records came, and %d requests lacked acks=all or a producer id", len(got), careless.Hits())
	}
}

func TestAStreamsEmptyMessageIsNoTombstone(t *testing.T) {
	t.Parallel()
	k := brokertest.NewKafka(t, kfake.SeedTopics(1, "orders.placed"))
	d, err := New(Config{Keys: publishing(config.Publish{URL: k.URL, Topic: "{subject}", Key: "n{sequence}"})}, Messages)
	if err != nil {
		t.Fatal(err)
	}
	defer d.Close(t.Context())
	if err := d.Open(t.Context()); err != nil {
		t.Fatal(err)
	}
	if err := d.Handle(t.Context(), task.Item[jetstream.Message]{ID: "d1", Value: jetstream.Message{Subject: "orders.placed", Sequence: 7}}); err != nil {
		t.Fatal(err)
	}
	if got := k.Messages("orders.placed")[0]; got.Body == nil || string(got.Key) != "n7" {
		t.Errorf("got %#v", got)
	}
}

func TestKafkasPassingFailuresStoreARecordOnce(t *testing.T) {
	t.Parallel()
	k := brokertest.NewKafka(t, kfake.SeedTopics(1, "orders"))
	d := build(t, publishing(config.Publish{URL: k.URL, Topic: "orders"}))
	mustHandle(t, d, item("first"))

	k.HoldReplies()
	unanswered := handleLater(t.Context(), d, item("its reply is lost"))
	testenv.Eventually(t, "a confirm", k.Holding)
	k.Cut()
	k.Restore()
	if err := <-unanswered; err != nil {
		t.Error(err)
	}
	// A request that timed out has been stored.
	failures := []*kerr.Error{kerr.RequestTimedOut, kerr.NotEnoughReplicas, kerr.NotLeaderForPartition, kerr.OutOfOrderSequenceNumber, kerr.UnknownProducerID}
	for _, failure := range failures {
		fault := k.Cluster.Fault(kfake.Fault{Keys: onProduce, Err: failure})
		if mustHandle(t, d, item(failure.Message)); fault.Hits() != 1 {
			t.Errorf("%s did not strike", failure.Message)
		}
	}
	if got, want := k.Messages("orders"), 2+len(failures); len(got) != want || distinctIDs(got) != want {
		t.Errorf("want %d records, got %+v", want, got)
	}
}

// If the next record had the number of the one that was given up, the broker would confirm it as a repeat, and drop it.
func TestTheRecordAfterOneThatWasGivenUpIsStored(t *testing.T) {
	t.Parallel()
	k := brokertest.NewKafka(t, kfake.SeedTopics(1, "orders"))
	d := build(t, config.Task{Timeout: time.Second, Publish: &config.Publish{URL: k.URL, Topic: "orders"}})
	handleSoon(t, d, item("before"))
	k.HoldReplies()
	givenUp := handleLater(t.Context(), d, item("given up"))
	testenv.Eventually(t, "a confirm", k.Holding)
	k.Refuse()
	wantVerdict(t, <-givenUp, asOutage)
	k.Restore()
	handleSoon(t, d, item("after"))
	if got := k.Messages("orders"); got[len(got)-1].ID != "after" {
		t.Errorf("got %+v", got)
	}
}

func TestANullInAStreamsMessageIsNullInKafka(t *testing.T) {
	t.Parallel()
	d, err := New(Config{Keys: config.Task{Body: "data.v", Publish: &config.Publish{URL: "kafka://k", Topic: "orders", Key: "{data.v}"}}}, Messages)
	if err != nil {
		t.Fatal(err)
	}
	for data, null := range map[string]bool{`{"v":null}`: true, `{}`: true, `{"v":""}`: false} {
		out, err := d.packer.pack(task.Item[jetstream.Message]{Value: jetstream.Message{Data: []byte(data)}})
		if err != nil {
			t.Fatal(err)
		}
		if r, err := d.sender.(*kafkaSender).record(out, nil); err != nil || (r.Key == nil) != null || (r.Value == nil) != null {
			t.Errorf("%s gives %#v, %v", data, r, err)
		}
	}
}

func TestKafkasLastingFailuresAreOutagesThatEnd(t *testing.T) {
	t.Parallel()
	for failure, at := range map[*kerr.Error]kmsg.Key{
		kerr.NotEnoughReplicas: kmsg.Produce, kerr.UnknownServerError: kmsg.Produce, kerr.ClusterAuthorizationFailed: kmsg.InitProducerID,
	} {
		t.Run(failure.Message, func(t *testing.T) {
			t.Parallel()
			k := brokertest.NewKafka(t, kfake.SeedTopics(1, "orders"))
			d := build(t, config.Task{Timeout: time.Second, Publish: &config.Publish{URL: k.URL, Topic: "orders"}})
			fault := k.Cluster.Fault(kfake.Fault{Keys: []kmsg.Key{at}, Err: failure, Count: -1})
			testenv.Eventually(t, "an error that names the failure", func() bool {
				err := d.Handle(t.Context(), item("d1"))
				wantVerdict(t, err, asOutage)
				return t.Failed() || strings.Contains(err.Error(), failure.Message)
			})
			fault.Remove()
			handleSoon(t, d, item("d1"))
		})
	}
}

func TestARecordThatKafkaCannotTakeFailsAlone(t *testing.T) {
	t.Parallel()
	const healthy = 40
	hidden := kfake.Fault{Keys: []kmsg.Key{kmsg.DescribeConfigs}, Err: kerr.TopicAuthorizationFailed, Count: -1}
	invalid := kfake.Fault{Keys: onProduce, Err: kerr.InvalidRecord, Count: -1, When: func(r kmsg.Request) bool {
		return anyBatch(r, func(b kmsg.RecordBatch) bool { return strings.Contains(string(b.Records), "invalid") })
	}}
	forbidden := kfake.Fault{Keys: onProduce, Topic: "outbox.other", Err: kerr.TopicAuthorizationFailed, Count: -1}
	for name, tc := range map[string]struct {
		faults               []kfake.Fault
		topic, body, verdict string
		text                 string
	}{
		"too large":                 {nil, "order", strings.Repeat("x", 5000), asDead, `5000 bytes, is too large for the Kafka topic "outbox.order"`},
		"too large, limit not told": {[]kfake.Fault{hidden}, "order", strings.Repeat("x", 5000), asDead, "too large"},
		"invalid":                   {[]kfake.Fault{invalid}, "order", "invalid", asFailure, "INVALID_RECORD"},
		"forbidden":                 {[]kfake.Fault{forbidden}, "other", "", asFailure, `may not write to the Kafka topic "outbox.other"`},
		"no such topic":             {nil, "ordre", "", asFailure, `there is no Kafka topic "outbox.ordre"`},
		"no name for a topic":       {nil, "a/b", "", asDead, "not a topic's name"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			k := brokertest.NewKafka(t, kfake.AllowAutoTopicCreation(), kfake.SeedTopics(1, "outbox.other"))
			k.AddTopic("outbox.order", 1, map[string]string{"max.message.bytes": "4000"})
			k.Cluster.Fault(tc.faults...)
			d := build(t, config.Task{Body: "body", Publish: &config.Publish{URL: k.URL, Topic: "outbox.{to}"}})
			// Together the healthy ones are over the limit too.
			err := handleAmong(t, d, item("bad", "to", tc.topic, "body", tc.body), healthy, "to", "order", "body", strings.Repeat("x", 500))
			wantVerdict(t, err, tc.verdict, tc.text)
			if got := distinctIDs(k.Messages("outbox.order")); got != healthy {
				t.Errorf("the topic holds %d of %d", got, healthy)
			}
		})
	}
}

func TestTheTopicsOwnLimitDecidesTheSizeOfRecordsAndBatches(t *testing.T) {
	t.Parallel()
	k := brokertest.NewKafka(t)
	k.AddTopic("large", 1, map[string]string{"max.message.bytes": "3000000"})
	k.AddTopic("small", 1, map[string]string{"max.message.bytes": "4000"})
	d := build(t, config.Task{Body: "body", Publish: &config.Publish{URL: k.URL, Topic: "{to}"}})
	mustHandle(t, d, item("d1", "to", "large", "body", strings.Repeat("x", 2_000_000)))

	var over atomic.Bool
	k.Cluster.Fault(kfake.Fault{Keys: onProduce, Count: -1, Observe: true, When: func(r kmsg.Request) bool {
		over.CompareAndSwap(false, anyBatch(r, func(b kmsg.RecordBatch) bool { return b.Length > 4000 }))
		return false
	}})
	items := make([]task.Item[*record], 200)
	for i := range items {
		items[i] = item(fmt.Sprint(i), "to", "small", "body", strings.Repeat("x", 500))
	}
	if err := d.HandleBatch(t.Context(), items); err != nil || over.Load() {
		t.Errorf("got %v; a batch was over the limit: %v", err, over.Load())
	}
}

func TestATopicThatIsDeletedFailsItsRecordsUntilItIsBack(t *testing.T) {
	t.Parallel()
	k := brokertest.NewKafka(t, kfake.SeedTopics(1, "orders"))
	cfg := config.Publish{URL: k.URL, Topic: "orders"}
	d := build(t, publishing(cfg))
	mustHandle(t, d, item("before"))
	if err := k.Cluster.DeleteTopic("orders"); err != nil {
		t.Fatal(err)
	}
	wantVerdict(t, d.Handle(t.Context(), item("between")), asFailure, "there is no Kafka topic")
	err := openError(t, cfg)
	if wantVerdict(t, err, asFault, "topic: there is no topic"); !errors.Is(err, ErrAbsent) {
		t.Errorf("%v is not an absence", err)
	}

	k.AddTopic("orders", 1, nil)
	mustHandle(t, d, item("after"))
	if got := k.Messages("orders"); len(got) != 1 || got[0].ID != "after" {
		t.Errorf("got %+v", got)
	}
}

func TestKafkaLogsInWithEachMechanism(t *testing.T) {
	t.Parallel()
	for _, mechanism := range []string{"PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512"} {
		k := brokertest.NewKafka(t, kfake.EnableSASL(), kfake.Superuser(mechanism, "relay", "right"), kfake.SeedTopics(1, "orders"))
		cfg := config.Publish{URL: k.URL, Topic: "orders", SASL: &config.SASL{Mechanism: mechanism, User: "relay", Password: "right"}}
		d := build(t, config.Task{Timeout: time.Second, Publish: &cfg})
		handleSoon(t, d, item("d1"))

		// The fake hangs up on a wrong password. Kafka answers with an error, as the fake is then told to.
		cfg.SASL.Password = "hunter2"
		wantVerdict(t, openError(t, cfg), asFailure, "the user and password under sasl")
		k.Cluster.ControlKey(kmsg.SASLAuthenticate.Int16(), func(request kmsg.Request) (kmsg.Response, error, bool) {
			k.Cluster.KeepControl()
			reply := request.ResponseKind().(*kmsg.SASLAuthenticateResponse)
			reply.ErrorCode = kerr.SaslAuthenticationFailed.Code
			return reply, nil, true
		})
		wantVerdict(t, openError(t, cfg), asFault, "sasl: ", "refused the login")
		if mechanism == "PLAIN" {
			k.Cut()
			wantVerdict(t, d.Handle(t.Context(), item("d2")), asOutage, "SASL_AUTHENTICATION_FAILED")
		}
		cfg.SASL = nil
		wantError(t, openError(t, cfg), "sasl")
	}
}

func TestCheckAdvisesOnKafkasTopicsAndOrder(t *testing.T) {
	t.Parallel()
	k := brokertest.NewKafka(t, kfake.SeedTopics(1, "outbox.order"))
	advice, err := build(t, config.Task{OrderedBy: "account", Publish: &config.Publish{URL: k.URL, Topic: "outbx.{v}"}}).Probe(t.Context())
	if err != nil || len(advice) != 2 || !strings.Contains(advice[0], "no topic matches outbx.*") || !strings.Contains(advice[1], `add key: "{account}"`) {
		t.Errorf("got %v and %q", err, advice)
	}
	advice, err = build(t, config.Task{OrderedBy: "account", Publish: &config.Publish{URL: k.URL, Topic: "outbox.{v}", Key: "{account}"}}).Probe(t.Context())
	if err != nil || advice != nil || k.Count("outbox.order") > 0 {
		t.Errorf("got %v and %q", err, advice)
	}
}
