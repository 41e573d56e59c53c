package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

// startControlled runs an app whose task has failed once, and returns its admin address.
func startControlled(t *testing.T, cfg admin.Config, services ...lastcall.Service) (address string) {
	t.Helper()
	var err error
	if cfg.Listener, err = net.Listen("tcp", "127.0.0.1:0"); err != nil {
		t.Fatal(err)
	}
	rows := []int{1}
	push := task.New(task.Config[int]{
		Name: "push",
		Source: task.Poll(func(context.Context) (fetched []int, _ error) {
			fetched, rows = rows, nil
			return fetched, nil
		}),
		Handle: func(context.Context, task.Item[int]) error { return task.Permanent(errors.New("no\x1b[2J\nway")) },
	})
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(append(services, push, admin.New(app, cfg))...)
	done := make(chan error)
	go func() { done <- app.Run(t.Context()) }()
	t.Cleanup(func() { <-done })
	testenv.Eventually(t, "the failure", func() bool { return app.Status().Ready && push.Stats().Dead == 1 })
	return cfg.Listener.Addr().String()
}

func controlFile(t *testing.T, format string, args ...any) string {
	t.Helper()
	path := filepath.Join(t.TempDir(), "lastcall.yaml")
	text := "database: ${NOT_SET_IN_THE_OPERATORS_SHELL}\n" + fmt.Sprintf(format, args...)
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

// wantControl runs a command, and checks its exit code and parts of all that it prints.
func wantControl(t *testing.T, args []string, code int, parts ...string) string {
	t.Helper()
	var out strings.Builder
	root := newRoot()
	root.SetOut(&out)
	root.SetArgs(args)
	err := root.ExecuteContext(t.Context())
	if err != nil {
		out.WriteString(errorText(err))
	}
	if got := host.ExitCode(err); got != code {
		t.Errorf("%q exits with %d, want %d:\n%s", args, got, code, &out)
	}
	for _, part := range parts {
		if !strings.Contains(out.String(), part) {
			t.Errorf("%q does not print %q:\n%s", args, part, &out)
		}
	}
	if strings.Contains(out.String(), "\x1b") || strings.Contains(out.String(), "s3cret") {
		t.Errorf("%q prints an escape or the token: %q", args, &out)
	}
	return out.String()
}

func TestControlCommandsOperateARunningInstance(t *testing.T) {
	t.Parallel()
	leaky := lastcall.Func("leaky", func(ctx context.Context) error {
		defer lastcall.Begin(ctx, "row\x1b[31m").End(lastcall.Lost)
		<-ctx.Done()
		return nil
	})
	address := startControlled(t, admin.Config{Shutdown: true, Token: "s3cret", BasePath: "/xxx"}, leaky)
	file := controlFile(t, "admin: {listen: %q, base_path: /xxx, token: s3cret}", address)
	paused := func() bool {
		var status admin.Status
		if err := json.Unmarshal([]byte(wantControl(t, []string{"status", "-c", file, "--json"}, 0)), &status); err != nil {
			t.Fatal(err)
		}
		return status.Tasks[0].Paused
	}

	wantControl(t, []string{"status", "-c", file}, 0, "Running for", `row\x1b[31m`, `push: last error: no\x1b[2J\nway`)
	if wantControl(t, []string{"pause", "push", "-c", file}, 0, "Paused push"); !paused() {
		t.Error("the task is not paused")
	}
	if wantControl(t, []string{"resume", "push", "-c", file, "--json"}, 0, `"paused": false`); paused() {
		t.Error("the task is still paused")
	}
	wantControl(t, []string{"stop", "-c", file}, 3, "Stopped in", "leaky", "work was cut off")
	wantControl(t, []string{"status", "-c", file}, 1, "no instance is running at http://"+address, "lastcall run")
}

func TestControlCommandsSayWhatToDo(t *testing.T) {
	address := startControlled(t, admin.Config{Token: "s3cret"})
	with := func(keys string) string { return controlFile(t, "admin: {listen: %q, %s}", address, keys) }
	url := "http://" + address + "/actuator"
	t.Setenv(tokenVariable, "")

	wantControl(t, []string{"status", "-c", controlFile(t, "")}, 2, "admin: {shutdown: true}")
	wantControl(t, []string{"status", "-c", filepath.Join(t.TempDir(), "none.yaml")}, 2, "no such file")
	wantControl(t, []string{"status", "-c", with("")}, 2, "needs a token; set admin.token")
	wantControl(t, []string{"status", "-c", with("token: s3cret-old")}, 2, "refused the token")
	wantControl(t, []string{"status", "-c", with("base_path: /other")}, 2, "base path")
	wantControl(t, []string{"pause", "psuh", "-c", with("token: s3cret")}, 2, `choose from "push"`)
	wantControl(t, []string{"pause", "", "-c", with("token: s3cret")}, 2, "name is empty")
	wantControl(t, []string{"stop", "-c", with("token: s3cret")}, 2, "set shutdown to true")
	wantControl(t, []string{"stop", "--url", ""}, 2, "write --url like")
	wantControl(t, []string{"stop", "--url", "http://me:s3cret@" + address}, 2, "write --url like")
	wantControl(t, []string{"status", "--url", url}, 2, "set "+tokenVariable)
	t.Setenv(tokenVariable, "s3cret\n")
	wantControl(t, []string{"status", "--url", url + "/"}, 0, "Running for")
}

func TestStopGivesUpWaitingAndStatusNamesTheCause(t *testing.T) {
	t.Parallel()
	slow := lastcall.Func("slow", func(context.Context) error { <-t.Context().Done(); return nil })
	url := "http://" + startControlled(t, admin.Config{Shutdown: true}, slow) + "/actuator"
	testenv.Within(t, 20*time.Second, "the stop to wait for slow", func() bool {
		wantControl(t, []string{"stop", "--url", url, "--timeout", "200ms"}, 1, "no answer from", "--timeout")
		return strings.Contains(wantControl(t, []string{"status", "--url", url}, 0), "waiting for slow.")
	})
}

func TestStatusPutsStallsFirst(t *testing.T) {
	now := time.Now()
	stall := &task.Stall{Cause: task.StallSchema, Since: now.Add(-90 * time.Second), Detail: "no column\x1b[2J"}
	down := &task.PartitionStats{Down: 3, Outages: []task.PartitionOutage{{Partition: "acme", Since: now.Add(-time.Minute), Error: "503"}}}
	text := describeStatus(admin.Status{
		Status: lastcall.Status{Ready: true, LogDropped: 7},
		Time:   now,
		Tasks:  []admin.TaskStatus{{Stats: task.Stats{Name: "mail", Partitions: down}}, {Stats: task.Stats{Name: "push", Stall: stall}}},
	})
	if !strings.HasPrefix(text, `push is stalled (schema) for 1m30s: no column\x1b[2J`+"\n\nRunning for") {
		t.Errorf("it prints:\n%s", text)
	}
	for _, part := range []string{"too slow: 7", `mail: partition "acme" is down for 1m0s: 503`, "that are down: 2"} {
		if !strings.Contains(text, part) {
			t.Errorf("it does not print %q:\n%s", part, text)
		}
	}
}

func TestStatusClaimsNoMoreThanIsKnown(t *testing.T) {
	now := time.Now()
	failing := func(name string, cause task.StallCause, outage string, waited time.Duration) admin.TaskStatus {
		return admin.TaskStatus{
			Stats: task.Stats{
				Name: name, Outage: outage, Stall: &task.Stall{Cause: cause, Since: now},
				LastError: "422", LastErrorKey: "117", LastErrorAt: now.Add(-time.Minute),
			},
			Backlog:   &task.Backlog{Pending: 5, Oldest: now.Add(-waited - time.Minute)},
			BacklogAt: now.Add(-time.Minute),
		}
	}
	text := describeStatus(admin.Status{Time: now, Tasks: []admin.TaskStatus{
		failing("mail", task.StallSchema, "no column sent", time.Hour),
		failing("push", task.StallDatabase, "permission denied", 3*time.Second),
	}})
	for _, part := range []string{
		"mail: the config no longer fits the table: no column sent", "push: calls to the source fail: permission denied",
		`422 (row "117", 1m0s ago)`, "1h0m0s+",
	} {
		if !strings.Contains(text, part) {
			t.Errorf("it does not print %q:\n%s", part, text)
		}
	}
	if strings.Contains(text, "reached") || strings.Contains(text, "3s") {
		t.Errorf("it guesses at a cause or an age:\n%s", text)
	}
}
