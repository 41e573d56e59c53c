// Package guest boots Debian, with its own kernel and systemd, in qemu, and runs shell scripts there.
//
// The guest has no network device. Files reach it on its disk, and scripts over a serial port.
// It needs no hardware virtualisation, and without that it is some twenty times slower than its host.
package guest

import (
	"bufio"
	"encoding/base64"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// patience is how long anything may take in the guest, a boot included.
const patience = 5 * time.Minute

// kernelArguments start the agent, and leave out what only costs time.
const kernelArguments = "root=/dev/nvme0n1 rw rootwait console=ttyS0 quiet mitigations=off systemd.wants=agent.service " +
	"systemd.mask=systemd-udev-trigger.service systemd.mask=getty.target systemd.mask=serial-getty@ttyS0.service " +
	"systemd.mask=timers.target systemd.mask=e2scrub_reap.service"

// A Guest is a running machine. It does one thing at a time.
type Guest struct {
	port    net.Conn
	answers *bufio.Reader
}

// Boot starts a guest that lasts until the test ends. files maps paths in the guest to files here.
func Boot(t testing.TB, files map[string]string) *Guest {
	t.Helper()
	qemu := testenv.Program(t, "qemu-system-x86_64")
	kernel, disk := makeDisk(t, files)
	port, theirs := socketPair(t)
	defer theirs.Close()
	cmd := exec.Command(qemu, "-nodefaults", "-nic", "none", "-display", "none", "-accel", "tcg", "-m", "1024",
		"-kernel", kernel, "-append", kernelArguments,
		"-drive", "id=root,if=none,format=raw,cache=unsafe,file="+strings.ReplaceAll(disk, ",", ",,"), "-device", "nvme,drive=root,serial=root",
		"-serial", "stdio", "-chardev", "socket,id=agent,fd=3", "-serial", "chardev:agent")
	cmd.ExtraFiles = []*os.File{theirs}
	process.Start(t, cmd) // which logs the console if the test fails
	g := &Guest{port: port, answers: bufio.NewReader(port)}
	g.awaitBoot(t)
	return g
}

// socketPair returns the two ends of a connection: one for this process, and one to pass on.
func socketPair(t testing.TB) (ours net.Conn, theirs *os.File) {
	t.Helper()
	ln, err := net.ListenUnix("unix", &net.UnixAddr{Name: "@" + testenv.Name()})
	must(t, err)
	defer ln.Close()
	ours, err = net.Dial("unix", ln.Addr().String())
	must(t, err)
	t.Cleanup(func() { _ = ours.Close() })
	accepted, err := ln.AcceptUnix()
	must(t, err)
	defer accepted.Close()
	theirs, err = accepted.File()
	must(t, err)
	return ours, theirs
}

// Reboot shuts the guest down in the ordinary way, and waits until it is back.
func (g *Guest) Reboot(t testing.TB) {
	t.Helper()
	g.send(t, "systemctl reboot")
	g.awaitBoot(t)
}

// Try runs a script as root with sh -e, and returns its trimmed output and its exit code.
func (g *Guest) Try(t testing.TB, script string) (output string, code int) {
	t.Helper()
	g.send(t, script)
	status, encoded, _ := strings.Cut(g.receive(t), " ")
	code, err := strconv.Atoi(status)
	must(t, err)
	decoded, err := base64.StdEncoding.DecodeString(encoded)
	must(t, err)
	return strings.TrimSpace(string(decoded)), code
}

// Run is [Guest.Try] for a script that must succeed.
func (g *Guest) Run(t testing.TB, script string) string {
	t.Helper()
	output, code := g.Try(t, script)
	if code != 0 {
		t.Fatalf("exit code %d from\n%s\n%s", code, script, output)
	}
	return output
}

// Await runs a script again and again, until its output holds every one of wants.
func (g *Guest) Await(t testing.TB, script string, wants ...string) {
	t.Helper()
	for deadline := time.Now().Add(patience); ; time.Sleep(time.Second) {
		output, _ := g.Try(t, script)
		found := true
		for _, want := range wants {
			found = found && strings.Contains(output, want)
		}
		if found {
			return
		}
		if time.Now().After(deadline) {
			t.Fatalf("still waiting for %q from\n%s\n%s", wants, script, output)
		}
	}
}

// WriteFile writes a short text to a path that needs no quoting.
func (g *Guest) WriteFile(t testing.TB, path, text string) {
	t.Helper()
	g.Run(t, fmt.Sprintf("mkdir -p $(dirname %[1]s)\ncat >%[1]s <<'END'\n%s\nEND\n", path, text))
}

func (g *Guest) awaitBoot(t testing.TB) {
	t.Helper()
	for !strings.HasSuffix(g.receive(t), "booted") {
	}
}

func (g *Guest) send(t testing.TB, script string) {
	t.Helper()
	must(t, g.port.SetWriteDeadline(time.Now().Add(patience)))
	_, err := fmt.Fprintln(g.port, base64.StdEncoding.EncodeToString([]byte(script)))
	must(t, err)
}

func (g *Guest) receive(t testing.TB) string {
	t.Helper()
	must(t, g.port.SetReadDeadline(time.Now().Add(patience)))
	line, err := g.answers.ReadString('\n')
	if err != nil {
		_ = g.port.Close() // a late answer must not pass for that of the next script
		t.Fatalf("the guest does not answer: %v", err)
	}
	return strings.TrimSpace(line)
}
