package servers

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/drill"
	"github.com/lastcall/lastcall/internal/testenv"
)

// TestSoakPeers prints the table in docs/drill.md. It judges only the drill: that
// it can start, load and stop each server.
func TestSoakPeers(t *testing.T) {
	if !testenv.Soak() {
		t.Skip("a measurement; set LASTCALL_SOAK=1")
	}
	var table strings.Builder
	for _, peer := range []struct {
		name  string
		drill func(*testing.T) drill.Options
	}{
		{"lastcall", func(t *testing.T) drill.Options { return drillRole(t, "lastcall", "http") }},
		{"fallback", func(t *testing.T) drill.Options { return drillRole(t, "fallback", "http") }},
		{"go", func(t *testing.T) drill.Options { return drillRole(t, "shutdown", "http") }},
		{"node", drillNode},
		{"nginx", drillNginx},
		{"tomcat", drillTomcat},
	} {
		t.Run(peer.name, func(t *testing.T) {
			opts := peer.drill(t)
			opts.Clients, opts.StopTimeout = 64, 10*time.Second
			if peer.name != "tomcat" { // which takes seconds to start
				opts.Rounds = 10
			}
			result := runDrill(t, opts)
			t.Log(result)
			if result.Answered == 0 {
				t.Error("nothing was answered")
			}
			fmt.Fprintf(&table, "\n| %s |", peer.name)
			for _, mode := range result.Modes {
				fmt.Fprintf(&table, " %d of %d |", mode.RoundsWithDrops, mode.Rounds)
			}
			fmt.Fprintf(&table, " %d | %d | %s", result.Dropped, result.Answered, result.Exits())
		})
	}
	t.Log(&table)
}

// install copies a file to path, with the port filled in.
func install(t *testing.T, from, path, port string) {
	t.Helper()
	text, err := os.ReadFile(from)
	if err == nil {
		err = os.MkdirAll(filepath.Dir(path), 0o755)
	}
	if err == nil {
		err = os.WriteFile(path, []byte(strings.ReplaceAll(string(text), "PORT", port)), 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func drillNode(t *testing.T) drill.Options {
	port := strconv.Itoa(testenv.FreePort(t))
	return drillOf(exec.Command(testenv.Program(t, "node"), "testdata/server.js", port), "http://127.0.0.1:"+port+"/work")
}

func drillNginx(t *testing.T) drill.Options {
	dir, port := t.TempDir(), strconv.Itoa(testenv.FreePort(t))
	install(t, "testdata/nginx.conf", filepath.Join(dir, "nginx.conf"), port)
	opts := drillOf(exec.Command(testenv.Program(t, "nginx"), "-p", dir, "-e", "stderr", "-c", "nginx.conf"), "http://127.0.0.1:"+port+"/work")
	opts.Signal = "QUIT"
	return opts
}

func drillTomcat(t *testing.T) drill.Options {
	const home = "/usr/share/tomcat10"
	cmd := exec.Command(testenv.Program(t, "catalina.sh", home+"/bin"), "run")
	base, port := t.TempDir(), strconv.Itoa(testenv.FreePort(t))
	install(t, "testdata/server.xml", filepath.Join(base, "conf/server.xml"), port)
	install(t, home+"/etc/web.xml", filepath.Join(base, "conf/web.xml"), port)
	install(t, "testdata/work.jsp", filepath.Join(base, "webapps/ROOT/work.jsp"), port)
	cmd.Env = append(os.Environ(), "CATALINA_HOME="+home, "CATALINA_BASE="+base, "CATALINA_TMPDIR="+base)
	return drillOf(cmd, "http://127.0.0.1:"+port+"/work.jsp")
}
