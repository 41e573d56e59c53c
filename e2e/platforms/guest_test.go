//go:build linux

package platforms

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/guest"
	"github.com/lastcall/lastcall/e2e/internal/process"
)

const guestRows = 6

var guestSchema = fmt.Sprintf(`CREATE TABLE IF NOT EXISTS notes (id INTEGER PRIMARY KEY AUTOINCREMENT, pushed INTEGER NOT NULL DEFAULT 0);
WITH RECURSIVE n(i) AS (VALUES (1) UNION ALL SELECT i + 1 FROM n WHERE i < %d) INSERT OR IGNORE INTO notes (id) SELECT i FROM n;`, guestRows)

const guestConfig = `database: sqlite:app.db?busy_timeout=300000
setup: schema.sql
stop: {budget: 2m}
tasks: {push: {table: notes, pending: pushed = 0, done: pushed = 1, workers: 2, command: [sh, work.sh]}}
`

// guestWork is the task's command. Files in its folder make it wait, or use up the memory once.
const guestWork = `row=$(cat)
echo "$row" >>started
if rm hungry 2>/dev/null; then exec tail /dev/zero; fi
if [ -e hold ]; then
	while [ -e hold ]; do sleep 1; done
	sleep 5
fi
echo "$row" >>delivered`

// A guestService is a config in a folder of the guest, and the unit of the same name.
type guestService struct {
	t         *testing.T
	guest     *guest.Guest
	name, dir string
}

// newGuestService writes guestConfig, with more sections, and its files into a folder that the account shop owns.
func newGuestService(t *testing.T, g *guest.Guest, name, sections string) *guestService {
	t.Helper()
	s := &guestService{t: t, guest: g, name: name, dir: "/srv/" + name}
	g.WriteFile(t, s.dir+"/lastcall.yaml", guestConfig+"service: {name: "+name+"}\n"+sections)
	g.WriteFile(t, s.dir+"/schema.sql", guestSchema)
	g.WriteFile(t, s.dir+"/work.sh", guestWork)
	s.run("touch app.db started delivered; chown -R shop .")
	t.Cleanup(func() {
		if t.Failed() {
			t.Log(s.run("journalctl -u $unit -n 60 | cut -c -400"))
		}
		s.try("rm -f hold; systemctl stop $unit.socket || true; systemctl disable --now $unit")
	})
	return s
}

// script makes a script run in the service's folder, with its name in $unit.
func (s *guestService) script(text string) string {
	return fmt.Sprintf("cd %s; unit=%s\n%s", s.dir, s.name, text)
}

func (s *guestService) run(script string) string {
	s.t.Helper()
	return s.guest.Run(s.t, s.script(script))
}

func (s *guestService) try(script string) (output string, code int) {
	s.t.Helper()
	return s.guest.Try(s.t, s.script(script))
}

func (s *guestService) await(script string, wants ...string) {
	s.t.Helper()
	s.guest.Await(s.t, s.script(script), wants...)
}

// install installs the service, and adds settings as systemctl edit would.
func (s *guestService) install(settings ...string) {
	s.t.Helper()
	if len(settings) > 0 {
		s.guest.WriteFile(s.t, "/etc/systemd/system/"+s.name+".service.d/test.conf", "[Service]\n"+strings.Join(settings, "\n"))
	}
	s.run("lastcall service install --user shop")
}

// startHeld starts the service, and returns once both workers are in the middle of a row.
func (s *guestService) startHeld() {
	s.t.Helper()
	s.run("touch hold; systemctl start $unit")
	s.await("wc -l <started", "2")
}

const showUnit = "systemctl show $unit -p LoadState,UnitFileState,ActiveState,SubState,Result,NRestarts,MainPID,ExecMainStatus,StatusText,OOMPolicy"

// want checks properties of the unit, such as "ActiveState=active".
func (s *guestService) want(properties ...string) {
	s.t.Helper()
	wantText(s.t, s.run(showUnit), properties...)
}

// mainPID returns that property, for a later call of want.
func (s *guestService) mainPID() string {
	s.t.Helper()
	return s.run("systemctl show $unit -p MainPID") + "\n"
}

// wantEachRowOnce waits until all rows are marked, and checks that the file has a line for each and no more.
func (s *guestService) wantEachRowOnce(file string) {
	s.t.Helper()
	s.await(`sqlite3 -readonly app.db "SELECT 'marked ' || sum(pushed) FROM notes"`, fmt.Sprint("marked ", guestRows))
	lines := strings.Split(s.run("sort "+file), "\n")
	if len(lines) != guestRows || len(slices.Compact(slices.Clone(lines))) != guestRows {
		s.t.Errorf("%s holds %q", file, lines)
	}
}

// buildPackage makes the .deb as packaging/release does, but around the binary that the tests have built already.
func buildPackage(t *testing.T) string {
	t.Helper()
	stage := t.TempDir()
	writeFile(t, stage, "lastcall", readFile(process.Lastcall(t)))
	writeFile(t, stage, "THIRD_PARTY_NOTICES.txt", "Not for release.\n")
	nfpm, deb := filepath.Join(stage, "nfpm"), filepath.Join(stage, "lastcall.deb")
	for _, cmd := range []*exec.Cmd{
		exec.Command("go", "build", "-C", "tools", "-o", nfpm, "github.com/goreleaser/nfpm/v2/cmd/nfpm"),
		exec.Command(nfpm, "package", "--config", "packaging/deb/nfpm.yaml", "--packager", "deb", "--target", deb),
	} {
		cmd.Dir, cmd.Env = process.Root(), append(os.Environ(), "VERSION=v0.0.1", "ARCH=amd64", "STAGE="+stage)
		if out, err := cmd.CombinedOutput(); err != nil {
			t.Fatalf("%v: %v\n%s", cmd, err, out)
		}
	}
	return deb
}
