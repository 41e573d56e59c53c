//go:build unix

package jetstream

import (
	"fmt"
	"net/http"
	"os/exec"
	"sync/atomic"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestWhatTheLastReleaseLeftInJetStreamOpensWhole(t *testing.T) {
	t.Parallel()
	const done, dead, waiting, inFlight = "0", "1", "2", "3"
	c := newCluster(t, 1)
	var upgraded, mended atomic.Bool
	hooks := receiver.New(t, func(d receiver.Delivery) int {
		switch {
		case mended.Load():
		case d.Key == dead:
			return http.StatusUnprocessableEntity
		case d.Key == waiting:
			return http.StatusInternalServerError
		case d.Key == inFlight && !upgraded.Load():
			<-d.Gone
		}
		return http.StatusOK
	})
	c.add(0, 4)
	file := consumerConfig(c, hooks.URL, "workers: 4, lease: 1s, attempts: 2, backoff: {min: 8s}")
	deadList := func(program string) string {
		out, _ := process.Run(t, exec.Command(program, "dead", "list", "hook", "--json", "-c", file))
		return out
	}

	old := process.Start(t, exec.Command(process.Released(t), "run", file))
	hooks.Wait(4)
	testenv.Eventually(t, "three messages to be settled", func() bool {
		consumer, err := c.js.Consumer(t.Context(), "EVENTS", "hook")
		return err == nil && consumer.CachedInfo().AckFloor.Stream >= 2 && c.sideRecords() >= 4
	})
	old.Kill()
	if before, after := deadList(process.Released(t)), deadList(process.Lastcall(t)); before != after {
		t.Errorf("the dead messages were\n%s\nand are now\n%s", before, after)
	}

	// The waiting message has one attempt left, so it dies of its next call.
	upgraded.Store(true)
	run(t, 1, "run", "--until-empty", file)
	calls := func() string {
		return fmt.Sprint(len(hooks.Of(done)), len(hooks.Of(dead)), len(hooks.Of(waiting)), len(hooks.Of(inFlight)))
	}
	if got := calls(); got != "1 1 2 2" {
		t.Errorf("calls of the done, the dead, the waiting and the cut-off message: %s, want 1 1 2 2", got)
	}

	mended.Store(true)
	run(t, 0, "dead", "retry", "hook", "-c", file)
	run(t, 0, "run", "--until-empty", file)
	hooks.Audit(keys(4))
}

// sideRecords counts what the task hook keeps: two records for each waiting or dead message.
func (c *cluster) sideRecords() uint64 {
	side, err := c.js.Stream(c.t.Context(), "lastcall_EVENTS_hook")
	if err != nil {
		return 0
	}
	return side.CachedInfo().State.Msgs
}
