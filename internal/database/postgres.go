package database

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"errors"
	"fmt"
	"maps"
	"net"
	"regexp"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// sslModes translates what JDBC and node-postgres accept.
var sslModes = map[string]string{"true": "verify-full", "1": "verify-full", "false": "disable", "0": "disable", "no-verify": "require"}

// postgresConfig also returns the schema that the URL asks for.
func (u *URL) postgresConfig() (cfg *pgx.ConnConfig, schema string, err error) {
	params := maps.Clone(u.params)
	schema = take(params, "currentSchema", "search_path")
	if name := take(params, "schema"); name != "" {
		schema = pgx.Identifier{name}.Sanitize() // Prisma's is one exact name
	}
	rename := func(to string, from ...string) {
		if v := take(params, from...); v != "" && !params.Has(to) {
			params.Set(to, v)
		}
	}
	rename("application_name", "ApplicationName")
	rename("connect_timeout", "connectTimeout")
	rename("sslmode", "sslMode")
	if take(params, "sslaccept") == "strict" {
		params.Set("sslmode", "verify-full")
	}
	if ssl := take(params, "ssl"); ssl != "" && !params.Has("sslmode") {
		params.Set("sslmode", ssl)
	}
	if mode, ok := sslModes[params.Get("sslmode")]; ok {
		params.Set("sslmode", mode)
	}
	if take(params, "targetServerType") == "primary" {
		params.Set("target_session_attrs", "primary")
	}
	for _, name := range []string{"sslrootcert", "sslcert", "sslkey", "passfile"} {
		if path := params.Get(name); path != "" && path != "system" {
			params.Set(name, u.resolve(path))
		}
	}
	// Options of other clients, which the server would refuse as settings.
	take(params, "pgbouncer", "pool_timeout", "socket_timeout", "statement_cache_size", "encoding", "sslfactory",
		"stringtype", "prepared_statements", "gssencmode", "keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count")
	maps.DeleteFunc(params, func(name string, _ []string) bool { return isJDBCOption(name) && name != "TimeZone" })
	if !params.Has("default_query_exec_mode") {
		// Named prepared statements are session state, which PgBouncer's
		// transaction mode does not keep.
		params.Set("default_query_exec_mode", "cache_describe")
	}
	for name, value := range map[string]string{"user": u.user, "password": u.password, "dbname": u.name} {
		if value != "" {
			params.Set(name, value)
		}
	}

	// libpq's URLs do not read + as a space.
	cfg, err = pgx.ParseConfig("postgres://" + u.host + "/?" + strings.ReplaceAll(params.Encode(), "+", "%20"))
	if err != nil {
		if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
			e.ConnString = "the URL"
		}
		return nil, "", err
	}
	cfg.ConnectTimeout = cmp.Or(cfg.ConnectTimeout, connectTimeout)
	cfg.RuntimeParams["application_name"] = cmp.Or(cfg.RuntimeParams["application_name"], "lastcall")
	return cfg, schema, nil
}

func (u *URL) openPostgres(ctx context.Context, _ Options) (*sql.DB, error) {
	cfg, schema, err := u.postgresConfig()
	if err != nil {
		return nil, err
	}
	withSchema := cfg.Copy()
	if schema != "" {
		withSchema.RuntimeParams["search_path"] = schema
	}
	db := stdlib.OpenDB(*withSchema)
	err = ping(ctx, db)
	if err != nil && strings.Contains(err.Error(), "unsupported startup parameter: search_path") {
		return openPooled(ctx, cfg, schema)
	}
	if err != nil {
		return nil, explainPostgres(err, cfg)
	}
	return db, nil
}

// openPooled connects through a PgBouncer, which cannot pass on a search path.
// That is harmless when the role's own already leads to the schema.
func openPooled(ctx context.Context, cfg *pgx.ConnConfig, schema string) (*sql.DB, error) {
	db := stdlib.OpenDB(*cfg)
	var current sql.NullString
	err := db.QueryRowContext(ctx, "SELECT current_schema()").Scan(&current)
	if err == nil && (schema == current.String || schema == pgx.Identifier{current.String}.Sanitize()) {
		return db, nil
	}
	_ = db.Close()
	if err != nil {
		return nil, explainPostgres(err, cfg)
	}
	return nil, fmt.Errorf("the connection pooler cannot set the schema: drop it from the URL and write tables as SCHEMA.TABLE, "+
		"or run: ALTER ROLE %s SET search_path = %s", pgx.Identifier{cfg.User}.Sanitize(), schema)
}

// poolerRefusal matches the errors of PgBouncer that waiting will not mend. It gives them the same code as an outage.
var poolerRefusal = regexp.MustCompile(`(?i)authentication|no such (database|user)|unsupported|SSL required|login rejected|not allowed`)

func explainPostgres(err error, cfg *pgx.ConnConfig) error {
	name := cmp.Or(cfg.Database, cfg.User)
	if e, ok := errors.AsType[*pgconn.PgError](err); ok {
		switch {
		case e.Code == "28P01":
			return fmt.Errorf("the server refused the password for user %q: check both in the URL", cfg.User)
		case e.Code == "3D000":
			return fmt.Errorf("database %q does not exist: correct the name, or create it", name)
		case e.Code == "42501":
			return fmt.Errorf("%s: run: GRANT CONNECT ON DATABASE %s TO %s", e.Message,
				pgx.Identifier{name}.Sanitize(), pgx.Identifier{cfg.User}.Sanitize())
		case strings.HasPrefix(e.Code, "57"), strings.HasPrefix(e.Code, "53"), // starting, stopping or full
			strings.HasPrefix(e.Code, "08") && !poolerRefusal.MatchString(e.Message):
			return fmt.Errorf("%w: %s", ErrUnreachable, e.Message)
		}
		return fmt.Errorf("the server refused the connection: %s", e.Message)
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return fmt.Errorf("%w: name the authority's certificate with ?sslrootcert=FILE", e)
	}
	if strings.Contains(err.Error(), "server refused TLS connection") && len(cfg.Fallbacks) == 0 {
		return errors.New("the URL asks for TLS and the server has none: turn it on there, or change sslmode")
	}
	// pgx lists each address twice, with and without TLS; one cause is enough.
	if e, ok := errors.AsType[*net.OpError](err); ok {
		return unreachable(e)
	}
	return unreachable(err)
}
