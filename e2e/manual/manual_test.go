//go:build unix

package manual

import (
	"io"
	"io/fs"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestMain(m *testing.M) { process.Main(m, 16, nil) }

// pages gives each page what it says that its reader has, and then follows it.
var pages = map[string]func(*testing.T, *reader){
	"tutorial.md":            with("sqlite3", "curl"),
	"guides/transfers.md":    with("sqlite3"),
	"guides/schedules.md":    with("sqlite3"),
	"guides/java-service.md": with("java", "curl"),
	"guides/go-service.md":   goService,
	"guides/outbox.md":       outbox,
	"guides/deploy.md":       deploy,
	"customers.md":           customers,
	"on-call.md":             onCall,
}

func TestPagesWorkAsWritten(t *testing.T) {
	t.Parallel()
	for page, follow := range pages {
		t.Run(strings.TrimSuffix(filepath.Base(page), ".md"), func(t *testing.T) {
			t.Parallel()
			follow(t, newReader(t, page))
		})
	}
}

func TestEveryGuideIsFollowedAndEveryPageIsInTheIndex(t *testing.T) {
	t.Parallel()
	docs := filepath.Join(process.Root(), "docs")
	index := read(t, docs, "README.md")
	_, guides, _ := strings.Cut(index, "## Guides")
	guides, _, _ = strings.Cut(guides, "\n## ")
	err := fs.WalkDir(os.DirFS(docs), ".", func(page string, _ fs.DirEntry, err error) error {
		if filepath.Ext(page) != ".md" || page == "README.md" {
			return err
		}
		link := "](" + page + ")"
		if !strings.Contains(index, link) {
			t.Errorf("docs/README.md does not list %s", page)
		}
		if pages[page] == nil && (strings.HasPrefix(page, "guides/") || strings.Contains(guides, link)) {
			t.Errorf("no test follows docs/%s; add it to pages", page)
		}
		return err
	})
	if err != nil {
		t.Fatal(err)
	}
}

func with(programs ...string) func(*testing.T, *reader) {
	return func(_ *testing.T, r *reader) {
		r.needs(programs...)
		r.follow()
	}
}

func goService(t *testing.T, r *reader) {
	r.needs("sqlite3", "curl")
	r.standIn("go build -o shop ./examples/service", "ln -s '"+process.Build(t, "examples/service")+"' shop")
	r.follow()
}

func outbox(t *testing.T, r *reader) {
	r.needs("psql", "kcat")
	kafka, rabbit := brokertest.NewKafka(t), brokertest.NewRabbitMQ(t)
	kafka.AddTopic("orders", 3, nil)
	r.standIn("postgres://app:secret@db/shop", "'"+testenv.NewDB(t, testenv.Postgres).URL+"'")
	r.standIn("kafka1:9092,kafka2:9092", strings.TrimPrefix(kafka.URL, "kafka://"))
	r.standIn("amqp://app:secret@mq/shop", rabbit.URL)
	r.standIn("exchange: events", "exchange: "+rabbit.Name)
	r.follow()
	if got := rabbit.Messages(); len(got) != 1 || string(got[0].Key) != "order.shipped" {
		t.Errorf("the queue holds %+v", got)
	}
}

func deploy(t *testing.T, r *reader) {
	r.needs("psql", "curl")
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE emails (id " + db.Serial() + ", address text NOT NULL, sent_at timestamptz)")
	db.MustExec("INSERT INTO emails (address) VALUES ('ana@example.com')")
	r.standIn("postgres://app:secret@db/shop", db.URL)
	r.standIn("postgres://owner:secret@db/shop", "'"+db.URL+"'")
	r.standIn("https://mail.example.com", serve(t, func(http.ResponseWriter, *http.Request) {}))
	r.before["5. Change it"] = func() {
		testenv.Eventually(t, "the email to be sent", func() bool { return db.Int("SELECT count(sent_at) FROM emails") == 1 })
	}
	r.follow()
}

func customers(t *testing.T, r *reader) {
	r.standIn("go run ./cmd/lastcall", "lastcall")
	r.standIn("go, run, ./receiver", process.Build(t, "examples/customers/receiver"))
	for _, name := range []string{"examples/customers/lastcall.yaml", "examples/customers/schema.sql"} {
		r.write(name, read(t, process.Root(), name))
	}
	r.follow()
}

const onCallConfig = `database: postgres://db/shop
admin: {listen: "127.0.0.1:7080"}
tasks:
  push:
    table: notes
    pending: pushed = 0
    done: pushed = 1
    workers: 16
    webhook: {url: "http://hooks.example.com/{answer}", dead: [401]}
`

// onCall brings about the trouble that the page shows: dead rows of two kinds, and a database that has turned read-only.
func onCall(t *testing.T, r *reader) {
	r.needs("promtool")
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE notes (id " + db.Serial() + ", answer integer NOT NULL, pushed integer NOT NULL DEFAULT 0)")
	db.MustExec("INSERT INTO notes (answer) SELECT CASE WHEN n <= 412 THEN 401 ELSE 422 END FROM generate_series(1, 415) n")
	receiver := serve(t, func(w http.ResponseWriter, req *http.Request) {
		if req.URL.Path == "/401" {
			w.WriteHeader(http.StatusUnauthorized)
			return
		}
		w.WriteHeader(http.StatusUnprocessableEntity)
		_, _ = io.WriteString(w, "no such user")
	})
	r.standIn("postgres://db/shop", db.URL)
	r.standIn("hooks.example.com", strings.TrimPrefix(receiver, "http://"))
	r.standIn("/usr/share/lastcall", filepath.Join(process.Root(), "packaging", "prometheus"))
	r.write("lastcall.yaml", onCallConfig)

	// The setting binds only new sessions, so the test keeps one that can still write.
	db.SetMaxOpenConns(1)
	r.before["On call"] = func() {
		r.start("lastcall run")
		testenv.Eventually(t, "the rows to die", func() bool {
			return strings.Count(r.second.Output(), "msg=ready") > 0 && db.Int("SELECT count(*) FROM lastcall_push WHERE state = 8") == 415
		})
		db.MustExec("ALTER DATABASE " + db.Name + " SET default_transaction_read_only = on")
		db.MustExec("SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE datname = current_database() AND pid <> pg_backend_pid()")
		db.MustExec("INSERT INTO notes (answer) VALUES (422)")
	}
	r.before["Dead rows"] = func() {
		db.MustExec("DELETE FROM notes WHERE id > 415")
		db.MustExec("ALTER DATABASE " + db.Name + " RESET default_transaction_read_only")
		r.interrupt()
	}
	r.follow()
	if output, ok := r.shell.run("promtool check config prometheus.yml"); !ok {
		t.Error(output)
	}
}

// serve returns the URL of a receiver on loopback.
func serve(t *testing.T, handler http.HandlerFunc) string {
	server := httptest.NewServer(handler)
	t.Cleanup(server.Close)
	return server.URL
}
