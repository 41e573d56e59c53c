package servers

import (
	"testing"

	"github.com/lastcall/lastcall/internal/drill"
	"github.com/lastcall/lastcall/internal/testenv"
)

// The rounds are per mode: 501 stops of plain HTTP/1.1, and 102 of each other kind.
// They run one at a time, because a starved client can pause past the quiet period.
func TestSoakLoadedShutdownsDropNothing(t *testing.T) {
	for _, kind := range []struct {
		name, scheme string
		http2        bool
		rounds       int
	}{
		{"http1", "http", false, 167},
		{"tls", "https", false, 34},
		{"http2", "https", true, 34},
		{"h2c", "http", true, 34},
	} {
		t.Run(kind.name, func(t *testing.T) {
			opts := drillRole(t, "lastcall", kind.scheme)
			opts.HTTP2, opts.Rounds, opts.Clients = kind.http2, testenv.Rounds(1, kind.rounds), testenv.Rounds(16, 64)
			result := runDrill(t, opts)
			t.Logf("%d declined\n%v", result.Declined, result)
			if !result.Passed {
				t.Error(result.Verdict)
			}
			for _, round := range result.Rounds {
				if round.ExitCode != 0 || round.Answered == 0 || round.Statuses[200] != round.Answered {
					t.Errorf("%v, statuses %v", round, round.Statuses)
				}
			}
		})
	}
}

// Without this, a blind client would pass the soak.
func TestTheSameClientSeesPlainShutdownDrop(t *testing.T) {
	for _, mode := range drill.Modes {
		opts := drillRole(t, "shutdown", "http")
		opts.Modes, opts.Rounds, opts.Clients = []drill.Mode{mode}, 1, 64
		testenv.Eventually(t, "a drop in mode "+string(mode), func() bool { return runDrill(t, opts).Dropped > 0 })
	}
}
