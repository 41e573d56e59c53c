package destination

import (
	"bytes"
	"slices"
)

const (
	// historyReply is more of a reply than a history keeps.
	historyReply = 1 << 10
	// echoLength is how much of a body's start a reply must repeat to pass for an echo of it.
	echoLength = 24
)

// forHistory returns the start of the reply to a body, with no secret and no echo of that body.
func (r reply) forHistory(sent []byte) string {
	if len(r.body) == 0 {
		return ""
	}
	text := slices.Concat(r.secrets, r.private).strike(r.body, r.cut)
	text, _ = cutEcho(text[:min(len(text), historyReply)], sent)
	return string(bytes.TrimSpace(text))
}

// withoutEcho returns err, with its text cut where it begins to quote the body that was sent. Its chain is kept.
func withoutEcho(err error, sent []byte) error {
	if err == nil {
		return nil
	}
	if text, cut := cutEcho([]byte(err.Error()), sent); cut {
		return &rewordedError{string(text), err}
	}
	return err
}

// cutEcho hides all of text from where it begins to repeat sent, as it is or as a URL or JSON would spell it.
func cutEcho(text, sent []byte) (_ []byte, cut bool) {
	start := bytes.ToValidUTF8(bytes.TrimSpace(sent[:min(len(sent), echoLength)]), nil)
	if len(start) < minSecret {
		return text, false
	}
	for _, spelling := range spellingsOf(string(start)) {
		if before, _, found := bytes.Cut(text, []byte(spelling)); found {
			text, cut = slices.Concat(before, []byte(hidden)), true
		}
	}
	return text, cut
}
