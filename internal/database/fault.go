package database

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"slices"

	"github.com/lastcall/lastcall"
)

// ErrUnreachable is wrapped by Open's error when waiting might help, which is
// the case for every cause that this package does not know. What is surely a
// fault in the URL, the account or the file matches lastcall.ErrConfig instead.
var ErrUnreachable = errors.New("cannot reach the database")

// A fault is an error that only a person can mend.
type fault struct{ error }

func faultf(format string, args ...any) error { return fault{fmt.Errorf(format, args...)} }

func (f fault) Is(target error) bool { return target == lastcall.ErrConfig }
func (f fault) Unwrap() error        { return f.error }

func isFault(err error) bool { return errors.Is(err, lastcall.ErrConfig) }

// judge turns the error of a first connection into a fault or an outage.
// explain rewords one host's error, and returns a fault where it is sure.
// A list of hosts is at fault only if each is, since one that is down may
// accept what the others refuse.
func judge(err error, explain func(error) error) error {
	causes := []error{err}
	if list, ok := errors.AsType[hostErrors](err); ok {
		causes = slices.Clone(list.each)
	}
	allFaults := true
	for i, cause := range causes {
		causes[i] = explain(cause)
		allFaults = allFaults && isFault(causes[i])
	}
	text := hostErrors{causes}.Error()
	switch {
	case allFaults:
		return fault{errors.New(text)}
	case slices.ContainsFunc(causes, isDialError):
		text += "; check the host and port, and that the server is running"
	}
	return fmt.Errorf("%w: %s", ErrUnreachable, text)
}

// explainCertificate returns nil unless err is about the server's certificate.
// One that is out of date is no fault: it may be renewed, or the clock be set.
// The advice names the options that give an authority, skip the name, and skip both.
func explainCertificate(err error, authority, anyName, anyCertificate string) error {
	if e, ok := errors.AsType[x509.CertificateInvalidError](err); ok && e.Reason == x509.Expired {
		return e
	}
	unchecked := "or set " + anyCertificate + " to encrypt without checking the server"
	if e, ok := errors.AsType[x509.HostnameError](err); ok {
		return faultf("%w: connect by the certificate's name, set %s with %s to check only who signed it, %s", e, anyName, authority, unchecked)
	}
	if e, ok := errors.AsType[x509.UnknownAuthorityError](err); ok {
		return faultf("%w: name the authority's certificate with %s, %s", e, authority, unchecked)
	}
	if e, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return faultf("%w: name the authority's certificate with %s, %s", e, authority, unchecked)
	}
	return nil
}
