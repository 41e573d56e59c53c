//go:build unix

package brokers

import (
	"io"
	"net/http"
	"strings"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestSoakAPrivateRabbitMQRestartsAndBlocks(t *testing.T) {
	if !testenv.Soak() {
		t.Skip("starting RabbitMQ is slow; set LASTCALL_SOAK=1")
	}
	n := startNode(t, "max_message_size = 100000")
	r := toRabbitMQ(t, brokertest.RabbitMQAt(t, n.url()))
	admin := testenv.FreeAddr(t)
	// With so few attempts, a row that is blamed for the broker's trouble dies, and holds up its account for good.
	file := r.file("admin: {listen: '"+admin+"'}", "timeout: 3s", "backoff: {min: 20ms, max: 200ms}", "outage_grace: 1h", "attempts: 3")
	p := r.start(file)
	status := func() string {
		resp, err := http.Get("http://" + admin + "/actuator/status")
		if err != nil {
			t.Fatal(err)
		}
		defer resp.Body.Close()
		text, _ := io.ReadAll(resp.Body)
		return string(text)
	}

	for _, sig := range []syscall.Signal{syscall.SIGKILL, syscall.SIGTERM, syscall.SIGKILL} {
		r.add(100 * accounts)
		r.waitForPending(90 * accounts)
		n.restart(sig)
		r.waitForPending(0)
	}

	n.control("set_vm_memory_high_watermark", "0")
	r.add(10 * accounts)
	testenv.Eventually(t, "a stall that names the alarm", func() bool {
		text := status()
		return strings.Contains(text, `"destination"`) && strings.Contains(text, "blocks publishers: low on memory")
	})
	n.control("set_vm_memory_high_watermark", "0.4")
	r.waitForPending(0)

	r.db.MustExec("INSERT INTO events (account, body) VALUES (100, repeat('x', 200000))")
	r.add(10 * accounts)
	r.waitForPending(1)
	testenv.Eventually(t, "the large event to die", func() bool {
		return strings.Contains(r.lastcall(0, "dead", "list", "relay", "--json", "-c", file), "too large for RabbitMQ")
	})

	// A broker that has stopped reading holds up no stop.
	n.control("set_vm_memory_high_watermark", "0")
	alarms := func() int { return strings.Count(p.Output(), "RabbitMQ blocks publishers") }
	before := alarms()
	r.db.MustExec("INSERT INTO events (account, body) SELECT 1000 + n, repeat('x', 90000) FROM generate_series(1, 200) n")
	testenv.Eventually(t, "the second alarm", func() bool { return alarms() > before })
	stop(p)
	n.control("set_vm_memory_high_watermark", "0.4")
	p = r.start(file)
	r.waitForPending(1)
	stop(p)
	t.Logf("%d events gave %d repeats", r.marked(), r.audit())
}
