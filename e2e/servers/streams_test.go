package servers

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/coder/websocket"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/httpdrain"
	"github.com/lastcall/lastcall/internal/testenv"
)

// serveStreams serves a WebSocket and an event stream on its first argument and
// a gRPC stream on its second. Each is slow to say goodbye.
func serveStreams() {
	linger := func(stopping <-chan struct{}, name string) {
		<-stopping
		time.Sleep(300 * time.Millisecond)
		fmt.Println(name, "says goodbye")
	}
	mux := http.NewServeMux()
	mux.HandleFunc("/socket", func(w http.ResponseWriter, r *http.Request) {
		if c, err := websocket.Accept(w, r, nil); err == nil {
			go func() {
				linger(lastcall.Stopping(r.Context()), "socket")
				c.Close(websocket.StatusGoingAway, "bye")
			}()
		}
	})
	mux.HandleFunc("/events", func(w http.ResponseWriter, r *http.Request) {
		http.NewResponseController(w).Flush()
		linger(lastcall.Stopping(r.Context()), "events")
		io.WriteString(w, "data: bye\n\n")
	})
	health := new(healthService)
	rpc := newRPC(os.Args[2], health)
	health.watch = func(stream healthpb.Health_WatchServer) error {
		linger(rpc.Stopping(), "grpc")
		return stream.Send(&healthpb.HealthCheckResponse{Status: healthpb.HealthCheckResponse_NOT_SERVING})
	}

	app := lastcall.New(lastcall.Config{})
	app.Add(lastcall.OnStop("db", func(context.Context) error {
		fmt.Println("db closes")
		return nil
	}))
	app.Add(rpc, httpdrain.New(httpdrain.Config{Server: &http.Server{Addr: os.Args[1], Handler: mux}}))
	go func() {
		<-app.Started()
		fmt.Println("all is ready")
	}()
	host.Main(app)
}

func TestStreamsSayGoodbyeBeforeLaterPhasesClose(t *testing.T) {
	needSignals(t)
	t.Parallel()
	web, rpc := testenv.FreeAddr(t), testenv.FreeAddr(t)
	p := process.Start(t, process.Self(t, "streams", web, rpc))
	p.WaitOutput("all is ready")
	ctx, cancel := context.WithTimeout(t.Context(), testenv.Patience)
	defer cancel()

	socket, _, err := websocket.Dial(ctx, "ws://"+web+"/socket", nil)
	if err != nil {
		t.Fatal(err)
	}
	defer socket.CloseNow()
	events, err := http.Get("http://" + web + "/events")
	if err != nil {
		t.Fatal(err)
	}
	defer events.Body.Close()
	watch := openWatch(t, rpc)

	p.Signal(syscall.SIGTERM)
	if _, _, err := socket.Read(ctx); websocket.CloseStatus(err) != websocket.StatusGoingAway {
		t.Errorf("the WebSocket ended with %v", err)
	}
	if body, err := io.ReadAll(events.Body); string(body) != "data: bye\n\n" || err != nil {
		t.Errorf("the event stream ended with %q, %v", body, err)
	}
	if last, err := watch.Recv(); last.GetStatus() != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("the gRPC stream ended with %v, %v", last, err)
	}
	p.WantExit(0)
	if before, _, closed := strings.Cut(p.Output(), "db closes"); !closed || strings.Count(before, "says goodbye") != 3 {
		t.Error("want three goodbyes before the database closes")
	}
}

func TestSIGTERMWaitsForHalfARequestButNotForSilence(t *testing.T) {
	needSignals(t)
	t.Parallel()
	addr := testenv.FreeAddr(t)
	p := process.Start(t, process.Self(t, "lastcall", addr, "http"))
	p.WaitOutput("listening")
	var half net.Conn
	for range 11 {
		var err error
		if half, err = net.Dial("tcp", addr); err != nil {
			t.Fatal(err)
		}
		defer half.Close()
	}
	io.WriteString(half, "GET / HTTP/1.1\r\nHo")

	p.Signal(syscall.SIGTERM)
	testenv.Eventually(t, "the listener to close", func() bool {
		c, err := net.Dial("tcp", addr)
		if err == nil {
			c.Close()
		}
		return err != nil
	})
	time.Sleep(1500 * time.Millisecond) // past the quiet period
	io.WriteString(half, "st: test\r\n\r\n")
	resp, err := http.ReadResponse(bufio.NewReader(half), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer resp.Body.Close()
	if body, err := io.ReadAll(resp.Body); string(body) != "done\n" || !resp.Close {
		t.Errorf("got %q, %v, close %v", body, err, resp.Close)
	}
	p.WantExit(0)
}
