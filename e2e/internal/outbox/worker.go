package outbox

import (
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/task"
)

// Config describes one `lastcall run` of a task named push. What is left zero
// keeps lastcall's own default.
type Config struct {
	Name     string // reaches the receiver; see Sender
	URL      string // of the database, if not the outbox's own
	Workers  int
	Lease    time.Duration
	Budget   time.Duration
	Receipts bool     // write a receipt in the transaction that marks a note
	Delete   bool     // delete notes instead of marking them
	Command  []string // the destination, instead of the receiver
	Task     []string // more lines of YAML for the task
	Top      []string // more lines of YAML for the file
	Env      []string
	Released bool // run the last release instead of this checkout
}

// Sender returns the Config.Name of the process that made a delivery.
func Sender(d receiver.Delivery) string { return d.Header.Get("X-Sender") }

// File writes the config file and returns its path.
func (o *Outbox) File(c Config) string {
	o.t.Helper()
	top := append([]string{fmt.Sprintf("database: %q", cmp.Or(c.URL, o.DB.URL))}, c.Top...)
	task := append([]string{"table: notes"}, c.Task...)
	if c.Budget != 0 {
		top = append(top, fmt.Sprintf("stop: {budget: %v}", c.Budget))
	}
	if c.Delete {
		task = append(task, "delete: true")
	} else {
		task = append(task, "pending: pushed = 0", "done: pushed = 1")
	}
	if c.Workers != 0 {
		task = append(task, fmt.Sprint("workers: ", c.Workers))
	}
	if c.Lease != 0 {
		task = append(task, fmt.Sprint("lease: ", c.Lease))
	}
	if c.Receipts {
		task = append(task, `sql: ["INSERT INTO receipts (note_id) VALUES (:id)"]`)
	}
	if c.Command != nil {
		argv, _ := json.Marshal(c.Command)
		task = append(task, "command: "+string(argv))
	} else {
		task = append(task, fmt.Sprintf("webhook: {url: %q, headers: {X-Sender: %q}}", o.Receiver.URL, cmp.Or(c.Name, "worker")))
	}
	text := strings.Join(top, "\n") + "\ntasks:\n  push:\n    " + strings.Join(task, "\n    ") + "\n"
	return process.WriteFile(o.t, "lastcall.yaml", text)
}

// Worker is a running `lastcall run`.
type Worker struct {
	*process.Process
	File string // its config

	o *Outbox
}

// Start starts `lastcall run` with flags, and does not wait for it.
func (o *Outbox) Start(c Config, flags ...string) *Worker {
	o.t.Helper()
	w := &Worker{File: o.File(c), o: o}
	cmd := exec.Command(o.command(c), append([]string{"run", w.File, "--report", w.reportFile()}, flags...)...)
	cmd.Env = append(os.Environ(), c.Env...)
	w.Process = process.Start(o.t, cmd)
	return w
}

func (o *Outbox) command(c Config) string {
	o.t.Helper()
	if c.Released {
		return process.Released(o.t)
	}
	return process.Lastcall(o.t)
}

// Ready waits until start-up is complete, and returns w.
func (w *Worker) Ready() *Worker {
	w.o.t.Helper()
	w.WaitOutput("ready")
	return w
}

// Stop sends SIGTERM, and fails the test unless the exit code is 0.
func (w *Worker) Stop() {
	w.o.t.Helper()
	w.Signal(syscall.SIGTERM)
	w.WantExit(0)
}

// Report returns the report of a worker that has ended.
func (w *Worker) Report() lastcall.Report {
	w.o.t.Helper()
	var report lastcall.Report
	text, err := os.ReadFile(w.reportFile())
	if err == nil {
		err = json.Unmarshal(text, &report)
	}
	if err != nil {
		w.o.t.Fatalf("reading the report: %v", err)
	}
	return report
}

func (w *Worker) reportFile() string { return filepath.Join(filepath.Dir(w.File), "report.json") }

// DeadItems returns the dead notes, as `lastcall dead list` gives them.
func (o *Outbox) DeadItems() []task.DeadItem {
	o.t.Helper()
	return o.DeadItemsUnder(Config{})
}

// DeadItemsUnder is [Outbox.DeadItems] with a config of the caller's.
func (o *Outbox) DeadItemsUnder(c Config) []task.DeadItem {
	o.t.Helper()
	out, code := process.Run(o.t, exec.Command(o.command(c), "dead", "list", "push", "--json", "-c", o.File(c)))
	var list struct{ Items []task.DeadItem }
	if err := json.Unmarshal([]byte(out), &list); err != nil || code != 0 || list.Items == nil {
		o.t.Fatalf("listing the dead rows: exit code %d, %v", code, err)
	}
	return list.Items
}

// Dead returns their keys.
func (o *Outbox) Dead() (keys []string) {
	o.t.Helper()
	for _, item := range o.DeadItems() {
		keys = append(keys, item.Key)
	}
	return keys
}

// RetryDead runs `lastcall dead retry` on all of them.
func (o *Outbox) RetryDead() {
	o.t.Helper()
	if out, code := process.Run(o.t, exec.Command(process.Lastcall(o.t), "dead", "retry", "push", "-c", o.File(Config{}))); code != 0 {
		o.t.Fatalf("retrying the dead rows: exit code %d\n%s", code, out)
	}
}

// Service returns the part of a report that is about one service.
func Service(report lastcall.Report, name string) lastcall.ServiceReport {
	for _, phase := range report.Phases {
		for _, s := range phase.Services {
			if s.Name == name {
				return s
			}
		}
	}
	return lastcall.ServiceReport{}
}
