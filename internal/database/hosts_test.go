package database

import (
	"context"
	"database/sql/driver"
	"errors"
	"io"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// A cluster is a set of servers in fake time. An address tells how its
// server behaves: "primary", "replica", "slow" (a primary), "silent", "down",
// or "hollow", which accepts a connection and drops it at the first statement.
type cluster struct {
	names map[string][]string
	open  atomic.Int32
}

func (c *cluster) hosts(names ...string) *hosts {
	h := &hosts{lookup: func(_ context.Context, name string) ([]string, error) {
		if addresses, ok := c.names[name]; ok {
			return addresses, nil
		}
		return []string{name}, nil
	}}
	for _, name := range names {
		h.list = append(h.list, host{name: name, connect: c.connect})
	}
	return h
}

func (c *cluster) connect(ctx context.Context, address string) (driver.Conn, error) {
	switch address {
	case "down":
		return nil, errors.New("down")
	case "silent":
		<-ctx.Done()
		return nil, ctx.Err()
	case "slow":
		time.Sleep(3 * time.Second)
	}
	c.open.Add(1)
	return &fakeConn{cluster: c, address: address}, nil
}

type fakeConn struct {
	driver.Conn
	cluster *cluster
	address string
}

func (c *fakeConn) Close() error { c.cluster.open.Add(-1); return nil }

func (c *fakeConn) Ping(context.Context) error {
	if c.address == "hollow" {
		return driver.ErrBadConn
	}
	return nil
}

func (c *fakeConn) QueryContext(ctx context.Context, _ string, _ []driver.NamedValue) (driver.Rows, error) {
	if err := c.Ping(ctx); err != nil {
		return nil, err
	}
	if strings.HasPrefix(c.address, "replica") {
		return &fakeRows{"OFF", "ON"}, nil
	}
	return &fakeRows{"OFF", "0"}, nil
}

type fakeRows []string

func (*fakeRows) Columns() []string { return []string{"value"} }
func (*fakeRows) Close() error      { return nil }

func (r *fakeRows) Next(row []driver.Value) error {
	if len(*r) == 0 {
		return io.EOF
	}
	row[0], *r = []byte((*r)[0]), (*r)[1:]
	return nil
}

func wantConnection(t *testing.T, h *hosts, address string, took time.Duration) {
	t.Helper()
	start := time.Now()
	conn, err := h.Connect(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	got := conn.(*fakeConn)
	if got.address != address || time.Since(start) != took {
		t.Errorf("reached %s in %v, want %s in %v", got.address, time.Since(start), address, took)
	}
	_ = conn.Close()
	if n := got.cluster.open.Load(); n != 0 {
		t.Errorf("%d connections were left open", n)
	}
}

func TestConnectionsGoToAHostThatCanWrite(t *testing.T) {
	for _, c := range []struct {
		hosts, want string
		took        time.Duration
	}{
		{"primary1 primary2", "primary1", 0},
		{"replica down primary", "primary", 0},
		{"silent silent primary", "primary", 2 * headStart},
		{"replica slow", "slow", 3 * time.Second},
		{"slow primary", "primary", 3 * time.Second}, // this one ignores its cancellation, and is closed
		{"down replica1 replica2", "replica1", 0},
		{"replica silent", "replica", listTimeout},
		{"hollow replica", "replica", 0},
		{"both", "primary", 0},
	} {
		t.Run(c.hosts, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				servers := &cluster{names: map[string][]string{"both": {"replica", "primary"}}}
				wantConnection(t, servers.hosts(strings.Fields(c.hosts)...), c.want, c.took)
			})
		})
	}
}

func TestASilentHostIsWaitedForOnceAndNamesAreLookedUpAfresh(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		servers := &cluster{names: map[string][]string{"a": {"silent"}, "b": {"primary1"}}}
		h := servers.hosts("a", "b")
		wantConnection(t, h, "primary1", headStart)
		wantConnection(t, h, "primary1", 0)
		servers.names["b"] = []string{"primary2"}
		wantConnection(t, h, "primary2", 0)
		servers.names = map[string][]string{"a": {"primary3"}, "b": {"replica"}}
		wantConnection(t, h, "primary3", 0)
	})
}

func TestEveryHostsErrorIsKept(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		_, err := new(cluster).hosts("down", "silent").Connect(t.Context())
		if !errors.Is(err, context.DeadlineExceeded) || err.Error() != "down; context deadline exceeded" {
			t.Errorf("got %v", err)
		}
	})
}
