package admin_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/chromedp"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/pool"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// TestScreenshots makes the pictures in docs/images from a small demonstration app.
func TestScreenshots(t *testing.T) {
	dir := os.Getenv("LASTCALL_SCREENSHOTS")
	if dir == "" {
		t.Skip("set LASTCALL_SCREENSHOTS to the folder for the pictures")
	}
	app := demonstration(t)
	url, _ := serve(t, app, admin.Config{Shutdown: true, Skip: true})
	b := startChromium(t).open(t, url)
	shoot := func(name, scheme string, height int64, address string, conditions ...string) {
		b.do(chromedp.EmulateViewport(1200, height, chromedp.EmulateScale(1.5)))
		b.prefer(scheme)
		b.value(fmt.Sprintf("location.hash = %q", address))
		b.until(conditions...)
		b.value("document.activeElement.blur(), scrollTo(0, 0)")
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		b.must(err)
		b.must(os.WriteFile(filepath.Join(dir, name), picture, 0o644))
	}
	shoot("status.png", "light", 985, "#overview?open=push", shows(".panel", "last 30 s"))
	shoot("status-rows.png", "light", 700, deadRows, shows(".rows", "died"), shows(".groups", "422"))
	shoot("status-row.png", "dark", 660, "#row?task=push&key=412", shows(".history", "Died"))
	app.Stop("SIGTERM")
	shoot("status-stop.png", "dark", 425, "#process", shows("main", "Waiting for invoices"), shows("main", "holding, 5."))
}

// demonstration is a shop with waves of notifications, a backlog of invoices, and a partner that is down.
func demonstration(t *testing.T) *lastcall.App {
	db := testenv.NewDB(t, testenv.SQLite)
	around := func(d time.Duration) time.Duration { return d/2 + rand.N(d) }
	table := func(name string, workers int, handle func(ctx context.Context, key, attempt int) error) *task.Task {
		db.MustExec("CREATE TABLE " + name + " (id " + db.Serial() + ", sent INTEGER NOT NULL DEFAULT 0)")
		return task.New(task.Config[sqltable.Row]{
			Name: name, Workers: workers,
			Source: sqltable.New[sqltable.Row](db.DB, sqltable.Config{Table: name, Pending: "sent = 0", Done: "sent = 1", History: time.Hour}),
			Handle: func(ctx context.Context, it task.Item[sqltable.Row]) error {
				key, _ := strconv.Atoi(it.Key)
				return handle(ctx, key, it.Attempt)
			},
		})
	}
	push := table("push", 16, func(ctx context.Context, key, attempt int) error {
		_ = sleep(ctx, around(60*time.Millisecond))
		switch {
		case key == 412 && attempt < 3:
			return errors.New("500: the push gateway had an internal error")
		case key == 412 || key%170 == 0:
			return task.Permanent(errors.New("422: the device token has expired"))
		case key%610 == 0:
			return task.Permanent(errors.New("413: the payload is larger than 4 KiB"))
		}
		return ctx.Err()
	})
	invoices := table("invoices", 6, func(ctx context.Context, key, _ int) error {
		if key == 420 {
			return sleep(ctx, 40*time.Second)
		}
		return sleep(ctx, around(300*time.Millisecond))
	})
	partner := table("partner_feed", 4, func(context.Context, int, int) error {
		return task.Unavailable(errors.New("503: down for maintenance"))
	})
	thumbnails := pool.New(pool.Config{Name: "thumbnails", Workers: 4, Queue: 64})
	insert := func(table string, n int) {
		_, _ = db.Exec("INSERT INTO " + table + " (sent) VALUES (0)" + strings.Repeat(", (0)", n))
	}
	insert("invoices", 1400)
	insert("partner_feed", 212)

	var producer sync.WaitGroup
	t.Cleanup(producer.Wait)
	producer.Go(func() {
		for i := 0; sleep(t.Context(), 100*time.Millisecond) == nil; i++ {
			insert("push", int(17+13*math.Sin(float64(i)/21)))
			if i%8 == 0 {
				_ = thumbnails.Submit(t.Context(), fmt.Sprintf("photo-%d.jpg", i), func(ctx context.Context) error {
					return sleep(ctx, around(2200*time.Millisecond))
				})
			}
		}
	})

	app := lastcall.New(lastcall.Config{Logger: quiet, LameDuck: 3 * time.Second})
	app.Add(lastcall.OnStop("backup", func(ctx context.Context) error { return sleep(ctx, time.Second) }))
	app.Add(push, invoices, partner)
	app.Add(thumbnails)
	return app
}
