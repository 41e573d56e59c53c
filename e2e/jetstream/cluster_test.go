//go:build unix

package jetstream

import (
	"context"
	"fmt"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	natsjs "github.com/nats-io/nats.go/jetstream"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

const password = "hunter2"

// A cluster is nats-server processes on loopback, with one stream, EVENTS, on all of them.
type cluster struct {
	t     *testing.T
	url   string
	js    natsjs.JetStream
	args  map[string][]string
	nodes map[string]*process.Process
}

func newCluster(t *testing.T, size int) *cluster {
	c := &cluster{t: t, args: map[string][]string{}, nodes: map[string]*process.Process{}}
	var urls, routes []string
	for range size {
		routes = append(routes, "nats://"+testenv.FreeAddr(t))
	}
	for i, route := range routes {
		name, port := fmt.Sprint("n", i), fmt.Sprint(testenv.FreePort(t))
		urls = append(urls, "nats://app:"+password+"@127.0.0.1:"+port)
		c.args[name] = []string{"-js", "-n", name, "-a", "127.0.0.1", "-p", port, "-sd", t.TempDir(), "--user", "app", "--pass", password}
		if size > 1 {
			c.args[name] = append(c.args[name], "--cluster_name", "test", "--cluster", route, "--routes", strings.Join(routes, ","))
		}
		c.start(name)
	}
	c.url = strings.Join(urls, ",")

	conn, err := nats.Connect(c.url, nats.MaxReconnects(-1), nats.ReconnectWait(100*time.Millisecond))
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(conn.Close)
	c.js, _ = natsjs.New(conn)
	c.retry("the stream", func(ctx context.Context) error {
		_, err := c.js.CreateStream(ctx, natsjs.StreamConfig{Name: "EVENTS", Subjects: []string{"events.>"}, Replicas: size, Duplicates: time.Hour})
		return err
	})
	return c
}

func (c *cluster) start(name string) {
	c.nodes[name] = process.Start(c.t, exec.Command(testenv.Program(c.t, "nats-server"), c.args[name]...))
	c.nodes[name].WaitOutput("Server is ready")
}

// retry repeats a request through elections.
func (c *cluster) retry(what string, request func(context.Context) error) {
	c.t.Helper()
	testenv.Eventually(c.t, what, func() bool {
		ctx, cancel := context.WithTimeout(c.t.Context(), time.Second)
		defer cancel()
		return request(ctx) == nil
	})
}

func (c *cluster) stream() (stream natsjs.Stream) {
	c.t.Helper()
	c.retry("the stream's leader", func(ctx context.Context) (err error) {
		stream, err = c.js.Stream(ctx, "EVENTS")
		return err
	})
	return stream
}

// leader returns the node that leads a consumer, or the stream if that is "", once all have caught up.
func (c *cluster) leader(consumer string) (name string) {
	c.t.Helper()
	c.retry("every replica to be current", func(ctx context.Context) error {
		group := c.stream().CachedInfo().Cluster
		if consumer != "" {
			found, err := c.js.Consumer(ctx, "EVENTS", consumer)
			if err != nil {
				return err
			}
			group = found.CachedInfo().Cluster
		}
		for _, replica := range group.Replicas {
			if !replica.Current {
				return fmt.Errorf("%s lags", replica.Name)
			}
		}
		if name = group.Leader; name == "" {
			return natsjs.ErrNoStreamResponse
		}
		return nil
	})
	return name
}

// add publishes {"id":N} for each N from first up to end.
func (c *cluster) add(first, end int) {
	c.t.Helper()
	for n := first; n < end; n++ {
		c.retry("a publish", func(ctx context.Context) error {
			_, err := c.js.Publish(ctx, "events.new", fmt.Appendf(nil, `{"id":%d}`, n), natsjs.WithMsgID(fmt.Sprint(n)))
			return err
		})
	}
}
