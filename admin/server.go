package admin

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/listen"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

const (
	maxHeaderBytes = 32 << 10
	headerTimeout  = 5 * time.Second
	requestTimeout = 30 * time.Second
	idleTimeout    = 2 * time.Minute
	// lastAnswers is how long clients get to take their answers once the app has stopped.
	lastAnswers = 500 * time.Millisecond
)

type traits = trait.Set

type server struct {
	traits
	app *lastcall.App
	cfg Config

	mu     sync.Mutex
	silent map[net.Conn]struct{} // connections that have yet to send a whole request
}

// New returns a service, named "admin", that serves the endpoints of app on a
// port of its own. Wherever it is added it starts first and stops last, so probes
// are answered from the beginning of start-up to the end of the stop.
func New(app *lastcall.App, cfg Config) lastcall.Service {
	return &server{
		traits: trait.New(trait.Values{Outermost: true, Validate: func() error { return validate(app, cfg) }}),
		app:    app,
		cfg:    cfg,
		silent: map[net.Conn]struct{}{},
	}
}

func (s *server) Name() string { return "admin" }

func (s *server) Run(ctx context.Context) error {
	log, over := lastcall.Logger(ctx), make(chan struct{})
	h, err := newHandler(s.app, s.cfg, log, over)
	if err != nil {
		return err
	}
	defer h.unregister()
	listener := s.cfg.Listener
	if listener == nil {
		listener, err = listen.Open(context.WithoutCancel(ctx), s.Name(), s.cfg.address(), nil, false)
		if errors.Is(err, lastcall.ErrConfig) {
			return err
		} else if err != nil {
			return fmt.Errorf("%w; if another instance is running, give this one its own admin address", err)
		}
	}
	srv := &http.Server{
		Addr:              listener.Addr().String(), // the guard reads it
		Handler:           h,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: headerTimeout,
		ReadTimeout:       requestTimeout,
		WriteTimeout:      requestTimeout,
		IdleTimeout:       idleTimeout,
		ConnState:         s.track,
		ErrorLog:          slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	}
	defer srv.Close()
	served := make(chan error, 1)
	go func() { served <- srv.Serve(listener) }()
	s.announce(log, srv.Addr)
	lastcall.Ready(ctx)

	select {
	case err := <-served:
		return err
	case <-ctx.Done():
	}
	// The port is free before the report goes out, so whoever waited for the
	// report can start the next instance at once.
	srv.RegisterOnShutdown(func() {
		<-served //nolint:errcheck // it is ErrServerClosed
		s.dropSilent()
		close(over)
	})
	last, cancel := context.WithDeadline(context.WithoutCancel(ctx), closingTime(ctx))
	defer cancel()
	_ = srv.Shutdown(last) // a client too slow to take its answer has cost no work
	<-over
	return nil
}

// closingTime falls before the app would cancel the server and call the stop late.
func closingTime(ctx context.Context) time.Time {
	wait := lastAnswers
	if schedule, ok := scope.From(ctx).Schedule(); ok {
		wait = min(wait, time.Until(schedule.CancelAt)*3/4)
	}
	return time.Now().Add(wait)
}

func (s *server) announce(log *slog.Logger, address string) {
	log.Info("listening", "address", address, "url", localURL(address, s.cfg.basePath())+"/")
	guarded := s.cfg.exposes(exposeStatus) || s.cfg.exposes(exposeTasks) || s.cfg.exposes(exposeShutdown) || s.cfg.exposes(exposeReload)
	if guarded && s.cfg.Token == "" && !isLoopback(address) {
		log.Warn("only health and metrics will answer: the other routes need a token or a loopback address")
	}
}

func (s *server) track(conn net.Conn, state http.ConnState) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if state == http.StateNew {
		s.silent[conn] = struct{}{}
	} else {
		delete(s.silent, conn)
	}
}

// dropSilent closes the spare connections that browsers open, which Shutdown would wait for.
func (s *server) dropSilent() {
	s.mu.Lock()
	defer s.mu.Unlock()
	for conn := range s.silent {
		_ = conn.Close()
	}
}
