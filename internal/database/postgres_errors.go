package database

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
)

// poolerRefusal matches the errors of PgBouncer that waiting will not mend. It gives them the same code as an outage.
var poolerRefusal = regexp.MustCompile(`(?i)authentication failed|no such (database|user)|unsupported|SSL required|login rejected|not allowed`)

// explainPostgres rewords an error of connecting, as a fault if it surely is one.
func explainPostgres(err error, cfg *pgx.ConnConfig) error {
	// pgx may have tried twice, with TLS and without.
	tries := []error{err}
	var joined interface{ Unwrap() []error }
	if errors.As(err, &joined) {
		tries = joined.Unwrap()
	}
	if wrong := wrongAccount(tries[len(tries)-1], cfg); wrong != nil {
		return wrong
	}
	verdict := faultf("the URL asks for TLS and the server has none: turn it on there, or change sslmode")
	for _, try := range tries {
		if strings.Contains(try.Error(), "server refused TLS connection") {
			continue
		}
		// A server that takes only one of the two ways refuses the other, whatever its real trouble is.
		if verdict = explainPostgresTry(try); !isFault(verdict) {
			break
		}
	}
	return verdict
}

// wrongAccount returns a fault for the answers that end pgx's tries, and otherwise nil.
func wrongAccount(err error, cfg *pgx.ConnConfig) error {
	e, ok := errors.AsType[*pgconn.PgError](err)
	if !ok {
		return nil
	}
	name := cmp.Or(cfg.Database, cfg.User)
	switch e.Code {
	case "28P01":
		return faultf("the server refused the password for user %q: check both in the URL", cfg.User)
	case "3D000":
		return faultf("database %q does not exist: correct the name, or create it", name)
	case "42501":
		if strings.Contains(e.Detail, "CONNECT") {
			return faultf("%s: run: GRANT CONNECT ON DATABASE %s TO %s", e.Message, pgx.Identifier{name}.Sanitize(), pgx.Identifier{cfg.User}.Sanitize())
		}
		return faultf("the server refused the connection: %s", e.Message)
	}
	return nil
}

// unmetDemand matches pgx's errors for a server that lacks a protection which the URL insists on.
var unmetDemand = regexp.MustCompile(`(require_auth|channel binding|sslcertmode) check failed|channel binding required`)

func explainPostgresTry(err error) error {
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
		case e.Code == "28000", e.Code == "08P01" && poolerRefusal.MatchString(e.Message):
			return faultf("the server refused the connection: %s", e.Message)
		case e.Code == "22023", e.Code == "42601", e.Code == "42602", e.Code == "42704", e.Code == "55P02":
			return faultf("the server refused a setting in the URL: %s", e.Message)
		}
		return fmt.Errorf("%s (SQLSTATE %s)", e.Message, e.Code)
	}
	switch {
	case errors.Is(err, pgconn.ErrReadOnlyConnection), errors.Is(err, pgconn.ErrStandbyConnection):
		return errors.New("the server is read-only, and the URL asks for one that can write")
	case unmetDemand.MatchString(err.Error()):
		return fault{err}
	}
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return e
	}
	return cmp.Or(explainCertificate(err, "sslrootcert=FILE", "sslmode=verify-ca", "sslmode=require"), err)
}
