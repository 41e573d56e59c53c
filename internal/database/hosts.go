package database

import (
	"cmp"
	"context"
	"database/sql/driver"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"slices"
	"strings"
	"sync/atomic"
	"time"
)

const (
	// connectTimeout bounds one attempt to connect, unless the URL does.
	connectTimeout = 10 * time.Second
	// listTimeout replaces connectTimeout in a list of hosts. It is how long a
	// silent host delays the answer that all the others are read-only.
	listTimeout = 5 * time.Second
	// headStart is how long an attempt runs alone before the next one joins it.
	headStart = time.Second
)

// A host is one server that a URL names.
type host struct {
	// name is looked up for each connection.
	name string
	// address, if it is set, is used instead: an IP address or the path of a socket.
	address string
	// connect makes a connection to one of the name's addresses.
	connect func(ctx context.Context, address string) (driver.Conn, error)
}

// hosts is a connector that takes each new connection to a server that can
// write. If there is none it settles for one that cannot, so that commands
// that only read still work, and a task can name the cause of its stall.
//
// Its errors wrap the driver's. They never match lastcall.ErrConfig, because a
// password that is refused after the start may be accepted again.
type hosts struct {
	list   []host
	driver driver.Driver
	// readOnlyQuery returns rows that all end in "off" or 0 on a server that can write.
	readOnlyQuery string
	timeout       time.Duration // zero means the default
	shuffle       bool
	lookup        func(ctx context.Context, name string) ([]string, error) // nil means the system's

	// last is where the latest connection went, which is tried first.
	last atomic.Pointer[place]
}

// A place is one address of one host in the list.
type place struct {
	host    int
	address string
}

// An attempt is the result of trying to connect: a connection or an error.
type attempt struct {
	place
	conn     driver.Conn
	writable bool
	err      error
}

func (h *hosts) Driver() driver.Driver { return h.driver }

func (h *hosts) Connect(ctx context.Context) (driver.Conn, error) {
	last := cmp.Or(h.last.Load(), &place{})
	order := make([]int, len(h.list))
	for i := range order {
		order[i] = i
	}
	arrange(order, last.host, h.shuffle)
	best, errs := race(ctx, order, func(ctx context.Context, i int) attempt { return h.tryHost(ctx, i, last.address) })
	switch {
	case best.conn != nil:
		h.last.Store(&best.place)
		return best.conn, nil
	case len(errs) == 1:
		return nil, errs[0]
	}
	return nil, hostErrors{errs}
}

// tryHost tries the addresses that a host's name has now.
func (h *hosts) tryHost(ctx context.Context, i int, lastAddress string) attempt {
	addresses, err := h.addresses(ctx, h.list[i])
	if err != nil {
		return attempt{err: err}
	}
	arrange(addresses, lastAddress, h.shuffle)
	onlyChoice := len(h.list) == 1 && len(addresses) == 1
	best, errs := race(ctx, addresses, func(ctx context.Context, address string) attempt {
		ctx, cancel := context.WithTimeout(ctx, h.patience())
		defer cancel()
		conn, err := h.list[i].connect(ctx, address)
		if err != nil {
			return attempt{err: err}
		}
		if onlyChoice || canWrite(ctx, conn, h.readOnlyQuery) {
			return attempt{place: place{i, address}, conn: conn, writable: true}
		}
		if err := checkAlive(ctx, conn); err != nil {
			_ = conn.Close()
			return attempt{err: fmt.Errorf("%s accepted the connection, and then did not answer: %w", address, err)}
		}
		return attempt{place: place{i, address}, conn: conn}
	})
	if best.conn == nil {
		// A server often listens on only one address of its name, and its answer says the most.
		answered := slices.IndexFunc(errs, func(err error) bool { return !isDialError(err) })
		best.err = errs[max(answered, 0)]
	}
	return best
}

func (h *hosts) addresses(ctx context.Context, of host) ([]string, error) {
	if of.address != "" {
		return []string{of.address}, nil
	}
	lookup := h.lookup
	if lookup == nil {
		lookup = net.DefaultResolver.LookupHost
	}
	// A resolver takes several seconds to give up on its first name server.
	ctx, cancel := context.WithTimeout(ctx, max(h.timeout, connectTimeout))
	defer cancel()
	return lookup(ctx, of.name)
}

func (h *hosts) patience() time.Duration {
	if len(h.list) > 1 {
		return cmp.Or(h.timeout, listTimeout)
	}
	return cmp.Or(h.timeout, connectTimeout)
}

// arrange shuffles the choices if asked to, and otherwise moves the favourite to the front.
func arrange[T comparable](choices []T, favourite T, shuffle bool) {
	if shuffle {
		rand.Shuffle(len(choices), func(i, j int) { choices[i], choices[j] = choices[j], choices[i] })
	} else if i := slices.Index(choices, favourite); i > 0 {
		copy(choices[1:], choices[:i])
		choices[0] = favourite
	}
}

// race tries the choices in order until one can write. Each starts when an
// earlier one has fallen short, or after a head start, so a silent server costs
// little. It returns the best connection and closes the rest.
func race[T any](ctx context.Context, choices []T, try func(context.Context, T) attempt) (best attempt, errs []error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	results := make(chan attempt)
	for running := 0; running > 0 || len(choices) > 0; {
		var nextIsDue <-chan time.Time
		if len(choices) > 0 {
			go func(choice T) { results <- try(ctx, choice) }(choices[0])
			running, choices = running+1, choices[1:]
			nextIsDue = time.After(headStart)
		}
		select {
		case <-nextIsDue:
		case result := <-results:
			running--
			if result.err != nil {
				errs = append(errs, result.err)
				continue
			}
			if best.conn == nil || result.writable && !best.writable {
				best, result = result, best
			}
			if result.conn != nil {
				_ = result.conn.Close()
			}
			if best.writable {
				choices = nil
				cancel()
			}
		}
	}
	return best, errs
}

// canWrite asks the server. One that refuses the question, as some proxies do, is a second choice.
func canWrite(ctx context.Context, conn driver.Conn, query string) bool {
	queryer, ok := conn.(driver.QueryerContext)
	if !ok {
		return false
	}
	rows, err := queryer.QueryContext(ctx, query, nil)
	if err != nil {
		return false
	}
	defer rows.Close()
	row := make([]driver.Value, len(rows.Columns()))
	for {
		if err := rows.Next(row); err != nil {
			return errors.Is(err, io.EOF)
		}
		setting, _ := row[len(row)-1].(string)
		if bytes, ok := row[len(row)-1].([]byte); ok {
			setting = string(bytes)
		}
		if setting != "0" && !strings.EqualFold(setting, "off") {
			return false
		}
	}
}

// checkAlive fails for a connection that is of no use even for reading, such as one to a proxy with no server behind it.
func checkAlive(ctx context.Context, conn driver.Conn) error {
	if pinger, ok := conn.(driver.Pinger); ok {
		return pinger.Ping(ctx)
	}
	return nil
}

// splitPort splits HOST:PORT, where either may be missing, and HOST may be a path or an IPv6 address.
func splitPort(entry string) (name, port string) {
	name, port, err := net.SplitHostPort(entry)
	if err != nil || strings.HasPrefix(entry, "/") || strings.Trim(port, "0123456789") != "" {
		return strings.Trim(entry, "[]"), ""
	}
	return name, port
}

func isDialError(err error) bool {
	e, ok := errors.AsType[*net.OpError](err)
	return ok && e.Op == "dial"
}

// hostErrors holds one error for each host, and prints them on one line.
type hostErrors struct{ each []error }

func (e hostErrors) Unwrap() []error { return e.each }

func (e hostErrors) Error() string {
	texts := make([]string, len(e.each))
	for i, err := range e.each {
		texts[i] = oneLine(err.Error())
	}
	return strings.Join(slices.Compact(texts), "; ")
}

func oneLine(text string) string { return strings.Join(strings.Fields(text), " ") }
