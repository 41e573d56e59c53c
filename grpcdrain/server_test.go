package grpcdrain_test

import (
	"errors"
	"net"
	"net/http"
	"strings"
	"testing"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/grpcdrain"
)

// The drain itself is tested against grpc-go in the e2e module.

// standIn takes the place of a *grpc.Server, which this module does not import.
type standIn struct{ http.Server }

func (s *standIn) GracefulStop() { s.Close() }
func (s *standIn) Stop()         { s.Close() }

func TestConfigFaultsComeAllAtOnce(t *testing.T) {
	err := grpcdrain.New(grpcdrain.Config{Inherited: true, Quiet: -1}).Run(t.Context())
	for _, field := range []string{"Server", "Addr", "Inherited", "Quiet"} {
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), field) {
			t.Errorf("got %v, want a fault in %s", err, field)
		}
	}
}

func TestPortInUseFailsTheStart(t *testing.T) {
	holder, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer holder.Close()
	err = grpcdrain.New(grpcdrain.Config{Server: new(standIn), Addr: holder.Addr().String()}).Run(t.Context())
	if err == nil || !strings.Contains(err.Error(), holder.Addr().String()) {
		t.Errorf("got %v, want the address", err)
	}
}
