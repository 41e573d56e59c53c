// Package logging makes the logger that a config's log section describes.
package logging

import (
	"cmp"
	"io"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/logfile"
	"github.com/lastcall/lastcall/internal/logqueue"
)

const (
	mib            = 1 << 20
	defaultMaxSize = 10 * mib
	defaultKeep    = 5
)

// Log is a logger and the file behind it, if there is one. A console or file that blocks never holds up its callers.
type Log struct {
	*slog.Logger
	queue *logqueue.Queue
	file  io.WriteCloser
}

// Open returns the logger for f. It writes to console unless f names a file.
// On a terminal, text lines carry the time of day alone.
func Open(f *config.File, console io.Writer, terminal bool) (*Log, error) {
	log, out := &Log{}, console
	if f.Log.File != "" {
		maxMiB := int((int64(cmp.Or(f.Log.MaxSize, defaultMaxSize)) + mib - 1) / mib)
		var err error
		if log.file, err = logfile.Open(f.Log.File, maxMiB, cmp.Or(f.Log.Keep, defaultKeep)); err != nil {
			return nil, config.Faults{f.Fault("log.file", "%v; name a file that this user may write", err)}
		}
		out, terminal = log.file, false
	}
	var level slog.Level
	if err := level.UnmarshalText([]byte(cmp.Or(f.Log.Level, "info"))); err != nil {
		return nil, config.Faults{f.Fault("log.level", "%v", err)}
	}
	options := &slog.HandlerOptions{Level: level}
	if f.Log.Format == "json" {
		options.ReplaceAttr = durationText
		log.Logger, log.queue = logqueue.Wrap(slog.New(slog.NewJSONHandler(out, options)))
		return log, nil
	}
	if terminal {
		options.ReplaceAttr = timeOfDay
	}
	log.Logger, log.queue = logqueue.Wrap(slog.New(slog.NewTextHandler(out, options)))
	return log, nil
}

// durationText writes 25s, as the text format does, where slog would count nanoseconds.
func durationText(_ []string, a slog.Attr) slog.Attr {
	if a.Value.Kind() == slog.KindDuration {
		return slog.String(a.Key, a.Value.Duration().String())
	}
	return a
}

func timeOfDay(_ []string, a slog.Attr) slog.Attr {
	if a.Key == slog.TimeKey && a.Value.Kind() == slog.KindTime {
		return slog.String(a.Key, a.Value.Time().Format(time.TimeOnly))
	}
	return a
}

// Close writes the last lines and closes the file. It leaves a blocked file open, since closing would block too.
func (l *Log) Close() error {
	if flushed := l.queue.Flush(time.Now()); !flushed || l.file == nil {
		return nil
	}
	return l.file.Close()
}
