//go:build unix

package examples_test

import (
	"os"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestEveryCustomerGetsItsEventsAndTheHealthyOneDoesNotWait(t *testing.T) {
	t.Parallel()
	dir := t.TempDir()
	local := strings.NewReplacer(
		"127.0.0.1:9130", testenv.FreeAddr(t),
		"127.0.0.1:7080", testenv.FreeAddr(t),
		"go, run, ./receiver", process.Build(t, "examples/customers/receiver"),
	)
	for _, name := range []string{"lastcall.yaml", "schema.sql"} {
		text, err := os.ReadFile(filepath.Join(process.Root(), "examples", "customers", name))
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), []byte(local.Replace(string(text))), 0o600)
		}
		if err != nil {
			t.Fatal(err)
		}
	}

	p := process.StartLastcall(t, "run", filepath.Join(dir, "lastcall.yaml"))
	testenv.Eventually(t, "all events to arrive", func() bool { return strings.Count(p.Output(), " got {") >= 60 })
	p.Signal(syscall.SIGINT)
	p.WantExit(0)

	output := p.Output()
	wantNumber(t, dir, "customers.db", "SELECT count(*) FROM events WHERE delivered_at IS NOT NULL", 60)
	if got := found(`got \{"type":"order.paid","data":\{"order":(\d+)\}\}`, output); len(slices.Compact(got)) != 60 {
		t.Errorf("the customers got the orders %q", got)
	}
	if strings.LastIndex(output, "/healthy got") > strings.Index(output, "/down got") {
		t.Error("the healthy customer waited for the one that was down")
	}
	if strings.Contains(output, "ZXhhbXBsZ") {
		t.Error("a secret was printed")
	}
}
