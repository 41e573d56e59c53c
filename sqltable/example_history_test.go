package sqltable_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"log/slog"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// A task with a history can say what became of each row. Here the receiver's answer holds a token, which is not to be kept.
func ExampleSetHistoryReply() {
	ctx, db := context.Background(), openMail()
	if _, err := db.Exec("INSERT INTO mail (id) VALUES (117)"); err != nil {
		log.Fatal(err)
	}
	cfg := unsentMail
	cfg.History = 168 * time.Hour
	mail := task.New(task.Config[sqltable.Row]{
		Name: "mail", Source: sqltable.New[sqltable.Row](db, cfg), UntilEmpty: true, Backoff: task.Backoff{Min: time.Millisecond},
		Handle: func(_ context.Context, it task.Item[sqltable.Row]) error {
			if it.Attempt == 1 {
				return errors.New("mailbox busy")
			}
			sqltable.SetResponse(it, 250, []byte("queued, token s3cret"))
			sqltable.SetHistoryReply(it, "queued")
			return nil
		},
	})
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.DiscardHandler)})
	app.Add(mail)
	if err := app.Run(ctx); err != nil {
		log.Fatal(err)
	}

	story, err := mail.Story(ctx, "117")
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(story.State)
	for _, entry := range story.History {
		fmt.Println(entry.Attempt, entry.Outcome, entry.Status, entry.Error+entry.Reply)
	}
	// Output:
	// not_pending
	// 1 retry 0 mailbox busy
	// 2 done 250 queued
}
