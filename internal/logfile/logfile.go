// Package logfile opens a log that is rotated by size.
package logfile

import (
	"io"
	"os"
	"path/filepath"

	"gopkg.in/natefinch/lumberjack.v2"
)

// Open appends to the file at path, creating it and its folder. The file is
// rotated at maxMiB, and keep old ones stay. A device or a pipe is not rotated.
func Open(path string, maxMiB, keep int) (io.WriteCloser, error) {
	// lumberjack renames whatever is at its path: a folder or a file that it
	// cannot open at once, and a device or a link at the first rotation.
	if err := os.MkdirAll(filepath.Dir(path), 0o750); err != nil {
		return nil, err
	}
	file, err := os.OpenFile(path, os.O_WRONLY|os.O_APPEND|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err == nil && !info.Mode().IsRegular() {
		return file, nil
	}
	if err := file.Close(); err != nil {
		return nil, err
	}
	if target, err := filepath.EvalSymlinks(path); err == nil {
		path = target
	}
	return &lumberjack.Logger{Filename: path, MaxSize: maxMiB, MaxBackups: keep}, nil
}
