package rabbitmq

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"strings"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/tlsfiles"
)

const dialTimeout = 10 * time.Second

// Config says how to reach a broker.
type Config struct {
	Address Address
	// Name is shown in the broker's list of connections.
	Name string
	// TLS returns a new config for each connection to an amqps address.
	TLS func(context.Context) *tls.Config
	// Timeout is how long the callers of Publish wait. A confirm that takes as long again costs the connection.
	Timeout time.Duration
}

// dial connects and logs in. It also returns the socket, since closing that is the
// only way to end a call of the client that waits for the broker.
func dial(ctx context.Context, cfg Config) (*amqp.Connection, net.Conn, error) {
	uri := cfg.Address.uri
	ctx, cancel := context.WithTimeout(ctx, cmp.Or(time.Duration(uri.ConnectionTimeout)*time.Millisecond, dialTimeout))
	defer cancel()
	socket, err := new(net.Dialer).DialContext(ctx, "tcp", cfg.Address.String())
	if err != nil {
		return nil, nil, explain(err, cfg.Address)
	}

	settings := amqp.Config{
		Properties: amqp.NewConnectionProperties(),
		Dial:       func(string, string) (net.Conn, error) { return socket, nil },
	}
	settings.Properties.SetClientConnectionName(cfg.Name)
	for _, login := range cfg.Address.logins() {
		settings.SASL = append(settings.SASL, answeredLogin{login, settings.Properties})
	}
	if cfg.Address.Secure() {
		settings.TLSClientConfig = cfg.TLS(ctx)
		settings.TLSClientConfig.ServerName = uri.ServerName
	}
	keep := context.AfterFunc(ctx, func() { _ = socket.Close() })
	conn, err := amqp.DialConfig(cfg.Address.raw, settings)
	if !keep() {
		err = fmt.Errorf("no answer: %w", context.Cause(ctx))
	}
	if err != nil {
		_ = socket.Close()
		return nil, nil, explain(err, cfg.Address)
	}
	return conn, socket, nil
}

// An answeredLogin asks the broker to say so when it refuses a login. Otherwise it hangs
// up, and a wrong password looks like a broken connection. The client has no option
// for this, but it calls Response between listing its capabilities and sending them.
type answeredLogin struct {
	amqp.Authentication
	properties amqp.Table
}

func (l answeredLogin) Response() string {
	if capabilities, ok := l.properties["capabilities"].(amqp.Table); ok {
		capabilities["authentication_failure_close"] = true
	}
	return l.Authentication.Response()
}

// explain tells a fault in the config from an outage. Whatever is not surely the first is the second.
func explain(err error, at Address) error {
	refusal := refusalIn(err)
	switch {
	case refusal != nil && refusal.Code == amqp.AccessRefused:
		return fault.New("url", "RabbitMQ at %v refused the login: check the user and password in the URL", at)
	case refusal != nil && refusal.Code == amqp.NotAllowed && !strings.Contains(refusal.Reason, "limit"):
		return fault.New("url", "RabbitMQ at %v refused the virtual host: %s; check the URL's path, and the user's permissions", at, refusal.Reason)
	case errors.Is(err, amqp.ErrSASL):
		return fault.New("url", "RabbitMQ at %v does not offer this way to log in: check auth_mechanism in the URL", at)
	case tlsfiles.IsRefusal(err):
		return fault.New("tls", "RabbitMQ at %v: %v; check ca, cert and key", at, err)
	case errors.Is(err, amqp.ErrCredentials), errors.Is(err, amqp.ErrVhost):
		// These are the client's guesses.
		err = errors.New("the connection broke during the login")
	}
	return fmt.Errorf("cannot reach RabbitMQ at %v: %w; check the host and port, amqp or amqps, and that the broker is running", at, err)
}

// refusalIn returns the broker's own words in err, or nil.
func refusalIn(err error) *amqp.Error {
	if e, ok := errors.AsType[*amqp.Error](err); ok && e.Server {
		return e
	}
	return nil
}
