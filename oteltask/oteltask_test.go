package oteltask_test

import (
	"context"
	"errors"
	"testing"
	"time"

	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/codes"
	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/lastcall/lastcall/oteltask"
	"github.com/lastcall/lastcall/task"
)

const producer = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"

// spanOf makes one call that returns answer, under a span of the app's own.
func spanOf(t *testing.T, answer error, items ...task.CallItem) sdktrace.ReadOnlySpan {
	t.Helper()
	spans := tracetest.NewSpanRecorder()
	provider := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))
	ctx, _ := provider.Tracer("app").Start(t.Context(), "main") //nolint:spancheck // left open, so that it is not recorded
	middleware := oteltask.Middleware(oteltask.Config{TracerProvider: provider})
	if err := middleware(ctx, task.Call{Task: "push", Items: items}, func(context.Context) error { return answer }); !errors.Is(err, answer) {
		t.Fatalf("the middleware turned %v into %v", answer, err)
	}
	return spans.Ended()[0]
}

func attributeOf(span sdktrace.ReadOnlySpan, key attribute.Key) string {
	set := attribute.NewSet(span.Attributes()...)
	value, _ := set.Value(key)
	return value.AsString()
}

func TestOnlyAFailureIsAnError(t *testing.T) {
	refused := errors.New("refused \xff")
	for outcome, c := range map[string]struct {
		answer error
		status sdktrace.Status
	}{
		"done":        {},
		"handed_back": {answer: task.Snooze(time.Minute)},
		"retried":     {refused, sdktrace.Status{Code: codes.Error, Description: "refused \uFFFD"}},
		"dead":        {task.Permanent(refused), sdktrace.Status{Code: codes.Error, Description: "refused \uFFFD"}},
	} {
		span := spanOf(t, c.answer, task.CallItem{Key: "7\xff"})
		if span.Status() != c.status || attributeOf(span, "lastcall.outcome") != outcome || attributeOf(span, "lastcall.key") != "7\uFFFD" {
			t.Errorf("%s: the status is %v and the attributes %v", outcome, span.Status(), span.Attributes())
		}
	}
}

func TestAnItemWithNoValidTraceparentBeginsATrace(t *testing.T) {
	for _, text := range []string{"", "nonsense", producer + "\r\nX: y", "00-00000000000000000000000000000000-00f067aa0ba902b7-01"} {
		if parent := spanOf(t, nil, task.CallItem{Traceparent: text}).Parent(); parent.IsValid() {
			t.Errorf("%q gave the parent %v", text, parent.SpanID())
		}
	}
	if parent := spanOf(t, nil, task.CallItem{Traceparent: producer + "   "}).Parent(); parent.SpanID().String() != "00f067aa0ba902b7" {
		t.Errorf("a padded value gave the parent %v", parent.SpanID())
	}
}

func TestABatchLinksToItsProducers(t *testing.T) {
	span := spanOf(t, nil, task.CallItem{Traceparent: producer}, task.CallItem{})
	if links := span.Links(); span.Parent().IsValid() || len(links) != 1 || links[0].SpanContext.SpanID().String() != "00f067aa0ba902b7" {
		t.Errorf("the parent is %v and the links %v", span.Parent().SpanID(), links)
	}
}
