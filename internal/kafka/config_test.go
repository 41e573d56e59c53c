package kafka

import (
	"net"
	"slices"
	"strings"
	"testing"
)

func TestAURLListsBrokers(t *testing.T) {
	got, err := ParseBrokers(" KAFKA://k1:9093, k2,kafka://[::1]:9094/")
	if want := []string{"k1:9093", "k2:9092", "[::1]:9094"}; !slices.Equal(got, want) {
		t.Errorf("got %q and %v, want %q", got, err, want)
	}
}

func FuzzParseBrokers(f *testing.F) {
	for _, seed := range []string{"kafka://a:1,b", "kafka://me:secret@a", "kafka://[::1]", "kafka://::1", "kafka://a?b#c", "kafka://,"} {
		f.Add(seed)
	}
	f.Fuzz(func(t *testing.T, raw string) {
		brokers, _ := ParseBrokers(raw)
		for _, broker := range brokers {
			if host, _, err := net.SplitHostPort(broker); err != nil || host == "" || strings.ContainsAny(host, "@/?#") {
				t.Errorf("%q gives the broker %q", raw, broker)
			}
		}
	})
}
