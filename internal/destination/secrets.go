package destination

import (
	"bytes"
	"cmp"
	"encoding/json"
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// hidden stands where a secret would.
const hidden = "***"

// minSecret is the length under which a text is not struck: striking "1" or "json" would only garble a reply.
const minSecret = 6

// secrets are texts that must not be shown, though a receiver or a library may repeat them.
type secrets []string

// strike returns text with each secret hidden: as it is, and as a URL or JSON would
// spell it. If text was cut short, it also hides a secret's beginning at the very end.
func (s secrets) strike(text []byte, cut bool) []byte {
	if len(text) == 0 {
		return text
	}
	var spellings []string
	for _, secret := range s {
		if len(secret) >= minSecret {
			spellings = append(spellings, spellingsOf(secret)...)
		}
	}
	// The longest go first, since one may hold another.
	slices.SortFunc(spellings, func(a, b string) int { return cmp.Or(len(b)-len(a), cmp.Compare(a, b)) })
	spellings = slices.Compact(spellings)
	for _, spelling := range spellings {
		if bytes.Contains(text, []byte(spelling)) {
			text = bytes.ReplaceAll(text, []byte(spelling), []byte(hidden))
		}
	}
	if cut {
		return strikeEnd(text, spellings)
	}
	return text
}

func spellingsOf(secret string) []string {
	quoted, _ := json.Marshal(secret)
	inJSON := string(quoted[1 : len(quoted)-1])
	spellings := []string{secret, url.QueryEscape(secret), inJSON, strings.ReplaceAll(inJSON, "/", `\/`)}
	if decoded, err := url.PathUnescape(secret); err == nil && len(decoded) >= minSecret {
		spellings = append(spellings, decoded)
	}
	return spellings
}

func strikeEnd(text []byte, spellings []string) []byte {
	for _, spelling := range spellings {
		for n := min(len(spelling), len(text)); n >= minSecret; n-- {
			if kept, found := bytes.CutSuffix(text, []byte(spelling[:n])); found {
				return slices.Concat(kept, []byte(hidden))
			}
		}
	}
	return text
}

// redact returns err with the secrets struck from its text. Its chain is kept.
func (s secrets) redact(err error) error {
	return &rewordedError{string(s.strike([]byte(err.Error()), false)), err}
}

// A rewordedError has a text of its own, and keeps its cause for errors.Is and errors.As.
type rewordedError struct {
	text  string
	cause error
}

func (e *rewordedError) Error() string { return e.text }
func (e *rewordedError) Unwrap() error { return e.cause }

var (
	secretWord = regexp.MustCompile(`(?i)auth($|[^o]|ori[sz])|token|secret|passw|credential|cookie|session|signature|jwt|bearer|(api|access|subscription|private|licen[sc]e).?key`)
	// An idempotency token is an id, which is worth seeing.
	harmlessWord = regexp.MustCompile(`(?i)idempoten`)
)

// soundsSecret reports whether the name of a header or of a value says that it is a credential.
func soundsSecret(name string) bool {
	return secretWord.MatchString(name) && !harmlessWord.MatchString(name)
}
