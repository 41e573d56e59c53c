package httpdrain_test

import (
	"context"
	"fmt"
	"io"
	"log"
	"net/http"
	"os"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/httpdrain"
)

// An event stream hears of the stop, says goodbye and is waited for.
func Example() {
	events := make(chan string)
	mux := http.NewServeMux()
	mux.HandleFunc("GET /events", func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Content-Type", "text/event-stream")
		for http.NewResponseController(w).Flush() == nil {
			select {
			case event := <-events:
				fmt.Fprintf(w, "data: %s\n\n", event)
			case <-lastcall.Stopping(r.Context()):
				fmt.Fprint(w, "event: bye\ndata: reconnect\n\n")
				return
			case <-r.Context().Done():
				return
			}
		}
	})

	app := lastcall.New(lastcall.Config{})
	api := httpdrain.New(httpdrain.Config{
		Name:   "api",
		Server: &http.Server{Addr: "127.0.0.1:0", Handler: mux},
	})
	app.Add(api)

	stopped := make(chan error)
	go func() { stopped <- app.Run(context.Background()) }() // a program calls host.Main(app)
	<-app.Started()

	resp, err := http.Get("http://" + api.Addr().String() + "/events")
	if err != nil {
		log.Fatal(err)
	}
	events <- "hello"
	app.Stop("example")
	io.Copy(os.Stdout, resp.Body)
	resp.Body.Close()
	http.DefaultClient.CloseIdleConnections()
	fmt.Println("error:", <-stopped)
	// Output:
	// data: hello
	//
	// event: bye
	// data: reconnect
	//
	// error: <nil>
}
