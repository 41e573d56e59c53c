//go:build unix

package tables

import (
	"net/http"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

const (
	// lease is short enough to wait out, and long enough to renew on a busy machine.
	lease = 2 * time.Second
	// poll is the longest that an idle task leaves between two looks at its table.
	poll = 100 * time.Millisecond
)

var servers = []testenv.Kind{testenv.Postgres, testenv.MySQL}

func TestMain(m *testing.M) {
	process.Main(m, 8, map[string]func(){
		"send in a transaction": sendInTransaction,
		"deaf handler":          deafHandler,
		"small pool":            smallPool,
	})
}

func answerAfter(delay time.Duration) func(receiver.Delivery) int {
	return func(d receiver.Delivery) int {
		d.Hold(delay)
		return http.StatusOK
	}
}

func answerPast(gate outbox.Gate) func(receiver.Delivery) int {
	return func(d receiver.Delivery) int {
		gate.Pass(d)
		return http.StatusOK
	}
}

func startAll(o *outbox.Outbox, cfg outbox.Config, names ...string) (workers []*outbox.Worker) {
	for _, cfg.Name = range names {
		workers = append(workers, o.Start(cfg))
	}
	for _, w := range workers {
		w.Ready()
	}
	return workers
}

func stopAll(workers []*outbox.Worker) {
	for _, w := range workers {
		w.Stop()
	}
}
