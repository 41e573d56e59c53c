package destination

import (
	"bytes"
	"context"
	"fmt"
	"os/exec"
	"regexp"
	"strconv"
	"syscall"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/proc"
	"github.com/lastcall/lastcall/task"
)

// Command runs a program for each delivery, with the body on standard input.
type Command struct {
	Argv []string
	// Dir is its working folder, where a relative Argv[0] starts.
	Dir string
}

const (
	exitDead = 65 // EX_DATAERR in sysexits.h

	// termGrace is the time from SIGTERM to SIGKILL for a cancelled command. It
	// must leave room for the hand-back in the last second of a stop.
	termGrace = 200 * time.Millisecond

	// A service manager signals processes one by one, so a child can die just
	// before this process learns of the stop. A failure waits this long for the
	// news: longer when a signal is plainly the cause.
	stopLagAfterSignal = 2 * time.Second
	stopLag            = 100 * time.Millisecond

	maxStderr = 500
)

type command struct {
	Command
	task string
}

func newCommand(b *builder, cfg Command, taskName string) *command {
	name := ""
	if len(cfg.Argv) > 0 {
		name = cfg.Argv[0]
	}
	if err := proc.Find(name, cfg.Dir); err != nil {
		b.fault("command", "%v", err)
	}
	return &command{cfg, taskName}
}

var argumentPattern = regexp.MustCompile(`^(?:[\w./-]*=?)\{([\w.]+)\}[\w./-]*$`)

// wholePlaceholder finds the name in an argument like {id}, --id={id} or
// out/{id}.pdf. Braces in a script for sh, awk or jq are the script's own.
func wholePlaceholder(arg string) (string, bool) {
	if m := argumentPattern.FindStringSubmatch(arg); m != nil {
		return m[1], true
	}
	return "", false
}

func (*command) open(context.Context) error { return nil }
func (*command) close()                     {}

func (c *command) variables(d *delivery) []string {
	return []string{"LASTCALL_ID=" + d.id, "LASTCALL_TASK=" + c.task, "LASTCALL_ATTEMPT=" + strconv.Itoa(d.attempt)}
}

func (c *command) send(ctx context.Context, d *delivery) (reply, error) {
	var stdout head
	var stderr tail
	cmd := exec.Command(c.Argv[0], c.Argv[1:]...)
	cmd.Dir = c.Dir
	cmd.Env = append(cmd.Environ(), c.variables(d)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(d.input()), &stdout, &stderr

	exit, err := proc.Run(ctx, cmd, termGrace)
	if err != nil {
		// Even with exit 0: a command may end cleanly on our SIGTERM, its work undone.
		return reply{}, fmt.Errorf("command %s: %w%s", c.Argv[0], err, stderr.detail())
	}
	if exit.Success() {
		return reply{body: bytes.TrimRight(stdout, "\r\n")}, nil
	}
	err = fmt.Errorf("command %s ended with %v%s", c.Argv[0], exit, stderr.detail())
	switch {
	case exit.Code == exitDead:
		return reply{}, task.Permanent(err)
	case endedByStop(ctx, exit):
		return reply{}, task.HandBack(err)
	}
	return reply{}, err
}

// endedByStop reports whether the failure should be put down to a stop. Any
// exit may be: a program that catches SIGTERM exits with a code of its choosing.
func endedByStop(ctx context.Context, exit proc.Exit) bool {
	lag := stopLag
	if exit.By(syscall.SIGTERM) || exit.By(syscall.SIGINT) || exit.By(syscall.SIGHUP) {
		lag = stopLagAfterSignal
	}
	stopping := lastcall.Stopping(ctx)
	select {
	case <-stopping:
	case <-ctx.Done():
	case <-time.After(lag):
	}
	select {
	case <-stopping:
		return true
	default:
		return false
	}
}

func (c *command) render(d *delivery) (string, error) {
	text := c.Argv[0]
	for range c.Argv[1:] {
		text += " " + hidden // arguments may hold secrets
	}
	for _, variable := range c.variables(d) {
		text += "\n" + variable
	}
	return text, nil
}

// head keeps the first maxReply bytes written to it.
type head []byte

func (h *head) Write(p []byte) (int, error) {
	*h = append(*h, p[:min(len(p), maxReply-len(*h))]...)
	return len(p), nil
}

// tail keeps the last maxStderr bytes written to it.
type tail []byte

func (t *tail) Write(p []byte) (int, error) {
	*t = append(*t, p...)
	*t = append((*t)[:0], (*t)[max(0, len(*t)-maxStderr):]...)
	return len(p), nil
}

func (t *tail) detail() string {
	if text := excerpt(*t, maxStderr); text != "" {
		return ": " + text
	}
	return ""
}

// input ends the JSON that lastcall made with a newline, without which a
// shell's read fails. A body that the user chose stays byte for byte.
func (d *delivery) input() []byte {
	if d.verbatim {
		return d.body
	}
	return append(d.body, '\n')
}
