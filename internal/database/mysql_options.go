package database

import (
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

// goOptions are the options of the Go driver that a URL may set.
const goOptions = "allowCleartextPasswords allowNativePasswords compress interpolateParams maxAllowedPacket readTimeout writeTimeout rejectReadOnly tinyInt1IsBool"

var mysqlOptions = options{other: setVariable, known: slices.Concat(serverOptions, []option{
	{names: "host", meaning: "Hosts, in place of the URL's", set: setMySQLHosts},
	{names: "port", meaning: "The port of hosts that have none", set: text(func(s *settings, v string) { s.port = v })},
	{names: "socket unix_socket localSocket socketPath", meaning: "A Unix socket, in place of the hosts", set: text(func(s *settings, v string) { s.socket = v })},
	{names: "connect_timeout connection_timeout", meaning: "Seconds to wait for one host", set: timeoutIn(time.Second)},
	{names: "connectTimeout", meaning: "The same in milliseconds", set: timeoutIn(time.Millisecond)},
	{names: "timeout", meaning: "The same with a unit, as in `5s`. Rails' bare number is ignored", set: setGoTimeout},

	{names: "ssl-mode ssl_mode sslMode", meaning: "`DISABLED`, `PREFERRED`, `REQUIRED`, `VERIFY_CA` or `VERIFY_IDENTITY`; or MariaDB's `disable`, `trust`, `verify-ca` or `verify-full`", set: setMode},
	{names: "useSSL", bare: "true", meaning: "`true` means `REQUIRED`. After `jdbc:mariadb:`, or spelled `useSsl`, it means `VERIFY_IDENTITY`", set: setUseSSL},
	{names: "requireSSL", meaning: "`true` means `REQUIRED`. `false` makes MySQL's `useSSL=true` mean `PREFERRED`", set: boolean(setRequireSSL)},
	{names: "tls", meaning: "`true` means `VERIFY_IDENTITY`, and `skip-verify` means `REQUIRED`. It also takes a mode", set: setSwitch},
	{names: "ssl", bare: "true", meaning: "`true` means `VERIFY_IDENTITY`, or `REQUIRED` in a SQLAlchemy URL. It also takes a mode, or Node's `{\"rejectUnauthorized\":…}`", set: setMySQLSwitch},
	{names: "ssl_disabled", meaning: "`true` means `DISABLED`", set: boolean(setDisabled)},
	{names: "sslaccept", meaning: "`strict` means `VERIFY_IDENTITY`, and `accept_invalid_certs` means `REQUIRED`", set: setAccept},
	{names: "verifyServerCertificate ssl_verify_cert", meaning: "`true` means `VERIFY_CA`", set: demands(verifiedAuthority)},
	{names: "ssl_verify_identity ssl_check_hostname sslverify ssl-verify-server-cert", meaning: "`true` means `VERIFY_IDENTITY`. `false` waives the check of the name", set: boolean(setVerifyName)},
	{names: "trustServerCertificate", bare: "true", meaning: "`true` waives both checks", set: boolean(func(s *settings, on bool) { s.tls.anyCertificate = s.tls.anyCertificate || on })},
	{names: "disableSslHostnameVerification", bare: "true", meaning: "`true` waives the check of the name", set: boolean(func(s *settings, on bool) { s.tls.anyName = s.tls.anyName || on })},
	{names: "ssl-ca ssl_ca sslca serverSslCert", meaning: "The authority's certificate. It means `VERIFY_IDENTITY`, unless the URL asks for `VERIFY_CA` or waives a check", set: setAuthority},
	{names: "ssl-cert ssl_cert sslcert", meaning: "The client's certificate. With no key it is the authority's, as in Prisma", set: setCertificate},
	{names: "ssl-key ssl_key sslkey", meaning: "The client's key", set: setKey},
	{names: "tlsVersions enabledTLSProtocols enabledSslProtocolSuites tls-version tls_version tls_versions", meaning: "A list with TLSv1.3 and without TLSv1.2 raises the lowest version", set: setVersions},
	{names: "serverRSAPublicKeyFile allowPublicKeyRetrieval", meaning: "A file, or `false`, is refused unless TLS is required", set: setPasswordGuard},

	{names: "serverTimezone connectionTimeZone timezone loc", meaning: "The zone of `DATETIME` values", set: setZone},
	{names: goOptions, meaning: "As in the Go driver", set: setGoOption},

	refusedIf("dnsSrv", "^(true|yes)$", "as true", listTheHosts),
	refused("pipe namedPipePath named_pipe", "connect by TCP"),
	refused("ssl-capath ssl_capath sslcapath", "name one file with ssl-ca"),
	refused("ssl-crl ssl_crl ssl_crlpath", "revocation lists are not checked"),
	refused("ssl-cipher ssl_cipher sslcipher tls_ciphersuites tlsCiphersuites enabledSslCipherSuites", "the ciphers cannot be chosen; to have only the newest, set tlsVersions=TLSv1.3"),
	refused("sslpassword ssl_key_password", "name a key that is not encrypted"),
	refused("read_default_file read_default_group default_file default_group", "put that file's options in the URL"),
	refused("init_command", "give each setting as an option, as in time_zone=UTC"),
	ignored("autocommit collation schema strict sessionVariables initSql", "how the application sets up its own sessions"),
	ignored("auth_plugin authenticationPlugins defaultAuthenticationPlugin", "the server chooses how to log in"),
	ignored("binary_prefix buffered client_flag local_infile logger paranoid pedantic prefer_socket raise_on_warnings read_timeout write_timeout "+
		"use_pure use_unicode pool_size pool_recycle fallbackToSystemKeyStore fallbackToSystemTrustStore ha.loadBalanceStrategy", "other clients' tuning"),
})}

func setMySQLHosts(s *settings, p param) (err error) {
	if strings.HasPrefix(p.value, "/") {
		s.socket = p.value
	} else if s.hosts, err = parseHosts(p.value, false); err != nil {
		return errors.New("must be HOST or HOST:PORT, with commas between several")
	}
	return nil
}

func setGoTimeout(s *settings, p param) (err error) {
	if _, err := strconv.Atoi(p.value); err == nil {
		return nil
	}
	if s.timeout, err = time.ParseDuration(p.value); err != nil || s.timeout < 0 {
		return errors.New("must be a time such as 5s")
	}
	return nil
}

func setGoOption(s *settings, p param) error {
	if slices.Contains(strings.Fields(goOptions), p.name) { // the driver would take another spelling for a variable
		s.forDriver.Set(p.name, p.value)
	}
	return nil
}

// setUseSSL follows the connector that the URL is for. Only MariaDB's knows the spelling useSsl.
func setUseSSL(s *settings, p param) error {
	return boolean(func(s *settings, on bool) {
		switch {
		case !on:
			s.tls.switchTo(plainText)
		case s.client.scheme == "mariadb" || p.name == "useSsl":
			s.tls.switchTo(verifiedName)
			if s.tls.mode < encrypted {
				s.tls.mode = unstated // there, the older option wins
			}
		default:
			s.tls.switchTo(encrypted)
		}
	})(s, p)
}

func setRequireSSL(s *settings, on bool) {
	if on {
		s.tls.demand(encrypted)
	} else if s.tls.switched == encrypted {
		s.tls.switched = tlsIfOffered
	}
}

func setMySQLSwitch(s *settings, p param) error {
	if s.client.driver != "" && booleans[strings.ToLower(p.value)] {
		p.value = "required" // Python's drivers check nothing unless they are told to
	}
	return setSwitch(s, p)
}

func setDisabled(s *settings, on bool) {
	if on {
		s.tls.switchTo(plainText)
	}
}

func setVerifyName(s *settings, on bool) {
	if s.tls.anyName = !on; on {
		s.tls.demand(verifiedName)
	}
}

func setPasswordGuard(s *settings, p param) error {
	if !booleans[strings.ToLower(p.value)] {
		s.tls.passwordGuard = p.name
	}
	return nil
}

// zoneOffset matches Java's names for a fixed offset, such as GMT+8 and -03:30. A + that was not escaped arrives as a space.
var zoneOffset = regexp.MustCompile(`^(?:GMT|UTC)?([ +-])(\d\d?)(?::?(\d\d))?$`)

func setZone(s *settings, p param) (err error) {
	switch m := zoneOffset.FindStringSubmatch(p.value); {
	case m != nil:
		offset, _ := time.ParseDuration(strings.TrimSpace(m[1]) + m[2] + "h0" + m[3] + "m") // the pattern allows only digits
		s.zone = time.FixedZone(p.value, int(offset.Seconds()))
	case strings.EqualFold(p.value, "local"):
		s.zone = time.Local
	case slices.Contains([]string{"SERVER", "Z", "auto", "disable", "disabled"}, p.value):
	default:
		if s.zone, err = time.LoadLocation(p.value); err != nil {
			return errors.New("names an unknown time zone: write one such as Europe/Paris or %2B02:00")
		}
	}
	return nil
}

var (
	variableName = regexp.MustCompile(`^[\w.]+$`)
	// sqlValue matches a value that is SQL already: a word, a number, one quoted text, a variable or a call.
	sqlValue = regexp.MustCompile(`^(\w+|-?\d+(\.\d+)?|'([^'\\]|''|\\.)*'|"[^"\\]*"|@@[\w.]+|\w+\(.*\))$`)
	// lostPlus matches an offset from UTC whose + was not escaped.
	lostPlus = regexp.MustCompile(`^('?) (\d\d?:\d\d'?)$`)
)

// setVariable records an option that the table does not name, with its value as SQL for a SET statement.
func setVariable(s *settings, p param) error {
	if p.value = lostPlus.ReplaceAllString(p.value, "$1+$2"); !sqlValue.MatchString(p.value) {
		p.value = "'" + strings.NewReplacer(`'`, `''`, `\`, `\\`).Replace(p.value) + "'"
	}
	if !variableName.MatchString(p.name) {
		return unsupported("it is no option that lastcall knows, and no name of a variable")
	}
	return settingOrTuning(s, p)
}
