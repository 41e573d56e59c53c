// Package tlsfiles keeps a client's TLS settings in step with their PEM files,
// which are replaced while a process runs.
package tlsfiles

import (
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"os"
	"sync"
	"time"

	"github.com/lastcall/lastcall/internal/fault"
)

// checkInterval is how long a look at the files holds good.
const checkInterval = time.Second

// Files names the PEM files. Any may be empty, but Cert and Key go together.
type Files struct{ CA, Cert, Key string }

// A Watcher gives the settings that the files last held. It is safe for concurrent use.
type Watcher struct {
	files Files

	mu      sync.Mutex // It guards all below.
	current *Settings
	stamp   string
	checked time.Time
}

// Settings are the content of the files at one time.
type Settings struct {
	ca           []byte
	certificates []tls.Certificate
}

// Watch reads the files. Its faults have the fields ca, cert and key.
func Watch(files Files) (*Watcher, error) {
	w := &Watcher{files: files, stamp: files.stamp(), checked: time.Now()}
	var err error
	if w.current, err = files.read(); err != nil {
		return nil, err
	}
	return w, nil
}

// Current returns the same pointer until the files change. If they have changed and cannot
// be used, as when only one of a pair is replaced so far, it keeps the last good settings,
// and returns the error once.
func (w *Watcher) Current() (*Settings, error) {
	w.mu.Lock()
	defer w.mu.Unlock()
	if time.Since(w.checked) < checkInterval {
		return w.current, nil
	}
	w.checked = time.Now()
	stamp := w.files.stamp()
	if stamp == w.stamp {
		return w.current, nil
	}
	fresh, err := w.files.read()
	if err == nil {
		w.current = fresh
	}
	w.stamp = stamp
	return w.current, err
}

// Config returns a new config that trusts the CA file alone, or the system if there is none.
func (s *Settings) Config() *tls.Config { return s.config(x509.NewCertPool()) }

// ConfigWithSystemRoots returns a new config that trusts both the CA file and the system.
func (s *Settings) ConfigWithSystemRoots() *tls.Config {
	roots, err := x509.SystemCertPool()
	if err != nil {
		return s.Config()
	}
	return s.config(roots)
}

func (s *Settings) config(roots *x509.CertPool) *tls.Config {
	cfg := &tls.Config{Certificates: s.certificates}
	if roots.AppendCertsFromPEM(s.ca) {
		cfg.RootCAs = roots
	}
	return cfg
}

// stamp changes with the files' content. Times and sizes would miss a copy that preserves them.
func (f Files) stamp() string {
	sum := sha256.New()
	for _, path := range []string{f.CA, f.Cert, f.Key} {
		if path != "" {
			content, _ := os.ReadFile(path) // A file that cannot be read counts as empty.
			sum.Write(content)
		}
	}
	return string(sum.Sum(nil))
}

func (f Files) read() (*Settings, error) {
	var faults fault.List
	read := func(field, path string) []byte {
		if path == "" {
			return nil
		}
		content, err := os.ReadFile(path)
		faults.AddIf(err != nil, field, "%v; name a PEM file that this account may read", err)
		return content
	}
	s := &Settings{ca: read("ca", f.CA)}
	cert, key := read("cert", f.Cert), read("key", f.Key)
	faults.AddIf(f.Cert != "" && f.Key == "", "key", "missing; name the file with the private key of cert, which may be the same file")
	faults.AddIf(f.Cert == "" && f.Key != "", "cert", "missing; name the certificate that key belongs to")
	if len(faults) > 0 {
		return nil, faults.Err()
	}

	if f.CA != "" && !x509.NewCertPool().AppendCertsFromPEM(s.ca) {
		faults.Add("ca", "%s holds no certificate; it must be PEM, with a line -----BEGIN CERTIFICATE-----", f.CA)
	}
	if f.Cert != "" {
		pair, err := tls.X509KeyPair(cert, key)
		faults.AddIf(err != nil, "cert", "%v; cert and key must be a pair in PEM, and the key must have no passphrase", err)
		s.certificates = []tls.Certificate{pair}
	}
	return s, faults.Err()
}
