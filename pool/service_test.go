package pool_test

import (
	"context"
	"errors"
	"log/slog"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/faketime"
	"github.com/lastcall/lastcall/pool"
)

// quietApp has one phase for each service.
func quietApp(budget time.Duration, phases ...lastcall.Service) *lastcall.App {
	app := lastcall.New(lastcall.Config{Budget: budget, Logger: slog.New(slog.DiscardHandler)})
	for _, s := range phases {
		app.Add(s)
	}
	return app
}

// start runs the app until the returned function is called.
func start(t *testing.T, app *lastcall.App) (stop func() error) {
	stopped := make(chan error, 1)
	go func() { stopped <- app.Run(t.Context()) }()
	<-app.Started()
	return func() error { app.Stop("test"); return <-stopped }
}

func TestThePoolAcceptsJobsUntilItsOwnPhaseStops(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 1})
		job := func(ctx context.Context) error {
			<-lastcall.Stopping(ctx)
			time.Sleep(time.Second)
			return ctx.Err()
		}
		app := quietApp(0,
			lastcall.OnStop("after", func(ctx context.Context) error {
				wantErr(t, p.Submit(ctx, "too late", job), pool.ErrClosed)
				return nil
			}),
			p,
			lastcall.OnStop("before", func(ctx context.Context) error { return p.Submit(ctx, "during the stop", job) }),
		)
		stop := start(t, app)
		submit(t, p, "first", job)
		submit(t, p, "second", job)
		wantErr(t, stop(), nil)
		if r, s := app.Report().Phases[1].Services[0], p.Stats(); r.Finished != 3 || s.Done != 3 {
			t.Errorf("report %+v, stats %+v", r, s)
		}
	})
}

func stuckForAnHour(context.Context) error {
	time.Sleep(time.Hour)
	return nil
}

func TestAnOverrunNamesEveryJobAndLetsAHookSaveTheQueue(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 2})
		var saved []string
		app := quietApp(10*time.Second, lastcall.OnStop("save", func(context.Context) error {
			saved = names(p.Abort())
			return nil
		}), p)
		stop := start(t, app)
		submit(t, p, "brief", sleeping(time.Second))
		submit(t, p, "obeys", untilCancelled)
		submit(t, p, "stuck", stuckForAnHour)
		submit(t, p, "queued", nothing)
		time.Sleep(time.Minute)
		wantErr(t, stop(), lastcall.ErrCutOff)

		r := app.Report().Phases[0].Services[0]
		items := map[string]lastcall.Item{}
		for _, item := range r.Items {
			items[item.ID] = item
		}
		if r.Lost != 3 || r.Total.Finished != 1 || len(r.Items) != 3 ||
			items["obeys"].State != lastcall.StateLost || items["queued"].State != lastcall.StateLost {
			t.Errorf("report: %+v", r)
		}
		stuck := items["stuck"]
		if stuck.State != lastcall.StateAbandoned || time.Duration(stuck.Age).Round(time.Second) != 67*time.Second ||
			!strings.Contains(stuck.Stack, "stuckForAnHour") || strings.Contains(stuck.Stack, "untilCancelled") {
			t.Errorf("the stuck job: %+v", stuck)
		}
		if !slices.Equal(saved, []string{"queued"}) {
			t.Errorf("the hook saved %v", saved)
		}
		time.Sleep(time.Hour)
	})
}

func TestJobsAcceptedBeforeAFailedStartStillRun(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p, boom := pool.New(pool.Config{}), errors.New("boom")
		app := quietApp(0, lastcall.OnStart("warm up", func(ctx context.Context) error {
			return errors.Join(p.Submit(ctx, "job", sleeping(time.Second)), boom)
		}), p)
		wantErr(t, app.Run(t.Context()), boom)
		if s := p.Stats(); s.State != pool.Terminated || s.Done != 1 {
			t.Errorf("stats: %+v", s)
		}
	})
}

func TestShutdownEndsAnAppWhoseJobIsThePool(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{})
		submit(t, p, "job", sleeping(time.Hour))
		p.Shutdown()
		wantErr(t, quietApp(0, lastcall.Job(p)).Run(t.Context()), nil)
		if s := p.Stats(); s.Done != 1 {
			t.Errorf("stats: %+v", s)
		}
	})
}

func TestRunWithoutAnAppDrainsWhenItsContextEnds(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 1})
		submit(t, p, "a", sleeping(time.Hour))
		submit(t, p, "b", sleeping(time.Hour))
		ctx, cancel := context.WithTimeout(t.Context(), time.Second)
		defer cancel()
		wantErr(t, p.Run(ctx), nil)
		if s := p.Stats(); s.Done != 2 {
			t.Errorf("stats: %+v", s)
		}
	})
}

func TestFailuresAreLoggedByDefault(t *testing.T) {
	var log strings.Builder
	p := pool.New(pool.Config{Name: "mail"})
	app := lastcall.New(lastcall.Config{Logger: slog.New(slog.NewTextHandler(&log, nil))})
	app.Add(p)
	stop := start(t, app)
	submit(t, p, "welcome", func(context.Context) error { return errors.New("boom") })
	wantErr(t, stop(), nil)
	if want := `msg="job failed" service=mail job=welcome error=boom`; !strings.Contains(log.String(), want) {
		t.Errorf("want %s in:\n%s", want, &log)
	}
}

func TestJobsThatStartBeforeTheAppSeeItsStop(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 2})
		untilStopping := func(ctx context.Context) error {
			<-lastcall.Stopping(ctx)
			return ctx.Err()
		}
		submit(t, p, "early", untilStopping)
		_, err := pool.Call(t.Context(), p, "early future", func(ctx context.Context) (int, error) { return 0, untilStopping(ctx) })
		wantErr(t, err, nil)
		time.Sleep(time.Second)

		stop := start(t, quietApp(0, p))
		time.Sleep(time.Second)
		if s := p.Stats(); s.InFlight != 2 {
			t.Errorf("before the stop: %+v", s)
		}
		wantErr(t, stop(), nil)
		if s := p.Stats(); s.Done != 2 {
			t.Errorf("after the stop: %+v", s)
		}
	})
}

func TestOutsideAnAppStoppingFollowsTheJobsContext(t *testing.T) {
	faketime.Test(t, func(t *testing.T) {
		p := pool.New(pool.Config{Workers: 2})
		submit(t, p, "aborted", func(ctx context.Context) error { <-lastcall.Stopping(ctx); return nil })
		future, err := pool.Call(t.Context(), p, "cancelled", func(ctx context.Context) (int, error) {
			<-lastcall.Stopping(ctx)
			return 0, ctx.Err()
		})
		wantErr(t, err, nil)
		time.Sleep(time.Second)

		future.Cancel()
		_, err = future.Wait(t.Context())
		wantErr(t, err, context.Canceled)
		p.Abort()
		wantErr(t, p.Wait(t.Context()), nil)
	})
}
