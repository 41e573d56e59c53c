package database

import (
	"cmp"
	"crypto/tls"
	"encoding/json"
	"errors"
	"strings"
)

// protection is how much TLS a connection must have. Each level includes those before it.
type protection int

const (
	unstated protection = iota
	plainText
	tlsIfDemanded // by the server
	tlsIfOffered
	encrypted
	verifiedAuthority
	verifiedName
)

// modeWords are all clients' names for the levels.
var modeWords = map[string]protection{
	"disable": plainText, "disabled": plainText, "false": plainText, "0": plainText,
	"allow":  tlsIfDemanded,
	"prefer": tlsIfOffered, "preferred": tlsIfOffered,
	"require": encrypted, "required": encrypted, "trust": encrypted, "no_verify": encrypted, "skip_verify": encrypted,
	"verify_ca":   verifiedAuthority,
	"verify_full": verifiedName, "verify_identity": verifiedName, "true": verifiedName, "1": verifiedName,
}

// tlsRequest gathers what a URL's options say about TLS.
type tlsRequest struct {
	// mode is from sslmode. It overrides switched, which is from an on-off switch such as ssl=true.
	mode, switched protection
	// atLeast raises the level, unless TLS is off.
	atLeast protection
	// anyCertificate and anyName are set when the URL waives that check.
	anyCertificate, anyName bool

	authority, certificate, key string // paths
	minVersion                  uint16
	// passwordGuard is an option that protects the password on a plain connection, which only TLS does here.
	passwordGuard string
}

// level is the protection that the options add up to. A waiver softens only
// a switch, never a mode that names the check.
func (r tlsRequest) level() protection {
	switched := r.switched
	if r.anyCertificate {
		switched = min(switched, encrypted)
	} else if r.anyName {
		switched = min(switched, verifiedAuthority)
	}
	level := cmp.Or(r.mode, switched)
	if level == plainText {
		return plainText
	}
	return max(level, r.atLeast)
}

// switchTo records a switch. Of two that disagree, the safer wins.
func (r *tlsRequest) switchTo(level protection) { r.switched = max(r.switched, level) }

func (r *tlsRequest) demand(level protection) { r.atLeast = max(r.atLeast, level) }

// demands makes a setter for a switch that raises the level when it is on.
func demands(level protection) func(*settings, param) error {
	return boolean(func(s *settings, on bool) {
		if on {
			s.tls.demand(level)
		}
	})
}

func parseMode(word string) (protection, error) {
	word = strings.ReplaceAll(strings.ToLower(word), "-", "_")
	level, ok := modeWords[strings.TrimPrefix(word, "ssl_mode_")]
	if !ok {
		return 0, errors.New("names an unknown TLS mode: use disable, prefer, require, verify-ca or verify-full")
	}
	return level, nil
}

func setMode(s *settings, p param) (err error) {
	s.tls.mode, err = parseMode(p.value)
	s.tls.anyCertificate = s.tls.anyCertificate || strings.EqualFold(p.value, "trust")
	return err
}

// setSwitch reads a word, or the object that Node's drivers take.
func setSwitch(s *settings, p param) error {
	if !strings.HasPrefix(p.value, "{") {
		level, err := parseMode(p.value)
		s.tls.switchTo(level)
		return err
	}
	node := struct {
		RejectUnauthorized, VerifyIdentity bool
		MinVersion                         string
	}{RejectUnauthorized: true}
	decoder := json.NewDecoder(strings.NewReader(p.value))
	decoder.DisallowUnknownFields()
	if decoder.Decode(&node) != nil {
		return errors.New("must be JSON with no keys but rejectUnauthorized, verifyIdentity and minVersion: name certificates with options of their own")
	}
	s.tls.switchTo(verifiedName)
	s.tls.anyCertificate = !node.RejectUnauthorized
	return setVersions(s, param{p.name, node.MinVersion})
}

// setVersions takes a lowest version, or a list of them. Go uses nothing below 1.2 in any case.
func setVersions(s *settings, p param) error {
	if strings.Contains(p.value, "1.3") && !strings.Contains(p.value, "1.2") {
		s.tls.minVersion = tls.VersionTLS13
	}
	return nil
}

// setAccept reads Prisma's sslaccept.
func setAccept(s *settings, p param) error {
	switch p.value {
	case "strict":
		s.tls.demand(verifiedName)
	case "accept_invalid_certs":
		s.tls.anyCertificate = true
		if schemes[s.client.scheme] == MySQL { // where Prisma takes the option as asking for TLS
			s.tls.demand(encrypted)
		}
	default:
		return errors.New("must be strict or accept_invalid_certs")
	}
	return nil
}

// pemFile makes a setter for the path of a certificate or a key.
func pemFile(field func(*tlsRequest) *string) func(*settings, param) error {
	return func(s *settings, p param) error {
		if strings.HasPrefix(p.value, "classpath:") || strings.Contains(p.value, "-----BEGIN") {
			return errors.New("must be the path of a PEM file")
		}
		*field(&s.tls) = resolve(s.dir, p.value)
		return nil
	}
}

var (
	setAuthority   = pemFile(func(r *tlsRequest) *string { return &r.authority })
	setCertificate = pemFile(func(r *tlsRequest) *string { return &r.certificate })
	setKey         = pemFile(func(r *tlsRequest) *string { return &r.key })
)
