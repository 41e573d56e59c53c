//go:build unix

package command

import (
	"encoding/hex"
	"fmt"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	tracepb "go.opentelemetry.io/proto/otlp/trace/v1"
	"google.golang.org/protobuf/proto"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/testenv"
)

// The trace contexts of the producers of rows 1 and 2.
const (
	firstProducer  = "00-4bf92f3577b34da6a3ce929d0e0e4736-00f067aa0ba902b7-01"
	secondProducer = "00-0af7651916cd43dd8448eb211c80319c-b7ad6b7169203331-01"
)

// tracedNotes makes two rows with a trace context and one with a faulty one. It returns a config whose task lacks its last keys.
func tracedNotes(t *testing.T) string {
	db := testenv.NewDB(t, testenv.SQLite)
	db.MustExec("CREATE TABLE notes (id integer PRIMARY KEY, trace text, pushed integer NOT NULL DEFAULT 0)")
	db.MustExec("INSERT INTO notes (id, trace) VALUES (1, ?), (2, ?), (3, ?)", firstProducer, secondProducer, "00-x\r\nEvil: 1")
	return fmt.Sprintf("database: %q\ntasks:\n  push:\n    table: notes\n    pending: pushed = 0\n    done: pushed = 1\n    traceparent: trace\n", db.URL)
}

// traced starts lastcall with collector as its only OTLP endpoint.
func traced(t *testing.T, collector *receiver.Receiver, config string, variables []string, args ...string) *process.Process {
	cmd := exec.Command(process.Lastcall(t), append(args, process.WriteFile(t, "lastcall.yaml", config))...)
	cmd.Env = slices.DeleteFunc(os.Environ(), func(v string) bool { return strings.HasPrefix(v, "OTEL_") })
	cmd.Env = slices.Concat(cmd.Env, []string{"OTEL_EXPORTER_OTLP_ENDPOINT=" + collector.URL}, variables)
	return process.Start(t, cmd)
}

// A span is one that the collector got, with the attributes of its resource among its own.
type span struct {
	*tracepb.Span
	attributes map[string]string
}

func (s span) traceparent() string { return traceparent(s.GetTraceId(), s.GetSpanId()) }

func traceparent(traceID, spanID []byte) string {
	return "00-" + hex.EncodeToString(traceID) + "-" + hex.EncodeToString(spanID) + "-01"
}

func spansOf(t *testing.T, collector *receiver.Receiver) (spans []span) {
	for _, export := range collector.All() {
		var data tracepb.TracesData // It has the wire format of an export request.
		if err := proto.Unmarshal(export.Body, &data); err != nil || export.Path != "/v1/traces" {
			t.Fatalf("%s got no spans: %v", export.Path, err)
		}
		for _, resource := range data.GetResourceSpans() {
			for _, s := range resource.GetScopeSpans()[0].GetSpans() {
				attributes := map[string]string{}
				for _, kv := range slices.Concat(resource.GetResource().GetAttributes(), s.GetAttributes()) {
					attributes[kv.GetKey()] = kv.GetValue().GetStringValue()
				}
				spans = append(spans, span{s, attributes})
			}
		}
	}
	return spans
}

func TestOneTraceLeadsFromTheProducerToTheWebhook(t *testing.T) {
	t.Parallel()
	collector := receiver.New(t, nil)
	var hook *receiver.Receiver
	hook = receiver.New(t, func(d receiver.Delivery) int {
		if d.Key == "2" && len(hook.Of("2")) == 1 {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	config := "traces: true\n" + tracedNotes(t) + fmt.Sprintf("    columns: [id]\n    backoff: {min: 10ms}\n    webhook: {url: %q}\n", hook.URL)
	// With an hour between exports, only the flush at the stop can bring the spans.
	traced(t, collector, config, []string{"OTEL_SERVICE_NAME=shop", "OTEL_BSP_SCHEDULE_DELAY=3600000"}, "run", "--until-empty").WantExit(0)

	spans := spansOf(t, collector)
	if len(spans) != 4 || hook.Len() != 4 {
		t.Fatalf("%d spans for %d deliveries, want 4", len(spans), hook.Len())
	}
	for _, d := range hook.All() {
		i := slices.IndexFunc(spans, func(s span) bool { return s.traceparent() == d.Header.Get("traceparent") })
		if i < 0 {
			t.Fatalf("row %s came with %q, which is no span's", d.Key, d.Header.Get("traceparent"))
		}
		s, parent := spans[i], ""
		if len(s.GetParentSpanId()) > 0 {
			parent = traceparent(s.GetTraceId(), s.GetParentSpanId())
		}
		if want := map[string]string{"1": firstProducer, "2": secondProducer}[d.Key]; parent != want {
			t.Errorf("the span of row %s has the parent %q, want %q", d.Key, parent, want)
		}
		failed := s.GetStatus().GetCode() == tracepb.Status_STATUS_CODE_ERROR
		if s.GetName() != "process push" || s.GetKind() != tracepb.Span_SPAN_KIND_CONSUMER || failed != (d.Status != http.StatusOK) ||
			s.attributes["messaging.message.id"] != d.ID || s.attributes["service.name"] != "shop" {
			t.Errorf("row %s, answered with %d, has the span %v", d.Key, d.Status, s)
		}
		if string(d.Body) != `{"id":`+d.Key+`}` {
			t.Errorf("the body is %s", d.Body)
		}
	}
}

func TestWithNoExporterACommandGetsTheProducersTrace(t *testing.T) {
	t.Parallel()
	collector, seen := receiver.New(t, nil), filepath.Join(t.TempDir(), "seen")
	config := tracedNotes(t) + fmt.Sprintf("    select: {n: id}\n    command: [sh, -c, 'echo $(cat) $TRACEPARENT >>%s']\n", seen)
	traced(t, collector, config, []string{"TRACEPARENT="}, "run", "--until-empty").WantExit(0)
	got, _ := os.ReadFile(seen)
	if want := `{"n":1} ` + firstProducer + "\n" + `{"n":2} ` + secondProducer + "\n" + `{"n":3}` + "\n"; string(got) != want || collector.Len() > 0 {
		t.Errorf("after %d exports, the command saw\n%s", collector.Len(), got)
	}
}

func TestTheMessagesOfABatchStayInTheirProducersTraces(t *testing.T) {
	t.Parallel()
	url, name, collector := testenv.NATS(t), testenv.Name(), receiver.New(t, nil)
	stream := brokertest.NewStream(t, name)
	config := "traces: true\n" + tracedNotes(t) + fmt.Sprintf("    batch: 3\n    batch_wait: 10s\n    publish: {url: %q, subject: '%s.{id}'}\n", url, name)
	traced(t, collector, config, nil, "run", "--until-empty").WantExit(0)

	spans := spansOf(t, collector)
	if len(spans) != 1 || len(spans[0].GetLinks()) != 2 {
		t.Fatalf("want one span with two links: %v", spans)
	}
	for i, want := range []string{firstProducer, secondProducer, spans[0].traceparent()} {
		if message, err := stream.GetLastMsgForSubject(t.Context(), fmt.Sprint(name, ".", i+1)); err != nil || message.Header.Get("traceparent") != want {
			t.Errorf("row %d: want %s, got %v, %v", i+1, want, message, err)
		}
	}
}

func TestACollectorThatHangsDelaysNoRowAndNoStop(t *testing.T) {
	t.Parallel()
	collector := receiver.New(t, func(d receiver.Delivery) int { <-d.Gone; return http.StatusOK })
	db, hook := testenv.NewDB(t, testenv.SQLite), receiver.New(t, nil)
	newNotes(db, 200)
	config := fmt.Sprintf("traces: true\ndatabase: %q\ntasks:\n", db.URL) + pushing("notes", hook.URL, "workers: 8")
	// The first span is exported at once and for ever, and the queue is full after ten more.
	p := traced(t, collector, config, []string{
		"OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1", "OTEL_BSP_MAX_QUEUE_SIZE=10", "OTEL_BSP_EXPORT_TIMEOUT=3600000", "OTEL_EXPORTER_OTLP_TIMEOUT=3600000",
	}, "run")
	collector.Wait(1)
	hook.Wait(200)
	asked := time.Now()
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
	if took := p.Ended().Sub(asked); took > 5*time.Second || !strings.Contains(p.Output(), "did not take the last spans") {
		t.Errorf("the stop took %v of its 25 s, or did not tell of the spans", took)
	}
}

func TestCheckNamesTheFaultsOfTraces(t *testing.T) {
	t.Parallel()
	config := "traces: true\n" + strings.Replace(tracedNotes(t), "traceparent: trace", "traceparent: trcae", 1) + "    sql: SELECT 1\n"
	p := traced(t, receiver.New(t, nil), config, []string{"OTEL_EXPORTER_OTLP_PROTOCOL=grpc"}, "check")
	p.WantExit(2)
	p.WaitOutput(`traces: OTEL_EXPORTER_OTLP_PROTOCOL is "grpc"`)
	p.WaitOutput(`tasks.push.traceparent: "trcae"`)
}
