//go:build linux

package platforms

import (
	"fmt"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// stubborn is a program with a grandchild. Both ignore SIGTERM, and their ids are in pids once it is ready to note one.
const stubborn = `
programs:
  - name: stubborn
    command: [sh, -c, 'trap "" TERM; sleep 600 & trap "echo > termed" TERM; echo $$ $! > pids; while :; do sleep 0.05; done']
`

func startStubborn(t *testing.T, rest string) (p *process.Process, dir string, pids []string) {
	dir = t.TempDir()
	p = process.StartLastcall(t, "run", writeFile(t, dir, "lastcall.yaml", stubborn+rest), "--report", filepath.Join(dir, "report.json"))
	p.WaitOutput("ready")
	testenv.Eventually(t, "the program's ids", func() bool {
		pids = strings.Fields(readFile(dir, "pids"))
		return len(pids) == 2
	})
	return p, dir, pids
}

func TestABrokenStopEndsInASignalAndThenAKillOnTime(t *testing.T) {
	t.Parallel()
	for name, stop := range map[string]string{
		"the command hangs": "command: [sleep, '600']",
		"the URL is closed": "url: 'http://" + testenv.FreeAddr(t) + "/shutdown'",
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, dir, pids := startStubborn(t, "    stop: {"+stop+", timeout: 1h}\nstop: {budget: 12s}\n") // leaves it over 3 s to note the SIGTERM
			p.Signal(syscall.SIGTERM)
			p.WantExit(3)
			report := readReport(t, filepath.Join(dir, "report.json"))
			if report.Took > report.Budget || readFile(dir, "termed") == "" {
				t.Errorf("SIGTERM seen: %q\n%v", readFile(dir, "termed"), report)
			}
			for _, pid := range pids {
				wantText(t, report.String(), "(pid "+pid+") lost")
				waitUntilGone(t, pid)
			}
		})
	}
}

func TestAProgramDoesNotOutliveAKilledLastcall(t *testing.T) {
	t.Parallel()
	p, _, pids := startStubborn(t, "")
	p.Kill()
	for _, pid := range pids {
		waitUntilGone(t, pid)
	}
}

func TestAMissingExecutableStopsAnythingFromStarting(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	p := process.StartLastcall(t, "run", writeFile(t, dir, "lastcall.yaml", stubborn+"  - {name: shop, command: [no-such-java]}\n"))
	p.WantExit(2)
	wantText(t, p.Output(), "lastcall.yaml:5", `"no-such-java" is not in PATH`)
	if readFile(dir, "pids") != "" {
		t.Error("the first program was started")
	}
}

const tomcatHome = "/usr/share/tomcat10"

// leakyPage starts a thread pool that nobody shuts down.
const leakyPage = `<% java.util.concurrent.Executors.newFixedThreadPool(1).submit(() -> {}).get(); %>ok`

func TestTomcatWithALeakedThreadIsStoppedOnTime(t *testing.T) {
	t.Parallel()
	catalina := testenv.Program(t, "catalina.sh", tomcatHome+"/bin")
	base, web := t.TempDir(), testenv.FreePort(t)
	writeFile(t, base, "conf/server.xml", fmt.Sprintf(`<Server address="127.0.0.1" port="%d" shutdown="SHUTDOWN"><Service name="Catalina">
<Connector address="127.0.0.1" port="%d"/>
<Engine name="Catalina" defaultHost="localhost"><Host name="localhost" appBase="webapps"/></Engine>
</Service></Server>`, testenv.FreePort(t), web))
	for _, name := range []string{"web.xml", "catalina.properties"} {
		writeFile(t, base, "conf/"+name, readFile(tomcatHome, "etc", name))
	}
	writeFile(t, base, "webapps/ROOT/leak.jsp", leakyPage)
	writeFile(t, base, "temp/.keep", "")
	config := writeFile(t, base, "lastcall.yaml", fmt.Sprintf(`
stop: {budget: 25s}
programs:
  - name: tomcat
    command: [%s, run]
    env: {CATALINA_BASE: "${LASTCALL_DIR}", JAVA_OPTS: "-XX:TieredStopAtLevel=1 -XX:+UseSerialGC"}
    log: logs/tomcat.log
    ready: {url: "http://127.0.0.1:%d/leak.jsp"}
    stop: {command: [%s], timeout: 8s}
`, catalina, web, filepath.Join(filepath.Dir(catalina), "shutdown.sh")))

	p := process.StartLastcall(t, "run", config, "--report", filepath.Join(base, "report.json"))
	p.WaitOutput("took=")
	p.Signal(syscall.SIGTERM)
	p.WantExit(0) // the JVM's 143 is clean

	// Tomcat's own log shows that its script worked, and why that was not enough.
	wantText(t, readFile(base, "logs/tomcat.log"), "valid shutdown command was received", "has failed to stop it")
	report := readReport(t, filepath.Join(base, "report.json"))
	wantText(t, report.String(), "tomcat: it was still running 8s after its stop command, so it was sent SIGTERM")
	if report.Took > report.Budget {
		t.Error(report)
	}
	_, pid, _ := strings.Cut(p.Output(), "pid=")
	waitUntilGone(t, strings.Fields(pid)[0])
}
