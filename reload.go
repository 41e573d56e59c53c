package lastcall

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"slices"
	"strings"
	"time"

	"github.com/lastcall/lastcall/internal/scope"
)

// ReloadReport says what a reload changed through [Phase.Replace]. Services are given by name.
type ReloadReport struct {
	Added []string `json:"added"`
	// Restarted names the services that gave way to a new one of the same name.
	Restarted []string `json:"restarted"`
	Removed   []string `json:"removed"`
	// Drained says how the services that were restarted or removed have ended.
	Drained []ServiceReport `json:"drained"`
}

// OnReload sets what [App.Reload] does. Call it before Run. Package host then reloads at SIGHUP,
// and package admin can at POST /reload.
//
// fn should read and check all of the new configuration before it changes anything, and mark a fault in it
// with [ErrConfig]. Its context ends when the stop is asked for, or after [Config.StartTimeout].
func (a *App) OnReload(fn func(context.Context) error) {
	a.mu.Lock()
	defer a.mu.Unlock()
	a.onReload = fn
	scope.SetReloadable(a, fn != nil)
}

// Reload calls the function given to [App.OnReload], and logs the outcome. With none, its error matches [errors.ErrUnsupported].
//
// It waits for the app to have started, and for any other reload. Once the function has been
// called, the end of ctx ends only the wait. The stop does not wait for the function, and nor then does Reload.
func (a *App) Reload(ctx context.Context) (ReloadReport, error) {
	a.mu.Lock()
	fn := a.onReload
	a.mu.Unlock()
	if fn == nil {
		return ReloadReport{}, fmt.Errorf("this program has nothing to reload: %w", errors.ErrUnsupported)
	}
	type outcome struct {
		report ReloadReport
		err    error
	}
	// The steps are the cases that come alive one after the other.
	started, done := a.started, make(chan outcome, 1)
	var turn chan struct{}
	for {
		select {
		case <-started:
			started, turn = nil, a.reloadTurn
		case turn <- struct{}{}:
			turn = nil
			go a.reload(context.WithoutCancel(ctx), fn, func(report ReloadReport, err error) {
				<-a.reloadTurn
				done <- outcome{report, err}
			})
		case o := <-done:
			return o.report, o.err
		case <-a.stopping:
			return ReloadReport{}, errStopping
		case <-ctx.Done():
			return ReloadReport{}, ctx.Err()
		}
	}
}

// reload calls fn, on a goroutine that the stop may leave behind.
func (a *App) reload(ctx context.Context, fn func(context.Context) error, finish func(ReloadReport, error)) {
	ctx, cancel := context.WithTimeout(context.WithValue(ctx, scope.LoggerKey{}, a.cfg.Logger), a.cfg.StartTimeout)
	defer cancel()
	began, report := time.Now(), &ReloadReport{Added: []string{}, Restarted: []string{}, Removed: []string{}, Drained: []ServiceReport{}}
	a.mu.Lock()
	if scope.Closed(a.stopping) {
		a.mu.Unlock()
		finish(ReloadReport{}, errStopping)
		return
	}
	a.reloading, a.endReload = report, cancel
	a.log.Post(slog.LevelInfo, "reloading")
	a.mu.Unlock()

	err := scope.ErrGoexit
	defer func() {
		a.concludeReload(time.Since(began), err)
		finish(*report, err)
	}()
	err = scope.Catch(func() error {
		if err := fn(ctx); err != nil {
			_ = err.Error() // an error whose own method panics must do so here, and not under the lock
			return err
		}
		return nil
	})
}

func (a *App) concludeReload(took time.Duration, err error) {
	text := errorText(err)
	a.mu.Lock()
	defer a.mu.Unlock()
	report := a.reloading
	a.reloading, a.endReload = nil, nil
	switch {
	case err == nil:
		a.reloadError = ""
		a.log.Post(slog.LevelInfo, "reloaded", "took", Duration(took).String(),
			"added", strings.Join(report.Added, ","), "restarted", strings.Join(report.Restarted, ","), "removed", strings.Join(report.Removed, ","))
	case !scope.Closed(a.stopping):
		a.reloadError = text
		for line := range strings.Lines(text) {
			a.log.Post(slog.LevelError, "cannot reload", scope.WithPanicStack(err, "fault", strings.TrimSpace(line))...)
		}
	}
}

// noteChanges adds a replacement to the report of the reload that is under way, if one is.
func (a *App) noteChanges(before, after []*unit) {
	a.mu.Lock()
	defer a.mu.Unlock()
	report := a.reloading
	if report == nil {
		return
	}
	named := func(units []*unit, name string) bool {
		return slices.ContainsFunc(units, func(u *unit) bool { return u.name == name })
	}
	for _, u := range after {
		if !named(before, u.name) {
			report.Added = append(report.Added, u.name)
		} else if !slices.Contains(before, u) {
			report.Restarted = append(report.Restarted, u.name)
		}
	}
	for _, u := range before {
		if !named(after, u.name) {
			report.Removed = append(report.Removed, u.name)
		}
	}
}
