//go:build unix

package release

import (
	"io"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestRoutesFieldsMetricsAndExitCodesRemain(t *testing.T) {
	t.Parallel()
	released, current := facts{}, facts{}
	t.Run("tour", func(t *testing.T) {
		for name, s := range map[string]*scene{"released": {facts: released, released: true}, "current": {facts: current}} {
			t.Run(name, func(t *testing.T) {
				t.Parallel()
				s.tour(t)
			})
		}
	})
	released.keptIn(t, current,
		"GET /status has .tasks[].name, a string",
		"GET /tasks/push/dead has .items[].died, a string",
		"POST /tasks/none/pause answers 404",
		"lastcall_task_items_total is a counter",
		`lastcall_task_items_total{outcome="dead",task="push"} is reported`,
		"the report has .phases[].services[].name, a string",
		"a stop that cuts off a call exits with 0",
		"check of a bad file exits with 2",
		"a run that leaves dead rows exits with 1",
		"a delivery has the header Idempotency-Key",
	)
}

// A scene is one version at work on four notes: one done, one dead, one waiting and one in flight.
type scene struct {
	facts
	released bool

	t       *testing.T
	outbox  *outbox.Outbox
	program string
	admin   string
}

func (s *scene) tour(t *testing.T) {
	s.t, s.admin, s.program = t, testenv.FreeAddr(t), process.Lastcall(t)
	if s.released {
		s.program = process.Released(t)
	}
	s.outbox = outbox.New(t, testenv.NewDB(t, testenv.SQLite), func(d receiver.Delivery) int {
		switch d.Field("body") {
		case "dead":
			return http.StatusUnprocessableEntity
		case "waiting":
			return http.StatusInternalServerError
		case "in flight":
			<-d.Gone
		}
		return http.StatusOK
	})
	for _, body := range []string{"done", "dead", "waiting", "in flight"} {
		s.outbox.Add(1, body)
	}
	cfg := outbox.Config{
		Released: s.released, Workers: 4, Budget: 5 * time.Second,
		Top:  []string{"admin: {listen: " + s.admin + ", shutdown: true}"},
		Task: []string{"backoff: {min: 1h}"},
	}
	worker := s.outbox.Start(cfg).Ready()
	s.awaitScene()

	s.readRoutes()
	s.readMetrics()
	s.command("status", "status", "--json", "-c", worker.File)
	s.command("check", "check", "--json", worker.File)
	s.command("dead list", "dead", "list", "push", "--json", "-c", worker.File)
	s.command("pause", "pause", "push", "--json", "-c", worker.File)
	s.command("resume", "resume", "push", "--json", "-c", worker.File)
	s.request("POST", "/tasks/push/pause", "")
	s.request("POST", "/tasks/push/dead/retry", `{"keys":[]}`)
	s.request("POST", "/tasks/push/dead/retry", `{"keys":["99"]}`)
	s.request("POST", "/tasks/push/resume", "")
	s.request("POST", "/shutdown?wait=true", "")
	s.add("a stop that cuts off a call exits with %d", worker.Wait())
	s.addFields(t, "the report", read(t, filepath.Dir(worker.File), "report.json"))
	for name := range s.outbox.Receiver.Wait(1).Header {
		s.add("a delivery has the header %s", name)
	}

	s.outbox.DB.MustExec("DELETE FROM notes WHERE body IN ('waiting', 'in flight')")
	s.outbox.DB.MustExec("UPDATE lastcall_push SET due_ms = 1 WHERE key_1 = 3")
	s.outbox.Add(1, "dead")
	s.add("a run that leaves dead rows exits with %d", s.outbox.Start(cfg, "--until-empty").Wait())
	s.command("dead skip", "dead", "skip", "push", "2", "--json", "-c", worker.File)
	s.command("dead retry", "dead", "retry", "push", "--json", "-c", worker.File)
	s.outbox.DB.MustExec("UPDATE notes SET body = 'done'")
	s.add("a run that empties the table exits with %d", s.outbox.Start(cfg, "--until-empty").Wait())
	idle := s.outbox.Start(cfg).Ready()
	idle.Signal(syscall.SIGTERM)
	s.add("SIGTERM exits with %d", idle.Wait())

	s.command("status of nothing", "status", "-c", worker.File)
	s.command("check of a bad file", "check", "--json", process.WriteFile(t, "bad.yaml", "tasks: {push: {workers: many}}"))
	s.command("run of no file", "run", os.DevNull+"/none")
	s.command("an unknown flag", "run", "--no-such-flag")
	s.command("version", "version", "--json")
}

func (s *scene) awaitScene() {
	s.outbox.Receiver.Wait(4)
	testenv.Eventually(s.t, "the metrics to show each outcome", func() bool {
		_, _, metrics := s.call("GET", "/prometheus", "")
		return strings.Contains(metrics, `lastcall_task_dead{task="push"} 1`) &&
			strings.Contains(metrics, `lastcall_task_waiting{task="push"} 1`) &&
			strings.Contains(metrics, `lastcall_task_items_total{outcome="done",task="push"} 1`)
	})
}

func (s *scene) readRoutes() {
	for _, path := range []string{"/", "/health", "/health/readiness", "/health/liveness", "/status", "/tasks/push/dead", "/tasks/push/dead?limit=x", "/shutdown", "/none"} {
		s.request("GET", path, "")
	}
	s.request("POST", "/tasks/none/pause", "")
}

func (s *scene) readMetrics() {
	_, _, metrics := s.call("GET", "/prometheus", "")
	for _, match := range regexp.MustCompile(`(?m)^# TYPE (lastcall_\S+) (\S+)$`).FindAllStringSubmatch(metrics, -1) {
		s.add("%s is a %s", match[1], match[2])
	}
	version := regexp.MustCompile(`version="[^"]*"`)
	for _, series := range regexp.MustCompile(`(?m)^lastcall_\w+(\{.*\})?`).FindAllString(metrics, -1) {
		s.add("%s is reported", version.ReplaceAllString(series, "version"))
	}
}

func (s *scene) request(method, path, body string) {
	what := strings.TrimSpace(method + " " + path + " " + body)
	code, contentType, reply := s.call(method, path, body)
	s.add("%s answers %d", what, code)
	s.add("%s answers in %s", what, contentType)
	if strings.Contains(contentType, "json") {
		s.addFields(s.t, what, []byte(reply))
	}
}

func (s *scene) call(method, path, body string) (code int, contentType, reply string) {
	s.t.Helper()
	req, err := http.NewRequestWithContext(s.t.Context(), method, "http://"+s.admin+"/actuator"+path, strings.NewReader(body))
	if err != nil {
		s.t.Fatal(err)
	}
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		s.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		s.t.Fatal(err)
	}
	return resp.StatusCode, resp.Header.Get("Content-Type"), string(text)
}

func (s *scene) command(what string, args ...string) {
	out, code := run(s.t, s.program, args...)
	s.add("%s exits with %d", what, code)
	if len(out) > 0 {
		s.addFields(s.t, what, out)
	}
}
