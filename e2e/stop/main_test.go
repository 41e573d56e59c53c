//go:build unix

package stop

import (
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
)

func TestMain(m *testing.M) {
	process.Main(m, 8, map[string]func(){
		"slow start":      slowStart,
		"hanging phase":   hangingPhase,
		"failing service": failingService,
		"stuck handler":   stuckHandler,
		"finishing shop":  finishingShop,
	})
}
