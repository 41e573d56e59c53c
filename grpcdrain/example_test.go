package grpcdrain_test

import (
	"context"
	"fmt"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/grpcdrain"
)

func Example() {
	server := new(standIn) // in a program: grpc.NewServer(), with its services registered
	rpc := grpcdrain.New(grpcdrain.Config{Name: "rpc", Server: server, Addr: "127.0.0.1:0"})

	app := lastcall.New(lastcall.Config{})
	app.Add(rpc)
	go func() {
		<-app.Started()
		app.Stop("example")
	}()
	fmt.Println("error:", app.Run(context.Background())) // a program calls host.Main(app)
	// Output: error: <nil>
}
