// Package egress keeps a URL that comes from a row away from private networks.
package egress

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"sync/atomic"
	"syscall"

	"code.dny.dev/ssrf"
)

// A Guard admits public addresses, and the ranges that it was given.
type Guard struct {
	allowed []netip.Prefix
	public  *ssrf.Guardian
}

// New returns a guard that also admits each of allow: an address, or a range such as 10.1.0.0/16.
func New(allow []string) (*Guard, error) {
	g := &Guard{public: ssrf.New()}
	for _, text := range allow {
		prefix, err := netip.ParsePrefix(text)
		if addr, addrErr := netip.ParseAddr(text); addrErr == nil {
			prefix, err = addr.Unmap().Prefix(addr.Unmap().BitLen())
		}
		if err != nil {
			return nil, fmt.Errorf("%q is not an address or a range: write one such as 10.1.2.3 or 10.1.0.0/16, and no host name", text)
		}
		g.allowed = append(g.allowed, prefix)
	}
	return g, nil
}

// A RefusedError tells of an address that the guard does not admit.
type RefusedError struct{ Addr netip.Addr }

func (e *RefusedError) Error() string {
	return fmt.Sprintf("the address %v is not public, and allow does not cover it", e.Addr)
}

// Check returns a [*RefusedError] unless addr may be dialled.
func (g *Guard) Check(addr netip.Addr) error {
	addr = addr.Unmap().WithZone("")
	allowed := slices.ContainsFunc(g.allowed, func(p netip.Prefix) bool { return p.Contains(addr) })
	if allowed || addr.IsValid() && g.public.SafeAddr(addr) == nil {
		return nil
	}
	return &RefusedError{addr}
}

// Dial connects as dialer would, but only to addresses that the guard admits. It tests each
// just before connecting, so a name cannot resolve one way for the test and another for the call.
// The error holds a [*RefusedError] only if every address of the host was refused.
func (g *Guard) Dial(ctx context.Context, dialer net.Dialer, network, address string) (net.Conn, error) {
	var admitted atomic.Bool
	dialer.ControlContext = func(_ context.Context, _, resolved string, _ syscall.RawConn) error {
		target, err := netip.ParseAddrPort(resolved)
		if err == nil {
			err = g.Check(target.Addr())
		}
		if err == nil {
			admitted.Store(true)
		}
		return err
	}
	conn, err := dialer.DialContext(ctx, network, address)
	if refused, ok := errors.AsType[*RefusedError](err); ok && admitted.Load() {
		// The dialer reports only the first address, and a later one may answer next time.
		return nil, fmt.Errorf("%v; the host's other addresses did not answer", refused)
	}
	return conn, err
}
