package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/proc"
)

// Config describes a program. Only Command is required.
type Config struct {
	// Name identifies it in logs and the report. The default is the executable's name.
	Name string
	// Command is the executable and its arguments; no shell is involved. A bare
	// name is looked up in this process's PATH, and a relative path starts at Dir.
	// The program must stay in the foreground.
	Command []string
	// Dir is its working folder. The default is this process's.
	Dir string
	// Env is added to this process's environment.
	Env map[string]string
	// Log is a file for its output, rotated at 10 MiB with five old files kept. By
	// default it writes to this process's standard output and error.
	Log string
	// Restart says when it is started again. The default is [Never].
	Restart Restart
	Ready   Ready
	Stop    Stop
}

// Restart says what follows when a program exits before the stop. Restarts wait
// 100 ms at first and up to 10 s; a run of 10 s starts the count afresh.
type Restart string

const (
	// Never lets the exit end the service, which stops the app.
	Never Restart = "never"
	// OnFailure restarts it unless it exited with code 0, up to five times in a row.
	OnFailure Restart = "on-failure"
	// Always restarts it after any exit, without limit.
	Always Restart = "always"
)

// Ready says how to tell that a program has started. Set URL or Address; with
// neither, it is ready as soon as it runs.
type Ready struct {
	// URL is polled with GET until it answers 2xx.
	URL string
	// Address is a host and port, polled until it accepts a connection.
	Address string
	// Timeout is how long that may take. The default is 1 minute. The app's
	// StartTimeout also applies.
	Timeout time.Duration
}

// Stop says how to ask a program to stop. Set at most one of URL, Command and
// Signal. If the request fails or Timeout passes, SIGTERM follows; if Timeout
// passes again, the program's whole tree is killed.
type Stop struct {
	// URL gets an empty POST, and must answer 2xx.
	URL string
	// Command runs in the program's folder and environment, with the program's
	// process id in LASTCALL_PID.
	Command []string
	// Signal is a name such as "INT". The default is "TERM". It goes to the whole
	// tree. On Windows both of those are sent as Ctrl+C.
	Signal string
	// Timeout bounds each step. Steps are shortened to fit the program's phase, and
	// by default they fill it. Outside an app the default is 15 s.
	Timeout time.Duration
}

// Validate returns every fault in c, each a [lastcall.ConfigError]. It looks for
// the executables, and starts nothing. An app calls it before it starts.
func (c Config) Validate() error {
	var faults fault.List
	if err := checkFolder(c.Dir); err != nil {
		faults.Check("Dir", err)
	} else {
		faults.Check("Command", checkCommand(c.Command, c.Dir))
		if len(c.Stop.Command) > 0 {
			faults.Check("Stop.Command", checkCommand(c.Stop.Command, c.Dir))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(c.Env)) {
		if name == "" || strings.ContainsAny(name, "=\x00") || strings.Contains(c.Env[name], "\x00") {
			faults.Check("Env", fmt.Errorf("%q cannot be set: a name must not be empty or hold =, and nothing may hold a NUL byte", name))
		}
	}
	if info, err := os.Stat(c.Log); err == nil && info.IsDir() {
		faults.Check("Log", fmt.Errorf("%s is a folder: name a file in it", c.Log))
	}
	if !slices.Contains([]Restart{"", Never, OnFailure, Always}, c.Restart) {
		faults.Check("Restart", fmt.Errorf("%q is not a policy: use never, on-failure or always", c.Restart))
	}
	faults.Check("Ready", atMostOne("a URL or an address", c.Ready.URL != "", c.Ready.Address != ""))
	faults.Check("Ready.URL", checkURL(c.Ready.URL))
	faults.Check("Ready.Address", checkAddress(c.Ready.Address))
	faults.Check("Ready.Timeout", checkTimeout(c.Ready.Timeout))
	faults.Check("Stop", atMostOne("a URL, a command or a signal", c.Stop.URL != "", len(c.Stop.Command) > 0, c.Stop.Signal != ""))
	faults.Check("Stop.URL", checkURL(c.Stop.URL))
	if c.Stop.Signal != "" {
		_, err := proc.ParseSignal(c.Stop.Signal)
		faults.Check("Stop.Signal", err)
	}
	faults.Check("Stop.Timeout", checkTimeout(c.Stop.Timeout))
	return faults.Err()
}

func checkFolder(dir string) error {
	if info, err := os.Stat(cmp.Or(dir, ".")); err != nil || !info.IsDir() {
		return fmt.Errorf("%s is not a folder that can be read: create it or correct the path", dir)
	}
	return nil
}

func checkCommand(argv []string, dir string) error {
	if len(argv) == 0 {
		return errors.New("it is empty: give the executable, then its arguments")
	}
	return proc.Find(argv[0], dir)
}

// checkURL never quotes the URL, which may hold a password or a secret path.
func checkURL(raw string) error {
	if u, err := url.Parse(raw); raw != "" && (err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https") {
		return errors.New("it is not an HTTP URL: write one such as http://127.0.0.1:8080/path")
	}
	return nil
}

func checkAddress(address string) error {
	_, port, _ := net.SplitHostPort(address)
	if n, _ := net.DefaultResolver.LookupPort(context.Background(), "tcp", port); address != "" && n == 0 {
		return fmt.Errorf("%q is not a host and port: write one such as 127.0.0.1:8080", address)
	}
	return nil
}

func checkTimeout(d time.Duration) error {
	if d < 0 {
		return fmt.Errorf("%v is negative: give a positive duration, or none for the default", d)
	}
	return nil
}

func atMostOne(choices string, set ...bool) error {
	if first := slices.Index(set, true); first >= 0 && slices.Contains(set[first+1:], true) {
		return fmt.Errorf("give only one of %s", choices)
	}
	return nil
}
