package scope

import (
	"sync/atomic"

	"github.com/lastcall/lastcall/internal/logqueue"
)

// ShutdownRequest begins the reason of a stop that was asked for through the admin routes.
// The service manager does not know of such a request, so package host must keep it from restarting the process.
const ShutdownRequest = "shutdown request from "

// AppLog lets package host write to an app's log without an exported method.
// The app embeds it under an unexported alias.
type AppLog struct{ queue *logqueue.Queue }

// NewAppLog returns an AppLog to embed.
func NewAppLog(queue *logqueue.Queue) AppLog { return AppLog{queue} }

func (l AppLog) logQueue() *logqueue.Queue { return l.queue }

// LogOf returns the log of an app.
func LogOf(app interface{ logQueue() *logqueue.Queue }) *logqueue.Queue { return app.logQueue() }

// ReloadFlag lets package host learn whether an app reloads, without an exported method.
// The app embeds it under an unexported alias.
type ReloadFlag struct{ set atomic.Bool }

func (f *ReloadFlag) reloadable() *atomic.Bool { return &f.set }

type flagged interface{ reloadable() *atomic.Bool }

// SetReloadable is called by the app.
func SetReloadable(app flagged, on bool) { app.reloadable().Store(on) }

// Reloadable reports whether the app was given something to do at a reload.
func Reloadable(app flagged) bool { return app.reloadable().Load() }
