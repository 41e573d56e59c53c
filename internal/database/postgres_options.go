package database

import (
	"errors"
	"net"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/jackc/pgx/v5"
)

var postgresOptions = options{other: settingOrTuning, known: slices.Concat(serverOptions, []option{
	{names: "host", meaning: "Hosts or socket folders, in place of the URL's. It may be repeated, as `host=a:5432&host=b:5433`", set: addPostgresHost},
	{names: "port", meaning: "Their ports", set: toDriver("port")},
	{names: "unix_sock", meaning: "The path of the socket itself", set: setPostgresSocket},
	{names: "hostaddr", env: "PGHOSTADDR", meaning: "An IP address for each host. The name is then used only for TLS and the password file", set: setAddresses},
	{names: "target_session_attrs targetServerType", meaning: "`read-write` or `primary` never falls back to a read-only host", set: setTarget},
	{names: "load_balance_hosts loadBalanceHosts", env: "PGLOADBALANCEHOSTS", meaning: "`random` or `true` tries the hosts in random order", set: setBalance},
	{names: "connect_timeout connectTimeout", meaning: "Seconds to wait for one host", set: timeoutIn(time.Second)},

	{names: "sslmode ssl_mode", meaning: "`disable`, `allow`, `prefer`, `require`, `no-verify`, `verify-ca` or `verify-full`", set: setMode},
	{names: "ssl", bare: "true", meaning: "`true` means `verify-full`. It also takes a mode, or Node's `{\"rejectUnauthorized\":…}`", set: setSwitch},
	{names: "requiressl", meaning: "`1` means `require`", set: demands(encrypted)},
	{names: "sslaccept", meaning: "`strict` means `verify-full`", set: setAccept},
	{names: "sslfactory", meaning: "`NonValidatingFactory` makes `ssl=true` mean `require`. `DefaultJavaSSLFactory` checks against the system's authorities. `LibPQFactory` changes nothing. Others are refused", set: setFactory},
	{names: "sslrootcert", meaning: "The authority's certificate, or `system`", set: setPostgresAuthority},
	{names: "sslcert", meaning: "The client's certificate. With no key anywhere it is the authority's, as in Prisma", set: setCertificate},
	{names: "sslkey", meaning: "The client's key", set: setKey},
	{names: "ssl_min_protocol_version", env: "PGSSLMINPROTOCOLVERSION", meaning: "`TLSv1.3` raises the lowest version from 1.2", set: setVersions},
	{names: "channel_binding channelBinding", meaning: "As in libpq", set: toDriver("channel_binding")},
	{names: "require_auth requireAuth", meaning: "As in libpq", set: toDriver("require_auth")},
	{
		names: "sslpassword sslcertmode sslnegotiation sslsni service krbsrvname min_protocol_version max_protocol_version options", meaning: "As in libpq",
		set: func(s *settings, p param) error { return toDriver(strings.ToLower(p.name))(s, p) },
	},
	{names: "passfile", meaning: "The password file", set: text(func(s *settings, v string) { s.forDriver.Set("passfile", resolve(s.dir, v)) })},

	{names: "currentSchema search_path schema_search_path", meaning: "The search path", set: text(func(s *settings, v string) { s.schema = v })},
	{names: "schema", meaning: "One schema, spelled exactly", set: text(func(s *settings, v string) { s.schema = pgx.Identifier{v}.Sanitize() })},
	{names: "fallback_application_name", meaning: "The application name, if no other is given", set: toDriver("application_name")},
	{names: "application_name ApplicationName", meaning: "The name in `pg_stat_activity`. Default: `lastcall`", set: toDriver("application_name")},
	{names: "TimeZone", meaning: "The session's time zone", set: toDriver("timezone")},

	refusedIf("gssencmode", "^require$", "as require", "use sslmode=verify-full").orEnv("PGGSSENCMODE"),
	refused("sslcrl", "revocation lists are not checked").orEnv("PGSSLCRL"),
	refused("sslcrldir", "revocation lists are not checked").orEnv("PGSSLCRLDIR"),
	refused("requirepeer", "protect the socket's folder instead").orEnv("PGREQUIREPEER"),
	refused("sslhostnameverifier sslpasswordcallback", "lastcall cannot run Java classes"),
	refused("oauth_issuer oauth_client_id oauth_client_secret oauth_scope scram_client_key scram_server_key", usePassword),
	ignored("keepalives keepalives_idle keepalives_interval keepalives_count tcp_user_timeout sslcompression ssl_max_protocol_version "+
		"sslkeylogfile gsslib gssdelegation", "libpq's tuning"),
	ignored("autosave stringtype sslfactoryarg sslResponseTimeout", "pgJDBC's tuning"),
	ignored("pgbouncer supa workaround uselibpqcompat min_messages insert_returning timeout prepared_statement_cache_size prepare_threshold "+
		"pool_min_conns pool_max_conn_lifetime pool_max_conn_idle_time pool_health_check_period", "hints for other clients and hosting services"),
})}

func addPostgresHost(s *settings, p param) error {
	for entry := range strings.SplitSeq(p.value, ",") {
		s.forDriver.Add("host", entry)
	}
	return nil
}

func setPostgresSocket(s *settings, p param) error {
	port, ok := strings.CutPrefix(path.Base(p.value), ".s.PGSQL.")
	if !ok {
		return errors.New("must end in .s.PGSQL.5432, or another port")
	}
	s.forDriver.Set("host", path.Dir(p.value))
	s.forDriver.Set("port", port)
	return nil
}

func setAddresses(s *settings, p param) error {
	s.addresses = strings.Split(p.value, ",")
	if slices.ContainsFunc(s.addresses, func(address string) bool { return address != "" && net.ParseIP(address) == nil }) {
		return errors.New("must be IP addresses, with commas between them")
	}
	return nil
}

// sessionKinds gives libpq's word for each. A mere preference is dropped, since lastcall has its own.
var sessionKinds = map[string]string{
	"read-write": "read-write", "primary": "primary", "master": "primary",
	"read-only": "read-only", "standby": "standby", "secondary": "standby", "slave": "standby",
	"any": "any", "prefer-standby": "any", "preferprimary": "any", "prefersecondary": "any", "preferslave": "any",
}

func setTarget(s *settings, p param) error {
	kind, ok := sessionKinds[strings.ToLower(p.value)]
	if !ok {
		return errors.New("names an unknown kind of server: use primary, or leave it out")
	}
	s.forDriver.Set("target_session_attrs", kind)
	return nil
}

func setBalance(s *settings, p param) error {
	s.shuffle = p.value == "random" || booleans[strings.ToLower(p.value)]
	return nil
}

func setFactory(s *settings, p param) error {
	switch p.value {
	case "org.postgresql.ssl.NonValidatingFactory":
		s.tls.anyCertificate = true
	case "org.postgresql.ssl.DefaultJavaSSLFactory":
		if s.tls.level() >= encrypted {
			s.tls.demand(verifiedAuthority)
		}
	case "org.postgresql.ssl.LibPQFactory", "org.postgresql.ssl.jdbc4.LibPQFactory":
	default:
		return errors.New("names a Java class that lastcall cannot run: use sslmode=verify-full, with sslrootcert=FILE")
	}
	return nil
}

func setPostgresAuthority(s *settings, p param) error {
	if p.value == "system" {
		s.tls.authority = p.value
		return nil
	}
	return setAuthority(s, p)
}
