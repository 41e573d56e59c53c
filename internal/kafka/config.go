package kafka

import (
	"context"
	"crypto/tls"
	"errors"
	"net"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/twmb/franz-go/pkg/kgo"
	"github.com/twmb/franz-go/pkg/sasl"
	"github.com/twmb/franz-go/pkg/sasl/plain"
	"github.com/twmb/franz-go/pkg/sasl/scram"
)

const (
	// patience is how long a broker or a leader that is away is waited for.
	patience = 15 * time.Second
	// retryPause is the least time between two tries of a record.
	retryPause = 250 * time.Millisecond
)

// Config says how to reach a cluster.
type Config struct {
	// Brokers are the hosts and ports to ask first.
	Brokers []string
	// TLS, if it is set, returns a new config for each connection.
	TLS func(context.Context) *tls.Config
	// Mechanism is PLAIN, SCRAM-SHA-256 or SCRAM-SHA-512, or empty for no login.
	Mechanism, User, Password string
	// Timeout is how long the callers of Produce wait. A record is not kept for longer.
	Timeout time.Duration
}

var errForm = errors.New("not a Kafka URL: write kafka://HOST:9092, with commas between several brokers and nothing after them; a user and password go under sasl")

// ParseBrokers reads a URL such as kafka://k1:9092,k2:9092. Its error quotes no part of it.
func ParseBrokers(raw string) (brokers []string, err error) {
	for entry := range strings.SplitSeq(strings.ToLower(raw), ",") {
		host := strings.TrimSuffix(strings.TrimPrefix(strings.TrimSpace(entry), "kafka://"), "/")
		u, err := url.Parse("kafka://" + host)
		if err != nil || u.Host != host || u.Hostname() == "" || strings.Contains(u.Hostname(), ":") && host[0] != '[' {
			return nil, errForm
		}
		port := u.Port()
		if port == "" {
			port = "9092"
		}
		if _, err := strconv.ParseUint(port, 10, 16); err != nil {
			return nil, errForm
		}
		brokers = append(brokers, net.JoinHostPort(u.Hostname(), port))
	}
	return brokers, nil
}

func (c Config) options() []kgo.Opt {
	keep := max(time.Second, min(c.Timeout, patience))
	options := []kgo.Opt{
		kgo.SeedBrokers(c.Brokers...),
		kgo.ClientID("lastcall"),
		kgo.Dialer(c.dial),
		kgo.DisableClientMetrics(),
		// The client is idempotent by default.
		kgo.RequiredAcks(kgo.AllISRAcks()),
		// It hashes keys as the Java client does.
		kgo.RecordPartitioner(kgo.StickyKeyPartitioner(nil)),
		// Not every consumer can read the client's default, which is Snappy.
		kgo.ProducerBatchCompression(kgo.NoCompression()),
		// Each caller waits for its record, so the default of 10 ms would cap the rate. With none, small requests cost a fifth of it.
		kgo.ProducerLinger(time.Millisecond),
		// Without these, the records that callers gave up on would pile up for as long as an outage lasts.
		kgo.RecordDeliveryTimeout(keep),
		kgo.AllowIdempotentProduceCancellation(),
		// A retry waits for fresh metadata, by default for 5 s.
		kgo.MetadataMinAge(retryPause),
		// The tries run out before the time, because only then does the error give the broker's reason.
		kgo.RecordRetries(int(keep * 2 / 3 / retryPause)),
	}
	if c.Mechanism != "" {
		options = append(options, kgo.SASL(c.login()))
	}
	return options
}

func (c Config) login() sasl.Mechanism {
	switch c.Mechanism {
	case "SCRAM-SHA-256":
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha256Mechanism()
	case "SCRAM-SHA-512":
		return scram.Auth{User: c.User, Pass: c.Password}.AsSha512Mechanism()
	}
	return plain.Auth{User: c.User, Pass: c.Password}.AsMechanism()
}

func (c Config) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialer := &net.Dialer{Timeout: 5 * time.Second}
	if c.TLS == nil {
		return dialer.DialContext(ctx, network, address)
	}
	return (&tls.Dialer{NetDialer: dialer, Config: c.TLS(ctx)}).DialContext(ctx, network, address)
}
