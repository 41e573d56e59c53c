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
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/task"
)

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

// command runs a program for each delivery, with the body on standard input.
type command struct {
	argv []string
	// dir is its working folder, where a relative argv[0] starts.
	dir       string
	task      string
	maxOutput int
}

func newCommand(b *builder) sender {
	c := &command{argv: b.Keys.Command, dir: b.Dir, task: b.Task, maxOutput: maxReply}
	if b.Keys.Partial {
		c.maxOutput = maxJSONReply
	}
	program := ""
	if len(c.argv) > 0 {
		program = c.argv[0]
	}
	b.faults.Check("command", proc.Find(program, c.dir))
	for _, arg := range c.argv {
		if name, ok := wholePlaceholder(arg); ok {
			b.uses.unfilled = append(b.uses.unfilled, use{"command", name})
		}
	}
	return c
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

func (*command) Open(context.Context) error  { return nil }
func (*command) Close(context.Context) error { return nil }

func (c *command) variables(d *delivery) []string {
	variables := []string{"LASTCALL_ID=" + d.id, "LASTCALL_TASK=" + c.task, "LASTCALL_ATTEMPT=" + strconv.Itoa(d.attempt)}
	if d.traceparent != "" {
		variables = append(variables, "TRACEPARENT="+d.traceparent)
	}
	return variables
}

func (c *command) Send(ctx context.Context, d *delivery) (reply, error) {
	stdout := head{limit: c.maxOutput}
	var stderr tail
	cmd := exec.Command(c.argv[0], c.argv[1:]...)
	cmd.Dir = c.dir
	cmd.Env = append(cmd.Environ(), c.variables(d)...)
	cmd.Stdin, cmd.Stdout, cmd.Stderr = bytes.NewReader(input(d)), &stdout, &stderr

	// The signal that asked for the stop cannot have reached a command that began after it, as under finish_backlog.
	beganInStop := scope.Closed(lastcall.Stopping(ctx))
	exit, err := proc.Run(ctx, cmd, termGrace)
	if err != nil {
		// Even with exit 0: a command may end cleanly on our SIGTERM, its work undone.
		return reply{}, fmt.Errorf("command %s: %w%s", c.argv[0], err, stderr.detail())
	}
	if exit.Success() {
		return reply{body: bytes.TrimRight(stdout.kept, "\r\n"), cut: stdout.cut}, nil
	}
	err = fmt.Errorf("command %s ended with %v%s", c.argv[0], exit, stderr.detail())
	switch {
	case exit.Code == exitDead:
		return reply{}, task.Permanent(err)
	case !beganInStop && endedByStop(ctx, exit):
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

func (c *command) Render(d *delivery) (string, error) {
	text := c.argv[0]
	for range c.argv[1:] {
		text += " " + hidden // arguments may hold secrets
	}
	for _, variable := range c.variables(d) {
		text += "\n" + variable
	}
	return withBody(text, d.body), nil
}

// head keeps the first bytes written to it, up to its limit.
type head struct {
	limit int
	kept  []byte
	cut   bool
}

func (h *head) Write(p []byte) (int, error) {
	room := h.limit - len(h.kept)
	h.kept = append(h.kept, p[:min(len(p), room)]...)
	h.cut = h.cut || len(p) > room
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
func input(d *delivery) []byte {
	if d.verbatim {
		return d.body
	}
	return append(d.body, '\n')
}
