//go:build unix

// Package examples_test runs the programs in examples/ as their comments tell a reader to.
package examples_test

import (
	"database/sql"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestMain(m *testing.M) { process.Main(m, 8, nil) }

func start(t *testing.T, example, dir string, args ...string) *process.Process {
	t.Helper()
	cmd := exec.Command(process.Build(t, "examples/"+example), args...)
	cmd.Dir = dir
	return process.Start(t, cmd)
}

// number runs a query for one integer on a SQLite file that exists.
func number(dir, file, query string) (n int, err error) {
	db, err := sql.Open("sqlite", "file:"+filepath.Join(dir, file)+"?mode=rw&_pragma=busy_timeout(10000)")
	if err != nil {
		return 0, err
	}
	defer db.Close()
	err = db.QueryRow(query).Scan(&n)
	return n, err
}

func wantNumber(t *testing.T, dir, file, query string, want int) {
	t.Helper()
	if got, err := number(dir, file, query); got != want || err != nil {
		t.Errorf("%s: %s gave %d, %v; want %d", file, query, got, err, want)
	}
}

// found returns the first group of each match, sorted.
func found(pattern, output string) (groups []string) {
	for _, match := range regexp.MustCompile(pattern).FindAllStringSubmatch(output, -1) {
		groups = append(groups, match[1])
	}
	slices.Sort(groups)
	return groups
}

func TestPollFinishesItsCycleAfterAStop(t *testing.T) {
	t.Parallel()
	p := start(t, "poll", t.TempDir())
	p.WaitOutput("orders fetched [6 7 8 9 10]")
	p.Signal(syscall.SIGINT)
	p.WantExit(0)

	for _, name := range []string{"orders", "invoices"} {
		var want []string
		for _, fetch := range found(name+` fetched \[(.*)\]`, p.Output()) {
			ids := strings.Fields(fetch)
			want = append(want, strings.Join(ids[:4], " "), ids[4])
		}
		slices.Sort(want)
		if got := found(name+` handled \[(.*)\]`, p.Output()); len(want) == 0 || !slices.Equal(got, want) {
			t.Errorf("%s handled the chunks %q, want %q", name, got, want)
		}
	}
}

func TestNotificationsCarryOnAfterAStopAndRepeatNothing(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	first := start(t, "notifications", dir)
	first.WaitOutput("mail to user")
	first.Signal(syscall.SIGTERM)
	first.WantExit(0)
	wantNumber(t, dir, "notifications.db", "SELECT sum(pushed + mailed) FROM notifications", strings.Count(first.Output(), " to user"))

	second := start(t, "notifications", dir)
	testenv.Eventually(t, "all notifications to be sent", func() bool {
		return strings.Count(first.Output()+second.Output(), " to user") >= 200
	})
	second.Signal(syscall.SIGTERM)
	second.WantExit(0)
	sent := found(`(\w+ to user \d+: Order \d+)`, first.Output()+second.Output())
	if all, distinct := len(sent), len(slices.Compact(sent)); all != 200 || distinct != 200 {
		t.Errorf("%d sends, %d of them distinct; want 200", all, distinct)
	}
	wantNumber(t, dir, "notifications.db", "SELECT sum(pushed + mailed) FROM notifications", 200)
}

func TestTransfersAreBookedOnceDespiteAKill(t *testing.T) {
	t.Parallel()
	const booked = "SELECT count(*) FROM transfers WHERE state = 'booked'"
	dir := t.TempDir()
	first := start(t, "transfers", dir)
	first.WaitOutput("ready")
	testenv.Eventually(t, "some bookings", func() bool {
		n, _ := number(dir, "transfers.db", booked)
		return n >= 20
	})
	first.Kill()

	start(t, "transfers", dir).WantExit(0)
	wantNumber(t, dir, "transfers.db", booked, 200)
	wantNumber(t, dir, "transfers.db", `SELECT count(*) FROM accounts a WHERE balance = 10000
		+ (SELECT sum(amount) FROM transfers WHERE to_id = a.id)
		- (SELECT sum(amount) FROM transfers WHERE from_id = a.id)`, 3)
}
