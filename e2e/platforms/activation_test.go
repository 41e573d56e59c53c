//go:build linux

package platforms

import (
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/program"
)

// serverRole answers with its process id, at the address os.Args[1]. It knows
// nothing of socket activation. Further arguments are a program to run first.
func serverRole() {
	app := lastcall.New(lastcall.Config{})
	if len(os.Args) > 2 {
		app.Add(program.New(program.Config{Command: os.Args[2:]}))
	}
	app.Add(httpdrain.New(httpdrain.Config{Name: "api", Server: &http.Server{
		Addr: os.Args[1],
		Handler: http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
			time.Sleep(5 * time.Millisecond)
			fmt.Fprint(w, os.Getpid())
		}),
	}}))
	host.Main(app)
}

// post sends a request that net/http never retries, and returns who answered.
func post(client *http.Client, addr string) (pid int, err error) {
	resp, err := client.Post("http://"+addr, "text/plain", io.NopCloser(strings.NewReader("order")))
	if err != nil {
		return 0, err
	}
	defer resp.Body.Close()
	body, err := io.ReadAll(resp.Body)
	if err != nil {
		return 0, err
	}
	return strconv.Atoi(string(body))
}

func TestAnActivatedSocketIsFoundByNameAndKeptFromChildren(t *testing.T) {
	t.Parallel()
	addr := testenv.FreeAddr(t)
	server := process.Self(t, "server", "127.0.0.1:0", "sh", "-c", `echo "child: [$LISTEN_FDS] $(ls -l /proc/$$/fd | grep -c socket) sockets"; exec sleep 600`)
	wrapper := []string{testenv.Program(t, "systemd-socket-activate"), "-l", addr, "--fdname=api"}
	for _, entry := range server.Env[len(os.Environ()):] {
		wrapper = append(wrapper, "-E", entry)
	}
	p := process.Start(t, behind(server, wrapper...))
	p.WaitOutput("Listening on")
	if pid, err := post(&http.Client{Timeout: testenv.Patience}, addr); err != nil || pid != p.PID {
		t.Fatal(pid, err)
	}
	p.WaitOutput("child: [] 0 sockets")
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
}

// The test holds the socket as systemd would, and starts each server only after
// the last has exited.
func TestSoakRestartsOnAnInheritedSocketDropNothing(t *testing.T) {
	t.Parallel()
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer ln.Close()
	socket, err := ln.(*net.TCPListener).File()
	if err != nil {
		t.Fatal(err)
	}
	defer socket.Close()
	addr := ln.Addr().String()
	start := func() *process.Process {
		cmd := behind(process.Self(t, "server", addr), "sh", "-c", `LISTEN_PID=$$ LISTEN_FDS=1 exec "$0" "$@"`)
		cmd.ExtraFiles = []*os.File{socket}
		return process.Start(t, cmd)
	}

	var latest, answered atomic.Int64
	var finished atomic.Bool
	var clients sync.WaitGroup
	for i := range 16 {
		client := &http.Client{Timeout: testenv.Patience, Transport: &http.Transport{DisableKeepAlives: i%2 == 0}}
		clients.Go(func() {
			defer client.CloseIdleConnections()
			for !finished.Load() {
				pid, err := post(client, addr)
				if err != nil {
					t.Errorf("refused or dropped: %v", err)
					return
				}
				latest.Store(int64(pid))
				answered.Add(1)
			}
		})
	}
	stopLoad := func() {
		finished.Store(true)
		clients.Wait()
	}
	defer stopLoad()

	restarts := testenv.Rounds(50, 500)
	for round := 0; ; round++ {
		p, before := start(), answered.Load()
		testenv.Eventually(t, "the new server to answer", func() bool {
			return t.Failed() || latest.Load() == int64(p.PID) && answered.Load() > before+32
		})
		last := round == restarts || t.Failed()
		if last {
			stopLoad()
		}
		p.Signal(syscall.SIGTERM)
		p.WantExit(0)
		if last {
			t.Logf("%d requests answered across %d restarts", answered.Load(), round)
			return
		}
	}
}

// The soak under a real systemd has the socket whose address differs from admin's.
func TestAdminServesAnActivatedSocketOnItsPort(t *testing.T) {
	t.Parallel()
	addr := testenv.FreeAddr(t)
	run := exec.Command(process.Lastcall(t), "run", process.WriteFile(t, "lastcall.yaml", "admin: {listen: '"+addr+"'}\n"))
	p := process.Start(t, behind(run, testenv.Program(t, "systemd-socket-activate"), "-l", addr))
	p.WaitOutput("Listening on")
	resp, err := (&http.Client{Timeout: testenv.Patience}).Get("http://" + addr + "/actuator/health/liveness")
	if err != nil || resp.StatusCode != http.StatusOK {
		t.Fatal(resp, err)
	}
	resp.Body.Close()
	p.Signal(syscall.SIGTERM)
	p.WantExit(0)
}
