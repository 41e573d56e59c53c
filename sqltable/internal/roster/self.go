package roster

import (
	"crypto/rand"
	"os"
	"os/user"
	"strings"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/fleet"
	"github.com/lastcall/lastcall/internal/version"
)

var started = time.Now()

// self describes this process, without its tasks.
var self = sync.OnceValue(func() fleet.Process {
	host, _ := os.Hostname() // the id tells processes apart without it
	return fleet.Process{ID: newID(), Host: host, PID: os.Getpid(), Version: version.Current(), Started: started.UTC().Truncate(time.Millisecond)}
})

func newID() string { return strings.ToLower(rand.Text()[:16]) }

// operator names this process's account and machine.
func operator() string {
	if account, err := user.Current(); err == nil {
		return account.Username + "@" + self().Host
	}
	return self().Host
}
