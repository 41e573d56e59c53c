package admin_test

import (
	"context"
	"errors"
	"net/url"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// graveyard runs a task named push on a table with these keys, and waits until each row has died of "no" and its key.
func graveyard(t *testing.T, cfg admin.Config, keys ...string) (*instance, *testenv.DB) {
	t.Helper()
	db := testenv.NewDB(t, testenv.SQLite)
	db.MustExec("CREATE TABLE notes (id text PRIMARY KEY, sent integer DEFAULT 0)")
	for _, key := range keys {
		db.MustExec("INSERT INTO notes (id) VALUES (?)", key)
	}
	push := task.New(task.Config[sqltable.Row]{
		Name:   "push",
		Source: sqltable.New[sqltable.Row](db.DB, sqltable.Config{Table: "notes", Pending: "sent = 0", Done: "sent = 1", History: time.Hour}),
		Handle: func(_ context.Context, it task.Item[sqltable.Row]) error {
			return task.Permanent(errors.New("no " + it.Key))
		},
	})
	in := start(t, cfg, push)
	testenv.Eventually(t, "the rows to die", func() bool { return push.Stats().Dead == int64(len(keys)) })
	push.Pause()
	return in, db
}

func TestAnyKeyReachesItsRow(t *testing.T) {
	t.Parallel()
	keys := []string{"a/b", "..", "/x/../", "é ?&#%2F+;", "<b>", ""}
	in, _ := graveyard(t, admin.Config{}, keys...)
	for _, key := range keys {
		story, err := in.client.Story(t.Context(), "push", key)
		if err != nil || story.Key != key || story.State != task.StateDead || len(story.History) != 1 {
			t.Errorf("Story(%q) = %+v, %v", key, story, err)
		}
		page, err := in.client.Find(t.Context(), "push", task.Query{Filter: task.Filter{Keys: []string{key}, Error: "no " + key, Exact: true, Since: time.Hour}})
		if err != nil || len(page.Items) != 1 {
			t.Errorf("Find(%q) = %+v, %v", key, page, err)
		}
		if key != "" {
			in.want("GET /tasks/push/rows/"+strings.ReplaceAll(url.PathEscape(key), ".", "%2E"), 200, `"state":"dead"`)
		}
	}
	in.want("GET /tasks/push/rows/a/b", 200, `"key":"a/b","id":"`)
	in.want("GET /tasks/push/rows/nobody", 200, `"state":"absent"`)
	in.want("GET /tasks/push/rows?state=waiting", 200, `{"task":"push","items":[],"more":false,"can_skip":false}`)
	in.want("GET /tasks/push/errors?error=a%2Fb", 200, `"groups":[{"state":"dead","error":"no a/b","count":1}]`)

	first, _ := in.client.Find(t.Context(), "push", task.Query{Limit: 4})
	if rest, err := in.client.Find(t.Context(), "push", task.Query{After: first.Next}); err != nil || len(rest.Items) != 2 || rest.More {
		t.Errorf("after %+v comes %+v, %v", first, rest, err)
	}
	for query, want := range map[string]string{
		"stat=dead": "not a parameter", "state=gone": "choose from", "state=dead&state=waiting": "more than once", "limit=0": "1 to 1000",
		"since=yesterday": "such as", "since=1h&state=waiting": "time of death", "after=x": "cursor", "error=%00": "UTF-8", "error=%zz": "URL-encoded",
	} {
		in.want("GET /tasks/push/rows?"+query, 400, want)
	}
}

func TestSkippingIsOffUnlessAskedFor(t *testing.T) {
	t.Parallel()
	in, db := graveyard(t, admin.Config{Expose: []string{"tasks"}}, "1")
	_, err := in.client.SkipAllDead(t.Context(), "push")
	if refusal, ok := errors.AsType[*admin.Error](err); !ok || refusal.Status != 404 || !strings.Contains(refusal.Message, "set skip to true") {
		t.Errorf("SkipAllDead = %v", err)
	}
	if db.Int("SELECT sum(sent) FROM notes") != 0 {
		t.Error("the row was skipped")
	}
}

func TestSkipTakesNoMoreThanWasMeant(t *testing.T) {
	t.Parallel()
	in, db := graveyard(t, admin.Config{Skip: true}, "a1", "a2", "b1", "b2", "c")
	for _, body := range []string{
		``, `{}`, `null`, `{"keys":[]}`, `{"error":""}`, `{"since":""}`, `{"since":"0s"}`, `{"all":false}`, `{"exact":true}`, `{"all":true,"keys":["c"]}`,
		`{"all":true,"eror":"a"}`, `{"keys":["c"],"eror":"a"}`, `{"since":"1h","eror":"a"}`, `{"since":"1h","keys":[]}`, `{"since":"1h","keys":null}`, `{"since":"1h","error":null}`, `{"all":true} x`,
	} {
		if got := send(t, in.client.URL, "POST /tasks/push/dead/skip", body); got.code != 400 {
			t.Errorf("%s: %d %s", body, got.code, got.body)
		}
	}
	if got := send(t, in.client.URL, "POST /tasks/push/dead/skip?error=a", `{"all":true}`); got.code != 400 {
		t.Errorf("with a query: %d %s", got.code, got.body)
	}
	if _, err := in.client.SkipDeadWhere(t.Context(), "push", task.Filter{}); err == nil {
		t.Error("an empty filter was taken")
	}
	if n, err := in.client.SkipDeadWhere(t.Context(), "push", task.Filter{Error: "no a", Since: time.Hour}); n != 2 || err != nil {
		t.Errorf("SkipDeadWhere = %d, %v", n, err)
	}
	if n, err := in.client.RetryDeadWhere(t.Context(), "push", task.Filter{Error: "no b", Keys: []string{"b1", "c"}}); n != 1 || err != nil {
		t.Errorf("RetryDeadWhere = %d, %v", n, err)
	}
	if sent := db.Strings("SELECT id FROM notes WHERE sent = 1 ORDER BY id"); !slices.Equal(sent, []string{"a1", "a2"}) {
		t.Errorf("the rows marked are %q", sent)
	}
}

// napper is a source with no work, which tells its task to ask again in an hour.
type napper struct {
	shelf
	claims atomic.Int32
}

func (n *napper) Open(context.Context, task.OpenOptions) (task.Session[int], error) { return n, nil }

func (n *napper) Claim(context.Context, task.Demand) (task.Claimed[int], error) {
	n.claims.Add(1)
	return task.Claimed[int]{Wait: time.Hour}, nil
}

func TestWakeMakesAnIdleTaskLook(t *testing.T) {
	t.Parallel()
	source := new(napper)
	in := start(t, admin.Config{}, task.New(task.Config[int]{
		Name: "push", Source: source, PollInterval: time.Hour, Handle: func(context.Context, task.Item[int]) error { return nil },
	}))
	for want := range int32(3) {
		testenv.Eventually(t, "a look at the source", func() bool { return source.claims.Load() > want })
		if err := in.client.Wake(t.Context(), "push"); err != nil {
			t.Fatal(err)
		}
	}
}

func TestSkipIsGuarded(t *testing.T) {
	t.Parallel()
	in := start(t, admin.Config{Skip: true, Token: "s3cret"}, new(shelf).task("push"))
	in.want("POST /tasks/push/dead/skip", 401, "token")
	in = start(t, admin.Config{Skip: true}, new(shelf).task("push"))
	in.want("POST /tasks/push/dead/skip", 403, "other web sites", "Sec-Fetch-Site", "cross-site")
	in = start(t, admin.Config{Skip: true, Expose: []string{"status"}}, new(shelf).task("push"))
	in.want("POST /tasks/push/dead/skip", 404, "switched off")
	in.want("GET /tasks/push/rows", 200, `"can_skip":false`)
}
