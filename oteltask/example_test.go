package oteltask_test

import (
	"context"
	"fmt"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/trace"

	"github.com/lastcall/lastcall/oteltask"
	"github.com/lastcall/lastcall/task"
	"github.com/lastcall/lastcall/task/tasktest"
)

type note struct{ Text, Trace string }

func ExampleMiddleware() {
	provider := sdktrace.NewTracerProvider()
	defer provider.Shutdown(context.Background())
	source := tasktest.NewSource(note{"hello", "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"})
	send := func(ctx context.Context, item task.Item[note]) error {
		fmt.Println(item.Value.Text, "in trace", trace.SpanContextFromContext(ctx).TraceID())
		return nil
	}

	push := task.New(task.Config[note]{
		Name:        "push",
		Source:      source,
		Handle:      send,
		Traceparent: func(n note) string { return n.Trace },
		Middleware:  []task.Middleware{oteltask.Middleware(oteltask.Config{TracerProvider: provider})},
		UntilEmpty:  true,
	})
	fmt.Println(push.Run(context.Background()))
	// Output:
	// hello in trace 4bf92f3577b34da6a3ce929d0e0e4736
	// <nil>
}
