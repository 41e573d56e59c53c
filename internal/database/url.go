package database

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"time"
)

// Kind is a family of databases.
type Kind string

// The supported families. MySQL includes MariaDB.
const (
	SQLite   Kind = "sqlite"
	Postgres Kind = "postgres"
	MySQL    Kind = "mysql"
)

var schemes = map[string]Kind{
	"sqlite": SQLite, "sqlite3": SQLite, "file": SQLite,
	"postgres": Postgres, "postgresql": Postgres, "pgsql": Postgres, "postgis": Postgres,
	"mysql": MySQL, "mysql2": MySQL, "mariadb": MySQL, "trilogy": MySQL,
}

var (
	// schemePattern finds JDBC's prefix with any wrapping drivers, the scheme, and SQLAlchemy's "+driver".
	schemePattern = regexp.MustCompile(`(?i)^(jdbc:(?:(?:aws-wrapper|otel|p6spy|log4jdbc):)*)?([a-z][a-z0-9]+)(?:\+(\w+))?:`)
	// topologyPattern finds the word by which the MySQL connectors say how to use a list of hosts.
	topologyPattern = regexp.MustCompile(`(?i)^(aurora|aws|failover|sequential|replication|loadbalance|load-balance(?:-read)?):`)

	errForm = errors.New("not a supported database URL: write sqlite:FILE, " +
		"postgres://USER:PASSWORD@HOST/DATABASE or mysql://USER:PASSWORD@HOST/DATABASE")
	errEscape = errors.New("the database URL is malformed: " +
		"in a password, write / as %2F, ? as %3F, & as %26, @ as %40 and % as %25")
	errHost = errors.New("the host in the database URL is malformed: write HOST or HOST:PORT, with commas between several")
)

// URL is a parsed database URL. Printing one shows no secret.
type URL struct {
	Kind Kind
	// Path is the absolute path of a SQLite file.
	Path string

	settings
	params []param
}

// Zone returns the zone that a MySQL URL names for DATETIME values, or nil if it names none.
func (u *URL) Zone() *time.Location { return u.zone }

// A param is one option as the URL gives it.
type param struct{ name, value string }

// Parse reads a database URL without connecting. Relative paths start at dir.
// Its error matches lastcall.ErrConfig.
func Parse(raw, dir string) (*URL, error) {
	u, err := parse(strings.TrimSpace(raw), dir)
	if err != nil {
		return nil, fault{err}
	}
	return u, nil
}

func parse(raw, dir string) (*URL, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	u := &URL{settings: settings{dir: dir, forDriver: url.Values{}, forServer: map[string]string{}}}
	rest := raw
	if m := schemePattern.FindStringSubmatch(raw); m != nil {
		u.client = client{jdbc: m[1] != "", scheme: strings.ToLower(m[2]), driver: strings.ToLower(m[3])}
		rest = raw[len(m[0]):]
	} else if slices.Contains([]string{".db", ".sqlite", ".sqlite3"}, filepath.Ext(raw)) {
		u.client.scheme = "sqlite"
	}

	switch u.Kind = schemes[u.client.scheme]; {
	case u.Kind == "":
		err = errForm
	case u.client.driver == "srv":
		err = errors.New("+srv in the database URL is not supported: " + listTheHosts)
	case u.client.driver == "pysqlcipher":
		err = errors.New("+pysqlcipher in the database URL is not supported: " + noEncryptedFiles)
	case u.Kind == SQLite:
		u.Path, u.params, err = parseFile(u.client.scheme, rest, dir)
	default:
		err = u.parseServer(rest)
	}
	if err != nil {
		return nil, err
	}
	if err := optionsOf[u.Kind].apply(&u.settings, u.params); err != nil {
		return nil, err
	}
	if u.Kind == MySQL && u.name == "" {
		return nil, errors.New("the URL names no database: write mysql://USER:PASSWORD@HOST/DATABASE")
	}
	return u, nil
}

// parseServer splits by hand because net/url refuses lists of hosts, and
// quotes the password in its errors.
func (u *URL) parseServer(rest string) error {
	topology := ""
	if m := topologyPattern.FindStringSubmatch(rest); m != nil && u.Kind == MySQL {
		topology, rest = strings.ToLower(m[1]), rest[len(m[0]):]
	}
	rest, hasHost := strings.CutPrefix(rest, "//")
	rest, query, _ := strings.Cut(rest, "?")
	if !hasHost {
		if !u.client.jdbc || u.Kind != Postgres || strings.Contains(rest, ":") {
			return errForm
		}
		rest = "localhost/" + strings.TrimPrefix(rest, "/") // jdbc:postgresql:shop
	}
	authority, name, hasName := strings.Cut(rest, "/")
	// An unescaped / or ? in a password moves part of it to a field that is shown.
	if strings.Contains(name, "@") || !hasName && strings.Contains(query, "@") {
		return errEscape
	}
	if at := strings.LastIndexByte(authority, '@'); at >= 0 {
		u.user, u.password, _ = strings.Cut(authority[:at], ":")
		authority = authority[at+1:]
	}
	if strings.Contains(u.user, "(") && strings.Contains(u.user, "=") {
		return errEscape // the @ was inside a host's (password=…)
	}
	u.name = name
	var err error
	for _, field := range []*string{&u.user, &u.password, &u.name} {
		if *field, err = url.PathUnescape(*field); err != nil {
			return errEscape
		}
	}
	if strings.Contains(authority+u.name, ";") {
		return errors.New("options in a database URL follow a ? and are joined by &")
	}
	if u.params, err = parseQuery(query); err != nil {
		return errEscape
	}
	if slices.ContainsFunc(u.params, func(p param) bool { return !paramPattern.MatchString(p.name) }) {
		return errEscape
	}
	u.shuffle = strings.HasPrefix(topology, "load")
	u.hosts, err = parseHosts(authority, topology == "replication")
	return err
}

var paramPattern = regexp.MustCompile(`^[\w.-]+$`)

// parseQuery keeps the order of the options, since the last of two wins.
func parseQuery(query string) (params []param, err error) {
	for pair := range strings.SplitSeq(query, "&") {
		if pair == "" {
			continue
		}
		var p param
		name, value, _ := strings.Cut(pair, "=")
		// In user=app;password=secret, the password would be shown as part of the user.
		if strings.Contains(pair, ";") && name != "sessionVariables" {
			return nil, errors.New("a semicolon between options")
		}
		if p.name, err = url.QueryUnescape(name); err != nil {
			return nil, err
		}
		if p.value, err = url.QueryUnescape(value); err != nil {
			return nil, err
		}
		params = append(params, p)
	}
	return params, nil
}

var (
	// hostEntry finds one entry of a list, in which a comma may stand between parentheses.
	hostEntry = regexp.MustCompile(`^((?:\([^()]*\)|[^,()])*)(,|$)`)
	// plainHost is a name, an IPv6 address or an escaped path, with or without a port.
	plainHost = regexp.MustCompile(`^(\[[\w:.%-]+\]|[\pL\pN_.~%-]*)(:\d*)?$`)
	hostField = regexp.MustCompile(`[(,]\s*(\w+)\s*=\s*([^,()]*)`)
)

// parseHosts returns a list's entries as HOST or HOST:PORT. It leaves out those
// that the URL calls replicas, which must not be written to even if they allow it.
func parseHosts(list string, replication bool) (hosts []string, err error) {
	for i, more := 0, true; more; i++ {
		m := hostEntry.FindStringSubmatch(list)
		if m == nil {
			return nil, errHost
		}
		list, more = list[len(m[0]):], m[2] != ""
		entry, role := strings.TrimSpace(m[1]), ""
		if inner, ok := strings.CutPrefix(entry, "tcp("); ok {
			entry = strings.TrimSuffix(inner, ")")
		} else if strings.HasPrefix(entry, "(") || strings.HasPrefix(entry, "address=(") {
			if entry, role, err = parseHostFields(entry); err != nil {
				return nil, err
			}
		}
		if !plainHost.MatchString(entry) {
			return nil, errHost
		}
		if role == "replica" || role == "slave" || role == "" && replication && i > 0 {
			continue
		}
		hosts = append(hosts, entry)
	}
	if len(hosts) == 0 {
		return nil, errors.New("every host in the database URL has type=replica: name the source too, since lastcall writes")
	}
	return hosts, nil
}

// parseHostFields reads the MySQL connectors' address=(host=db)(port=3306) and (host=db,port=3306).
func parseHostFields(entry string) (address, role string, err error) {
	var name, port string
	for _, m := range hostField.FindAllStringSubmatch(entry, -1) {
		switch key, value := strings.ToLower(m[1]), strings.TrimSpace(m[2]); {
		case key == "host":
			name = strings.Trim(value, "[]")
		case key == "port":
			port = value
		case key == "address":
			address = value
		case key == "type":
			role = strings.ToLower(value)
		case key != "protocol" || !strings.EqualFold(value, "tcp"):
			return "", "", fmt.Errorf("%s is not supported inside a host of the database URL: give it as an option, after the ?", m[1])
		}
	}
	if address == "" && name == "" {
		return "", "", errHost
	}
	return cmp.Or(address, strings.TrimSuffix(net.JoinHostPort(name, port), ":")), role, nil
}

// String names the database, without its password or options.
func (u *URL) String() string {
	if u.Kind == SQLite {
		return "sqlite:" + u.Path
	}
	user := ""
	if u.user != "" {
		user = u.user + "@"
	}
	return fmt.Sprintf("%s://%s%s/%s", u.Kind, user, strings.Join(u.hosts, ","), u.name)
}

// GoString keeps the password out of %#v.
func (u *URL) GoString() string { return u.String() }

// Redact returns a form of any database URL, valid or not, that is safe to show.
func Redact(raw string) string {
	u, err := Parse(raw, "")
	switch {
	case err != nil:
		return "(invalid database URL)"
	case u.Kind == SQLite:
		path, _ := cutOptions(strings.TrimSpace(raw))
		return path
	}
	return u.String()
}

var secretName = regexp.MustCompile(`(?i)pass|pwd|secret|token`)

// HasSecret reports whether the URL holds a password, its own or a key file's.
func (u *URL) HasSecret() bool {
	return u.password != "" || slices.ContainsFunc(u.params, func(p param) bool { return secretName.MatchString(p.name) })
}
