package testenv

import (
	"math/rand/v2"
	"os"
	"strconv"
	"testing"
)

// Rand returns a source of chance, seeded by LASTCALL_SEED or else afresh, and
// logs the seed.
func Rand(t testing.TB) *rand.Rand {
	t.Helper()
	seed := rand.Uint64N(1e9)
	if text := os.Getenv("LASTCALL_SEED"); text != "" {
		var err error
		if seed, err = strconv.ParseUint(text, 10, 64); err != nil {
			t.Fatalf("LASTCALL_SEED must be a whole number: %v", err)
		}
	}
	t.Logf("LASTCALL_SEED=%d", seed)
	return rand.New(rand.NewPCG(seed, 0))
}
