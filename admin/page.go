package admin

import (
	"crypto/sha256"
	_ "embed"
	"encoding/base64"
	"io"
	"net/http"
	"strings"
	"sync"
)

var (
	//go:embed page/index.html
	pageHTML string
	//go:embed page/style.css
	pageStyle string
	//go:embed page/draw.js
	pageDraw string
	//go:embed page/views.js
	pageViews string
	//go:embed page/main.js
	pageMain string
)

// page puts the files into one document, so that a browser without the token
// needs no second request, and makes a policy that allows only that style and script.
var page = sync.OnceValues(func() (document, policy string) {
	// Browsers hash the text after turning CRLF into LF, and Git may have checked out CRLF.
	lf := strings.NewReplacer("\r\n", "\n").Replace
	style, script := lf(pageStyle), lf(pageDraw+pageViews+pageMain)
	hash := func(s string) string {
		sum := sha256.Sum256([]byte(s))
		return "'sha256-" + base64.StdEncoding.EncodeToString(sum[:]) + "'"
	}
	document = strings.NewReplacer("/*style*/", style, "/*script*/", script).Replace(pageHTML)
	policy = "default-src 'none'; connect-src 'self'; img-src data:; base-uri 'none'; form-action 'none'; " +
		"frame-ancestors 'none'; style-src " + hash(style) + "; script-src " + hash(script)
	return document, policy
})

// servePage sends the page even with a 401: it holds no data, and asks for the token.
func (h *handler) servePage(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	if refusal := h.admit(w, r); refusal != nil {
		if refusal.Status != http.StatusUnauthorized {
			writeError(w, refusal)
			return
		}
		status = refusal.Status
	}
	document, policy := page()
	w.Header().Set("Content-Type", "text/html; charset=utf-8")
	w.Header().Set("Content-Security-Policy", policy)
	w.WriteHeader(status)
	_, _ = io.WriteString(w, document)
}
