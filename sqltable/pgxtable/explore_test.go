package pgxtable_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/sqltable/pgxtable"
	"github.com/lastcall/lastcall/task"
)

func TestRowsAndTheirHistoryAreFoundOnNativePgx(t *testing.T) {
	t.Parallel()
	db := testenv.NewDB(t, testenv.Postgres)
	db.MustExec("CREATE TABLE mail (id text PRIMARY KEY, box integer, sent boolean DEFAULT false)")
	db.MustExec("INSERT INTO mail (id, box) VALUES ('a', 1), ('b', 2)")
	pool, err := pgxpool.New(t.Context(), db.URL)
	if err != nil {
		t.Fatal(err)
	}
	defer pool.Close()
	cfg := sqltable.Config{Table: "mail", Pending: "NOT sent", Done: "sent = true", OrderedBy: "box", Sort: "id", History: time.Hour}
	mail := task.New(task.Config[sqltable.Row]{
		Name: "mail", Source: pgxtable.New[sqltable.Row](pool, cfg), UntilEmpty: true,
		Handle: func(context.Context, task.Item[sqltable.Row]) error { return task.Permanent(errors.New("no")) },
	})
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(mail)
	_ = app.Run(t.Context()) // its error says that rows are dead
	db.MustExec("INSERT INTO mail (id, box) VALUES ('c', 1)")

	if page, err := mail.Find(t.Context(), task.Query{}); err != nil || len(page.Items) != 3 || page.Items[2].BlockedBy != "a" {
		t.Errorf("Find = %+v, %v", page, err)
	}
	if summary, err := mail.ErrorGroups(t.Context(), task.Filter{Error: "no"}, 0); err != nil || len(summary.Groups) != 1 || summary.Groups[0].Count != 2 {
		t.Errorf("ErrorGroups = %+v, %v", summary, err)
	}
	if n, err := mail.SkipDeadWhere(t.Context(), task.Filter{Since: time.Hour}); n != 2 || err != nil {
		t.Errorf("SkipDeadWhere = %d, %v", n, err)
	}
	if story, err := mail.Story(t.Context(), "a"); err != nil || story.State != task.StateNotPending || len(story.History) != 2 {
		t.Errorf("Story = %+v, %v", story, err)
	}
}
