package tlsfiles

import (
	"crypto/tls"
	"errors"
	"net"
	"strings"
)

// IsRefusal reports whether a handshake failed because one side did not accept the other's certificate.
func IsRefusal(err error) bool {
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return true
	}
	e, ok := errors.AsType[*net.OpError](err)
	return ok && e.Op == "remote error" && strings.Contains(e.Err.Error(), "certificate")
}
