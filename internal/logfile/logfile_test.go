//go:build unix

package logfile_test

import (
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"syscall"
	"testing"

	"github.com/lastcall/lastcall/internal/logfile"
)

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// overfill writes past the size at which the log at path rotates, and checks
// that path is still the kind of file that it was.
func overfill(t *testing.T, path string, kind fs.FileMode) {
	t.Helper()
	log, err := logfile.Open(path, 1, 5)
	must(t, err)
	for range 3 {
		_, err := log.Write(make([]byte, 512<<10))
		must(t, err)
	}
	must(t, log.Close())
	info, err := os.Lstat(path)
	must(t, err)
	if info.Mode().Type() != kind {
		t.Errorf("%s became %v", path, info.Mode())
	}
}

func TestAPipeIsNotRotated(t *testing.T) {
	path := filepath.Join(t.TempDir(), "pipe")
	must(t, syscall.Mkfifo(path, 0o600))
	read := make(chan []byte)
	go func() {
		var all []byte
		if pipe, err := os.Open(path); err == nil {
			all, _ = io.ReadAll(pipe)
			_ = pipe.Close()
		}
		read <- all
	}()
	overfill(t, path, fs.ModeNamedPipe)
	if !t.Failed() && len(<-read) != 3*512<<10 {
		t.Error("the reader missed some of the log")
	}
}

func TestALinkStaysAndItsTargetIsRotated(t *testing.T) {
	link, dir := filepath.Join(t.TempDir(), "link"), t.TempDir()
	must(t, os.Symlink(filepath.Join(dir, "out.log"), link))
	overfill(t, link, fs.ModeSymlink)
	if files, _ := os.ReadDir(dir); len(files) != 2 {
		t.Errorf("got %v, want the log and one old file", files)
	}
}
