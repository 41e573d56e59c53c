//go:build unix

package tables

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// startUnread works through rows with standard error on a pipe that nobody reads. Every row logs a line, and one in a hundred fails.
func startUnread(t *testing.T, rows int) (p *process.Process, m *monitor, log *os.File) {
	o := outbox.New(t, testenv.NewDB(t, testenv.SQLite), func(d receiver.Delivery) int {
		if strings.HasSuffix(d.Key, "00") {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	})
	o.Add(rows, "hello")
	cfg := outbox.Config{Workers: 8, Top: []string{"log: {level: debug}"}, Task: []string{"attempts: 1"}}
	m = newMonitor(t, &cfg)
	log, stderr, err := os.Pipe()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { log.Close() })
	defer stderr.Close()
	cmd := exec.Command(process.Lastcall(t), "run", o.File(cfg))
	cmd.Stderr = stderr
	p = process.Start(t, cmd)
	o.WaitPending(rows / 100)
	o.AuditOnce()
	return p, m, log
}

func TestWorkGoesOnWhileNobodyReadsTheLog(t *testing.T) {
	t.Parallel()
	p, m, log := startUnread(t, 5500) // more lines than the pipe and the queue hold
	m.want("/health/tasks", http.StatusOK, "UP")
	read := make(chan []byte, 1)
	go func() {
		text, _ := io.ReadAll(log)
		read <- text
	}()
	dropped := m.status().LogDropped
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)

	lines := strings.Split(strings.TrimSpace(string(<-read)), "\n")
	var stated int64
	for _, line := range lines {
		if _, count, found := strings.Cut(line, " dropped="); found {
			var n int64
			fmt.Sscan(count, &n)
			stated += n
		}
	}
	if dropped == 0 || stated < dropped {
		t.Errorf("the status counted %d dropped lines, and the log states %d", dropped, stated)
	}
	if last := lines[len(lines)-1]; !strings.Contains(last, "stopped: nothing lost") {
		t.Errorf("the log ends with %s", last)
	}
}

func TestAStopDoesNotWaitForALogThatNobodyReads(t *testing.T) {
	t.Parallel()
	p, _, _ := startUnread(t, 1000)
	asked := time.Now()
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
	outbox.AtMost(t, "the stop", p.Ended().Sub(asked), time.Second)
}
