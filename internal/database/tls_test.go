package database_test

import (
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/jackc/pgx/v5/pgproto3"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/database"
)

// certify makes a certificate for a name, which signs itself if issuer is nil.
func certify(t *testing.T, name string, issuer *tls.Certificate, lasts time.Duration) *tls.Certificate {
	t.Helper()
	key, _ := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	leaf := &x509.Certificate{
		Subject: pkix.Name{CommonName: name}, DNSNames: []string{name}, IsCA: issuer == nil, BasicConstraintsValid: true,
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Now().Add(lasts),
	}
	if issuer == nil {
		issuer = &tls.Certificate{Leaf: leaf, PrivateKey: key}
	}
	der, err := x509.CreateCertificate(rand.Reader, leaf, issuer.Leaf, key.Public(), issuer.PrivateKey)
	if err != nil {
		t.Fatal(err)
	}
	leaf, _ = x509.ParseCertificate(der)
	return &tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key, Leaf: leaf}
}

// writePEM writes NAME.pem and NAME.key.
func writePEM(t *testing.T, dir, name string, c *tls.Certificate) {
	t.Helper()
	key, _ := x509.MarshalPKCS8PrivateKey(c.PrivateKey)
	for ext, block := range map[string]*pem.Block{".pem": {Type: "CERTIFICATE", Bytes: c.Leaf.Raw}, ".key": {Type: "PRIVATE KEY", Bytes: key}} {
		if err := os.WriteFile(filepath.Join(dir, name+ext), pem.EncodeToMemory(block), 0o600); err != nil {
			t.Fatal(err)
		}
	}
}

// A door speaks a protocol as far as the login, and answers with an error that says how the client came.
// It has no TLS if its config is nil.
type door struct{ config *tls.Config }

func doorWith(c *tls.Certificate) door {
	return door{&tls.Config{Certificates: []tls.Certificate{*c}, ClientAuth: tls.RequestClientCert, MaxVersion: tls.VersionTLS12}}
}

func arrival(conn net.Conn) string {
	secure, ok := conn.(*tls.Conn)
	switch {
	case !ok:
		return "came in plain text"
	case len(secure.ConnectionState().PeerCertificates) > 0:
		return "came by TLS with a certificate"
	}
	return "came by TLS"
}

func (d door) postgres(conn net.Conn) {
	first, err := pgproto3.NewBackend(conn, conn).ReceiveStartupMessage()
	if _, ok := first.(*pgproto3.SSLRequest); ok {
		if d.config == nil {
			_, _ = conn.Write([]byte("N"))
			return
		}
		_, _ = conn.Write([]byte("S"))
		conn = tls.Server(conn, d.config)
		_, err = pgproto3.NewBackend(conn, conn).ReceiveStartupMessage()
	}
	if err == nil {
		answer, _ := (&pgproto3.ErrorResponse{Severity: "FATAL", Code: "42501", Message: arrival(conn)}).Encode(nil)
		_, _ = conn.Write(answer)
	}
}

func (d door) mysql(conn net.Conn) {
	const protocol41, ssl = 0x02, 0x08 // in the second byte of the capabilities
	capabilities := byte(protocol41)
	if d.config != nil {
		capabilities |= ssl
	}
	greeting := "\x0a8.4.0\x00\x01\x00\x00\x00saltsalt\x00\x01" + string([]byte{capabilities}) + "\x2d\x00\x00\x00\x00\x15" +
		strings.Repeat("\x00", 10) + "saltsaltsalt\x00mysql_native_password\x00"
	_, _ = conn.Write(mysqlPacket(0, []byte(greeting)))
	read := func() []byte {
		header := make([]byte, 4)
		if _, err := io.ReadFull(conn, header); err != nil {
			return nil
		}
		body := make([]byte, int(header[0])|int(header[1])<<8)
		_, _ = io.ReadFull(conn, body)
		return body
	}
	sequence, login := byte(2), read()
	if len(login) > 1 && login[1]&ssl != 0 {
		conn = tls.Server(conn, d.config)
		sequence, login = 3, read()
	}
	if login != nil {
		_, _ = conn.Write(mysqlPacket(sequence, mysqlError(1130, arrival(conn))))
	}
}

// knock opens the URL, with PORT replaced by that of the door.
func (d door) knock(t *testing.T, raw, dir string) error {
	t.Helper()
	serve := d.mysql
	if strings.Contains(raw, "postgres") {
		serve = d.postgres
	}
	_, port, _ := net.SplitHostPort(listen(t, serve))
	_, err := database.Open(t.Context(), strings.Replace(raw, "PORT", port, 1), database.Options{Dir: dir})
	return err
}

func TestEachURLGetsTheProtectionThatItsDriverGives(t *testing.T) {
	dir, authority := t.TempDir(), certify(t, "authority", nil, time.Hour)
	writePEM(t, dir, "ca", authority)
	doors := []door{
		{},
		doorWith(certify(t, "localhost", nil, time.Hour)),
		doorWith(certify(t, "elsewhere", authority, time.Hour)),
		doorWith(certify(t, "localhost", authority, time.Hour)),
	}
	// One letter for each door: the login came in plain text, by TLS, or not at all.
	const plain, preferred, required, verifyCA, verifyFull, systemOnly = "pppp", "pTTT", "-TTT", "--TT", "---T", "----"
	for _, c := range []struct{ scheme, options, want string }{
		{"postgres", "", preferred},
		{"postgres", "sslmode=disable&sslrootcert=ca.pem", plain},
		{"postgres", "sslmode=require", required},
		{"postgres", "sslmode=no-verify", required},
		{"postgres", "requiressl=1", required},
		{"postgres", "sslmode=require&sslrootcert=ca.pem", verifyCA},
		{"postgres", "sslmode=verify-ca&sslrootcert=ca.pem", verifyCA},
		{"postgres", "sslmode=verify-full&sslrootcert=ca.pem", verifyFull},
		{"postgres", "sslmode=disable&sslmode=require", required},
		{"postgres", `ssl={"rejectUnauthorized":false}`, required},
		{"postgresql", "sslmode=require&sslcert=ca.pem", verifyCA},
		{"postgresql", "sslcert=ca.pem&sslaccept=strict", verifyFull},
		{"postgresql", "sslmode=require&sslcert=ca.pem&sslaccept=accept_invalid_certs", required},
		{"postgresql+asyncpg", "ssl=require", required},
		{"jdbc:postgresql", "ssl", systemOnly},
		{"jdbc:postgresql", "ssl=true&sslrootcert=ca.pem", verifyFull},
		{"jdbc:postgresql", "ssl=true&sslmode=require", required},
		{"jdbc:postgresql", "ssl=true&sslfactory=org.postgresql.ssl.NonValidatingFactory", required},
		{"jdbc:postgresql", "sslmode=require&sslfactory=org.postgresql.ssl.DefaultJavaSSLFactory", systemOnly},

		{"mysql", "", preferred},
		{"mysql", "ssl-mode=DISABLED&ssl-ca=ca.pem", plain},
		{"mysql", "ssl-mode=REQUIRED", required},
		{"mysql", "ssl-mode=VERIFY_CA&ssl-ca=ca.pem", verifyCA},
		{"mysql", "ssl-mode=VERIFY_IDENTITY&ssl-ca=ca.pem", verifyFull},
		{"mysql", "ssl-ca=ca.pem", verifyFull},
		{"mysql", "tls=skip-verify&useSSL=false", required},
		{"mysql", "tls=true", systemOnly},
		{"mysql", "ssl=true", systemOnly},
		{"mysql", `ssl={"rejectUnauthorized":true}`, systemOnly},
		{"mysql", `ssl={"minVersion":"TLSv1.2","rejectUnauthorized":true}&ssl-ca=ca.pem`, verifyFull},
		{"mysql", `ssl={"rejectUnauthorized":false}`, required},
		{"mysql", "sslaccept=strict&sslcert=ca.pem", verifyFull},
		{"mysql", "sslaccept=accept_invalid_certs&sslcert=ca.pem", required},
		{"trilogy", "ssl_mode=SSL_MODE_VERIFY_CA&sslca=ca.pem", verifyCA},
		{"mysql+pymysql", "ssl=true", required},
		{"mysql+pymysql", "ssl_ca=ca.pem&ssl_verify_cert=true&ssl_verify_identity=true", verifyFull},
		{"mysql+pymysql", "ssl_ca=ca.pem&ssl_verify_cert=True", verifyCA},
		{"mysql+pymysql", "ssl_ca=ca.pem&ssl_check_hostname=false", verifyCA},
		{"mysql+mysqlconnector", "ssl_disabled=True", plain},
		{"jdbc:mysql", "useSSL=false&verifyServerCertificate=true", plain},
		{"jdbc:mysql", "useSSL=true", required},
		{"jdbc:mysql", "useSSL=true&requireSSL=false", preferred},
		{"jdbc:mysql", "requireSSL=false", preferred},
		{"jdbc:mysql", "requireSSL=true", required},
		{"jdbc:mysql", "useSSL=true&requireSSL=false&verifyServerCertificate=true", systemOnly},
		{"jdbc:mysql", "useSsl=true", systemOnly},
		{"jdbc:mysql", "sslMode=REQUIRED&allowPublicKeyRetrieval=false", required},
		{"jdbc:mysql", "allowPublicKeyRetrieval=false", systemOnly},
		{"jdbc:mariadb", "useSSL=true", systemOnly},
		{"jdbc:mariadb", "useSsl&sslMode=disable", systemOnly},
		{"jdbc:mariadb", "useSsl=true&serverSslCert=ca.pem", verifyFull},
		{"jdbc:mariadb", "useSsl=true&serverSslCert=ca.pem&disableSslHostnameVerification=true", verifyCA},
		{"jdbc:mariadb", "useSsl=true&trustServerCertificate=true", required},
		{"jdbc:mariadb", "useSsl=true&sslMode=trust", required},
		{"jdbc:mariadb", "sslMode=verify-full&serverSslCert=ca.pem&trustServerCertificate=true", verifyFull},
	} {
		got := ""
		for _, d := range doors {
			switch err := d.knock(t, c.scheme+"://app@localhost:PORT/shop?"+c.options, dir); {
			case !errors.Is(err, lastcall.ErrConfig):
				t.Errorf("%s ?%s: %v is not a fault", c.scheme, c.options, err)
			case strings.Contains(err.Error(), "came in plain text"):
				got += "p"
			case strings.Contains(err.Error(), "came by TLS"):
				got += "T"
			default:
				got += "-"
			}
		}
		if got != c.want {
			t.Errorf("%s ?%s: got %s, want %s", c.scheme, c.options, got, c.want)
		}
	}
}

func TestCertificatesVersionsAndAddresses(t *testing.T) {
	dir, authority := t.TempDir(), certify(t, "authority", nil, time.Hour)
	writePEM(t, dir, "ca", authority)
	writePEM(t, dir, "me", certify(t, "me", authority, time.Hour))
	good, expired := doorWith(certify(t, "db.invalid", authority, time.Hour)), doorWith(certify(t, "localhost", authority, -time.Hour))
	for _, c := range []struct {
		door      door
		raw, want string
	}{
		{good, "postgres://127.0.0.1:PORT/shop?sslmode=require&sslcert=me.pem&sslkey=me.key", "came by TLS with a certificate"},
		{good, "mysql://127.0.0.1:PORT/shop?ssl-cert=me.pem&ssl-key=me.key", "came by TLS with a certificate"},
		{good, "postgres://db.invalid:PORT/shop?hostaddr=127.0.0.1&sslmode=verify-full&sslrootcert=ca.pem", "came by TLS"},
		{good, "postgres://127.0.0.1:PORT/shop?sslmode=require&ssl_min_protocol_version=TLSv1.3", "protocol version"},
		{good, "jdbc:mysql://127.0.0.1:PORT/shop?sslMode=REQUIRED&tlsVersions=TLSv1.3", "protocol version"},
		{good, "jdbc:mysql://127.0.0.1:PORT/shop?sslMode=REQUIRED&enabledTLSProtocols=TLSv1.2,TLSv1.3", "came by TLS"},
		{good, "mysql://localhost:PORT/shop?ssl-ca=ca.pem", "ssl-mode=VERIFY_CA"},
		{good, "jdbc:mariadb://localhost:PORT/shop?useSsl=true", "sslMode=trust"},
		{expired, "mysql://localhost:PORT/shop?ssl-ca=ca.pem", "cannot reach the database: x509: certificate has expired"},
		{expired, "postgres://localhost:PORT/shop?sslmode=verify-ca&sslrootcert=ca.pem", "cannot reach the database: x509: certificate has expired"},
	} {
		if got := fmt.Sprint(c.door.knock(t, c.raw, dir)); !strings.Contains(got, c.want) {
			t.Errorf("%s gave %s, want %s", c.raw, got, c.want)
		}
	}
}
