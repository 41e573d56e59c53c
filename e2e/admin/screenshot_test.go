package admin_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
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
	url, _ := serve(t, app, admin.Config{Shutdown: true})
	b := openTab(t, url)
	shoot := func(name, scheme string) {
		b.prefer(scheme)
		picture, err := chromedp.Run(b.ctx, chromedp.CaptureScreenshot())
		if err == nil {
			err = os.WriteFile(filepath.Join(dir, name), picture, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	b.do(chromedp.EmulateViewport(1200, 800, chromedp.EmulateScale(1.5)))
	b.until(shows("article", "last 40 s"))
	shoot("status.png", "light")

	b.do(chromedp.EmulateViewport(1200, 388, chromedp.EmulateScale(1.5)))
	app.Stop("SIGTERM")
	b.until(shows("main", "Waiting for invoices") + " && " + shows("main", "holding, 5."))
	shoot("status-stop.png", "dark")
}

// demonstration is a shop with waves of notifications and a backlog of invoices.
func demonstration(t *testing.T) *lastcall.App {
	db := testenv.NewDB(t, testenv.SQLite)
	around := func(d time.Duration) time.Duration { return d/2 + rand.N(d) }
	failures := map[string]string{"412": "422: the device token has expired", "977": "422: the payload is larger than 4 KiB"}
	push := task.New(task.Config[sqltable.Row]{
		Name: "push", Workers: 16, Source: outbox(db, "notes", db.Serial()),
		Handle: func(ctx context.Context, it task.Item[sqltable.Row]) error {
			if text, ok := failures[it.Key]; ok {
				return task.Permanent(errors.New(text))
			}
			return sleep(ctx, around(60*time.Millisecond))
		},
	})
	invoices := task.New(task.Config[sqltable.Row]{
		Name: "invoices", Workers: 6, Source: outbox(db, "invoices", db.Serial()),
		Handle: func(ctx context.Context, it task.Item[sqltable.Row]) error {
			if it.Key == "420" {
				return sleep(ctx, 40*time.Second)
			}
			return sleep(ctx, around(300*time.Millisecond))
		},
	})
	thumbnails := pool.New(pool.Config{Name: "thumbnails", Workers: 4, Queue: 64})
	insert := func(table string, n int) {
		_, _ = db.Exec("INSERT INTO " + table + " (sent) VALUES (0)" + strings.Repeat(", (0)", n))
	}
	insert("invoices", 1400)

	var producer sync.WaitGroup
	t.Cleanup(producer.Wait)
	producer.Go(func() {
		for i := 0; sleep(t.Context(), 100*time.Millisecond) == nil; i++ {
			insert("notes", int(19+14*math.Sin(float64(i)/27)))
			if i%8 == 0 {
				_ = thumbnails.Submit(t.Context(), fmt.Sprintf("photo-%d.jpg", i), func(ctx context.Context) error {
					return sleep(ctx, around(2200*time.Millisecond))
				})
			}
		}
	})

	app := lastcall.New(lastcall.Config{Logger: quiet, LameDuck: 3 * time.Second})
	app.Add(lastcall.OnStop("backup", func(ctx context.Context) error { return sleep(ctx, time.Second) }))
	app.Add(push, invoices)
	app.Add(thumbnails)
	return app
}
