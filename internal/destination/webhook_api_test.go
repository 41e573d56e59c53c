package destination

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

func TestAFormWithLastcallsOwnPlaceholdersAndNoEmptyHeader(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		fmt.Fprintf(w, "%s %q %q %q", r.URL.RawQuery, r.PostFormValue("a b"), r.Header["X-Id"], r.Header["X-Empty"])
	})
	for omit, want := range map[bool]string{true: `try=3 "é&=+" ["d1"] []`, false: `try=3 "é&=+" ["d1"] [""]`} {
		d := build(t, config.Task{Webhook: &config.Webhook{
			URL: url + "?try={lastcall_attempt}", Encoding: "form", OmitEmpty: omit, Headers: map[string]string{"X-Id": "{lastcall_id}", "X-Empty": "{none}"},
		}})
		row := item("d1", "a b", "é&=+", "none", "")
		row.Attempt = 3
		err := errors.Join(d.Check(Shape{Names: []string{"none"}}), d.Handle(t.Context(), row))
		if got := string(row.Value.answer.body); got != want || err != nil {
			t.Errorf("got %s, %v; want %s", got, err, want)
		}
	}
	if got, _ := formOf([]byte(`{"z":null,"n":1.50,"j":{"a":true}}`)); string(got) != "z=&n=1.50&j=%7B%22a%22%3Atrue%7D" {
		t.Errorf("got %s", got)
	}
}

// mirror answers with the request's body, and the status in its path.
func mirror(w http.ResponseWriter, r *http.Request) {
	body, _ := io.ReadAll(r.Body)
	status, _ := strconv.Atoi(r.URL.Path[1:])
	w.WriteHeader(status)
	_, _ = w.Write(body)
}

func TestOKAndExpectDecideWhatIsDone(t *testing.T) {
	d := build(t, config.Task{Body: "reply", Webhook: &config.Webhook{
		URL: serve(t, mirror) + "/{status}", OK: []int{409, 422},
		Expect: config.Map[config.JSON]{{Name: "/ok", Value: "true"}, {Name: "/a~1b/1", Value: "null"}},
	}})
	for _, tc := range []struct{ status, reply, failure string }{
		{"200", `{"ok":true,"a/b":[0,null],"more":"` + strings.Repeat("x", 2*maxReply) + `"}`, ""},
		{"409", "exists", ""},
		{"422", "exists", ""},
		{"200", `{"ok":false,"error":"no such channel"}`, `but not with /ok = true: {"ok":false,"error":"no such channel"}`},
		{"200", `{"ok":"true","a/b":[0,null]}`, "/ok = true"},
		{"200", `{"ok":true,"a/b":[0]}`, "/a~1b/1 = null"},
		{"200", "fine", "/ok = true"},
		{"204", "", "/ok = true"},
	} {
		err := d.Handle(t.Context(), item("d", "status", tc.status, "reply", tc.reply))
		if tc.failure != "" {
			wantError(t, err, tc.failure)
		} else if err != nil {
			t.Errorf("%s gave %v", tc.status, err)
		}
	}
}

func TestACompressedReplyIsStoredAsText(t *testing.T) {
	url := serve(t, func(w http.ResponseWriter, r *http.Request) {
		encoding := r.Header.Get("Accept-Encoding")
		w.Header().Set("Content-Encoding", encoding)
		var out io.WriteCloser = gzip.NewWriter(w)
		if encoding == "deflate" {
			out = zlib.NewWriter(w)
		}
		fmt.Fprint(out, encoding, strings.Repeat(".", 100*maxReply))
		out.Close()
	})
	for accepted, want := range map[string]string{"br, gzip, zstd": "gzip...", "deflate": "deflate..."} {
		row := item("d")
		err := build(t, config.Task{Webhook: &config.Webhook{URL: url, Headers: map[string]string{"accept-encoding": accepted}}}).Handle(t.Context(), row)
		if got := string(row.Value.answer.body); err != nil || !strings.HasPrefix(got, want) || len(got) != maxReply {
			t.Errorf("%s gave %d bytes, %.20q, %v", accepted, len(got), got, err)
		}
	}
}

func TestRetryAfterTakesFractions(t *testing.T) {
	for value, want := range map[string]time.Duration{
		"0.5": 500 * time.Millisecond, "2": 2 * time.Second, ".25": 250 * time.Millisecond, strings.Repeat("9", 400): maxRetryAfter,
		"": 0, "-1": 0, "NaN": 0, "1e3": 0, "Mon, 02 Jan 2006 15:04:05 GMT": 0,
	} {
		if got := retryAfter(value); got != want {
			t.Errorf("%.20q gave %v, want %v", value, got, want)
		}
	}
}

func TestAPartialReplyFailsOnlyTheRowsThatItLists(t *testing.T) {
	const whole = "the whole batch"
	for reply, want := range map[string]string{
		"":              "",
		`{"taken":3}`:   "",
		`{"failed":[]}`: "",
		`{"failed":[{"id":"c","error":"later"},{"id":"a","error":"` + strings.Repeat("x", 2*maxReply) + `","dead":true}]}`: "[0 2]",
		`{"failed":[{"id":"a"},{"id":"z"}]}`: whole,
		`{"failed":[{"id":"a"}`:              whole,
		`{"failed":["a"]}`:                   whole,
		`{"failed":[{"error":"who?"}]}`:      whole,
		"OK":                                 whole,
		"null":                               whole,
		"(breaks off)":                       whole,
	} {
		url := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			if reply == "(breaks off)" {
				w.Header().Set("Content-Length", "100")
				return
			}
			fmt.Fprint(w, reply)
		})
		d := build(t, config.Task{Batch: 3, Partial: true, Webhook: &config.Webhook{URL: url}})
		err := d.HandleBatch(t.Context(), []task.Item[*record]{item("a"), item("b"), item("c")})
		got := ""
		if failed, ok := errors.AsType[task.BatchError](err); ok {
			got = fmt.Sprint(slices.Sorted(maps.Keys(failed)))
		} else if err != nil {
			got = whole
		}
		if got != want {
			t.Errorf("%.60s failed %q, want %q: %v", reply, got, want, err)
		}
	}
}

func TestAFailureToConnectKeepsItsCause(t *testing.T) {
	err := build(t, config.Task{Webhook: fromRows()}).Handle(t.Context(), item("d", "url", "http://"+testenv.FreeAddr(t), "secret", newSecret))
	if _, ok := errors.AsType[syscall.Errno](err); !ok {
		t.Errorf("%v does not lead to the system's error", err)
	}
}

func TestOutageGraceHasADefaultOnlyWhereNothingElseSaysHowLongToTry(t *testing.T) {
	hook, broker := &config.Webhook{}, &config.Publish{URL: "nats://a"}
	for i, tc := range []struct {
		keys       config.Task
		untilEmpty bool
		want       time.Duration
	}{
		{config.Task{Webhook: hook}, false, 72 * time.Hour},
		{config.Task{Publish: broker}, false, 72 * time.Hour},
		{config.Task{Webhook: hook}, true, 0},
		{config.Task{Webhook: hook, Attempts: 20}, false, 0},
		{config.Task{Webhook: hook, Backoff: config.Backoff{Max: time.Hour}}, false, 0},
		{config.Task{Command: config.Argv{"a"}}, false, 0},
		{config.Task{Webhook: hook, OutageGrace: new(time.Duration(0))}, false, 0},
		{config.Task{Command: config.Argv{"a"}, Attempts: 3, OutageGrace: new(time.Hour)}, true, time.Hour},
	} {
		if got := OutageGrace(tc.keys, tc.untilEmpty); got != tc.want {
			t.Errorf("case %d gave %v, want %v", i, got, tc.want)
		}
	}
}
