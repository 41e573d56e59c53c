package main

import (
	"context"
	"io"
	"net"
	"net/url"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/database"
)

// roundTrip is what the scenario far adds to each exchange with the database.
const roundTrip = 2 * time.Millisecond

func (b *bench) far(ctx context.Context) error {
	return b.eachEngine(func(e engine) error {
		if e.kind == database.SQLite {
			return nil
		}
		name := "the database " + roundTrip.String() + " away"
		return b.againstPlain(ctx, e, name, 0.5, func() (float64, error) {
			o, err := b.fresh(ctx, e, table{pending: b.rows}, job{Role: "drain", Profile: b.profile("far " + e.name), delay: roundTrip})
			return o.rate(), err
		})
	})
}

// delayed returns a URL that reaches the same server through a proxy on loopback, which holds each answer back.
// stop waits until the clients have closed their connections.
func delayed(ctx context.Context, address string, delay time.Duration) (_ string, stop func(), err error) {
	u, err := url.Parse(address)
	if err != nil {
		return "", nil, err
	}
	listener, err := new(net.ListenConfig).Listen(ctx, "tcp", "127.0.0.1:0")
	if err != nil {
		return "", nil, err
	}
	server := u.Host
	var running sync.WaitGroup
	running.Go(func() {
		for {
			client, err := listener.Accept()
			if err != nil {
				return
			}
			running.Go(func() { relay(ctx, client, server, delay) })
		}
	})
	u.Host = listener.Addr().String()
	return u.String(), func() {
		_ = listener.Close() // Accept reports it
		running.Wait()
	}, nil
}

// relay serves one connection. Its errors show at the client, as those of a network would.
func relay(ctx context.Context, client net.Conn, address string, delay time.Duration) {
	defer client.Close()
	server, err := new(net.Dialer).DialContext(ctx, "tcp", address)
	if err != nil {
		return
	}
	type packet struct {
		data []byte
		due  time.Time
	}
	// Packets are delayed side by side, so a long answer is late only once.
	inFlight := make(chan packet, 1024)
	var copying sync.WaitGroup
	copying.Go(func() {
		defer server.Close()
		_, _ = io.Copy(server, client)
	})
	copying.Go(func() {
		defer close(inFlight)
		for buffer := make([]byte, 64<<10); ; {
			n, err := server.Read(buffer)
			inFlight <- packet{append([]byte(nil), buffer[:n]...), time.Now().Add(delay)}
			if err != nil {
				return
			}
		}
	})
	for p := range inFlight {
		time.Sleep(time.Until(p.due))
		_, _ = client.Write(p.data)
	}
	_ = client.Close() // which ends the other direction
	copying.Wait()
}
