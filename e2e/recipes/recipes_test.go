//go:build unix

package recipes

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"

	"github.com/lastcall/lastcall/e2e/internal/receiver"
	"github.com/lastcall/lastcall/internal/brokertest"
	"github.com/lastcall/lastcall/internal/testenv"
)

func TestDebeziumOutbox(t *testing.T) {
	t.Parallel()
	db, name := testenv.NewDB(t, testenv.Postgres), testenv.Name()
	stream := brokertest.NewStream(t, name)

	r := load(t, "Debezium outbox", db, "DATABASE_URL="+db.URL, "NATS_URL="+testenv.NATS(t), "SUBJECT_PREFIX="+name)
	const events, aggregates = 120, 6
	db.MustExec(fmt.Sprintf(`INSERT INTO inventory.outboxevent
		SELECT gen_random_uuid(), 'Order.v' || n %% %[2]d, n %% %[2]d, 'Placed', timestamp '2024-01-01' + n * interval '1 ms', jsonb_build_object('n', n)
		FROM generate_series(0, %[1]d - 1) n ORDER BY random()`, events, aggregates))
	wantText(t, r.lastcall(0, "check"), "PUB "+name+".Order%2Ev")
	r.drain(0)

	seen := make([]int, aggregates)
	for seq := range uint64(events) {
		msg, err := stream.GetMsg(t.Context(), seq+1)
		if err != nil {
			t.Fatal(err)
		}
		var payload struct{ N int }
		if err := json.Unmarshal(msg.Data, &payload); err != nil {
			t.Fatal(err)
		}
		aggregate := payload.N % aggregates
		if payload.N/aggregates != seen[aggregate] || msg.Subject != fmt.Sprintf("%s.Order%%2Ev%d", name, aggregate) {
			t.Fatalf("%s came on %s after %d events of its aggregate", msg.Data, msg.Subject, seen[aggregate])
		}
		seen[aggregate]++
	}
	if left := db.Int("SELECT count(*) FROM inventory.outboxevent"); left != 0 {
		t.Errorf("%d rows are left", left)
	}
}

func TestSpringModulith(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.MySQL)
	var mended atomic.Bool
	partner := receiver.New(t, func(d receiver.Delivery) int {
		if d.Field("type") == "shop.Refunded" && !mended.Load() {
			return http.StatusUnprocessableEntity
		}
		return http.StatusOK
	})
	u, _ := url.Parse(db.URL)
	password, _ := u.User.Password()
	jdbc := fmt.Sprintf("jdbc:mysql://%s%s?user=%s&password=%s&serverTimezone=UTC&useSSL=false", u.Host, u.Path, u.User.Username(), url.QueryEscape(password))
	r := load(t, "Spring Modulith", db, "DATABASE_URL="+jdbc, "WEBHOOK_URL="+partner.URL)
	const key = "00ff275c80000000000000000000000" // NUL, a quote, a backslash and no UTF-8
	for i, row := range [][3]string{
		{"partner-webhook", "shop.Placed", `{"order":9007199254740993,"who":"Zoë"}`},
		{"partner-webhook", "shop.Refunded", `{}`},
		{"partner-webhook", "shop.Torn", `{"order":`},
		{"another", "shop.Placed", `{}`},
	} {
		db.MustExec("INSERT INTO event_publication VALUES (UNHEX(?), ?, ?, ?, NOW(6), NULL, 'PUBLISHED', 0)", fmt.Sprint(key, i), row[0], row[1], row[2])
	}
	states := func() []string {
		return db.Strings("SELECT CONCAT(status, ' ', completion_attempts) FROM event_publication ORDER BY id")
	}
	r.lastcall(0, "check")
	r.drain(1)
	wantList(t, "states", states(), "COMPLETED 0", "FAILED 1", "FAILED 1", "PUBLISHED 0")
	got := partner.WaitFor(key+"0", 1)
	wantList(t, "request", []string{got.Header.Get("X-Event-Type"), string(got.Body)},
		"shop.Placed", `{"id":"`+key+`0","type":"shop.Placed","event":{"order":9007199254740993,"who":"Zoë"}}`)

	wantText(t, r.lastcall(0, "dead", "list", "events"), "422", "JSON")
	mended.Store(true)
	r.lastcall(0, "dead", "retry", "events")
	r.drain(1)
	wantList(t, "states after the retry", states(), "COMPLETED 0", "COMPLETED 1", "FAILED 1", "PUBLISHED 0")
	partner.Audit([]string{key + "0", key + "1"})
}

func TestPrismaOutbox(t *testing.T) {
	t.Parallel()
	db, hooks := testenv.NewDB(t, testenv.Postgres), receiver.New(t, nil)
	const secret = "whsec_bGFzdGNhbGwgdGVzdCBzZWNyZXQgMDEyMw=="
	u, _ := url.Parse(db.URL)
	u.Scheme, u.RawQuery = "postgresql", "schema=public&connection_limit=5"
	r := load(t, "Prisma outbox", db)
	r.write(".env", fmt.Sprintf("DATABASE_URL=%q\r\nWEBHOOK_URL=%s\r\nWEBHOOK_SECRET=%s\r\n", u, hooks.URL, secret))
	db.MustExec(`INSERT INTO "OutboxEvent" VALUES ('ck1', 'user.created', '{"a": [1]}', '2024-05-06 07:08:09.123', NULL), ('ck2', 'old', '{}', now(), now())`)

	if out := r.lastcall(0, "check"); strings.Contains(out, secret[6:]) {
		t.Errorf("check shows the secret:\n%s", out)
	}
	r.drain(0)
	got := hooks.Wait(1)
	wantList(t, "request", []string{got.Path, got.Field("id"), strings.ReplaceAll(got.Field("payload"), " ", ""), got.Field("createdAt")},
		"/topics/user.created", "ck1", `{"a":[1]}`, "2024-05-06T07:08:09.123Z")
	verifier, _ := standardwebhooks.NewWebhook(secret)
	if err := verifier.Verify(got.Body, got.Header); err != nil {
		t.Error(err)
	}
	if left := db.Int(`SELECT count(*) FROM "OutboxEvent" WHERE "processedAt" IS NULL`); left != 0 || hooks.Len() != 1 {
		t.Errorf("%d rows are left after %d requests", left, hooks.Len())
	}
	wantList(t, "tables in public", db.Strings("SELECT tablename FROM pg_tables WHERE schemaname = 'public'"), "OutboxEvent")
}

func TestDjangoPostOffice(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	var mu sync.Mutex
	var order []string
	provider := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, req *http.Request) {
		var mail struct{ To string }
		_ = json.NewDecoder(req.Body).Decode(&mail)
		mu.Lock()
		defer mu.Unlock()
		if order = append(order, mail.To); mail.To == "bad" {
			w.WriteHeader(http.StatusBadRequest)
		}
		fmt.Fprintf(w, "took %s's", mail.To)
	}))
	defer provider.Close()
	sent := func() []string {
		mu.Lock()
		defer mu.Unlock()
		taken := order
		order = nil
		return taken
	}

	r := load(t, "django-post-office", db, "DATABASE_URL="+db.URL, "WEBHOOK_URL="+provider.URL)
	db.MustExec(`INSERT INTO post_office_email (from_email, subject, message, "to", status, priority, scheduled_time) VALUES
		('f', 's', 'm', 'none', 2, NULL, NULL), ('f', 's', 'm', 'low', 3, 0, now() - interval '1 hour'), ('f', 's', 'm', 'high', 2, 2, NULL),
		('f', 's', 'm', 'bad', 2, 1, NULL), ('f', 's', 'm', 'later', 2, 3, now() + interval '1 hour'), ('f', 's', 'm', 'draft', NULL, 3, NULL)`)
	r.lastcall(0, "check")
	r.drain(1)
	wantList(t, "order", sent(), "high", "bad", "low", "none")
	wantList(t, "states", db.Strings("SELECT status FROM post_office_email ORDER BY id"), "0", "0", "0", "1", "2", "")
	wantList(t, "log", db.Strings("SELECT email_id || ' ' || message FROM post_office_log ORDER BY email_id"), "1 took none's", "2 took low's", "3 took high's")

	db.MustExec(`UPDATE post_office_email SET scheduled_time = now() WHERE "to" = 'later'`)
	db.MustExec(`UPDATE post_office_email SET status = 3, "to" = 'mended' WHERE "to" = 'bad'`)
	r.drain(0)
	wantList(t, "once due, and once requeued", sent(), "later", "mended")
}

func TestMagentoEmailQueue(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.MySQL)
	r := load(t, "Magento email queue", db, "DATABASE_URL="+db.URL)
	script := r.write("send-mail", "#!/bin/sh\ncat > \"sent-$LASTCALL_ID\"\n")
	const mails = 6
	html := strings.Repeat("<p>é</p>\n", 1<<20/10)
	for id := 1; id <= mails; id++ {
		db.MustExec("INSERT INTO core_email_queue (message_id, message_body) VALUES (?, ?)", id, html)
		db.MustExec(`INSERT INTO core_email_queue_recipients VALUES (NULL, ?, ?, 'A "B"'), (NULL, ?, 'copy@example.com', '')`, id, fmt.Sprintf("%d@example.com", id), id)
	}
	wantText(t, r.lastcall(0, "check"), "CREATE INDEX", "processed_at")
	r.drain(0)

	files, _ := filepath.Glob(filepath.Join(filepath.Dir(script), "sent-*"))
	for _, file := range files {
		var mail struct {
			ID   int
			HTML string
			To   []struct{ Email, Name string }
		}
		text, _ := os.ReadFile(file)
		if err := json.Unmarshal(text, &mail); err != nil || mail.HTML != html {
			t.Fatalf("got a body of %d bytes, want %d: %v", len(mail.HTML), len(html), err)
		}
		wantText(t, fmt.Sprint(mail.To), fmt.Sprintf(`{%d@example.com A "B"}`, mail.ID), "{copy@example.com }")
	}
	if marked := db.Int("SELECT count(processed_at) FROM core_email_queue"); marked != mails || len(files) != mails {
		t.Errorf("%d sent and %d marked, want %d", len(files), marked, mails)
	}
}

func TestSynapseFederationOutbox(t *testing.T) {
	t.Parallel()
	testenv.EachDB(t, func(t *testing.T, db *testenv.DB) {
		relay := receiver.New(t, func(d receiver.Delivery) int {
			if d.Path == "/relay/down.example/3" {
				return http.StatusUnprocessableEntity
			}
			return http.StatusOK
		})
		r := load(t, "Synapse federation outbox", db, "DATABASE_URL="+db.URL, "WEBHOOK_URL="+relay.URL)
		for n := 12; n >= 1; n-- {
			for _, host := range []string{"a.example", "b.example:8448", "down.example"} {
				db.MustExec("INSERT INTO device_federation_outbox VALUES (?, ?, 0, ?)", host, n, fmt.Sprintf(`{ "n" : %d }`, n))
			}
		}
		wantText(t, r.drain(2), "CREATE UNIQUE INDEX")
		if relay.Len() != 0 {
			t.Fatal("rows went out under a key that is not unique")
		}

		db.MustExec(r.sql[1])
		r.drain(1)
		sent := map[string]int{}
		for _, d := range relay.All() {
			host := strings.Split(d.Path, "/")[2]
			sent[host]++
			if d.Path != fmt.Sprintf("/relay/%s/%d", host, sent[host]) || string(d.Body) != fmt.Sprintf(`{ "n" : %d }`, sent[host]) {
				t.Errorf("request %d of its destination is %s with %s", sent[host], d.Path, d.Body)
			}
		}
		wantText(t, fmt.Sprint(sent), "map[a.example:12 b.example:8448:12 down.example:3]")
		if left := db.Int("SELECT count(*) FROM device_federation_outbox"); left != 10 {
			t.Errorf("%d rows are left, want the dead one and the 9 behind it", left)
		}
	}, testenv.SQLite, testenv.Postgres)
}
