package program

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"time"

	"github.com/lastcall/lastcall/internal/proc"
	"github.com/lastcall/lastcall/internal/scope"
)

const (
	probeEvery   = 100 * time.Millisecond
	probeTimeout = 5 * time.Second
)

var errNotReady = errors.New("not ready")

// client talks to the program itself: through no proxy, following no redirect,
// and leaving no idle connection for the program's own drain to wait on.
var client = &http.Client{
	Transport:     &http.Transport{DisableKeepAlives: true},
	CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
}

// awaitReady returns an error only if the program runs on and never gets ready.
// If it exits first, or ctx ends, that is for the caller to see.
func (s *supervisor) awaitReady(ctx context.Context, child *proc.Process) error {
	timeout := cmp.Or(s.cfg.Ready.Timeout, time.Minute)
	probing, cancel := context.WithTimeout(ctx, timeout)
	defer cancel()
	go func() {
		select {
		case <-child.Done():
			cancel()
		case <-probing.Done():
		}
	}()

	last := errors.New("no answer")
	for probing.Err() == nil {
		err := s.probe(probing)
		if err == nil {
			s.wasReady = true
			s.scope.Ready()
			return nil
		}
		if probing.Err() == nil {
			last = err
		}
		select {
		case <-time.After(probeEvery):
		case <-probing.Done():
		}
	}
	if ctx.Err() != nil || scope.Closed(child.Done()) {
		s.scope.Logger.Warn("program never got ready", "last_check", last)
		return nil
	}
	return fmt.Errorf("%w after %v (last check: %v): correct the check or raise its timeout%s", errNotReady, timeout, last, s.seeLog())
}

func (s *supervisor) probes() bool { return s.cfg.Ready.URL != "" || s.cfg.Ready.Address != "" }

func (s *supervisor) probe(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, probeTimeout)
	defer cancel()
	switch ready := s.cfg.Ready; {
	case ready.URL != "":
		return request(ctx, http.MethodGet, ready.URL)
	case ready.Address != "":
		conn, err := new(net.Dialer).DialContext(ctx, "tcp", ready.Address)
		if err != nil {
			return err
		}
		return conn.Close()
	}
	return nil
}

// request succeeds on a 2xx answer. Its errors name the host alone, since the
// rest of a URL may be secret.
func request(ctx context.Context, method, target string) error {
	req, err := http.NewRequestWithContext(ctx, method, target, nil)
	if err != nil {
		return checkURL(target)
	}
	if method == http.MethodPost {
		req.Header.Set("Content-Type", "application/json") // the only kind that Spring's actuator accepts
	}
	resp, err := client.Do(req)
	if withURL, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s to %s: %v", method, req.URL.Host, withURL.Err)
	} else if err != nil {
		return err
	}
	defer resp.Body.Close()
	if resp.StatusCode/100 != 2 {
		return fmt.Errorf("%s to %s: status %d", method, req.URL.Host, resp.StatusCode)
	}
	return nil
}
