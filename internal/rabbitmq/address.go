package rabbitmq

import (
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"slices"
	"strconv"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

// An Address is a broker, a virtual host and an account.
type Address struct {
	raw string
	uri amqp.URI
}

var errForm = errors.New("not a RabbitMQ URL: write amqp://USER:PASSWORD@HOST:5672/VHOST, with one host, and percent-encode the password")

var (
	options    = []string{"auth_mechanism", "channel_max", "connection_timeout", "heartbeat", "server_name_indication"}
	tlsOptions = map[string]string{"cacertfile": "ca", "certfile": "cert", "keyfile": "key"}
)

// ParseAddress reads an amqp or amqps URL. Its errors quote no part that could be a password.
func ParseAddress(raw string) (Address, error) {
	raw = strings.TrimSpace(raw)
	u, err := url.Parse(raw)
	if err != nil || u.Hostname() == "" || strings.Contains(u.Host, ",") || strings.Contains(u.EscapedPath()+u.RawQuery+u.Fragment, "@") {
		return Address{}, errForm
	}
	query, err := url.ParseQuery(u.RawQuery)
	if err != nil {
		return Address{}, errForm
	}
	for _, name := range slices.Sorted(maps.Keys(query)) {
		if key, isFile := tlsOptions[name]; isFile {
			return Address{}, fmt.Errorf("%s is not read from the URL: name the file in tls.%s", name, key)
		}
		if !slices.Contains(options, name) {
			return Address{}, fmt.Errorf("%q is not an option of the URL: use %s", name, strings.Join(options, ", "))
		}
	}
	a := Address{raw: raw}
	if a.uri, err = amqp.ParseURI(raw); err != nil {
		if strings.Contains(raw, " ") || len(query) == 0 {
			return Address{}, errForm
		}
		return Address{}, errors.New("heartbeat, connection_timeout and channel_max must be whole numbers")
	}
	if slices.Contains(a.logins(), nil) {
		return Address{}, errors.New("auth_mechanism must be plain, amqplain or external")
	}
	return a, nil
}

// Secure reports whether the scheme is amqps.
func (a Address) Secure() bool { return a.uri.Scheme == "amqps" }

// String returns the host and port.
func (a Address) String() string { return net.JoinHostPort(a.uri.Host, strconv.Itoa(a.uri.Port)) }

// logins returns the ways to log in, with nil for one that is not known.
func (a Address) logins() (logins []amqp.Authentication) {
	known := map[string]amqp.Authentication{"plain": a.uri.PlainAuth(), "amqplain": a.uri.AMQPlainAuth(), "external": &amqp.ExternalAuth{}}
	if a.uri.AuthMechanism == nil {
		return []amqp.Authentication{known["plain"]}
	}
	for _, name := range a.uri.AuthMechanism {
		logins = append(logins, known[strings.ToLower(name)])
	}
	return logins
}
