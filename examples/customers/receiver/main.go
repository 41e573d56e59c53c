// Receiver plays the three customers of the example. Each checks the signature
// of a webhook with its own secret, as a real one would.
package main

import (
	"flag"
	"fmt"
	"io"
	"log"
	"net/http"
	"sync"
	"time"

	standardwebhooks "github.com/standard-webhooks/standard-webhooks/libraries/go"
)

func main() {
	listen := flag.String("listen", "127.0.0.1:9130", "host and port")
	down := flag.Duration("down", 10*time.Second, "how long the first customer is down")
	flag.Parse()

	http.Handle("POST /down", downUntil(time.Now().Add(*down), customer("whsec_ZXhhbXBsZSBzZWNyZXQgb25l")))
	http.Handle("POST /limited", limited(200*time.Millisecond, customer("whsec_ZXhhbXBsZSBzZWNyZXQgdHdv")))
	http.Handle("POST /healthy", customer("whsec_ZXhhbXBsZSBzZWNyZXQgMw=="))
	server := &http.Server{Addr: *listen, ReadHeaderTimeout: 10 * time.Second}
	log.Fatal(server.ListenAndServe())
}

// customer prints each event that is signed with secret.
func customer(secret string) http.HandlerFunc {
	verifier, err := standardwebhooks.NewWebhook(secret)
	if err != nil {
		log.Fatal(err)
	}
	return func(w http.ResponseWriter, r *http.Request) {
		body, err := io.ReadAll(http.MaxBytesReader(w, r.Body, 1<<20))
		if err != nil || verifier.Verify(body, r.Header) != nil {
			http.Error(w, "bad signature", http.StatusUnauthorized)
			return
		}
		// A real customer would skip an event whose webhook-id header it has seen before.
		fmt.Printf("%s got %s\n", r.URL.Path, body)
	}
}

// downUntil answers 503 until the given time.
func downUntil(back time.Time, next http.HandlerFunc) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		if time.Now().Before(back) {
			http.Error(w, "back soon", http.StatusServiceUnavailable)
			return
		}
		next(w, r)
	}
}

// limited answers 429 to a request that follows the last one it took by less than gap.
func limited(gap time.Duration, next http.HandlerFunc) http.HandlerFunc {
	var mu sync.Mutex
	var last time.Time
	return func(w http.ResponseWriter, r *http.Request) {
		mu.Lock()
		defer mu.Unlock()
		if time.Since(last) < gap {
			w.Header().Set("Retry-After", "1")
			http.Error(w, "slow down", http.StatusTooManyRequests)
			return
		}
		last = time.Now()
		next(w, r)
	}
}
