//go:build linux

package platforms

import (
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/outbox"
	"github.com/lastcall/lastcall/e2e/internal/proxy"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestSystemdHearsOfAStallAndOfItsEnd(t *testing.T) {
	t.Parallel()
	db, manager := testenv.NewDB(t, testenv.Postgres), listenAsSystemd(t)
	link := proxy.New(t, db)
	w := outbox.New(t, db, nil).Start(outbox.Config{URL: link.URL, Env: []string{manager.variable}}).Ready()

	link.Refuse()
	manager.await("STATUS=push is stalled (database) since ", 1)
	link.Restore()
	testenv.Eventually(t, "the stall to leave the status line", func() bool {
		lines := manager.values("STATUS=")
		return strings.HasPrefix(lines[len(lines)-1], "running")
	})
	w.Stop()
}
