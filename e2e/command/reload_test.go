//go:build unix

package command

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A reloadable is a running lastcall whose file the test rewrites.
type reloadable struct {
	*process.Process
	t      *testing.T
	client *admin.Client
	path   string
	head   string // the admin section, which every version of the file has
}

// startReloadable runs config behind a wrapper, if one is given. files are written beside it.
func startReloadable(t *testing.T, config string, files map[string]string, wrapper ...string) *reloadable {
	t.Helper()
	address := testenv.FreeAddr(t)
	r := &reloadable{
		t: t, path: filepath.Join(t.TempDir(), "lastcall.yaml"), client: admin.NewClient(admin.Config{Listen: address}),
		head: fmt.Sprintf("admin: {listen: %q, reload: true}\n", address),
	}
	for name, text := range files {
		r.writeFile(name, text)
	}
	r.write(config)
	argv := append(wrapper, process.Lastcall(t), "run", r.path) //nolint:gocritic // the wrapper is ours to extend
	cmd := exec.Command(argv[0], argv[1:]...)
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true} // no terminal
	r.Process = process.Start(t, cmd)
	r.WaitOutput("msg=ready")
	return r
}

func (r *reloadable) writeFile(name, text string) {
	if err := os.WriteFile(filepath.Join(filepath.Dir(r.path), name), []byte(text), 0o600); err != nil {
		r.t.Fatal(err)
	}
}

func (r *reloadable) write(config string) { r.writeFile("lastcall.yaml", r.head+config) }

// reload writes config, runs lastcall reload, and checks its exit code and output.
func (r *reloadable) reload(config string, wantCode int, wants ...string) {
	r.t.Helper()
	r.write(config)
	out, code := process.Run(r.t, exec.Command(process.Lastcall(r.t), "reload", "--url", r.client.URL))
	for _, want := range wants {
		if code != wantCode || !strings.Contains(out, want) {
			r.t.Fatalf("want exit code %d and %q, got %d and\n%s", wantCode, want, code, out)
		}
	}
}

func (r *reloadable) status() admin.Status {
	r.t.Helper()
	status, err := r.client.Status(r.t.Context())
	if err != nil {
		r.t.Fatal(err)
	}
	return status
}

// metric returns the value of a series, or -1 if there is none.
func (r *reloadable) metric(series string) int {
	r.t.Helper()
	req, _ := http.NewRequestWithContext(r.t.Context(), http.MethodGet, r.client.URL+"/prometheus", nil)
	req.Close = true
	resp, err := http.DefaultClient.Do(req)
	if err != nil {
		r.t.Fatal(err)
	}
	defer resp.Body.Close()
	text, _ := io.ReadAll(resp.Body)
	match := regexp.MustCompile(`(?m)^` + regexp.QuoteMeta(series) + ` (\d+)$`).FindSubmatch(text)
	if match == nil {
		return -1
	}
	n, _ := strconv.Atoi(string(match[1]))
	return n
}

func (r *reloadable) stop() {
	r.t.Helper()
	r.Signal(syscall.SIGTERM)
	r.WantExit(0)
}

// outboxes makes an empty table of each name, and returns the top of a config for them.
func outboxes(db *testenv.DB, names ...string) string {
	for _, name := range names {
		db.MustExec("CREATE TABLE " + name + " (id integer PRIMARY KEY, pushed integer NOT NULL DEFAULT 0)")
	}
	return fmt.Sprintf("database: %q\ntasks:\n", db.URL)
}

// pushing is a task, named as its table is, with a webhook.
func pushing(table, url, more string) string {
	return fmt.Sprintf("  %s: {table: %[1]s, pending: pushed = 0, done: pushed = 1, webhook: {url: %q}, %s}\n", table, url, more)
}

func TestAReloadTouchesOnlyTheTasksThatChanged(t *testing.T) {
	t.Parallel()
	db, release := testenv.NewDB(t, testenv.Postgres), make(chan struct{})
	hook := receiver.New(t, func(d receiver.Delivery) int {
		select {
		case <-release:
		case <-d.Gone:
		}
		return http.StatusOK
	})
	top, kept := outboxes(db, "kept", "changed", "removed", "added"), pushing("kept", hook.URL, "")
	db.MustExec("INSERT INTO kept (id) VALUES (1)")
	r := startReloadable(t, top+kept+pushing("changed", hook.URL+"/old", "")+pushing("removed", hook.URL, ""), nil)
	hook.WaitFor("1", 1) // A drain of this task would now never end.
	if err := r.client.Pause(t.Context(), "changed"); err != nil {
		t.Fatal(err)
	}

	r.reload(top+pushing("added", hook.URL, "")+"  # moved down\n"+kept+pushing("changed", hook.URL+"/new", ""), 0,
		"Added: added\nRestarted: changed\nRemoved: removed\n")
	var tasks []string
	for _, task := range r.status().Tasks {
		tasks = append(tasks, fmt.Sprint(task.Name, " ", task.InFlight, " ", task.Paused))
	}
	if got := strings.Join(tasks, ", "); got != "added 0 false, kept 1 false, changed 0 true" {
		t.Errorf("the status has %s", got)
	}
	if r.metric(`lastcall_task_workers{task="removed"}`) != -1 || r.metric(`lastcall_service_up{name="added"}`) != 1 {
		t.Error("the metrics have not followed")
	}
	close(release)
	db.MustExec("INSERT INTO removed (id) VALUES (2); INSERT INTO added (id) VALUES (3); INSERT INTO changed (id) VALUES (4)")
	if err := r.client.Resume(t.Context(), "changed"); err != nil {
		t.Fatal(err)
	}
	hook.WaitFor("3", 1)
	if path := hook.WaitFor("4", 1).Path; path != "/new" {
		t.Errorf("the changed task sent to %s", path)
	}
	r.stop()
	if hook.Len() != 3 {
		t.Errorf("%d deliveries, want rows 1, 3 and 4 once each", hook.Len())
	}
}

func TestABadFileChangesNothing(t *testing.T) {
	t.Parallel()
	db, hook := testenv.NewDB(t, testenv.Postgres), receiver.New(t, nil)
	top, good := "setup: setup.sql\nenv_file: .env\n"+outboxes(db, "notes"), pushing("notes", hook.URL+"/good", "")
	r := startReloadable(t, top+good, map[string]string{"setup.sql": "SELECT 1", ".env": ""})
	other := pushing("notes", hook.URL+"/bad", "")

	r.reload(top+pushing("notes", hook.URL, "wrokers: 2")+pushing("missing", hook.URL, ""), 2, "lastcall.yaml:6: tasks.notes.wrokers: unknown key", "tasks.missing.table")
	r.reload(top+"  notes: {", 2, "not valid YAML")
	r.reload("stop: {budget: 9s}\nprograms: [{name: p, command: ['true']}]\n"+top+other, 2, "stop.budget: has changed, which needs a restart", "programs: has changed")
	r.reload(top+pushing("notes", hook.URL, fmt.Sprintf("database: 'postgres://u:hunter2@%s/x'", testenv.FreeAddr(t))), 1, "tasks.notes.database")
	r.writeFile("setup.sql", "DROP TABLE notes")
	r.writeFile(".env", "PGPASSFILE=none")
	r.reload(top+other, 2, "setup: the script has changed", "PGPASSFILE has changed")
	if !strings.Contains(r.status().ReloadError, "PGPASSFILE") || r.metric("lastcall_reload_failed") != 1 {
		t.Error("the status and the metrics do not tell of the failure")
	}

	r.writeFile("setup.sql", "SELECT 1")
	r.writeFile(".env", "")
	r.reload(top+good, 0, "No task has changed")
	db.MustExec("INSERT INTO notes (id) VALUES (1)")
	if path := hook.Wait(1).Path; path != "/good" || r.metric("lastcall_reload_failed") != 0 {
		t.Errorf("the row went to %s, or the failure still shows", path)
	}
	r.stop()
	if log := r.Output(); !strings.Contains(log, "tasks.notes.wrokers") || strings.Contains(log, "hunter2") {
		t.Error("the log lacks a fault, or has the password")
	}
}

func TestSIGHUPReadsTheEnvFileAgainEvenUnderNohup(t *testing.T) {
	t.Parallel()
	db, hook := testenv.NewDB(t, testenv.SQLite), receiver.New(t, nil)
	top := "env_file: .env\n" + outboxes(db, "notes", "jobs")
	r := startReloadable(t, "env_file: .env\n", map[string]string{".env": "WORD=one\nGONE=here\nREAL=file"}, "env", "--ignore-signal=HUP", "REAL=real")
	r.write(top + pushing("notes", hook.URL+"/${WORD}/${REAL}", "") +
		"  jobs: {table: jobs, pending: pushed = 0, done: pushed = 1, command: [sh, -c, 'echo $WORD.$GONE.$REAL >seen']}\n")
	r.Signal(syscall.SIGHUP)
	r.WaitOutput("notes,jobs restarted=")

	r.writeFile(".env", "WORD=two\nREAL=file")
	r.Signal(syscall.SIGHUP)
	r.WaitOutput("restarted=notes ")
	db.MustExec("INSERT INTO notes (id) VALUES (1); INSERT INTO jobs (id) VALUES (1)")
	testenv.Eventually(t, "the command", func() bool { return db.Int("SELECT pushed FROM jobs") == 1 })
	seen, _ := os.ReadFile(filepath.Join(filepath.Dir(r.path), "seen"))
	if path := hook.Wait(1).Path; path != "/two/real" || string(seen) != "two..real\n" {
		t.Errorf("the row went to %s, and the command saw %q", path, seen)
	}
	r.stop()
}

func TestATaskRestartsWhenAnotherBeginsToMarkItsTable(t *testing.T) {
	t.Parallel()
	db, hook := testenv.NewDB(t, testenv.SQLite), serve(t, accept)
	config := outboxes(db, "notes") + pushing("notes", hook, "")
	db.MustExec("ALTER TABLE notes ADD COLUMN mailed integer")
	r := startReloadable(t, config, nil)
	r.reload(config+fmt.Sprintf("  mail: {table: notes, pending: mailed IS NULL, done: mailed = 1, webhook: {url: %q}}\n", hook), 0, "Added: mail\nRestarted: notes\n")
	r.stop()
}

func TestADeliveryThatOutlastsTheBudgetDoesNotRepeat(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	hook := receiver.New(t, func(receiver.Delivery) int { time.Sleep(3 * time.Second); return http.StatusOK })
	top := "stop: {budget: 2s}\n" + outboxes(db, "notes")
	db.MustExec("INSERT INTO notes (id) VALUES (1)")
	r := startReloadable(t, top+pushing("notes", hook.URL, ""), nil)
	hook.Wait(1)
	r.reload(top+pushing("notes", hook.URL, "workers: 2"), 0, "Restarted: notes")
	if pushed := db.Int("SELECT pushed FROM notes"); pushed != 1 || hook.Len() != 1 {
		t.Errorf("pushed is %d after %d deliveries", pushed, hook.Len())
	}
	r.stop()
}

func TestAReloadVerifiesOnlyWhatChangesAndUndoesWhatCannotStart(t *testing.T) {
	t.Parallel()
	db, hook := testenv.NewDB(t, testenv.Postgres), receiver.New(t, nil)
	top := outboxes(db, "broken", "notes", "added") + pushing("broken", hook.URL, "side_table: taken")
	r := startReloadable(t, top+pushing("notes", hook.URL+"/first", ""), nil)
	r.reload(top+pushing("added", hook.URL, "side_table: taken"), 2, "tasks.added.side_table")

	db.MustExec("ALTER TABLE broken RENAME TO away")
	r.reload(top+pushing("notes", hook.URL+"/second", ""), 0, "Restarted: notes")

	// Only a start creates a side table, so the check cannot see this.
	db.MustExec(`CREATE FUNCTION refuse() RETURNS event_trigger LANGUAGE plpgsql AS 'BEGIN RAISE ''no new tables''; END';
		CREATE EVENT TRIGGER refuse ON ddl_command_start WHEN TAG IN ('CREATE TABLE') EXECUTE FUNCTION refuse()`)
	r.reload(top+pushing("notes", hook.URL+"/third", "")+pushing("added", hook.URL, ""), 2, "no new tables", "go on with the config that they had")
	db.MustExec("INSERT INTO notes (id) VALUES (1)")
	if path := hook.Wait(1).Path; path != "/second" {
		t.Errorf("the row went to %s", path)
	}
	r.stop()
}

func TestAStopDuringAReloadKeepsToTheBudget(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	hook := receiver.New(t, func(d receiver.Delivery) int { <-d.Gone; return http.StatusOK })
	top := "stop: {budget: 3s}\n" + outboxes(db, "notes")
	db.MustExec("INSERT INTO notes (id) VALUES (1)")
	r := startReloadable(t, top+pushing("notes", hook.URL, ""), nil)
	hook.Wait(1)
	r.write(top + pushing("notes", hook.URL, "workers: 2"))
	r.Signal(syscall.SIGHUP)
	r.WaitOutput("waiting for")
	asked := time.Now()
	r.stop()
	outbox.AtMost(t, "the stop", r.Ended().Sub(asked), 3*time.Second) // the reload would wait for 30 s
	if hook.Len() != 1 || !strings.Contains(r.Output(), "item cancelled") {
		t.Errorf("the stop came after %d deliveries, or it did not name the row", hook.Len())
	}
}

func TestSoakReloadsUnderLoadLoseAndLeakNothing(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		hook := receiver.New(t, func(d receiver.Delivery) int { d.Hold(20 * time.Millisecond); return http.StatusOK })
		tables := []string{"kept", "changed", "flicker"}
		top := outboxes(db, tables...) + pushing("kept", hook.URL, "workers: 4")
		// A URL that is spelt anew gets a pool of its own, so pools come and go too.
		ownPool := func(round int) string {
			separator := map[bool]string{true: "&", false: "?"}[strings.Contains(db.URL, "?")]
			return fmt.Sprintf("database: %q, ", db.URL+separator+db.Pick("busy_timeout=90", "connection_limit=1", "connection_limit=1")+fmt.Sprint(round%10))
		}
		good := func(round int) string {
			config := top + pushing("changed", hook.URL, fmt.Sprint("workers: ", 4+round))
			if round%3 != 1 {
				config += pushing("flicker", hook.URL, ownPool(round)+"workers: 4")
			}
			return config
		}
		r := startReloadable(t, good(0), nil)
		idle := func() (goroutines, files int) { return r.metric("go_goroutines"), r.metric("process_open_fds") }
		goroutines, files := idle()

		rows := 0
		producing, stopProducing := context.WithCancel(t.Context())
		var producer sync.WaitGroup
		defer producer.Wait()
		defer stopProducing()
		producer.Go(func() {
			for ; producing.Err() == nil; time.Sleep(5 * time.Millisecond) {
				rows++
				if _, err := db.Exec(fmt.Sprintf("INSERT INTO %s (id) VALUES (%d)", tables[rows%3], rows)); err != nil {
					t.Error(err)
					return
				}
			}
		})

		rounds, drained := testenv.Rounds(3, 100), int64(0)
		for round := 1; round <= rounds; round++ {
			hook.Wait(hook.Len() + 10)
			bad := []string{"  typo: {", pushing("missing", hook.URL, ownPool(round+5)), "log: {level: debug}\n"}[round%3]
			r.write(good(round) + bad)
			if _, err := r.client.Reload(t.Context()); err == nil {
				t.Fatalf("round %d: a file with %q was taken", round, bad)
			}
			r.write(good(round))
			report, err := r.client.Reload(t.Context())
			if err != nil || len(report.Restarted) == 0 || report.Restarted[0] != "changed" {
				t.Fatalf("round %d: %v, %+v", round, err, report)
			}
			for _, s := range report.Drained {
				drained += s.Finished + s.HandedBack
			}
		}
		r.reload(good(0), 0, "Reloaded")
		stopProducing()
		producer.Wait()
		testenv.Eventually(t, "every row to be marked", func() bool {
			return db.Int("SELECT (SELECT sum(pushed) FROM kept) + (SELECT sum(pushed) FROM changed) + (SELECT sum(pushed) FROM flicker)") == rows
		})
		if len(hook.ByKey()) != rows || hook.Len() != rows {
			t.Errorf("%d rows, of which %d arrived, in %d deliveries", rows, len(hook.ByKey()), hook.Len())
		}

		// With no task left, whatever it holds beyond a process that never had one is a leak.
		r.reload("database: 'sqlite:unused.db'\n", 0, "Removed: kept, changed, flicker")
		bare := startReloadable(t, "", nil)
		baseGoroutines, baseFiles := bare.metric("go_goroutines"), bare.metric("process_open_fds")
		const slack = 3 // the service that closes connections, and a scrape that is still ending
		var leftGoroutines, leftFiles int
		defer func() {
			t.Logf("%d good and %d bad reloads, %d rows, %d of them in hand at a reload; goroutines: %d at the start, %d at the end, %d with no task ever; files: %d, %d, %d",
				rounds, rounds, rows, drained, goroutines, leftGoroutines, baseGoroutines, files, leftFiles, baseFiles)
		}()
		testenv.Within(t, 10*time.Second, "the goroutines and connections to go", func() bool {
			leftGoroutines, leftFiles = idle()
			return leftGoroutines <= baseGoroutines+slack && leftFiles <= baseFiles+1
		})
		bare.stop()
		r.stop()
	})
}
