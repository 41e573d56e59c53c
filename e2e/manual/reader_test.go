//go:build unix

package manual

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A reader follows one page, in an empty folder.
type reader struct {
	t     *testing.T
	page  string // its path in docs
	home  string
	env   []string
	shell *shell

	ports    map[string]string // a free port for each that the page names
	standIns []string          // pairs: the page's text, and what the test uses in its place
	before   map[string]func() // by heading: what happens before that part's first block

	second *process.Process // what runs in the second terminal
	seen   int              // how much of its output the page has shown
}

func newReader(t *testing.T, page string) *reader {
	home, err := filepath.EvalSymlinks(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	r := &reader{t: t, page: page, home: home, ports: map[string]string{}, before: map[string]func(){}}
	path := filepath.Dir(process.Lastcall(t)) + ":" + os.Getenv("PATH")
	r.env = []string{"PATH=" + path, "HOME=" + home, "LC_ALL=C"}
	r.shell = newShell(t, home, r.env)
	return r
}

// needs skips the page if one of the programs is missing.
func (r *reader) needs(programs ...string) {
	for _, name := range programs {
		testenv.Program(r.t, name)
	}
}

// standIn uses actual wherever the page says shown.
func (r *reader) standIn(shown, actual string) { r.standIns = append(r.standIns, shown, actual) }

var loopbackPort = regexp.MustCompile(`127\.0\.0\.1"?[:,] ?(\d+)`)

// localize makes a page's text fit to run here.
func (r *reader) localize(text string) string {
	text = loopbackPort.ReplaceAllStringFunc(text, func(address string) string {
		shown := loopbackPort.FindStringSubmatch(address)[1]
		if r.ports[shown] == "" {
			r.ports[shown] = fmt.Sprint(testenv.FreePort(r.t))
		}
		return strings.TrimSuffix(address, shown) + r.ports[shown]
	})
	return strings.NewReplacer(r.standIns...).Replace(text)
}

// asShown is the reverse of localize, for output. It also gives the folder and the machine the names that pages use.
func (r *reader) asShown(output string) string {
	pairs := []string{r.home, "/home/you"}
	for i := 0; i < len(r.standIns); i += 2 {
		pairs = append(pairs, r.standIns[i+1], r.standIns[i])
	}
	for shown, actual := range r.ports {
		pairs = append(pairs, "127.0.0.1:"+actual, "127.0.0.1:"+shown)
	}
	host, err := os.Hostname()
	if err != nil {
		r.t.Fatal(err)
	}
	hostColumn := regexp.MustCompile(`(?m)(^|  )` + regexp.QuoteMeta(host) + `  `)
	return hostColumn.ReplaceAllString(strings.NewReplacer(pairs...).Replace(output), "${1}laptop  ")
}

// follow does what each block of the page says, and then stops what the page has left running.
func (r *reader) follow() {
	blocks, err := parse(read(r.t, process.Root(), "docs", r.page))
	if err != nil {
		r.t.Fatalf("docs/%s:%v", r.page, err)
	}
	for _, b := range blocks {
		if prepare := r.before[b.heading]; prepare != nil {
			delete(r.before, b.heading)
			prepare()
		}
		if err := r.do(b); err != nil {
			r.t.Fatalf("docs/%s:%d: %v", r.page, b.line, err)
		}
	}
	for heading := range r.before {
		r.t.Errorf("docs/%s has no block under %q", r.page, heading)
	}
	if r.second != nil {
		r.interrupt()
	}
}

func (r *reader) do(b block) error {
	switch {
	case b.has("skip"):
		r.t.Logf("line %d is not run: %s", b.line, b.marks["skip"])
	case b.has("file"):
		r.write(b.marks["file"], b.text)
	case b.has("from"):
		if !strings.Contains(read(r.t, process.Root(), b.marks["from"]), b.text) {
			return fmt.Errorf("%s does not hold this block", b.marks["from"])
		}
	case b.lang == "go": // internal/repotest checks that it is copied from code that compiles
	case b.lang == "sh":
		if output, ok := r.shell.run(r.localize(b.text)); !ok {
			return fmt.Errorf("a command failed:\n%s", output)
		}
	default:
		for _, e := range b.exchanges() {
			if err := r.enter(b, e); err != nil {
				return err
			}
		}
	}
	return nil
}

// write saves text in the shell's folder.
func (r *reader) write(name, text string) {
	path := filepath.Join(r.shell.dir(), name)
	err := os.MkdirAll(filepath.Dir(path), 0o700)
	if err == nil {
		err = os.WriteFile(path, []byte(r.localize(text)), 0o600)
	}
	if err != nil {
		r.t.Fatal(err)
	}
}

// enter types one command, and compares its output with the page's.
func (r *reader) enter(b block, e exchange) error {
	look := func() (string, bool) { return r.shell.run(r.localize(e.command)) }
	again := func() bool { return b.has("repeat") }
	switch {
	case e.command == ctrlC:
		r.interrupt()
		look = func() (string, bool) { return r.second.Output()[r.seen:], true }
	case b.has("background"):
		r.start(e.command)
		e.output += "...\n"
		look = func() (string, bool) {
			output := r.second.Output()
			r.seen = len(output)
			return output, true
		}
		again = func() bool { return !r.second.Exited() }
	}
	for deadline := time.Now().Add(testenv.Patience); ; time.Sleep(200 * time.Millisecond) {
		output, ok := look()
		output = r.asShown(output)
		switch {
		case ok && matches(e.output, output, b.has("numbers-vary")):
			return nil
		case again() && time.Now().Before(deadline):
		case !ok:
			return fmt.Errorf("%s failed:\n%s", e.command, output)
		default:
			return fmt.Errorf("%s printed:\n%s\nbut the page shows:\n%s", e.command, output, e.output)
		}
	}
}

// start runs command in the second terminal.
func (r *reader) start(command string) {
	cmd := exec.Command("bash", "--norc", "-c", "exec "+r.localize(command))
	cmd.Dir, cmd.Env = r.shell.dir(), r.env
	r.second = process.Start(r.t, cmd)
}

// interrupt presses Ctrl+C in the second terminal, unless its command has ended. Either way that must exit with 0.
func (r *reader) interrupt() {
	if !r.second.Exited() {
		_ = syscall.Kill(-r.second.PID, syscall.SIGINT) // it may end by itself at this moment
	}
	r.second.WantExit(0)
}
