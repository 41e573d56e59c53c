package guest

import (
	"cmp"
	"crypto/sha256"
	_ "embed"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/rogpeppe/go-internal/lockedfile"

	"github.com/lastcall/lastcall/internal/testenv"
)

// The cloud kernel has NVMe and ext4 built in, so it boots without an initial RAM disk.
const (
	suite    = "bookworm"
	packages = "systemd,systemd-sysv,dbus,curl,sqlite3,linux-image-cloud-amd64"
)

//go:embed agent.sh
var agentScript []byte

const agentUnit = `[Unit]
After=multi-user.target
[Service]
ExecStart=/usr/local/sbin/agent
`

// debian returns the folder of a Debian system, which it installs in the user's cache the first time.
func debian(t testing.TB) string {
	t.Helper()
	if runtime.GOOS != "linux" || runtime.GOARCH != "amd64" || os.Geteuid() != 0 {
		testenv.Missing(t, "building the guest takes root on Linux for amd64")
	}
	cache, err := os.UserCacheDir()
	must(t, err)
	variant := sha256.Sum256([]byte(suite + packages))
	tree := filepath.Join(cache, "lastcall", "guests", fmt.Sprintf("%s-%x", suite, variant[:4]))
	must(t, os.MkdirAll(filepath.Dir(tree), 0o755))
	unlock, err := lockedfile.MutexAt(tree + ".lock").Lock()
	must(t, err)
	defer unlock()
	if _, err := os.Stat(tree); err == nil {
		return tree
	}

	// debootstrap mounts /proc in its target. In a namespace of its own, no mount outlives a run that is killed.
	partial := tree + ".partial"
	mirror := cmp.Or(os.Getenv("LASTCALL_TEST_DEBIAN"), "http://deb.debian.org/debian")
	t.Logf("installing Debian in %s", tree)
	must(t, os.RemoveAll(partial))
	run(t, testenv.Program(t, "unshare"), "--mount", testenv.Program(t, "debootstrap"), "--variant=minbase", "--include="+packages, suite, partial, mirror)
	must(t, os.RemoveAll(filepath.Join(partial, "var/cache/apt/archives")))
	must(t, os.Rename(partial, tree))
	return tree
}

// makeDisk returns a kernel, and a fresh disk with Debian, the agent and files.
func makeDisk(t testing.TB, files map[string]string) (kernel, disk string) {
	t.Helper()
	tree := debian(t)
	// The copy is made of hard links, so it must be on the same file system, and its files must not be written to.
	scratch, err := os.MkdirTemp(filepath.Dir(tree), "scratch")
	must(t, err)
	defer os.RemoveAll(scratch)
	root := filepath.Join(scratch, "root")
	run(t, "cp", "--archive", "--link", tree, root)
	add := func(path string, content []byte, mode os.FileMode) {
		path = filepath.Join(root, path)
		must(t, os.RemoveAll(path))
		must(t, os.WriteFile(path, content, mode))
	}
	add("/usr/local/sbin/agent", agentScript, 0o755)
	add("/etc/systemd/system/agent.service", []byte(agentUnit), 0o644)
	for path, source := range files {
		content, err := os.ReadFile(source)
		must(t, err)
		add(path, content, 0o755)
	}

	disk = filepath.Join(t.TempDir(), "disk")
	run(t, testenv.Program(t, "mke2fs"), "-q", "-t", "ext4", "-d", root, disk, "2G")
	return filepath.Join(tree, "vmlinuz"), disk
}

func run(t testing.TB, program string, args ...string) {
	t.Helper()
	if out, err := exec.CommandContext(t.Context(), program, args...).CombinedOutput(); err != nil {
		t.Fatalf("%s: %v\n%s", program, err, out[max(0, len(out)-4000):])
	}
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}
