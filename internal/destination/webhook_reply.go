package destination

import (
	"compress/gzip"
	"compress/zlib"
	"errors"
	"io"
	"net/http"
	"slices"
	"strings"
	"time"
)

// replyTimeout bounds the wait for a body whose status has come.
const replyTimeout = 5 * time.Second

// readReply returns what comes of the body, decompressed, within the limits. The status
// has come already, so a body that breaks off is no failure in itself.
func readReply(resp *http.Response, limit int) reply {
	defer resp.Body.Close()
	answer := reply{status: resp.StatusCode}
	if resp.ContentLength == 0 {
		return answer
	}
	giveUp := time.AfterFunc(replyTimeout, func() { _ = resp.Body.Close() })
	defer giveUp.Stop()

	body, err := decompress(resp.Body, resp.Header.Get("Content-Encoding"))
	if err != nil {
		answer.cut = !errors.Is(err, io.EOF) // EOF means that the body is empty.
		return answer
	}
	answer.body, err = io.ReadAll(io.LimitReader(body, int64(limit)+1))
	answer.cut = err != nil || len(answer.body) > limit
	answer.body = answer.body[:min(len(answer.body), limit)]
	return answer
}

func decompress(body io.Reader, encoding string) (io.Reader, error) {
	switch strings.ToLower(encoding) {
	case "gzip", "x-gzip":
		return gzip.NewReader(body)
	case "deflate":
		return zlib.NewReader(body)
	}
	return body, nil
}

// readableEncodings returns an Accept-Encoding header without what decompress cannot read, such as br.
func readableEncodings(accepted string) string {
	var kept []string
	for choice := range strings.SplitSeq(accepted, ",") {
		name, _, _ := strings.Cut(strings.ToLower(choice), ";")
		if slices.Contains([]string{"gzip", "x-gzip", "deflate", "identity", ""}, strings.TrimSpace(name)) {
			kept = append(kept, choice)
		}
	}
	if kept == nil {
		return "identity"
	}
	return strings.TrimSpace(strings.Join(kept, ","))
}
