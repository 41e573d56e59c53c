package httpdrain_test

import (
	"bufio"
	"io"
	"net"
	"net/http"
	"sync"
	"testing"
	"time"
)

// BenchmarkServingRate reports httpdrain's rate as a share of bare net/http's,
// with a handler that does nothing else. The two take turns, so that they meet
// the same noise.
func BenchmarkServingRate(b *testing.B) {
	const clients, requests = 16, 100 // in each turn
	ln, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		b.Fatal(err)
	}
	bare := &http.Server{Handler: http.HandlerFunc(hello)}
	go bare.Serve(ln)
	defer bare.Close()
	drained := start(b, long, config(false, hello))

	var conns [2][]net.Conn
	for side, addr := range []net.Addr{ln.Addr(), drained.server.Addr()} {
		for range clients {
			c, err := net.Dial("tcp", addr.String())
			if err != nil {
				b.Fatal(err)
			}
			defer c.Close()
			conns[side] = append(conns[side], c)
		}
	}
	var took [2]time.Duration
	turn := func(side int) {
		began := time.Now()
		var wg sync.WaitGroup
		for _, c := range conns[side] {
			wg.Go(func() {
				if err := exchange(c, requests); err != nil {
					b.Error(err)
				}
			})
		}
		wg.Wait()
		took[side] += time.Since(began)
	}
	for i := 0; b.Loop(); i++ {
		turn(i % 2)
		turn(1 - i%2)
	}
	total := float64(b.N * clients * requests)
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(total/took[0].Seconds(), "bare-req/s")
	b.ReportMetric(total/took[1].Seconds(), "httpdrain-req/s")
	b.ReportMetric(100*took[0].Seconds()/took[1].Seconds(), "%-of-bare")
}

// exchange makes requests one after another. It parses nothing, so that the
// client's cost does not hide the server's.
func exchange(c net.Conn, requests int) error {
	request, in := []byte(get), bufio.NewReaderSize(c, 512)
	for range requests {
		if _, err := c.Write(request); err != nil {
			return err
		}
		for {
			line, err := in.ReadSlice('\n')
			if err != nil {
				return err
			}
			if len(line) == len("\r\n") {
				break
			}
		}
		if _, err := in.Discard(len("hello")); err != nil {
			return err
		}
	}
	return nil
}

// BenchmarkIdleStop times the stop of an app whose server has ten kept-alive
// connections, all idle for longer than the quiet period.
func BenchmarkIdleStop(b *testing.B) {
	var took, slowest time.Duration
	for b.Loop() {
		cfg := config(false, hello)
		r := start(b, long, cfg)
		for range 10 {
			io.WriteString(r.dialPlain(), get)
		}
		time.Sleep(cfg.Quiet * 3 / 2)
		began := time.Now()
		r.app.Stop("benchmark")
		r.wait(nil)
		took, slowest = took+time.Since(began), max(slowest, time.Since(began))
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(took.Seconds()*1000/float64(b.N), "ms/stop")
	b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
}
