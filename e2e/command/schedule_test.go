//go:build unix

package command

import (
	"fmt"
	"maps"
	"net/http"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

const everySecond = `database: %q
tasks:
  call:
    schedule: {cron: "* * * * * *", missed: all}
    lease: 2s
    webhook: {url: %q}
  write:
    schedule: {cron: "* * * * * *", missed: all}
    lease: 2s
    sql: INSERT INTO runs VALUES (:firing, :lastcall_id)
`

func TestSoakScheduleFiresOnceAcrossKillsAndStops(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE runs (firing varchar(30), id varchar(60))")
		hook := receiver.New(t, func(d receiver.Delivery) int {
			d.Hold(400 * time.Millisecond) // so that many kills find a firing in flight
			return http.StatusOK
		})
		config, chance := fmt.Sprintf(everySecond, db.URL, hook.URL), testenv.Rand(t)
		fleet := []*process.Process{run(t, config), run(t, config), run(t, config)}
		hook.Wait(1)
		for range testenv.Rounds(4, 100) {
			time.Sleep(time.Duration(chance.IntN(1000)) * time.Millisecond)
			victims := []int{chance.IntN(len(fleet))}
			if chance.IntN(4) == 0 {
				victims = []int{0, 1, 2}
			}
			for _, i := range victims {
				if fleet[i].WaitOutput("ready"); chance.IntN(3) == 0 {
					fleet[i].Signal(syscall.SIGTERM)
					fleet[i].WantExit(0)
				} else {
					fleet[i].Kill()
				}
			}
			time.Sleep(time.Duration(chance.IntN(400*len(victims))) * time.Millisecond)
			for _, i := range victims {
				fleet[i] = run(t, config)
			}
		}

		end := time.Now().UTC().Format(time.RFC3339)
		testenv.Eventually(t, "both schedules to catch up", func() bool {
			calls := hook.All()
			return calls[len(calls)-1].Field("scheduled_at") > end && db.Int("SELECT count(*) FROM runs WHERE firing > ?", end) > 0
		})
		for _, p := range fleet {
			p.WaitOutput("ready")
			p.Signal(syscall.SIGTERM)
			p.WantExit(0)
		}

		firingOf, calls := map[string]string{}, hook.All()
		for i, d := range calls {
			at := d.Field("scheduled_at")
			if earlier, repeat := firingOf[d.ID]; repeat && earlier != at {
				t.Errorf("%s and %s share the id %s", earlier, at, d.ID)
			}
			firingOf[d.ID] = at
			if before := calls[max(i-1, 0)]; i > 0 && (before.End.After(d.Start) || before.Field("scheduled_at") > at) {
				t.Errorf("the call for %s overlaps or follows that for %s", at, before.Field("scheduled_at"))
			}
			if at > d.Start.UTC().Format(time.RFC3339) {
				t.Errorf("%s was fired early, at %v", at, d.Start)
			}
		}
		wantEachSecondOnce(t, "ids of the webhook's calls", slices.Sorted(maps.Values(firingOf)))
		wantEachSecondOnce(t, "rows that sql wrote", db.Strings("SELECT firing FROM runs ORDER BY firing"))
		t.Logf("%d firings, %d repeats", len(firingOf), len(calls)-len(firingOf))
	})
}

func wantEachSecondOnce(t *testing.T, what string, firings []string) {
	t.Helper()
	first, err := time.Parse(time.RFC3339, firings[0])
	if err != nil {
		t.Fatal(err)
	}
	for i, got := range firings {
		if want := first.Add(time.Duration(i) * time.Second).Format(time.RFC3339); got != want {
			t.Fatalf("among the %s is one for %s where %s should be: %s", what, got, want, strings.Join(firings, " "))
		}
	}
}
