//go:build unix

package brokers

import (
	"fmt"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A node is a private RabbitMQ. It has its own name, folder, ports on loopback and port mapper.
type node struct {
	t       *testing.T
	address string
	dir     string
	env     []string
	server  *process.Process
}

// startNode starts one with more lines for its rabbitmq.conf.
func startNode(t *testing.T, settings string) *node {
	n := &node{t: t, address: testenv.FreeAddr(t), dir: t.TempDir()}
	write := func(name, text string) string {
		path := filepath.Join(n.dir, name)
		if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
			t.Fatal(err)
		}
		return path
	}
	mapper := testenv.FreePort(t)
	const onLoopback = "-start_epmd false -kernel inet_dist_use_interface {127,0,0,1}"
	n.env = []string{
		"PATH=" + os.Getenv("PATH"), "HOME=" + n.dir, "LANG=C.UTF-8",
		fmt.Sprint("ERL_EPMD_PORT=", mapper), "ERL_EPMD_ADDRESS=127.0.0.1",
		"RABBITMQ_NODENAME=" + testenv.Name() + "@localhost",
		fmt.Sprint("RABBITMQ_DIST_PORT=", testenv.FreePort(t)),
		"RABBITMQ_SERVER_ADDITIONAL_ERL_ARGS=+S 1 +sbwt none " + onLoopback, "RABBITMQ_CTL_ERL_ARGS=" + onLoopback,
		"RABBITMQ_CONF_ENV_FILE=" + write("env.conf", ""),
		"RABBITMQ_CONFIG_FILE=" + write("rabbitmq.conf", "listeners.tcp.1 = "+n.address+"\n"+settings+"\n"),
		"RABBITMQ_ADVANCED_CONFIG_FILE=" + write("advanced.config", "[]."),
		"RABBITMQ_ENABLED_PLUGINS_FILE=" + write("plugins", "[]."),
		"RABBITMQ_MNESIA_BASE=" + filepath.Join(n.dir, "data"), "RABBITMQ_LOG_BASE=" + filepath.Join(n.dir, "log"),
	}
	process.Start(t, n.command("epmd"))
	waitForPort(t, fmt.Sprint("127.0.0.1:", mapper))
	n.start()
	return n
}

func (n *node) url() string { return "amqp://guest:guest@" + n.address + "/" }

func (n *node) command(name string, args ...string) *exec.Cmd {
	// Debian's programs in PATH are wrappers that act on the system's own node.
	path := filepath.Join("/usr/lib/rabbitmq/bin", name)
	if _, err := os.Stat(path); err != nil {
		path = testenv.Program(n.t, name)
	}
	cmd := exec.Command(path, args...)
	cmd.Env, cmd.Dir = n.env, n.dir
	return cmd
}

func waitForPort(t *testing.T, address string) {
	t.Helper()
	testenv.Within(t, 3*testenv.Patience, address+" to listen", func() bool {
		conn, err := net.Dial("tcp", address)
		if err == nil {
			_ = conn.Close()
		}
		return err == nil
	})
}

func (n *node) start() {
	n.server = process.Start(n.t, n.command("rabbitmq-server"))
	waitForPort(n.t, n.address)
	n.server.WaitOutput("completed with")
}

// restart ends the node with a signal, and starts it again.
func (n *node) restart(sig syscall.Signal) {
	n.server.SignalGroup(sig)
	n.server.Wait()
	n.start()
}

// control runs rabbitmqctl.
func (n *node) control(args ...string) {
	n.t.Helper()
	process.Start(n.t, n.command("rabbitmqctl", args...)).WantExit(0)
}
