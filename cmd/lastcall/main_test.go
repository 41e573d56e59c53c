package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rogpeppe/go-internal/testscript"

	"github.com/lastcall/lastcall/internal/testenv"
)

var update = flag.Bool("update", false, "rewrite the golden output in the scripts")

func TestMain(m *testing.M) {
	testscript.Main(m, map[string]func(){"lastcall": main, "child": child})
}

func TestOnEveryDatabase(t *testing.T) { runScripts(t, "any_database") }
func TestOnSQLite(t *testing.T)        { runScripts(t, "sqlite", testenv.SQLite) }

// runScripts gives each script a database at $DB and a webhook receiver at $HOOK.
func runScripts(t *testing.T, dir string, kinds ...testenv.Kind) {
	t.Parallel()
	scripts, _ := filepath.Glob(filepath.Join("testdata", dir, "*.txtar"))
	if len(scripts) == 0 {
		t.Fatal("no scripts")
	}
	for _, script := range scripts {
		t.Run(strings.TrimSuffix(filepath.Base(script), ".txtar"), func(t *testing.T) {
			t.Parallel()
			testenv.EachDB(t, func(t *testing.T, db *testenv.DB) { runScript(t, script, db) }, kinds...)
		})
	}
}

func runScript(t *testing.T, script string, db *testenv.DB) {
	natsURL := ""
	if strings.Contains(script, "stream") {
		natsURL = testenv.NATS(t)
	}
	examples, err := filepath.Abs("../../examples")
	if err != nil {
		t.Fatal(err)
	}
	hook := &receiver{status: http.StatusOK}
	server := httptest.NewServer(hook)
	t.Cleanup(server.Close)
	testscript.Run(t, testscript.Params{
		Files: []string{script}, UpdateScripts: *update, RequireExplicitExec: true,
		Setup: func(env *testscript.Env) error {
			env.Setenv("DB", db.URL)
			env.Setenv("NATS", natsURL)
			env.Setenv("HOOK", server.URL)
			env.Setenv("FREE", testenv.FreeAddr(t))
			env.Setenv("FREE2", testenv.FreeAddr(t))
			env.Setenv("EXAMPLES", examples)
			env.Setenv("GOCACHE", goCache())
			env.Setenv("GOFLAGS", os.Getenv("GOFLAGS")) // they are part of the cache's key
			env.Setenv("GORACE", "atexit_sleep_ms=0")
			return nil
		},
		Condition: func(cond string) (bool, error) { return cond == string(db.Kind), nil },
		Cmds: map[string]func(*testscript.TestScript, bool, []string){
			"exits": exits, "replace": replace, "awaits": awaits, "receiver": hook.command,
			// sql STATEMENT
			"sql": func(ts *testscript.TestScript, _ bool, args []string) {
				_, err := db.Exec(strings.ReplaceAll(args[0], "$SERIAL", db.Serial()))
				ts.Check(err)
			},
			// sqlfile FILE
			"sqlfile": func(ts *testscript.TestScript, _ bool, args []string) {
				_, err := db.Exec(ts.ReadFile(args[0]))
				ts.Check(err)
			},
			// selects QUERY VALUE... waits until the query's one column holds just those values.
			"selects": func(ts *testscript.TestScript, _ bool, args []string) {
				eventually(ts, "^"+regexp.QuoteMeta(strings.Join(args[1:], " "))+"$", func() string { return strings.Join(db.Strings(args[0]), " ") })
			},
			// stream makes a fresh $STREAM, on the subjects $STREAM.>
			"stream": func(ts *testscript.TestScript, _ bool, _ []string) { newStream(t, ts) },
		},
	})
}

// goCache spares a script that runs go from building the standard library again.
var goCache = sync.OnceValue(func() string {
	out, _ := exec.CommandContext(context.Background(), "go", "env", "GOCACHE").Output()
	return strings.TrimSpace(string(out))
})

// exits CODE PROGRAM ARG... is exec, for one exact exit code.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code, err := 0, ts.Exec(args[1], args[2:]...)
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		code = exit.ExitCode()
	} else {
		ts.Check(err)
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("exit code %d, want %s", code, args[0])
	}
}

// replace FILE PATTERN TEXT
func replace(ts *testscript.TestScript, _ bool, args []string) {
	pattern, text := regexp.MustCompile(args[1]), ts.ReadFile(args[0])
	if !pattern.MatchString(text) {
		ts.Fatalf("%s does not match in:\n%s", pattern, text)
	}
	ts.Check(os.WriteFile(ts.MkAbs(args[0]), []byte(pattern.ReplaceAllString(text, args[2])), 0o600))
}

// awaits PATTERN PROGRAM ARG... runs the program until its output matches.
func awaits(ts *testscript.TestScript, _ bool, args []string) {
	eventually(ts, args[0], func() string {
		_ = ts.Exec(args[1], args[2:]...)
		return ts.ReadFile("stdout")
	})
}

func eventually(ts *testscript.TestScript, pattern string, get func() string) {
	want, deadline := regexp.MustCompile(pattern), time.Now().Add(testenv.Patience)
	for got := get(); !want.MatchString(got); got = get() {
		if time.Now().After(deadline) {
			ts.Fatalf("still no match for %s in:\n%s", pattern, got)
		}
		time.Sleep(20 * time.Millisecond)
	}
}

type receiver struct {
	mu       sync.Mutex
	status   int // 0 never answers
	requests []string
}

func (r *receiver) ServeHTTP(w http.ResponseWriter, req *http.Request) {
	body, _ := io.ReadAll(req.Body)
	r.mu.Lock()
	r.requests = append(r.requests, fmt.Sprintf("%s %s %s\n", req.Method, req.URL, body))
	status := r.status
	r.mu.Unlock()
	if status == 0 {
		<-req.Context().Done()
		return
	}
	w.WriteHeader(status)
	_, _ = io.WriteString(w, "noted\x1b[2J")
}

// receiver STATUS sets the answer; receiver alone prints and forgets the requests so far.
func (r *receiver) command(ts *testscript.TestScript, _ bool, args []string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if len(args) > 0 {
		r.status, _ = strconv.Atoi(args[0])
		return
	}
	fmt.Fprint(ts.Stdout(), strings.Join(r.requests, ""))
	r.requests = nil
}

// child is a program for any OS. It takes its arguments as steps, in order.
func child() {
	stop := make(chan os.Signal, 1)
	signal.Notify(stop, os.Interrupt, syscall.SIGTERM)
	for _, step := range os.Args[1:] {
		switch verb, arg, _ := strings.Cut(step, "="); verb {
		case "note":
			note(os.ExpandEnv(arg) + "\n")
		case "note-input":
			input, _ := io.ReadAll(os.Stdin)
			note(string(input))
		case "print":
			fmt.Println(arg)
		case "move":
			from, to, _ := strings.Cut(arg, ">")
			must(os.Rename(from, to))
		case "listen":
			server := &http.Server{Addr: arg, ReadHeaderTimeout: time.Second}
			go func() { must(server.ListenAndServe()) }()
		case "wait":
			<-stop
		case "hang":
			time.Sleep(time.Hour)
		case "exit":
			code, _ := strconv.Atoi(arg)
			os.Exit(code)
		}
	}
}

func note(text string) {
	file, err := os.OpenFile("notes", os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	must(err)
	_, err = file.WriteString(text)
	must(errors.Join(err, file.Close()))
}

func must(err error) {
	if err != nil {
		panic(err)
	}
}
