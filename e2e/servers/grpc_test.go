package servers

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/grpcdrain"
	"github.com/lastcall/lastcall/internal/testenv"
)

// healthService borrows gRPC's health protocol for one unary call and one stream.
type healthService struct {
	healthpb.UnimplementedHealthServer
	checks atomic.Int64
	watch  func(healthpb.Health_WatchServer) error
}

func (h *healthService) Check(context.Context, *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	h.checks.Add(1)
	time.Sleep(5 * time.Millisecond)
	return &healthpb.HealthCheckResponse{}, nil
}

func (h *healthService) Watch(_ *healthpb.HealthCheckRequest, stream healthpb.Health_WatchServer) error {
	if err := stream.Send(&healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_SERVING}); err != nil {
		return err
	}
	return h.watch(stream)
}

func newRPC(addr string, health healthpb.HealthServer) *grpcdrain.Server {
	var rpc *grpcdrain.Server
	server := grpc.NewServer(
		grpc.ChainUnaryInterceptor(func(ctx context.Context, req any, info *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
			defer rpc.Track(info.FullMethod)()
			return next(ctx, req)
		}),
		grpc.ChainStreamInterceptor(func(srv any, stream grpc.ServerStream, info *grpc.StreamServerInfo, next grpc.StreamHandler) error {
			defer rpc.Track(info.FullMethod)()
			return next(srv, stream)
		}),
	)
	healthpb.RegisterHealthServer(server, health)
	rpc = grpcdrain.New(grpcdrain.Config{Name: "rpc", Server: server, Addr: addr})
	return rpc
}

func healthClient(t *testing.T, addr string) healthpb.HealthClient {
	t.Helper()
	conn, err := grpc.NewClient("passthrough:///"+addr, grpc.WithTransportCredentials(insecure.NewCredentials()))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	return healthpb.NewHealthClient(conn)
}

// openWatch returns a stream whose handler is running.
func openWatch(t *testing.T, addr string) healthpb.Health_WatchClient {
	t.Helper()
	watch, err := healthClient(t, addr).Watch(t.Context(), &healthpb.HealthCheckRequest{})
	if err == nil {
		_, err = watch.Recv()
	}
	if err != nil {
		t.Fatal(err)
	}
	return watch
}

// runRPC starts an app of a cleanup hook and rpc. wait returns its error, and
// fails the test unless the hook ran.
func runRPC(t *testing.T, budget time.Duration, rpc *grpcdrain.Server) (app *lastcall.App, wait func() error) {
	t.Helper()
	app = lastcall.New(lastcall.Config{Budget: budget, Logger: slog.New(slog.DiscardHandler)})
	cleaned := false
	app.Add(lastcall.OnStop("cleanup", func(context.Context) error {
		cleaned = true
		return nil
	}))
	app.Add(rpc)
	done := make(chan error, 1)
	go func() { done <- app.Run(t.Context()) }()
	select {
	case <-app.Started():
	case err := <-done:
		t.Fatal(err)
	}
	return app, func() error {
		err := <-done
		if !cleaned {
			t.Error("the later phase did not run")
		}
		return err
	}
}

func TestGRPCAnswersEveryCallItRuns(t *testing.T) {
	t.Parallel()
	health := new(healthService)
	rpc := newRPC("127.0.0.1:0", health)
	app, wait := runRPC(t, testenv.Patience, rpc)
	var answered atomic.Int64
	var clients sync.WaitGroup
	for range 4 {
		client := healthClient(t, rpc.Addr().String())
		for range 4 {
			clients.Go(func() {
				for {
					if _, err := client.Check(t.Context(), &healthpb.HealthCheckRequest{}); err != nil {
						return
					}
					answered.Add(1)
				}
			})
		}
	}
	testenv.Eventually(t, "load", func() bool { return answered.Load() > 100 })
	app.Stop("test")
	if err := wait(); err != nil {
		t.Fatal(err)
	}
	clients.Wait()
	if counted := app.Report().Phases[0].Services[0].Total.Finished; answered.Load() != health.checks.Load() || counted != answered.Load() {
		t.Errorf("%d calls ran, %d were answered, %d were counted", health.checks.Load(), answered.Load(), counted)
	}
}

// Left to itself, GracefulStop waits two minutes for such a connection.
func TestGRPCStalledHandshakeDoesNotHoldTheStop(t *testing.T) {
	t.Parallel()
	rpc := newRPC("127.0.0.1:0", new(healthService))
	app, wait := runRPC(t, 30*time.Second, rpc)
	for _, sent := range []string{"", "PRI * HTTP"} {
		c, err := net.Dial("tcp", rpc.Addr().String())
		if err != nil {
			t.Fatal(err)
		}
		defer c.Close()
		c.Write([]byte(sent))
	}
	app.Stop("test")
	if err := wait(); err != nil || time.Duration(app.Report().Took) > 15*time.Second {
		t.Errorf("got %v after %v", err, app.Report().Took)
	}
}

func TestGRPCStreamPastTheDeadlineIsCutOffAndNamed(t *testing.T) {
	t.Parallel()
	release := make(chan struct{})
	t.Cleanup(func() { close(release) })
	for name, c := range map[string]struct {
		until func(context.Context) <-chan struct{}
		state lastcall.State
	}{
		"heeds its context": {context.Context.Done, lastcall.StateLost},
		"ignores it":        {func(context.Context) <-chan struct{} { return release }, lastcall.StateAbandoned},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			rpc := newRPC("127.0.0.1:0", &healthService{watch: func(stream healthpb.Health_WatchServer) error {
				<-c.until(stream.Context())
				return nil
			}})
			app, wait := runRPC(t, 4*time.Second, rpc)
			watch := openWatch(t, rpc.Addr().String())
			app.Stop("test")
			if err := wait(); !errors.Is(err, lastcall.ErrCutOff) {
				t.Errorf("got %v, want ErrCutOff", err)
			}
			items := app.Report().Phases[0].Services[0].Items
			if len(items) != 1 || items[0].ID != "/grpc.health.v1.Health/Watch" || items[0].State != c.state || !strings.Contains(items[0].Stack, "Watch") {
				t.Errorf("got items %+v, want the stream as %s, with its stack", items, c.state)
			}
			if _, err := watch.Recv(); err == nil {
				t.Error("the stream is still open")
			}
		})
	}
}

// hungStop is a real server whose Stop never takes effect.
type hungStop struct {
	*grpc.Server
	release <-chan struct{}
}

func (h hungStop) Stop() { <-h.release }

func TestGRPCHardStopThatHangsIsLeftBehind(t *testing.T) {
	t.Parallel()
	server := grpc.NewServer()
	healthpb.RegisterHealthServer(server, &healthService{watch: func(healthpb.Health_WatchServer) error {
		<-t.Context().Done()
		return nil
	}})
	rpc := grpcdrain.New(grpcdrain.Config{Server: hungStop{server, t.Context().Done()}, Addr: "127.0.0.1:0"})
	app, wait := runRPC(t, 4*time.Second, rpc)
	watch := openWatch(t, rpc.Addr().String())
	app.Stop("test")
	if err := wait(); !errors.Is(err, lastcall.ErrCutOff) || !strings.Contains(err.Error(), "left behind") {
		t.Errorf("got %v, want the server left behind", err)
	}
	if _, err := watch.Recv(); err == nil {
		t.Error("the stream is still open")
	}
}

func TestGRPCAbortWithoutCallsLosesNothing(t *testing.T) {
	t.Parallel()
	rpc := newRPC("127.0.0.1:0", new(healthService))
	app, wait := runRPC(t, testenv.Patience, rpc)
	app.Abort("test")
	if err := wait(); err != nil {
		t.Error(err)
	}
}
