package brokertest

import (
	"context"
	"net"
	"strings"
	"testing"

	"github.com/twmb/franz-go/pkg/kfake"
	"github.com/twmb/franz-go/pkg/kgo"

	"github.com/lastcall/lastcall/internal/testenv"
)

// Kafka is a fake cluster of three brokers, in the test's process. Its brokers are reached through the network.
type Kafka struct {
	*Network
	Cluster *kfake.Cluster
	URL     string

	t testing.TB
}

// NewKafka starts a cluster that lasts until the test ends.
func NewKafka(t testing.TB, options ...kfake.Opt) *Kafka {
	t.Helper()
	k := &Kafka{Network: newNetwork(t), t: t}
	var err error
	k.Cluster, err = kfake.NewCluster(append(options, kfake.ListenFn(func(string, string) (net.Listener, error) {
		front, back := k.listen(), k.listen()
		k.forward(front, back.Addr().String())
		return advertised{back, front.Addr()}, nil
	}))...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(k.Cluster.Close)
	k.URL = "kafka://" + strings.Join(k.Cluster.ListenAddrs(), ",")
	return k
}

// An advertised listener gives another address than its own, which a broker then tells its clients.
type advertised struct {
	net.Listener
	address net.Addr
}

func (a advertised) Addr() net.Addr { return a.address }

// AddTopic creates a topic, with settings such as max.message.bytes.
func (k *Kafka) AddTopic(name string, partitions int32, settings map[string]string) {
	k.t.Helper()
	if err := k.Cluster.CreateTopic(name, partitions, settings); err != nil {
		k.t.Fatal(err)
	}
}

// Count returns how many records a topic holds.
func (k *Kafka) Count(topic string) (n int) {
	for _, partition := range k.Cluster.PartitionInfos(topic) {
		n += int(partition.HighWatermark)
	}
	return n
}

// Messages reads all that a topic holds, with each partition in order.
func (k *Kafka) Messages(topic string) (all []Message) {
	k.t.Helper()
	client, err := kgo.NewClient(kgo.SeedBrokers(k.Cluster.ListenAddrs()...), kgo.ConsumeTopics(topic))
	if err != nil {
		k.t.Fatal(err)
	}
	defer client.Close()
	ctx, cancel := context.WithTimeout(context.Background(), testenv.Patience)
	defer cancel()
	for want := k.Count(topic); len(all) < want; {
		fetches := client.PollFetches(ctx)
		if err := fetches.Err(); err != nil {
			k.t.Fatalf("after %d of %d records: %v", len(all), want, err)
		}
		for _, r := range fetches.Records() {
			m := Message{Key: r.Key, Body: r.Value, Partition: r.Partition, Headers: map[string]string{}}
			for _, h := range r.Headers {
				m.Headers[h.Key] = string(h.Value)
			}
			m.ID = m.Headers["id"]
			all = append(all, m)
		}
	}
	return all
}
