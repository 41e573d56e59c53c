package admin_test

import (
	"encoding/json"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/testenv"
)

// A newcomer types commands in an empty folder.
type newcomer struct {
	t          *testing.T
	dir, dbURL string
}

func (n newcomer) command(args ...string) *exec.Cmd {
	cmd := exec.Command(process.Lastcall(n.t), args...)
	cmd.Dir, cmd.Env = n.dir, append(os.Environ(), "DATABASE_URL="+n.dbURL) // init asks for it if the URL has a password
	return cmd
}

// types runs a command, checks its exit code and parts of all it prints, and returns its standard output.
func (n newcomer) types(line string, code int, parts ...string) string {
	n.t.Helper()
	var stdout strings.Builder
	cmd := n.command(strings.Fields(line)...)
	cmd.Stdout = &stdout
	stderr, got := process.Run(n.t, cmd)
	output := stdout.String() + stderr
	if !strings.Contains(line, "--json") {
		n.t.Logf("$ lastcall %s\n%s", line, output)
	}
	if got != code {
		n.t.Fatalf("lastcall %s exits with %d, want %d:\n%s", line, got, code, output)
	}
	for _, part := range parts {
		if !strings.Contains(output, part) {
			n.t.Errorf("lastcall %s does not print %q", line, part)
		}
	}
	return stdout.String()
}

func (n newcomer) saves(config string) {
	n.t.Helper()
	if err := os.WriteFile(filepath.Join(n.dir, "lastcall.yaml"), []byte(config), 0o600); err != nil {
		n.t.Fatal(err)
	}
}

func (n newcomer) edits(config, old, with string) string {
	n.t.Helper()
	if !strings.Contains(config, old) {
		n.t.Fatalf("the proposed config lacks %s", old)
	}
	config = strings.ReplaceAll(config, old, with)
	n.saves(config)
	return config
}

func (n newcomer) watches(what string, until func(admin.TaskStatus) bool) {
	n.t.Helper()
	testenv.Eventually(n.t, what, func() bool {
		var status admin.Status
		if err := json.Unmarshal([]byte(n.types("status --json", 0)), &status); err != nil {
			n.t.Fatal(err)
		}
		return status.Tasks[0].Backlog != nil && until(status.Tasks[0])
	})
}

func TestANewUserGoesFromInitToStop(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		db.MustExec("CREATE TABLE notifications (id " + db.Serial() + ", message VARCHAR(100) NOT NULL, " +
			"pushed BOOLEAN NOT NULL DEFAULT FALSE, created_at TIMESTAMP NOT NULL DEFAULT CURRENT_TIMESTAMP)")
		db.MustExec("INSERT INTO notifications (message) VALUES ('first'), ('second')")
		pushed := func() []string { return db.Strings("SELECT id FROM notifications WHERE pushed") }
		var broken atomic.Bool
		hook := receiver.New(t, func(receiver.Delivery) int {
			if broken.Load() {
				return http.StatusUnprocessableEntity
			}
			return http.StatusOK
		})
		user, address := newcomer{t, t.TempDir(), db.URL}, testenv.FreeAddr(t)

		config := user.types("init "+db.URL+" notifications", 0, "pushed")
		config = user.edits(config, "127.0.0.1:7080", address)
		user.types("check", 2, "webhook.url")
		user.edits(config, `url: ""`, "url: "+hook.URL)
		user.types("check", 0, "2 pending", `"first"`, "ready to run")
		if hook.Len() != 0 {
			t.Error("check sent something")
		}

		run := process.Start(t, user.command("run"))
		waitReady(t, address)
		testenv.Eventually(t, "the first rows", func() bool { return len(pushed()) == 2 })

		broken.Store(true)
		user.types("pause notifications", 0)
		db.MustExec("INSERT INTO notifications (message) VALUES ('third'), ('fourth')")
		user.watches("a backlog", func(s admin.TaskStatus) bool { return s.Backlog.Pending == 2 && !s.Backlog.Oldest.IsZero() })
		if hook.Len() != 2 {
			t.Error("a paused task delivered")
		}
		user.types("resume notifications", 0)
		user.watches("dead rows", func(s admin.TaskStatus) bool { return s.Backlog.Dead == 2 && s.Backlog.Pending == 0 })
		user.types("status", 0, "422", "lastcall dead list notifications")
		user.types("dead list notifications", 0, "\n3 ", "\n4 ", "422")

		broken.Store(false)
		user.types("dead retry notifications", 0, "retried 2")
		testenv.Eventually(t, "the mended rows", func() bool { return len(pushed()) == 4 })
		user.types("dead list notifications", 0, "no dead rows")

		user.types("stop", 0, "nothing lost", "notifications")
		run.WantExit(0)
		t.Logf("$ lastcall run\n%s", run.Output())
		hook.Audit(pushed())
	})
}
