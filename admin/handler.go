package admin

import (
	"errors"
	"log/slog"
	"net/http"
	"strconv"

	"github.com/lastcall/lastcall"
)

const maxBodyBytes = 1 << 20

type handler struct {
	app        *lastcall.App
	cfg        Config
	log        *slog.Logger
	guard      guard
	observer   *observer
	mux        *http.ServeMux
	unregister func() // takes the metrics out of the registry
	// over is closed when everything else in the app has stopped. It is nil in a
	// server that is not ours: there, waiting for the stop would hold the stop up.
	over <-chan struct{}
}

// NewHandler returns the endpoints of app for a server you already have. Mount it
// at the base path, without stripping that. It ignores Listen and Listener.
//
// The routes last only as long as that server, which must set its own time limits,
// and a [Client] cannot wait for the stop's report through them. Set a token if the
// server stands behind a proxy on the same machine.
func NewHandler(app *lastcall.App, cfg Config) (http.Handler, error) {
	cfg.Listen, cfg.Listener = "", nil
	h, err := newHandler(app, cfg, slog.Default(), nil)
	if err != nil {
		return nil, err
	}
	return h, nil
}

func validate(app *lastcall.App, cfg Config) error {
	if app == nil {
		return errors.Join(&lastcall.ConfigError{Field: "app", Problem: "is nil; pass the app to manage"}, cfg.Validate())
	}
	return cfg.Validate()
}

func newHandler(app *lastcall.App, cfg Config, log *slog.Logger, over <-chan struct{}) (*handler, error) {
	if err := validate(app, cfg); err != nil {
		return nil, err
	}
	h := &handler{app: app, cfg: cfg, log: log, guard: guard{cfg.Token}, observer: newObserver(app), mux: http.NewServeMux(), over: over}
	metrics, unregister, err := metricsHandler(h.observer, cfg.Registry, log)
	if err != nil {
		return nil, err
	}
	h.unregister = unregister
	for _, route := range []struct {
		group, method, path string
		serve               http.HandlerFunc
	}{
		{exposeHealth, "GET", "/health", h.serveReadiness},
		{exposeHealth, "GET", "/health/readiness", h.serveReadiness},
		{exposeHealth, "GET", "/health/liveness", serveLiveness},
		{exposeHealth, "GET", "/health/tasks", h.serveTasksHealth},
		{exposeShutdown, "POST", "/shutdown", h.guarded(h.serveShutdown)},
		{exposeReload, "POST", "/reload", h.guarded(h.serveReload)},
		{exposePrometheus, "GET", "/prometheus", metrics.ServeHTTP},
		{exposeStatus, "GET", "/{$}", h.servePage},
		{exposeStatus, "GET", "/page/{file...}", h.servePageFile},
		{exposeStatus, "GET", "/status", h.guarded(h.serveStatus)},
		{exposeStatus, "GET", "/tasks/{name}/dead", h.onTask(h.listDead)},
		{exposeStatus, "GET", "/tasks/{name}/rows", h.onTask(h.listRows)},
		{exposeStatus, "GET", "/tasks/{name}/rows/{key...}", h.onTask(h.showRow)},
		{exposeStatus, "GET", "/tasks/{name}/row", h.onTask(h.showRow)},
		{exposeStatus, "GET", "/tasks/{name}/errors", h.onTask(h.listErrors)},
		{exposeTasks, "POST", "/tasks/{name}/wake", h.onTask(wake)},
		{exposeTasks, "POST", "/tasks/{name}/dead/skip", h.onTask(h.skipDead)},
		{exposeStatus, "GET", "/fleet", h.guarded(h.serveFleet)},
		{exposeTasks, "POST", "/tasks/{name}/fleet/pause", h.onTask(h.pauseFleet)},
		{exposeTasks, "POST", "/tasks/{name}/fleet/resume", h.onTask(h.resumeFleet)},
		{exposeTasks, "POST", "/tasks/{name}/pause", h.onTask(h.pause)},
		{exposeTasks, "POST", "/tasks/{name}/resume", h.onTask(h.resume)},
		{exposeTasks, "POST", "/tasks/{name}/dead/retry", h.onTask(h.retryDead)},
	} {
		pattern := cfg.basePath() + route.path
		if !cfg.exposes(route.group) {
			h.mux.Handle(pattern, refuse(switchedOff(cfg, route.group)))
			continue
		}
		h.mux.Handle(route.method+" "+pattern, route.serve)
		h.mux.HandleFunc(pattern, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Allow", route.method)
			writeError(w, errorf(http.StatusMethodNotAllowed, "this route takes only %s", route.method))
		})
	}
	if base := cfg.basePath(); base != "" && cfg.exposes(exposeStatus) {
		h.mux.HandleFunc("GET /{$}", h.leadFromRoot)
		h.mux.HandleFunc("GET "+base, h.leadFromBase)
	}
	h.mux.HandleFunc("/{unknown...}", refuse(errNoRoute))
	return h, nil
}

func (h *handler) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	if r.ContentLength > maxBodyBytes {
		writeError(w, errTooLarge)
		return
	}
	h.mux.ServeHTTP(w, r)
}

var errTooLarge = errorf(http.StatusRequestEntityTooLarge, "the request is larger than %d MiB; send it in parts", maxBodyBytes>>20)

func switchedOff(cfg Config, group string) *Error {
	if group == exposeShutdown && !cfg.Shutdown {
		return errorf(http.StatusNotFound, "shutdown over HTTP is switched off; send the process a signal, and for next time set shutdown to true in the admin config")
	}
	if group == exposeReload && !cfg.Reload {
		return errorf(http.StatusNotFound, "reload over HTTP is switched off; send the process SIGHUP, or set reload to true in the admin config and restart")
	}
	return errorf(http.StatusNotFound, "this route is switched off; add %q to expose in the admin config, and restart", group)
}

func refuse(e *Error) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) { writeError(w, e) }
}

// guarded runs serve for those whom the guard admits, and sends the refusal that either returns.
func (h *handler) guarded(serve func(http.ResponseWriter, *http.Request) *Error) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		refusal := h.admit(w, r)
		if refusal == nil {
			refusal = serve(w, r)
		}
		if refusal != nil {
			writeError(w, refusal)
		}
	}
}

func (h *handler) admit(w http.ResponseWriter, r *http.Request) *Error {
	refusal := h.guard.check(r)
	if refusal != nil && refusal.Status == http.StatusUnauthorized {
		w.Header().Set("WWW-Authenticate", `Bearer realm="lastcall"`)
	}
	return refusal
}

// flag reads a true-or-false query parameter.
func flag(r *http.Request, name string) (bool, *Error) {
	if !r.URL.Query().Has(name) {
		return false, nil
	}
	on, err := strconv.ParseBool(r.URL.Query().Get(name))
	if err != nil {
		return false, errorf(http.StatusBadRequest, "write %s=true or %[1]s=false", name)
	}
	return on, nil
}
