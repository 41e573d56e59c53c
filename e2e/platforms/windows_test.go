//go:build linux

package platforms

import (
	"database/sql"
	"fmt"
	"net/http"
	"os/exec"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"syscall"
	"testing"

	_ "modernc.org/sqlite"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// What winprobe prints for a service's states.
const (
	stopped     = "state=1 "
	stopPending = "state=3 "
	running     = "state=4 "
)

// TestUnderWine shares one prefix, since making it takes longer than any test.
func TestUnderWine(t *testing.T) {
	t.Parallel()
	w := newWine(t)
	for name, test := range map[string]func(*testing.T){
		"a service stopped mid-batch finishes it":        w.testServiceLife,
		"a bad config reaches the manager and event log": w.testBadConfig,
		"an install is refused and leaves nothing":       w.testRefusedInstall,
		"a converted WinSW file runs as a service":       w.testWinSW,
		"Ctrl+C stops programs and kills a stubborn one": w.testConsole,
		"programs do not outlive a killed lastcall":      w.testKill,
		"the handler takes preshutdown and shutdown":     w.testHandler,
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t)
		})
	}
}

func serviceKey(name string) string { return `HKLM\System\CurrentControlSet\Services\` + name }

func (w *wine) testServiceLife(t *testing.T) {
	const rows, workers = 20, 4
	release := make(chan struct{})
	hook := receiver.New(t, func(d receiver.Delivery) int {
		if id, _ := strconv.Atoi(d.Field("id")); id > 8 {
			select {
			case <-release:
			case <-t.Context().Done():
			}
		}
		return http.StatusOK
	})
	dir := w.folder(t, "notes")
	writeFile(t, dir, "schema.sql", fmt.Sprintf(`CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY, pushed INTEGER NOT NULL DEFAULT 0);
WITH RECURSIVE n(id) AS (SELECT 1 UNION ALL SELECT id + 1 FROM n WHERE id < %d) INSERT OR IGNORE INTO notes (id) SELECT id FROM n;`, rows))
	config := w.path(writeFile(t, dir, "lastcall.yaml", fmt.Sprintf(`
database: sqlite:app.db
setup: schema.sql
log: {file: logs/lastcall.log}
stop: {budget: 2m}
service: {name: notes, display_name: Notes, description: Pushes notes}
tasks:
  push: {table: notes, pending: pushed = 0, done: pushed = 1, workers: %d, timeout: 2m, webhook: {url: %q}}
`, workers, hook.URL)))

	w.run(t, 0, w.lastcall, "service", "install", "-c", config)
	wantText(t, w.run(t, 0, "reg", "query", serviceKey("notes")), "Pushes notes", fmt.Sprintf("%#x", 125_000)) // the preshutdown timeout
	wantText(t, w.run(t, 1, w.lastcall, "service", "install", "-c", config), "with that name already")
	wantText(t, w.run(t, 0, w.probe, "start", "notes"), running)

	hook.Wait(8 + workers)
	stop := process.Start(t, w.command("wine", w.probe, "stop", "notes"))
	testenv.Eventually(t, "three checkpoints", func() bool { return strings.Count(stop.Output(), stopPending) >= 3 })
	close(release)
	stop.WantExit(0)
	last := -1
	for _, match := range regexp.MustCompile(stopPending+`checkpoint=(\d+)`).FindAllStringSubmatch(stop.Output(), -1) {
		checkpoint, _ := strconv.Atoi(match[1])
		if checkpoint <= last {
			t.Errorf("the checkpoints do not rise:\n%s", stop.Output())
		}
		last = checkpoint
	}
	wantText(t, stop.Output(), stopped+"checkpoint=0 exit=0/0")
	wantText(t, readFile(dir, "logs/lastcall.log"), "nothing lost", "service stop")

	db, err := sql.Open("sqlite", filepath.Join(dir, "app.db"))
	if err != nil {
		t.Fatal(err)
	}
	var marked int
	if err := db.QueryRow("SELECT count(*) FROM notes WHERE pushed = 1").Scan(&marked); err != nil || marked != hook.Len() || marked == rows {
		t.Errorf("%d rows marked and %d delivered, of %d: %v", marked, hook.Len(), rows, err)
	}
	_ = db.Close()

	// A second run carries on, and uninstall stops it.
	wantText(t, w.run(t, 0, w.probe, "start", "notes"), running)
	hook.Wait(rows)
	w.run(t, 0, w.lastcall, "service", "uninstall", "-c", config)
	if hook.Len() != rows || len(hook.ByKey()) != rows || strings.Count(readFile(dir, "logs/lastcall.log"), "nothing lost") != 2 {
		t.Errorf("%d deliveries of %d rows\n%s", hook.Len(), len(hook.ByKey()), readFile(dir, "logs/lastcall.log"))
	}
	wantText(t, w.run(t, 1, w.lastcall, "service", "uninstall", "-c", config), "not installed")
}

func (w *wine) testBadConfig(t *testing.T) {
	dir := w.folder(t, "broken")
	const good = "service: {name: broken}\nadmin: {listen: '127.0.0.1:0'}\n"
	config := w.path(writeFile(t, dir, "lastcall.yaml", good))
	w.run(t, 0, w.lastcall, "service", "install", "-c", config)
	writeFile(t, dir, "lastcall.yaml", good+"stop: {budget: soon}\n")
	wantText(t, w.run(t, 0, w.probe, "start", "broken"), stopped+"checkpoint=0 exit=1066/2") // 1066: see the service's own code
	wantText(t, w.boot.Output(), "Exit code 2: ", "lastcall.yaml:3: stop.budget")            // Wine prints events
	w.run(t, 0, w.lastcall, "service", "uninstall", "-c", config)
}

func (w *wine) testRefusedInstall(t *testing.T) {
	config := w.path(writeFile(t, w.folder(t, "refused"), "lastcall.yaml",
		"service: {name: refused}\nadmin: {token: '${SHOP_TOKEN}'}\nprograms: [{name: shop, command: [no-such-java]}]\n"))
	cmd := w.command("wine", w.lastcall, "service", "install", "-c", config)
	cmd.Env = append(cmd.Env, "SHOP_TOKEN=hunter2")
	p := process.Start(t, cmd)
	p.WantExit(2)
	wantText(t, p.Output(), "will not have the variable SHOP_TOKEN", `"no-such-java" is not in the service's PATH`)
	w.run(t, 1, "reg", "query", serviceKey("refused"))
}

func (w *wine) testWinSW(t *testing.T) {
	dir := w.folder(t, "winsw")
	xml := writeFile(t, dir, "shop.xml", "<service>\r\n<id>shop</id>\r\n<executable>"+w.path(w.probe)+
		"</executable>\r\n<arguments>polite</arguments>\r\n<logpath>%BASE%\\logs</logpath>\r\n<stoptimeout>30 sec</stoptimeout>\r\n</service>\r\n")
	config := w.path(writeFile(t, dir, "lastcall.yaml", w.run(t, 0, w.lastcall, "init", "--winsw", w.path(xml))))
	w.run(t, 0, w.lastcall, "service", "install", "-c", config)
	wantText(t, w.run(t, 0, w.probe, "start", "shop"), running)
	awaitPIDs(t, 1, dir, "logs/shop.out.log")
	w.run(t, 0, w.lastcall, "service", "uninstall", "-c", config)
	wantText(t, readFile(dir, "logs/shop.out.log"), "got Ctrl+C")
	wantText(t, readFile(dir, "logs/shop.wrapper.log"), "nothing lost")
}

// awaitPIDs returns the ids that winprobe has printed to a log.
func awaitPIDs(t *testing.T, n int, log ...string) (pids []string) {
	t.Helper()
	testenv.Eventually(t, "the program to start", func() bool {
		pids = strings.Fields(strings.ReplaceAll(readFile(log...), "pid", ""))
		return len(pids) >= n
	})
	return pids
}

func (w *wine) startPrograms(t *testing.T, name string) (p *process.Process, dir string, pids []string) {
	dir = w.folder(t, name)
	config := writeFile(t, dir, "lastcall.yaml", fmt.Sprintf(`
stop: {budget: 1m}
programs:
  - {name: polite, command: ['%[1]s', polite], log: polite.log}
  - {name: stubborn, command: ['%[1]s', stubborn], log: stubborn.log, stop: {timeout: 1s}}
`, w.path(w.probe)))
	p = process.Start(t, w.command("wine", w.lastcall, "run", w.path(config)))
	return p, dir, append(awaitPIDs(t, 2, dir, "stubborn.log"), awaitPIDs(t, 1, dir, "polite.log")...)
}

func (w *wine) awaitGone(t *testing.T, pids []string) {
	t.Helper()
	testenv.Eventually(t, "the programs to end", func() bool {
		return !strings.Contains(w.run(t, 0, append([]string{w.probe, "alive"}, pids...)...), "alive")
	})
}

func (w *wine) testConsole(t *testing.T) {
	p, dir, pids := w.startPrograms(t, "console")
	p.Signal(syscall.SIGINT)
	p.WantExit(3)
	wantText(t, readFile(dir, "polite.log"), "got Ctrl+C")
	wantText(t, p.Output(), "winprobe.exe (pid "+pids[0]+")", "winprobe.exe (pid "+pids[1]+")")
	if strings.Contains(p.Output(), "polite: ") {
		t.Error("the polite program did not stop cleanly")
	}
	w.awaitGone(t, pids)
}

func (w *wine) testKill(t *testing.T) {
	p, _, pids := w.startPrograms(t, "killed")
	wantText(t, w.run(t, 0, w.probe, "alive", pids[0]), "alive")
	p.Kill()
	w.awaitGone(t, pids)
}

// testHandler runs package host's own Windows tests, since Wine never sends those requests.
func (w *wine) testHandler(t *testing.T) {
	tests := filepath.Join(t.TempDir(), "host.test.exe")
	build := exec.Command("go", "test", "-c", "-vet=off", "-o", tests, "./host")
	build.Dir, build.Env = process.Root(), append(build.Environ(), forWindows...)
	if out, err := build.CombinedOutput(); err != nil {
		t.Fatalf("%v\n%s", err, out)
	}
	wantText(t, w.run(t, 0, tests, "-test.v"), "--- PASS: TestEachStopRequestDrainsWithRisingCheckpoints")
}
