//go:build unix

package jetstream

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// consumerConfig writes a config whose one task, hook, sends EVENTS to url.
func consumerConfig(c *cluster, url, taskKeys string) string {
	return process.WriteFile(c.t, "lastcall.yaml", fmt.Sprintf(`
stop: {budget: 6s}
tasks:
  hook: {stream: {url: %q, name: EVENTS}, webhook: {url: %q}, %s}
`, c.url, url, taskKeys))
}

func run(t *testing.T, wantCode int, args ...string) string {
	t.Helper()
	p := process.Start(t, exec.Command(process.Lastcall(t), args...))
	p.WantExit(wantCode)
	if strings.Contains(p.Output(), password) {
		t.Error("the password was printed")
	}
	return p.Output()
}

func keys(n int) (all []string) {
	for i := range n {
		all = append(all, fmt.Sprint(i))
	}
	return all
}

func TestSoakKillingTheLeaderLosesNoMessage(t *testing.T) {
	t.Parallel()
	const perRound = 200
	c, rounds := newCluster(t, 3), testenv.Rounds(1, 10)
	var mu sync.Mutex
	failed, accepted := map[string]bool{}, map[string]bool{}
	var gate sync.RWMutex // holds deliveries in flight while the leader dies
	hooks := receiver.New(t, func(d receiver.Delivery) int {
		gate.RLock()
		defer gate.RUnlock()
		d.Hold(10 * time.Millisecond)
		mu.Lock()
		defer mu.Unlock()
		if strings.HasSuffix(d.Key, "7") && !failed[d.Key] { // so that the side stream is in use
			failed[d.Key] = true
			return http.StatusServiceUnavailable
		}
		accepted[d.Key] = true
		return http.StatusOK
	})
	file := consumerConfig(c, hooks.URL, "workers: 4, lease: 3s, backoff: {min: 50ms}")
	workers := []*process.Process{process.StartLastcall(t, "run", file), process.StartLastcall(t, "run", file)}

	for round := range rounds {
		first, before := round*perRound, hooks.Len()
		c.add(first, first+perRound/4)
		hooks.Wait(before + perRound/4)
		victim := c.leader([]string{"hook", ""}[round%2])
		gate.Lock()
		before = hooks.Len()
		c.add(first+perRound/4, first+perRound*3/4)
		hooks.Wait(before + 1)
		c.nodes[victim].Kill()
		gate.Unlock()
		c.add(first+perRound*3/4, first+perRound)
		testenv.Eventually(t, "every message to be accepted", func() bool {
			mu.Lock()
			defer mu.Unlock()
			return len(accepted) == first+perRound
		})
		if round < rounds-1 {
			c.start(victim)
		}
	}
	c.retry("every message to be acknowledged", func(ctx context.Context) error {
		consumer, err := c.js.Consumer(ctx, "EVENTS", "hook")
		if err == nil && consumer.CachedInfo().NumAckPending > 0 {
			err = natsjs.ErrMsgNotBound
		}
		return err
	})
	for _, w := range workers {
		w.Signal(syscall.SIGTERM)
		w.WantExit(0)
	}
	t.Logf("%d repeats, %d of them asked for", hooks.Audit(keys(rounds*perRound)), len(failed))
}

func TestSoakTheRelayStoresEachRowOnceThroughKills(t *testing.T) {
	t.Parallel()
	const perRound, groups = 300, 10
	c, db, rounds := newCluster(t, 3), testenv.NewDB(t, testenv.SQLite), testenv.Rounds(1, 10)
	db.MustExec("CREATE TABLE outbox (id " + db.Serial() + ", account INTEGER NOT NULL)")
	file := process.WriteFile(t, "lastcall.yaml", fmt.Sprintf(`
database: %q
tasks:
  relay:
    table: outbox
    delete: true
    ordered_by: account
    workers: 4
    rate: 200/s
    lease: 1s
    backoff: {min: 50ms}
    publish: {url: %q, subject: "events.{account}"}
`, db.URL, c.url))
	drainTo := func(rows int) {
		t.Helper()
		testenv.Eventually(t, "the outbox to shrink", func() bool { return db.Int("SELECT count(*) FROM outbox") <= rows })
	}

	relay := process.StartLastcall(t, "run", file)
	for round := range rounds {
		victim := c.leader("")
		db.MustExec("WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i+1 FROM n WHERE i < ?) INSERT INTO outbox (account) SELECT i % ? FROM n", perRound, groups)
		drainTo(perRound * 5 / 6)
		relay.Kill()
		relay = process.StartLastcall(t, "run", file)
		drainTo(perRound * 2 / 3)
		c.nodes[victim].Kill()
		drainTo(0)
		if round < rounds-1 {
			c.start(victim)
		}
	}
	relay.Signal(syscall.SIGTERM)
	relay.WantExit(0)

	stream, latest := c.stream(), map[string]int{}
	state := stream.CachedInfo().State
	if int(state.Msgs) != rounds*perRound {
		t.Fatalf("the stream holds %d messages for %d rows", state.Msgs, rounds*perRound)
	}
	for sequence := range state.Msgs {
		m, err := stream.GetMsg(t.Context(), sequence+1)
		if err != nil {
			t.Fatal(err)
		}
		var row struct{ ID int }
		if err := json.Unmarshal(m.Data, &row); err != nil || row.ID <= latest[m.Subject] {
			t.Fatalf("%s came on %s after row %d: %v", m.Data, m.Subject, latest[m.Subject], err)
		}
		latest[m.Subject] = row.ID
	}
}

func TestStopsAndKillsOfTheCommand(t *testing.T) {
	t.Parallel()
	const count = 300
	c := newCluster(t, 1)
	hooks := receiver.New(t, func(d receiver.Delivery) int {
		d.Hold(20 * time.Millisecond)
		return http.StatusOK
	})
	c.add(0, count)
	file := consumerConfig(c, hooks.URL, "workers: 4, attempts: 1")
	for range 4 {
		p := process.StartLastcall(t, "run", file)
		hooks.Wait(hooks.Len() + 20)
		p.Signal(syscall.SIGTERM)
		p.WantExit(0)
	}
	if repeats := hooks.Audit(nil); repeats != 0 {
		t.Errorf("clean stops caused %d repeats", repeats)
	}

	file = consumerConfig(c, hooks.URL, "workers: 4, attempts: 1, lease: 1s")
	for range 2 {
		p := process.StartLastcall(t, "run", file)
		hooks.Wait(hooks.Len() + 20)
		p.Kill()
	}
	run(t, 0, "run", "--until-empty", file)
	hooks.Audit(keys(count))
}

func TestDeadMessagesFromTheCommandLine(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	var mended atomic.Bool
	hooks := receiver.New(t, func(d receiver.Delivery) int {
		if d.Key != "0" && !mended.Load() {
			return http.StatusInternalServerError
		}
		return http.StatusOK
	})
	c.add(0, 3)
	file := consumerConfig(c, hooks.URL, "attempts: 2, backoff: {min: 10ms}")
	run(t, 0, "check", file)
	run(t, 1, "run", "--until-empty", file)
	if list := run(t, 0, "dead", "list", "hook", "-c", file); strings.Count(list, "answered 500") != 2 {
		t.Errorf("the list is:\n%s", list)
	}
	mended.Store(true)
	run(t, 0, "dead", "skip", "hook", "2", "-c", file) // keys are sequence numbers, from 1
	run(t, 0, "dead", "retry", "hook", "3", "-c", file)
	run(t, 0, "run", "--until-empty", file)
	hooks.Audit([]string{"0", "2"})
	if got := fmt.Sprint(len(hooks.Of("0")), len(hooks.Of("1")), len(hooks.Of("2"))); got != "1 2 3" {
		t.Errorf("deliveries of the good, the skipped and the retried message: %s", got)
	}

	c.url = strings.Replace(c.url, password, password+"x", 1)
	if out := run(t, 2, "run", consumerConfig(c, hooks.URL, "workers: 1")); !strings.Contains(out, "refused the login") {
		t.Errorf("a wrong password gave:\n%s", out)
	}
}

func TestAnOutageIsWaitedForAndDoesNotHoldUpAStop(t *testing.T) {
	t.Parallel()
	c := newCluster(t, 1)
	release := make(chan struct{})
	hooks := receiver.New(t, func(d receiver.Delivery) int {
		if d.Key == "2" {
			select {
			case <-release:
			case <-d.Gone:
			}
		}
		return http.StatusOK
	})
	p := process.StartLastcall(t, "run", consumerConfig(c, hooks.URL, "workers: 2"))
	c.add(0, 1)
	hooks.WaitFor("0", 1)
	c.nodes["n0"].Signal(syscall.SIGINT)
	c.nodes["n0"].Wait()
	p.WaitOutput("waiting for it")
	c.start("n0")
	c.add(1, 3)
	hooks.WaitFor("2", 1)

	c.nodes["n0"].Kill()
	close(release)
	p.WaitOutput("cannot be recorded")
	p.Signal(syscall.SIGTERM)
	p.WantExit(3)
	p.WaitOutput("could not be recorded")
}
