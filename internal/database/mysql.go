package database

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"net/url"
	"os"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/go-sql-driver/mysql"
)

// goOptions are the mixed-case options that the Go driver understands.
var goOptions = []string{
	"allowCleartextPasswords", "allowNativePasswords", "interpolateParams", "maxAllowedPacket",
	"readTimeout", "writeTimeout", "rejectReadOnly", "tinyInt1IsBool",
}

func (u *URL) mysqlConfig() (*mysql.Config, error) {
	params := maps.Clone(u.params)
	socket := take(params, "socket", "unix_socket", "localSocket")
	tlsConfig, err := u.mysqlTLS(params)
	if err != nil {
		return nil, err
	}
	zone := take(params, "serverTimezone", "connectionTimeZone")
	fixedZone := offsetZone(zone)
	if zone != "" && zone != "SERVER" && fixedZone == nil {
		params.Set("loc", strings.Replace(zone, "LOCAL", "Local", 1))
	}
	params.Set("autocommit", "1") // whatever the application or the server prefers
	// Options of other clients, which the server would refuse as variables.
	// Text is always fetched as UTF-8, since it goes out as JSON.
	take(params, "charset", "collation", "encoding", "reconnect", "pool_timeout", "connect_timeout", "socket_timeout", "schema")
	if _, err := strconv.Atoi(params.Get("timeout")); err == nil {
		params.Del("timeout") // Rails's, which has no unit
	}
	maps.DeleteFunc(params, func(name string, _ []string) bool { return isJDBCOption(name) && !slices.Contains(goOptions, name) })
	if !params.Has("interpolateParams") {
		params.Set("interpolateParams", "true") // one round trip a statement, not three
	}

	cfg, err := mysql.ParseDSN("/?" + params.Encode())
	if err != nil {
		return nil, fmt.Errorf("an option in the URL is wrong: %w", err)
	}
	cfg.User, cfg.Passwd, cfg.DBName = u.user, u.password, u.name
	cfg.Net, cfg.Addr = "tcp", cmp.Or(strings.TrimSuffix(strings.TrimPrefix(u.host, "tcp("), ")"), "127.0.0.1")
	if strings.Contains(cfg.Addr, ",") {
		return nil, errors.New("a MySQL URL can name only one host")
	}
	if _, _, err := net.SplitHostPort(cfg.Addr); err != nil {
		cfg.Addr += ":3306"
	}
	if socket != "" {
		cfg.Net, cfg.Addr = "unix", socket
	}
	if tlsConfig != nil {
		cfg.TLS, cfg.AllowFallbackToPlaintext = tlsConfig, false
	}
	cfg.ParseTime, cfg.Loc = true, cmp.Or(fixedZone, cfg.Loc)
	cfg.Timeout = cmp.Or(cfg.Timeout, connectTimeout)
	cfg.Logger = &mysql.NopLogger{} // it would write to stderr; the errors come back anyway
	return cfg, nil
}

var zoneOffset = regexp.MustCompile(`^(?:GMT|UTC)?([+-])(\d\d?)(?::?(\d\d))?$`)

// offsetZone reads Java's names for a fixed offset, such as GMT+8 and -03:30. It returns nil for any other name.
func offsetZone(name string) *time.Location {
	m := zoneOffset.FindStringSubmatch(name)
	if m == nil {
		return nil
	}
	offset, _ := time.ParseDuration(m[1] + m[2] + "h0" + m[3] + "m") // the pattern allows only digits
	return time.FixedZone(name, int(offset.Seconds()))
}

// mysqlTLS turns each client's way of asking for TLS into the driver's "tls"
// option, or into a config when files are named.
func (u *URL) mysqlTLS(params url.Values) (*tls.Config, error) {
	ca := take(params, "sslca", "ssl_ca", "ssl-ca", "serverSslCert")
	cert, key := take(params, "sslcert", "ssl_cert", "ssl-cert"), take(params, "sslkey", "ssl_key", "ssl-key")
	if key == "" && ca == "" {
		ca, cert = cert, "" // Prisma's sslcert is the authority's
	}
	verify := take(params, "verifyServerCertificate") == "true"
	// Connector/J's older pair. Plain text is a fallback for useSSL=true only where the URL allows it outright.
	legacy, required := take(params, "useSSL", "useSsl"), take(params, "requireSSL")
	if required == "true" && legacy == "" {
		legacy = "required"
	} else if required == "false" && legacy == "true" {
		legacy = "preferred"
	}
	mode := strings.ToLower(cmp.Or(take(params, "ssl", "sslaccept", "ssl-mode", "ssl_mode", "sslmode", "sslMode"), legacy))
	switch strings.ReplaceAll(mode, "-", "_") {
	case "":
		mode = cmp.Or(params.Get("tls"), "preferred")
	case "false", "disable", "disabled":
		mode = "false"
	case "prefer", "preferred":
		mode = "preferred"
	case "true", "require", "required", "trust", "accept_invalid_certs":
		mode = "skip-verify"
	case "verify_ca", "verify_identity", "verify_full", "strict":
		mode = "true"
	default:
		return nil, errors.New("unknown TLS mode in the URL: use ssl-mode=DISABLED, PREFERRED, REQUIRED or VERIFY_IDENTITY")
	}
	if mode != "false" && (verify || ca != "") {
		mode = "true"
	}
	params.Set("tls", mode)
	if mode == "false" || ca == "" && cert == "" {
		return nil, nil
	}

	cfg := &tls.Config{InsecureSkipVerify: mode != "true"}
	if ca != "" {
		pem, err := os.ReadFile(u.resolve(ca))
		if err != nil {
			return nil, err
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", ca)
		}
	}
	if cert != "" {
		pair, err := tls.LoadX509KeyPair(u.resolve(cert), u.resolve(key))
		if err != nil {
			return nil, err
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	return cfg, nil
}

func (u *URL) openMySQL(ctx context.Context, opts Options) (*sql.DB, error) {
	cfg, err := u.mysqlConfig()
	if err != nil {
		return nil, err
	}
	cfg.MultiStatements = opts.script
	connector, err := mysql.NewConnector(cfg)
	if err != nil {
		return nil, err
	}
	db := sql.OpenDB(connector)
	if err := ping(ctx, db); err != nil {
		return nil, explainMySQL(err, cfg)
	}
	return db, nil
}

func explainMySQL(err error, cfg *mysql.Config) error {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		switch e.Number {
		case 1045, 1698:
			return fmt.Errorf("the server refused the password for user %q: check both in the URL", cfg.User)
		case 1049:
			return fmt.Errorf("database %q does not exist: correct the name, or create it", cfg.DBName)
		case 1044: // also how an unknown database looks to an ordinary user
			account := strings.TrimPrefix(strings.Split(e.Message, " to database")[0], "Access denied for user ")
			return fmt.Errorf("database %q does not exist or is closed to this user: correct the name, "+
				"or run: GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON `%s`.* TO %s", cfg.DBName, strings.ReplaceAll(cfg.DBName, "`", "``"), account)
		case 1040, 1047, 1053, 1203, 1226: // full, not yet in its cluster, or stopping
			return fmt.Errorf("%w: %s", ErrUnreachable, e.Message)
		}
		return fmt.Errorf("the server refused the connection: %s", e.Message)
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: name the authority's certificate with ?ssl-ca=FILE", e)
	}
	if errors.Is(err, mysql.ErrNoTLS) {
		return errors.New("the URL asks for TLS and the server has none: turn it on there, or change ssl-mode")
	}
	return unreachable(err)
}
