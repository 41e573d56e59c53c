// Package natsconn connects to NATS from a config file's URL. No error that it
// returns holds a password or a token.
package natsconn

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/tlsfiles"
)

// ErrUnreachable is wrapped by Dial's error when waiting might help. A fault in
// the URL or the account matches [lastcall.ErrConfig] instead.
var ErrUnreachable = errors.New("cannot reach NATS")

var errForm = errors.New("not a NATS URL: write nats://HOST:4222, with commas between several servers; " +
	"percent-encode a password, and end with ?creds=FILE, ca, cert or key if needed")

type target struct {
	servers string
	hosts   []string
	options []nats.Option
}

func parse(raw string) (t target, err error) {
	servers, query, _ := strings.Cut(strings.TrimSpace(raw), "?")
	t.servers = servers
	for server := range strings.SplitSeq(servers, ",") {
		u, err := url.Parse(strings.TrimSpace(server))
		if err != nil || u.Hostname() == "" || strings.Contains(u.Path+u.Fragment, "@") ||
			!slices.Contains([]string{"nats", "tls", "ws", "wss"}, u.Scheme) {
			return t, errForm
		}
		t.hosts = append(t.hosts, u.Host)
	}
	params, err := url.ParseQuery(query)
	if err != nil {
		return t, errForm
	}
	for name := range params {
		switch name {
		case "creds":
			t.options = append(t.options, nats.UserCredentials(params.Get(name)))
		case "ca":
			t.options = append(t.options, nats.RootCAs(params.Get(name)))
		case "cert":
			t.options = append(t.options, nats.ClientCert(params.Get(name), params.Get("key")))
		case "key":
		default:
			return t, errForm
		}
	}
	return t, nil
}

// readFiles tries the options, which read the files that the URL names.
func (t target) readFiles() error {
	var scratch nats.Options
	for _, option := range t.options {
		if err := option(&scratch); err != nil {
			return fmt.Errorf("NATS at %s: %w", strings.Join(t.hosts, ","), err)
		}
	}
	return nil
}

// A configFault is an error that only a person can mend.
type configFault struct{ error }

func (configFault) Is(target error) bool { return target == lastcall.ErrConfig }

// Validate reports whether raw has the form that Dial needs.
func Validate(raw string) error {
	_, err := parse(raw)
	return err
}

// Dial returns a connection that reconnects for as long as it is open.
func Dial(ctx context.Context, raw string) (*nats.Conn, error) {
	t, err := parse(raw)
	if err == nil {
		err = t.readFiles()
	}
	if err != nil {
		return nil, configFault{err}
	}
	log := lastcall.Logger(ctx)
	conn, err := nats.Connect(t.servers, append(t.options,
		nats.Name("lastcall"),
		nats.Timeout(5*time.Second),
		nats.MaxReconnects(-1),
		nats.IgnoreAuthErrorAbort(),
		nats.ReconnectWait(500*time.Millisecond),
		// The default takes minutes to notice a server that vanished.
		nats.PingInterval(5*time.Second),
		// Fail while disconnected: a buffered ack or publish would land late.
		nats.ReconnectBufSize(-1),
		nats.ErrorHandler(func(_ *nats.Conn, _ *nats.Subscription, err error) { log.Warn("NATS reported an error", "error", err) }),
	)...)
	if err == nil {
		return conn, nil
	}

	return nil, explain(err, strings.Join(t.hosts, ","))
}

// explain tells a fault in the config from an outage. Whatever is not surely the first is the second.
func explain(err error, hosts string) error {
	switch {
	case strings.Contains(strings.ToLower(err.Error()), nats.AUTHORIZATION_ERR):
		return configFault{fmt.Errorf("NATS at %s refused the login: check the user and password, token or creds in the URL", hosts)}
	case tlsfiles.IsRefusal(err), errors.Is(err, nats.ErrSecureConnRequired), errors.Is(err, nats.ErrSecureConnWanted):
		return configFault{fmt.Errorf("NATS at %s: %w; check ca, cert and key in the URL", hosts, err)}
	}
	return fmt.Errorf("%w at %s: %w; check the host and port, and that the server is running", ErrUnreachable, hosts, err)
}
