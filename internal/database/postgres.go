package database

import (
	"cmp"
	"context"
	"database/sql"
	"database/sql/driver"
	"errors"
	"maps"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/stdlib"
)

// sslModes are libpq's names for the levels. It has a default of its own, and PGSSLMODE.
var sslModes = map[protection]string{
	plainText: "disable", tlsIfDemanded: "allow", tlsIfOffered: "prefer",
	encrypted: "require", verifiedAuthority: "verify-ca", verifiedName: "verify-full",
}

// postgresParams puts the URL in the words of pgx, which are nearly libpq's.
func (u *URL) postgresParams() url.Values {
	params := maps.Clone(u.forDriver)
	// Named prepared statements are session state, which PgBouncer's transaction mode does not keep.
	params.Set("default_query_exec_mode", "cache_describe")
	for name, value := range u.forServer {
		params.Set(name, value)
	}
	request := u.tls
	if request.key == "" && request.authority == "" && request.certificate != "" && !hasDefaultKey() {
		// Prisma's sslcert is the authority's.
		if !request.anyCertificate {
			request.authority = request.certificate
			request.demand(verifiedAuthority)
		}
		request.certificate = ""
	}
	hosts, ports := u.postgresHosts()
	for name, value := range map[string]string{
		"user": u.user, "password": u.password, "dbname": u.name, "host": hosts, "port": ports,
		"sslmode": sslModes[request.level()], "sslrootcert": request.authority, "sslcert": request.certificate, "sslkey": request.key,
	} {
		if value != "" {
			params.Set(name, value)
		}
	}
	return params
}

// hasDefaultKey reports whether libpq would find a client's key that the URL does not name.
func hasDefaultKey() bool {
	home, _ := os.UserHomeDir()
	_, err := os.Stat(cmp.Or(os.Getenv("PGSSLKEY"), filepath.Join(home, ".postgresql", "postgresql.key")))
	return err == nil
}

// postgresHosts returns libpq's lists of hosts and ports. As there, options override what stands before the path.
func (u *URL) postgresHosts() (hosts, ports string) {
	split := func(entries []string) (hosts, ports string) {
		names, numbers := make([]string, len(entries)), make([]string, len(entries))
		for i, entry := range entries {
			names[i], numbers[i] = splitPort(entry)
		}
		if strings.Join(numbers, "") == "" {
			numbers = nil
		}
		return strings.Join(names, ","), strings.Join(numbers, ",")
	}
	hosts, ports = split(u.hosts)
	if unescaped, err := url.PathUnescape(hosts); err == nil {
		hosts = unescaped
	}
	optionHosts, optionPorts := split(u.forDriver["host"])
	if hosts = cmp.Or(optionHosts, hosts); hosts == "" && os.Getenv("PGHOST") == "" {
		hosts = strings.Join(u.addresses, ",")
	}
	return hosts, cmp.Or(optionPorts, u.forDriver.Get("port"), ports)
}

// postgresConfigs returns a config for each host. pgx finds the list, which may come
// from the environment or a service file, but would read the password file only for the first.
func (u *URL) postgresConfigs() (configs []*pgx.ConnConfig, err error) {
	params := u.postgresParams()
	all, err := parsePostgres(params)
	if err != nil {
		return nil, err
	}
	// A host has two entries when it may be tried with TLS and without.
	ways := append([]*pgconn.FallbackConfig{{Host: all.Host, Port: all.Port}}, all.Fallbacks...)
	for len(ways) > 0 {
		params.Set("host", ways[0].Host)
		params.Set("port", strconv.Itoa(int(ways[0].Port)))
		cfg, err := parsePostgres(params)
		if err != nil {
			return nil, err
		}
		ways = ways[1+len(cfg.Fallbacks):]
		for _, way := range append([]*pgconn.FallbackConfig{{TLSConfig: cfg.TLSConfig}}, cfg.Fallbacks...) {
			if way.TLSConfig != nil {
				way.TLSConfig.MinVersion = u.tls.minVersion
			}
		}
		cfg.RuntimeParams["application_name"] = cmp.Or(cfg.RuntimeParams["application_name"], "lastcall")
		configs = append(configs, cfg)
	}
	if u.addresses != nil && len(u.addresses) != len(configs) {
		return nil, optionError("hostaddr", errors.New("must have one address for each host"))
	}
	return configs, nil
}

func parsePostgres(params url.Values) (*pgx.ConnConfig, error) {
	// libpq's URLs do not read + as a space.
	cfg, err := pgx.ParseConfig("postgres:///?" + strings.ReplaceAll(params.Encode(), "+", "%20"))
	if e, ok := errors.AsType[*pgconn.ParseConfigError](err); ok {
		e.ConnString = "the URL"
	}
	return cfg, err
}

// postgresPool returns a pool whose sessions have the given search path, if it is not empty.
func (u *URL) postgresPool(configs []*pgx.ConnConfig, searchPath string) *sql.DB {
	connector := &hosts{
		driver: stdlib.GetDefaultDriver(), readOnlyQuery: "SHOW transaction_read_only",
		timeout: cmp.Or(u.timeout, configs[0].ConnectTimeout), shuffle: u.shuffle,
	}
	for i, shared := range configs {
		h := host{name: shared.Host, connect: func(ctx context.Context, address string) (driver.Conn, error) {
			cfg := shared.Copy()
			cfg.LookupFunc = func(context.Context, string) ([]string, error) { return []string{address}, nil }
			if searchPath != "" {
				cfg.RuntimeParams["search_path"] = searchPath
			}
			return stdlib.GetConnector(*cfg).Connect(ctx)
		}}
		if network, _ := pgconn.NetworkAddress(shared.Host, shared.Port); network == "unix" {
			h.address = shared.Host
		} else if u.addresses != nil {
			h.address = u.addresses[i]
		}
		connector.list = append(connector.list, h)
	}
	return sql.OpenDB(connector)
}

func (u *URL) openPostgres(ctx context.Context, _ Options) (*sql.DB, error) {
	configs, err := u.postgresConfigs()
	if err != nil {
		return nil, fault{err}
	}
	db := u.postgresPool(configs, u.schema)
	err = ping(ctx, db)
	if err != nil && strings.Contains(err.Error(), "unsupported startup parameter: search_path") {
		// PgBouncer cannot pass on a search path.
		db = u.postgresPool(configs, "")
		if err = checkSchema(ctx, db, u.schema, configs[0].User); err != nil {
			_ = db.Close()
		}
	}
	if err != nil {
		return nil, judge(err, func(err error) error { return explainPostgres(err, configs[0]) })
	}
	return db, nil
}

// checkSchema makes sure that the role's own search path leads to the schema.
func checkSchema(ctx context.Context, db *sql.DB, schema, role string) error {
	var current sql.NullString
	if err := db.QueryRowContext(ctx, "SELECT current_schema()").Scan(&current); err != nil {
		return err
	}
	if schema == current.String || schema == (pgx.Identifier{current.String}).Sanitize() {
		return nil
	}
	return faultf("the connection pooler cannot set the schema: drop it from the URL and write tables as SCHEMA.TABLE, "+
		"or run: ALTER ROLE %s SET search_path = %s", pgx.Identifier{role}.Sanitize(), schema)
}
