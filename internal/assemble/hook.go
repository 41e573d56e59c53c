package assemble

import (
	"bytes"
	"context"
	"fmt"
	"log/slog"
	"os/exec"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/proc"
)

// hook runs an on_stop command in dir, and logs what it prints.
func hook(h config.Hook, dir string) lastcall.Service {
	return lastcall.OnStop(h.Name, func(ctx context.Context) error {
		output := &lineLogger{logger: lastcall.Logger(ctx)}
		defer output.flush()
		cmd := exec.Command(h.Command[0], h.Command[1:]...) //nolint:gosec,noctx // the user's own; proc.Run ends it with ctx
		cmd.Dir, cmd.Stdout, cmd.Stderr = dir, output, output
		exit, err := proc.Run(ctx, cmd, 0)
		if err == nil && !exit.Success() {
			return fmt.Errorf("%s ended with %v", h.Command[0], exit)
		}
		return err
	})
}

// maxLine is where an endless line of output is broken.
const maxLine = 4096

// lineLogger logs each line written to it.
type lineLogger struct {
	logger *slog.Logger
	line   []byte
}

func (l *lineLogger) Write(p []byte) (int, error) {
	for _, c := range p {
		if c != '\n' {
			l.line = append(l.line, c)
		}
		if c == '\n' || len(l.line) == maxLine {
			l.flush()
		}
	}
	return len(p), nil
}

func (l *lineLogger) flush() {
	if line := bytes.TrimSuffix(l.line, []byte("\r")); len(line) > 0 {
		l.logger.Info("output", "line", string(line))
	}
	l.line = l.line[:0]
}
