package database

import (
	"errors"
	"fmt"
	"net/url"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// client is what a URL's scheme tells of the program that it was written for.
type client struct {
	jdbc   bool
	scheme string
	driver string // SQLAlchemy's, as in mysql+pymysql
}

// settings are what a URL asks for, in whichever client's words.
type settings struct {
	client client
	dir    string // where relative paths start

	user, password, name string
	hosts                []string // each HOST or HOST:PORT; an empty one is the default
	port                 string   // for hosts without one
	addresses            []string // one for each host, in place of looking it up
	socket               string
	shuffle              bool
	timeout              time.Duration
	tls                  tlsRequest

	conns  int
	schema string
	zone   *time.Location

	forDriver url.Values        // options in the Go driver's own words
	forServer map[string]string // settings of the session
}

// An option is one row of a table of options, and of its copy in docs/databases.md.
type option struct {
	// names are the spellings that clients use, separated by spaces. Case does not matter.
	names string
	// meaning is the row's text in the docs.
	meaning string
	// set records one value. Its error goes on from "the option NAME", and never quotes the value.
	set func(s *settings, p param) error
	// bare is the value of the option when it is given without one. If it is empty, such an option is skipped.
	bare string
	// env names libpq's variable that stands in for the option, where pgx does not read it.
	env string
}

// options is the table for one kind of database.
type options struct {
	known []option
	// other records an option that the table does not name.
	other func(s *settings, p param) error
}

var optionsOf = map[Kind]options{Postgres: postgresOptions, MySQL: mysqlOptions, SQLite: sqliteOptions}

// apply records the options in the order of the table, so that the order in the URL
// matters only among the spellings of one option, where the last wins.
func (table options) apply(s *settings, params []param) error {
	rest := slices.Clone(params)
	for _, o := range table.known {
		for _, p := range o.given(params, s.client) {
			if err := o.set(s, p); err != nil {
				return optionError(p.name, err)
			}
		}
		rest = slices.DeleteFunc(rest, o.matches)
	}
	for _, p := range rest {
		if err := table.other(s, p); err != nil {
			return optionError(p.name, err)
		}
	}
	return nil
}

func (o option) matches(p param) bool {
	return slices.ContainsFunc(strings.Fields(o.names), func(name string) bool { return strings.EqualFold(name, p.name) })
}

// given returns the values that the URL, or else the environment, has for the option.
func (o option) given(params []param, c client) (found []param) {
	for _, p := range params {
		if p.value == "" {
			p.value = o.bare
		}
		if p.value != "" && o.matches(p) {
			found = append(found, p)
		}
	}
	if value := os.Getenv(o.env); found == nil && value != "" && !c.jdbc {
		found = []param{{o.env, value}}
	}
	return found
}

func optionError(name string, err error) error {
	return fmt.Errorf("the database option %s %w", name, err)
}

// Advice that several refusals share.
const (
	listTheHosts     = "list the hosts in the URL, with commas between them"
	noEncryptedFiles = "lastcall cannot open an encrypted SQLite file"
	usePEMFiles      = "export the certificates and the key as PEM files, and name those"
	usePassword      = "log in with a password or a client certificate"
)

func unsupported(advice string) error { return errors.New("is not supported: " + advice) }

// refused is a row for options that lastcall cannot honour, and that it would be unsafe to ignore.
func refused(names, advice string) option {
	return option{names: names, meaning: "Refused: " + advice, set: func(*settings, param) error { return unsupported(advice) }}
}

// refusedIf is refused for the values that match a pattern. Other values are ignored.
func refusedIf(names, pattern, when, advice string) option {
	unsafe := regexp.MustCompile("(?i)" + pattern)
	return option{names: names, meaning: "Refused " + when + ": " + advice, set: func(_ *settings, p param) error {
		if unsafe.MatchString(p.value) {
			return errors.New("is not supported " + when + ": " + advice)
		}
		return nil
	}}
}

func ignored(names, whose string) option {
	return option{names: names, meaning: "Ignored: " + whose, set: func(*settings, param) error { return nil }}
}

func (o option) orEnv(name string) option {
	o.env = name
	return o
}

// text makes a setter that takes any value.
func text(set func(s *settings, value string)) func(*settings, param) error {
	return func(s *settings, p param) error {
		set(s, p.value)
		return nil
	}
}

var booleans = map[string]bool{"true": true, "1": true, "yes": true, "on": true, "false": false, "0": false, "no": false, "off": false}

// boolean makes a setter that takes any client's words for true and false.
func boolean(set func(s *settings, on bool)) func(*settings, param) error {
	return func(s *settings, p param) error {
		on, ok := booleans[strings.ToLower(p.value)]
		if !ok {
			return errors.New("must be true or false")
		}
		set(s, on)
		return nil
	}
}

// toDriver makes a setter that hands the value to the Go driver, under the driver's name for it.
func toDriver(name string) func(*settings, param) error {
	return text(func(s *settings, value string) { s.forDriver.Set(name, value) })
}

// timeoutIn makes a setter for a connect timeout that is counted in the given unit.
func timeoutIn(unit time.Duration) func(*settings, param) error {
	return func(s *settings, p param) error {
		n, err := strconv.ParseFloat(p.value, 64)
		if err != nil || !(n >= 0 && n < 1e9) {
			return errors.New("must be a number, 0 or more")
		}
		if s.timeout = time.Duration(n * float64(unit)); n > 0 {
			// Some clients time only the dial, but here the time must cover TLS and the login too.
			s.timeout = max(s.timeout, 2*time.Second)
		}
		return nil
	}
}

// resolve makes a path from the URL absolute.
func resolve(dir, path string) string {
	if filepath.IsAbs(path) {
		return filepath.Clean(path)
	}
	return filepath.Join(dir, path)
}

var poolSize = option{
	names: "connection_limit pool pool_max_conns", meaning: "The most connections that lastcall opens",
	set: func(s *settings, p param) (err error) {
		if p.name == "pool" && (p.value == "true" || p.value == "false") {
			return nil // MariaDB's switch for a pool of its own
		}
		if s.conns, err = strconv.Atoi(p.value); err != nil || s.conns < 1 {
			return errors.New("must be a whole number above 0")
		}
		return nil
	},
}

// serverOptions are the rows that Postgres and MySQL share.
var serverOptions = []option{
	{names: "user username", meaning: "The account", set: text(func(s *settings, v string) { s.user = v })},
	{names: "password passwd", meaning: "Its password", set: text(func(s *settings, v string) { s.password = v })},
	{names: "dbname database", meaning: "The database", set: text(func(s *settings, v string) { s.name = v })},
	poolSize,
	refused("cloudSqlInstance alloydbInstanceName", "run the Cloud SQL or AlloyDB Auth Proxy, and give the proxy's address as the host"),
	refused("socketFactory socksProxyHost propertiesTransform", "give the address of the server, or of a local proxy to it, as the host"),
	refusedIf("wrapperPlugins wrapper_plugins", "iam|secret|auth|okta|encrypt", "with a plugin that logs in or encrypts", usePassword),
	refused("credentialType authenticationPluginClassName", usePassword),
	refused("sslidentity keyStore trustStore clientCertificateKeyStoreUrl trustCertificateKeyStoreUrl", usePEMFiles),
	ignored("adapter advisory_locks checkout_timeout idle_timeout keepalive max_age max_connections min_connections prepared_statements "+
		"reaping_frequency reconnect statement_limit connection_retries retry_deadline verify_timeout", "Rails' tuning"),
	ignored("max_connection_lifetime max_idle_connection_lifetime pool_timeout socket_timeout statement_cache_size", "Prisma's tuning"),
	ignored("charset encoding", "text is always fetched as UTF-8"),
}

// guarding matches the names of options that may protect a connection.
var guarding = regexp.MustCompile(`(?i)ssl|tls|cert|trust|keystore|encrypt|auth|secur|socks`)

// settingOrTuning records an option that no table names. Settings of servers are
// in lower case. The hundreds of knobs of the Java drivers are not, and mean nothing here.
func settingOrTuning(s *settings, p param) error {
	switch {
	case p.name == strings.ToLower(p.name):
		s.forServer[p.name] = p.value
	case guarding.MatchString(p.name):
		return unsupported("it may protect the connection, so it is not ignored: remove it if you can do without it")
	}
	return nil
}
