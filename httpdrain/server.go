package httpdrain

import (
	"cmp"
	"context"
	"crypto/tls"
	"fmt"
	"maps"
	"net"
	"net/http"
	"reflect"
	"sync/atomic"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/listen"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/trait"
)

// Config holds a Server's options. Only Server is required.
type Config struct {
	// Name identifies the service. The default is "http".
	Name string

	// Server gives the address, handler, hooks, timeouts and protocols. Run serves
	// a copy of its exported fields and calls its RegisterOnShutdown hooks when
	// the drain begins. Its other methods have no effect on the service.
	Server *http.Server

	// Listener, if set, is served instead of Server.Addr, and closed by Run. It may
	// be a Unix socket. Prefer a plain one to one that adds TLS, which hides
	// the first byte of a request and the close of a hijacked connection.
	Listener net.Listener

	// Inherited says that Listener's socket outlives this process, as in a
	// handover to a successor. The drain then leaves its queue alone. Without it
	// the socket is made to refuse connections for good.
	//
	// A socket from systemd needs neither field: it is found by Name or by the
	// port of Server.Addr.
	Inherited bool

	// CertFile and KeyFile name a PEM certificate and its key. The server speaks
	// TLS if they are set, or if Server.TLSConfig supplies a certificate.
	CertFile, KeyFile string

	// Quiet is how long a connection must have been idle before the drain closes
	// it. The default is 1 s.
	Quiet time.Duration
}

// Server is a [lastcall.Service] that serves HTTP.
type Server struct {
	traits
	cfg  Config
	addr atomic.Pointer[net.Addr]
}

type traits = trait.Set

// New returns a server. It starts nothing; faults in cfg come back from Run.
func New(cfg Config) *Server {
	cfg.Name = cmp.Or(cfg.Name, "http")
	cfg.Quiet = cmp.Or(cfg.Quiet, time.Second)
	return &Server{traits: trait.New(trait.Values{Validate: cfg.validate}), cfg: cfg}
}

// Name returns Config.Name.
func (s *Server) Name() string { return s.cfg.Name }

// Addr returns the address being served, or nil before the server is ready. It
// tells which port ":0" became.
func (s *Server) Addr() net.Addr {
	if addr := s.addr.Load(); addr != nil {
		return *addr
	}
	return nil
}

// Run serves until ctx ends, then drains. Outside an app nothing bounds the drain.
func (s *Server) Run(ctx context.Context) error {
	if s.cfg.Listener != nil {
		defer s.cfg.Listener.Close()
	}
	if err := s.cfg.validate(); err != nil {
		return err
	}
	srv, secure, err := s.cfg.server()
	if err != nil {
		return err
	}
	addr := cmp.Or(srv.Addr, ":http")
	if secure {
		addr = cmp.Or(srv.Addr, ":https")
	}
	ln, err := listen.Open(ctx, s.cfg.Name, addr, s.cfg.Listener, s.cfg.Inherited)
	if err != nil {
		return err
	}
	defer ln.Close()

	sc := scope.From(ctx)
	r := &run{
		cfg: s.cfg, srv: srv, listener: ln, scope: sc,
		tracker:  &tracker{Listener: ln, tls: secure, ledger: sc.Ledger, conns: map[net.Conn]*conn{}},
		stopping: make(chan struct{}),
	}
	return r.serve(ctx, func() {
		bound := ln.Addr()
		s.addr.Store(&bound)
		sc.Logger.Info("listening", "addr", bound.String(), "address", bound.String(), "tls", secure)
		sc.Ready()
	})
}

func (cfg Config) validate() error {
	var faults fault.List
	if cfg.Server == nil {
		faults.Add("Server", "is nil; give an *http.Server with the address and the handler")
	} else if cfg.Listener == nil && cfg.Server.Addr != "" {
		faults.Check("Server.Addr", listen.CheckAddr(cfg.Server.Addr))
	}
	if cfg.Inherited && cfg.Listener == nil {
		faults.Add("Inherited", "is set without a Listener; pass the inherited one")
	}
	if (cfg.CertFile == "") != (cfg.KeyFile == "") {
		faults.Add("CertFile", "and KeyFile go together; set both or neither")
	}
	if cfg.Quiet < 0 {
		faults.Add("Quiet", "is %v; use a positive duration, or 0 for 1s", cfg.Quiet)
	}
	return faults.Err()
}

// server returns a copy of cfg.Server, and whether to serve it with TLS.
//
// Only Shutdown runs a server's RegisterOnShutdown hooks. They must run when the
// drain begins, yet Shutdown is safe only at its end, so it takes two servers.
func (cfg Config) server() (srv *http.Server, secure bool, err error) {
	srv = new(http.Server)
	from, to := reflect.ValueOf(cfg.Server).Elem(), reflect.ValueOf(srv).Elem()
	for field := range from.Type().Fields() {
		if field.IsExported() {
			to.FieldByIndex(field.Index).Set(from.FieldByIndex(field.Index))
		}
	}
	srv.TLSNextProto, srv.TLSConfig = maps.Clone(srv.TLSNextProto), srv.TLSConfig.Clone()

	if cfg.CertFile != "" {
		cert, err := tls.LoadX509KeyPair(cfg.CertFile, cfg.KeyFile)
		if err != nil {
			return nil, false, &lastcall.ConfigError{
				Field:   "CertFile",
				Problem: fmt.Sprintf("%q and %q are not a PEM certificate and its key: %v", cfg.CertFile, cfg.KeyFile, err),
			}
		}
		srv.TLSConfig = cmp.Or(srv.TLSConfig, new(tls.Config))
		srv.TLSConfig.Certificates = []tls.Certificate{cert}
	}
	c := srv.TLSConfig
	return srv, c != nil && (len(c.Certificates) > 0 || c.GetCertificate != nil || c.GetConfigForClient != nil), nil
}
