package jetstream_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/task"
)

func TestAPausedTaskShowsAStallWhileItsConsumerIsGone(t *testing.T) {
	t.Parallel()
	s := newStream(t, natsjs.StreamConfig{})
	s.add("one")
	work := task.New(task.Config[[]byte]{
		Name: "work", Source: jetstream.New[[]byte](s.js, jetstream.Config{Stream: s.name}),
		Handle: func(context.Context, task.Item[[]byte]) error { return nil },
	})
	ctx, stop := context.WithCancel(t.Context())
	var running sync.WaitGroup
	running.Go(func() { _ = work.Run(ctx) })
	defer running.Wait()
	defer stop()
	testenv.Eventually(t, "the message", func() bool { return work.Stats().Done == 1 })
	work.Pause()

	consumer := <-s.ListConsumers(ctx).Info()
	if err := s.DeleteConsumer(ctx, consumer.Name); err != nil {
		t.Fatal(err)
	}
	testenv.Eventually(t, "the stall", func() bool {
		stall := work.Stats().Stall
		return stall != nil && stall.Cause == task.StallDatabase && strings.Contains(stall.Detail, consumer.Name)
	})
	must(s.CreateConsumer(ctx, consumer.Config))
	testenv.Eventually(t, "its end", func() bool { stats := work.Stats(); return stats.Stall == nil && stats.Outage == "" })
}
