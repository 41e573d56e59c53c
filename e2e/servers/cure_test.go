package servers

import (
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/drill"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestANodeServerPassesWithTheCodeThatTheDrillGivesIt(t *testing.T) {
	t.Parallel()
	opts := drillNode(t)
	opts.Modes, opts.Rounds, opts.StopTimeout = []drill.Mode{drill.KeepAlive, drill.Pauses}, 1, 500*time.Millisecond
	// The cure leaves out the accept queue, so even on a busy machine every client must be through it by the stop.
	opts.Clients, opts.Warmup = 8, 2*time.Second
	before := runDrill(t, opts)
	if before.Passed || before.Example == "" {
		t.Fatalf("want a failure and code that cures it:\n%v", before)
	}

	source, err := os.ReadFile(opts.Command[1])
	if err != nil {
		t.Fatal(err)
	}
	serving, _, _ := strings.Cut(string(source), `process.on("SIGTERM"`)
	opts.Command[1] = process.WriteFile(t, "server.js", serving+before.Example)
	opts.Rounds, opts.StopTimeout = testenv.Rounds(1, 20), testenv.Patience
	if after := runDrill(t, opts); !after.Passed || len(after.Findings) > 0 {
		t.Errorf("the cure does not work:\n%v", after)
	}
}

func TestADrillThatCannotFinishReplacesTheOldPage(t *testing.T) {
	t.Parallel()
	page := process.WriteFile(t, "drill.html", "Pass.")
	output, code := process.Run(t, exec.Command(process.Lastcall(t), "drill", "--url", "http://"+testenv.FreeAddr(t), "--html", page, "--", "no-such-server"))
	html, err := os.ReadFile(page)
	if err != nil || code == 0 || strings.Contains(string(html), "Pass.") || !strings.Contains(string(html), "No result.") {
		t.Errorf("exit code %d, %v, %s; the page reads:\n%s", code, err, output, html)
	}
}
