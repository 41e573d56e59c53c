//go:build unix

package proc

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	if script := os.Getenv("PROC_TEST_PARENT_OF"); script != "" {
		// Children that come and go must not disturb the guard's list.
		early, _ := Start(sh("sleep 60"))
		cmd := sh(script)
		cmd.Stdout = os.Stdout
		p, _ := Start(cmd)
		early.Close()
		_, _ = Run(context.Background(), sh("true"), 0)
		_, _ = os.Stdout.WriteString("0\n")
		p.Wait()
		return
	}
	os.Exit(m.Run())
}

func sh(script string) *exec.Cmd { return exec.Command("sh", "-c", script) }

func eventually(t *testing.T, what string, ok func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !ok(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("never happened:", what)
		}
	}
}

func awaitDeath(t *testing.T, pids ...int) {
	t.Helper()
	eventually(t, "the processes end", func() bool {
		return !slices.ContainsFunc(processTable(), func(e entry) bool { return !e.zombie && slices.Contains(pids, e.pid) })
	})
}

func readNumbers(t *testing.T, r io.Reader, n int) []int {
	t.Helper()
	var numbers []int
	for lines := bufio.NewScanner(r); len(numbers) < n; {
		lines.Scan()
		number, err := strconv.Atoi(lines.Text())
		if err != nil {
			t.Fatal(err)
		}
		numbers = append(numbers, number)
	}
	return numbers
}

// startPrinting starts a script and returns the first n numbers that it prints.
func startPrinting(t *testing.T, script string, n int) (*Process, []int) {
	t.Helper()
	r, w := io.Pipe()
	cmd := sh(script)
	cmd.Stdout = w
	p, err := Start(cmd)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(p.Close)
	defer r.Close()
	return p, readNumbers(t, r, n)
}

func TestRunCopiesStreamsAndReportsTheExit(t *testing.T) {
	var out, errs bytes.Buffer
	input := strings.Repeat("row\n", 100_000)
	cmd := sh("cat; echo oops >&2; exit 65")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = strings.NewReader(input), &out, &errs
	exit, err := Run(t.Context(), cmd, 0)
	if err != nil || exit.Code != 65 || out.String() != input || errs.String() != "oops\n" {
		t.Fatalf("%v, %v, %d bytes, %q", exit, err, out.Len(), &errs)
	}
}

func TestRunKillsWhatAChildLeavesHoldingItsPipes(t *testing.T) {
	var out bytes.Buffer
	cmd := sh("sleep 600 & echo $!")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(make([]byte, 1<<20)), &out, &out
	if exit, err := Run(t.Context(), cmd, 0); err != nil || !exit.Success() {
		t.Fatal(exit, err)
	}
	awaitDeath(t, readNumbers(t, &out, 1)...)
}

type cancelOnWrite context.CancelFunc

func (c cancelOnWrite) Write(p []byte) (int, error) { c(); return len(p), nil }

func TestRunOnCancellation(t *testing.T) {
	for _, tc := range []struct {
		name, script string
		grace        time.Duration
		exit         Exit
		err          error
	}{
		{"terminates", "echo; exec sleep 600", time.Minute, Exit{-1, syscall.SIGTERM}, context.Canceled},
		{"kills after the grace", "trap '' TERM; echo; sleep 600", 50 * time.Millisecond, Exit{-1, syscall.SIGKILL}, context.Canceled},
		{"is no success even if the child then exits 0", "trap 'exit 0' TERM; echo; while :; do sleep 0.05; done", time.Minute, Exit{}, context.Canceled},
	} {
		t.Run(tc.name, func(t *testing.T) {
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			cmd := sh(tc.script)
			cmd.Stdout = cancelOnWrite(cancel)
			if exit, err := Run(ctx, cmd, tc.grace); exit != tc.exit || !errors.Is(err, tc.err) {
				t.Fatal(exit, err)
			}
		})
	}
}

func TestChildrenDoNotSeeTheManagersVariables(t *testing.T) {
	t.Setenv("NOTIFY_SOCKET", "/nowhere")
	t.Setenv("LISTEN_FDS", "1")
	t.Setenv("LISTEN_PORT", "8080")
	var out bytes.Buffer
	cmd := sh(`echo "$NOTIFY_SOCKET,$LISTEN_FDS,$LISTEN_PORT"`)
	cmd.Stdout = &out
	if _, err := Run(t.Context(), cmd, 0); err != nil || out.String() != ",,8080\n" {
		t.Fatalf("%q, %v", &out, err)
	}
}

func TestLeftoversAreListedEvenOutsideTheGroup(t *testing.T) {
	if _, err := exec.LookPath("setsid"); err != nil {
		t.Skip("needs setsid")
	}
	const stubborn = `sh -c 'trap "" TERM; echo $$; exec sleep 600' & `
	p, pids := startPrinting(t, stubborn+"setsid "+stubborn+"wait", 2)
	if err := p.SignalTree(syscall.SIGTERM); err != nil {
		t.Fatal(err)
	}
	if exit := p.Wait(); !exit.By(syscall.SIGTERM) {
		t.Fatal(exit)
	}
	eventually(t, "both are listed", func() bool {
		left := p.Members()
		return len(left) == 2 && slices.Contains(left, Member{pids[0], "sleep"}) && slices.Contains(left, Member{pids[1], "sleep"})
	})
	p.Close()
	awaitDeath(t, pids...)
}

func TestASlowProcessTableDoesNotHoldBackASignal(t *testing.T) {
	p, _ := startPrinting(t, "echo 1; exec sleep 600", 1)
	p.tree.table = func() []entry {
		select {
		case <-p.Done():
		case <-time.After(20 * time.Second):
			t.Error("the signal waited for the process table")
		}
		return nil
	}
	if err := p.SignalTree(syscall.SIGTERM); err != nil || !p.Wait().By(syscall.SIGTERM) {
		t.Fatal(err, p.Wait())
	}
}

func TestGrandchildrenDieWithAKilledParent(t *testing.T) {
	parent := exec.Command(os.Args[0])
	parent.Env = append(os.Environ(), `PROC_TEST_PARENT_OF=trap '' TERM HUP; sleep 60 & echo $!; echo $$; wait`)
	parent.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	out, _ := parent.StdoutPipe()
	if err := parent.Start(); err != nil {
		t.Fatal(err)
	}
	pids := readNumbers(t, out, 3)
	_ = syscall.Kill(-parent.Process.Pid, syscall.SIGKILL)
	_ = parent.Wait()
	awaitDeath(t, slices.DeleteFunc(pids, func(pid int) bool { return pid == 0 })...)
}

func TestAFailureToStartNamesItsCause(t *testing.T) {
	dir := t.TempDir()
	for name, mode := range map[string]os.FileMode{"plain": 0o644, "crlf": 0o755} {
		if err := os.WriteFile(filepath.Join(dir, name), []byte("#!/bin/sh\r\ntrue\r\n"), mode); err != nil {
			t.Fatal(err)
		}
	}
	for _, tc := range []struct{ name, dir, want string }{
		{"no-such-program", dir, "not in PATH: install"},
		{"crlf", dir, "write ./crlf"},
		{"./missing", dir, "does not exist"},
		{"./plain", dir, "chmod +x"},
		{"./crlf", dir, "not CRLF"},
		{"sh", filepath.Join(dir, "missing"), "no such folder"},
	} {
		cmd := exec.Command(tc.name)
		cmd.Dir = tc.dir
		if _, err := Start(cmd); err == nil || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%s: got %v, want %q", tc.name, err, tc.want)
		}
	}
}
