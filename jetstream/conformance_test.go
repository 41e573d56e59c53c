package jetstream_test

import (
	"strconv"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

func TestConformance(t *testing.T) {
	t.Parallel()
	tasktest.TestSource(t, func(t *testing.T) tasktest.Fixture[int] {
		s := newStream(t, natsjs.StreamConfig{})
		return tasktest.Fixture[int]{
			Durable: true,
			Source: func() task.Source[int] {
				return jetstream.New[int](connect(t), jetstream.Config{Stream: s.name, Lease: 2 * time.Second})
			},
			Add: func(numbers ...int) {
				for _, n := range numbers {
					s.add(strconv.Itoa(n))
				}
			},
			Number: func(n int) int { return n },
		}
	})
}
