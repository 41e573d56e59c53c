//go:build unix

package stop

import (
	"math/rand/v2"
	"net/http"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestSoakSIGTERMsUnderLoadRepeatNothing(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		chance := outbox.Rand(t)
		o := outbox.New(t, db, func(d receiver.Delivery) int {
			d.Hold(rand.N(10 * time.Millisecond))
			return http.StatusOK
		})
		cfg := outbox.Config{Workers: 8, Lease: longLease}
		rounds := testenv.Rounds(6, 100)
		for round := range rounds {
			o.Add(1000-o.Pending(), "hello")
			delivered := o.Receiver.Len()
			w := o.Start(cfg)
			o.Receiver.Wait(delivered + 1)
			time.Sleep(time.Duration(chance.Int64N(int64(300 * time.Millisecond))))
			w.Stop()
			if marked := len(o.Marked()); marked != o.Receiver.Len() {
				t.Fatalf("after stop %d, %d rows are marked and %d were delivered", round+1, marked, o.Receiver.Len())
			}
		}
		o.Start(cfg, "--until-empty").WantExit(0)
		o.WaitPending(0)
		o.AuditOnce()
		t.Logf("%d stops over %d rows", rounds, o.Receiver.Len())
	})
}
