package logging

import (
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestFileIsRotatedAndOldOnesAreDropped(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "logs")
	log, err := Open(&config.File{Log: config.Log{File: filepath.Join(dir, "a.log"), MaxSize: 1, Keep: 1}}, nil, false)
	if err != nil {
		t.Fatal(err)
	}
	defer log.Close()
	for range 45 {
		log.Info(strings.Repeat("x", 100_000))
	}
	testenv.Eventually(t, "one rotated file beside the current one", func() bool {
		entries, _ := os.ReadDir(dir)
		return len(entries) == 2
	})
	if info, err := os.Stat(filepath.Join(dir, "a.log")); err != nil || info.Size() > mib {
		t.Errorf("current file: %v, %v", info, err)
	}
}

func TestAFolderIsRefusedAndLeftAlone(t *testing.T) {
	dir := t.TempDir()
	if _, err := Open(&config.File{Log: config.Log{File: dir}}, nil, false); err == nil || !strings.Contains(err.Error(), "log.file") {
		t.Errorf("got %v", err)
	}
	if info, err := os.Stat(dir); err != nil || !info.IsDir() {
		t.Errorf("the folder became %v, %v", info, err)
	}
}

func TestJSONDurationsCarryTheirUnit(t *testing.T) {
	var out strings.Builder
	log, err := Open(&config.File{Log: config.Log{Format: "json"}}, &out, false)
	if err != nil {
		t.Fatal(err)
	}
	if log.Info("stopping", "budget", 25*time.Second); !strings.Contains(out.String(), `"budget":"25s"`) {
		t.Errorf("got %s", &out)
	}
}
