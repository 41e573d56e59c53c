package database

import (
	"cmp"
	"context"
	"crypto/tls"
	"crypto/x509"
	"database/sql"
	"database/sql/driver"
	"errors"
	"fmt"
	"maps"
	"net"
	"os"
	"strings"

	"github.com/go-sql-driver/mysql"
)

// mysqlConfig returns what all of the URL's hosts share.
func (u *URL) mysqlConfig() (*mysql.Config, error) {
	params := maps.Clone(u.forDriver)
	if !params.Has("interpolateParams") {
		params.Set("interpolateParams", "true") // one round trip a statement, not three
	}
	cfg, err := mysql.ParseDSN("/?" + params.Encode())
	if err != nil {
		return nil, fmt.Errorf("an option in the URL is wrong: %w", err)
	}
	cfg.User, cfg.Passwd, cfg.DBName = u.user, u.password, u.name
	cfg.Params = maps.Clone(u.forServer)
	cfg.Params["autocommit"] = "1" // whatever the application or the server prefers
	cfg.ParseTime, cfg.Loc = true, cmp.Or(u.zone, cfg.Loc)
	cfg.Logger = &mysql.NopLogger{} // it would write to stderr; the errors come back anyway

	request := u.tls
	if request.key == "" && request.authority == "" {
		request.authority, request.certificate = request.certificate, "" // Prisma's sslcert is the authority's
	}
	level := mysqlProtection(request)
	if request.passwordGuard != "" && level < encrypted && u.socket == "" {
		return nil, optionError(request.passwordGuard, unsupported("protect the password with ssl-mode=VERIFY_CA, or remove the option"))
	}
	if level != plainText {
		cfg.AllowFallbackToPlaintext = level < encrypted
		cfg.TLS, err = mysqlTLS(request, level)
	}
	return cfg, err
}

// mysqlProtection adds what naming a file implies.
func mysqlProtection(r tlsRequest) protection {
	level := cmp.Or(r.level(), tlsIfOffered)
	switch {
	case level == plainText, level >= verifiedAuthority, r.authority == "" && r.certificate == "":
		return level
	case r.authority == "", r.anyCertificate:
		return encrypted
	case r.anyName:
		return verifiedAuthority
	}
	return verifiedName
}

func mysqlTLS(r tlsRequest, level protection) (*tls.Config, error) {
	cfg := &tls.Config{InsecureSkipVerify: level < verifiedName, MinVersion: r.minVersion}
	if r.authority != "" {
		pem, err := os.ReadFile(r.authority)
		if err != nil {
			return nil, fmt.Errorf("cannot read the authority's certificate: %w", err)
		}
		cfg.RootCAs = x509.NewCertPool()
		if !cfg.RootCAs.AppendCertsFromPEM(pem) {
			return nil, fmt.Errorf("%s holds no PEM certificate", r.authority)
		}
	}
	if r.certificate != "" {
		pair, err := tls.LoadX509KeyPair(r.certificate, cmp.Or(r.key, r.certificate))
		if err != nil {
			return nil, fmt.Errorf("cannot read the client's ssl-cert and ssl-key: %w", err)
		}
		cfg.Certificates = []tls.Certificate{pair}
	}
	if level == verifiedAuthority {
		cfg.VerifyConnection = func(state tls.ConnectionState) error { return verifyChain(state.PeerCertificates, cfg.RootCAs) }
	}
	return cfg, nil
}

// verifyChain checks who signed a server's certificate, but not whose it is. Nil roots are the system's.
func verifyChain(chain []*x509.Certificate, roots *x509.CertPool) error {
	opts := x509.VerifyOptions{Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		opts.Intermediates.AddCert(certificate)
	}
	if _, err := chain[0].Verify(opts); err != nil {
		return &tls.CertificateVerificationError{UnverifiedCertificates: chain, Err: err}
	}
	return nil
}

// mysqlReadOnly lists what each server calls being read-only. Aurora's readers set only innodb_read_only.
const mysqlReadOnly = "SHOW VARIABLES WHERE Variable_name IN ('read_only', 'innodb_read_only', 'transaction_read_only', 'tx_read_only')"

func (u *URL) openMySQL(ctx context.Context, opts Options) (*sql.DB, error) {
	cfg, err := u.mysqlConfig()
	if err != nil {
		return nil, fault{err}
	}
	cfg.MultiStatements = opts.script
	connector := &hosts{driver: &mysql.MySQLDriver{}, readOnlyQuery: mysqlReadOnly, timeout: u.timeout, shuffle: u.shuffle}
	for _, entry := range u.hosts {
		name, port := splitPort(entry)
		connector.list = append(connector.list, mysqlHost(cfg, cmp.Or(name, "127.0.0.1"), cmp.Or(port, u.port, "3306")))
	}
	if u.socket != "" {
		// The host's name still says whose certificate to expect.
		cfg.Net, cfg.Addr = "unix", u.socket
		connector.list = connector.list[:1]
		connector.list[0].address = u.socket
	}
	db := sql.OpenDB(connector)
	if err := ping(ctx, db); err != nil {
		return nil, judge(err, func(err error) error { return explainMySQL(err, cfg) })
	}
	return db, nil
}

func mysqlHost(shared *mysql.Config, name, port string) host {
	return host{name: name, connect: func(ctx context.Context, address string) (driver.Conn, error) {
		cfg := shared.Clone()
		if cfg.Net == "tcp" {
			cfg.Addr = net.JoinHostPort(address, port)
		}
		if cfg.TLS != nil {
			cfg.TLS.ServerName = name
		}
		connector, err := mysql.NewConnector(cfg)
		if err != nil {
			return nil, err
		}
		conn, err := connector.Connect(ctx)
		if errors.Is(err, context.DeadlineExceeded) && !isDialError(err) {
			err = fmt.Errorf("%s did not answer: %w", cfg.Addr, err)
		}
		return conn, err
	}}
}

// explainMySQL rewords an error of connecting, as a fault if it surely is one.
func explainMySQL(err error, cfg *mysql.Config) error {
	if e, ok := errors.AsType[*mysql.MySQLError](err); ok {
		switch e.Number {
		case 1045, 1698:
			return faultf("the server refused the password for user %q: check both in the URL", cfg.User)
		case 1049:
			return faultf("database %q does not exist: correct the name, or create it", cfg.DBName)
		case 1044: // also how an unknown database looks to an ordinary user
			account := strings.TrimPrefix(strings.Split(e.Message, " to database")[0], "Access denied for user ")
			return faultf("database %q does not exist or is closed to this user: correct the name, "+
				"or run: GRANT SELECT, INSERT, UPDATE, DELETE, CREATE ON `%s`.* TO %s", cfg.DBName, strings.ReplaceAll(cfg.DBName, "`", "``"), account)
		case 1130, 1251, 1820, 1862, 3159: // this host or way of logging in, an expired password, or no TLS
			return faultf("the server refused the connection: %s", e.Message)
		case 1054, 1064, 1193, 1227, 1229, 1231, 1232, 1238, 1298, 1621: // the SET of the URL's variables
			return faultf("the server refused a setting in the URL: %s", e.Message)
		}
		return e
	}
	for _, refusal := range []error{mysql.ErrCleartextPassword, mysql.ErrNativePassword, mysql.ErrOldPassword, mysql.ErrUnknownPlugin} {
		if errors.Is(err, refusal) {
			return fault{err}
		}
	}
	if errors.Is(err, mysql.ErrNoTLS) {
		return faultf("the URL asks for TLS and the server has none: turn it on there, or change ssl-mode")
	}
	return cmp.Or(explainCertificate(err, "ssl-ca=FILE", "ssl-mode=VERIFY_CA", "ssl-mode=REQUIRED (sslMode=trust for MariaDB's connector)"), err)
}
