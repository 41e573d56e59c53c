//go:build unix

package tables

import (
	"fmt"
	"io"
	"net/http"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

const (
	// recovery is how soon after the end of trouble rows must move.
	recovery = 15 * time.Second
	// clearing is how soon after that every sign of the trouble must be gone.
	clearing = 5 * time.Second
)

// A monitor looks at one process's admin routes, as the person on call would.
type monitor struct {
	t      *testing.T
	client admin.Client
	file   string
}

// newMonitor switches the admin server on in cfg.
func newMonitor(t *testing.T, cfg *outbox.Config) *monitor {
	address := testenv.FreeAddr(t)
	section := fmt.Sprintf("admin: {listen: %q}", address)
	cfg.Top = append(cfg.Top, section)
	return &monitor{t, admin.Client{URL: "http://" + address + "/actuator"}, process.WriteFile(t, "admin.yaml", section)}
}

func (m *monitor) status() admin.Status {
	m.t.Helper()
	status, err := m.client.Status(m.t.Context())
	if err != nil {
		m.t.Fatal(err)
	}
	return status
}

func (m *monitor) get(path string) (code int, body string) {
	m.t.Helper()
	resp, err := http.Get(m.client.URL + path)
	if err != nil {
		m.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, err := io.ReadAll(resp.Body)
	if err != nil {
		m.t.Fatal(err)
	}
	return resp.StatusCode, string(text)
}

func (m *monitor) want(path string, code int, text string) {
	m.t.Helper()
	if got, body := m.get(path); got != code || !strings.Contains(body, text) {
		m.t.Errorf("%s answers %d %.200q, want %d with %s", path, got, body, code, text)
	}
}

// waitStall waits for a stall, and checks its cause, a part of its detail, and each place that shows it.
func (m *monitor) waitStall(cause task.StallCause, detail string) {
	m.t.Helper()
	var stall *task.Stall
	began := time.Now()
	testenv.Eventually(m.t, "a stall", func() bool {
		stall = m.status().Tasks[0].Stall
		return stall != nil
	})
	outbox.AtMost(m.t, "showing the stall", time.Since(began), 10*time.Second)
	if stall.Cause != cause || !strings.Contains(strings.ToLower(stall.Detail), detail) || stall.Since.IsZero() {
		m.t.Errorf("the stall is %+v, want the cause %s with %q", stall, cause, detail)
	}
	m.want("/health/tasks", http.StatusServiceUnavailable, `{"status":"DOWN"}`)
	m.want("/health", http.StatusOK, `{"status":"UP"}`)
	m.want("/prometheus", http.StatusOK, fmt.Sprintf(`lastcall_task_stalled{cause="%s",task="push"} 1`, cause))
	out, _ := process.Run(m.t, exec.Command(process.Lastcall(m.t), "status", "-c", m.file))
	if !strings.HasPrefix(out, fmt.Sprintf("push is stalled (%s)", cause)) {
		m.t.Errorf("lastcall status prints:\n%s", out)
	}
}

// waitRecovery is called as the trouble ends. Every row must get done, with no attempt spent, and every sign must clear.
func (m *monitor) waitRecovery(o *outbox.Outbox) {
	m.t.Helper()
	ended := time.Now()
	o.WaitPending(max(o.Pending()-1, 0))
	outbox.AtMost(m.t, "going on", time.Since(ended), recovery)
	o.WaitPending(0)

	moved := time.Now()
	testenv.Eventually(m.t, "every sign of trouble to clear", func() bool {
		push := m.status().Tasks[0]
		return push.Stall == nil && push.Outage == "" && push.BacklogError == "" && !push.Throttled
	})
	outbox.AtMost(m.t, "clearing the stall", time.Since(moved), clearing)
	m.want("/health/tasks", http.StatusOK, `{"status":"UP"}`)
	m.want("/prometheus", http.StatusOK, `lastcall_task_source_up{task="push"} 1`)
	if push := m.status().Tasks[0]; push.Retried > 0 {
		m.t.Errorf("%d attempts were spent; the last error is %q", push.Retried, push.LastError)
	}
}
