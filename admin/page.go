package admin

import (
	"embed"
	"net/http"
	"path"
)

//go:embed page
var pageFiles embed.FS

// pagePolicy lets the page load only its own files, and run no inline script.
const pagePolicy = "default-src 'none'; connect-src 'self'; script-src 'self'; style-src 'self'; img-src 'self'; " +
	"base-uri 'none'; form-action 'none'; frame-ancestors 'none'"

// pageTypes stands in for the system's table, which on Windows may call a script plain text.
var pageTypes = map[string]string{
	".css": "text/css; charset=utf-8",
	".js":  "text/javascript; charset=utf-8",
	".svg": "image/svg+xml",
}

var errNoRoute = errorf(http.StatusNotFound, "no such route; check the admin base path")

func (h *handler) servePage(w http.ResponseWriter, r *http.Request) {
	status := http.StatusOK
	if refusal := h.admit(w, r); refusal != nil {
		if !tokenWouldDo(refusal) {
			writeError(w, refusal)
			return
		}
		status = refusal.Status
	}
	w.Header().Set("Content-Security-Policy", pagePolicy)
	writePageFile(w, status, "index.html", "text/html; charset=utf-8")
}

func (h *handler) servePageFile(w http.ResponseWriter, r *http.Request) {
	if refusal := h.guard.check(r); refusal != nil && !tokenWouldDo(refusal) {
		writeError(w, refusal)
		return
	}
	name := r.PathValue("file")
	writePageFile(w, http.StatusOK, name, pageTypes[path.Ext(name)])
}

// tokenWouldDo reports whether only the token is lacking. The page's files are sent then too: they hold no data, and ask for it.
func tokenWouldDo(refusal *Error) bool { return refusal.Status == http.StatusUnauthorized }

func writePageFile(w http.ResponseWriter, status int, name, contentType string) {
	content, err := pageFiles.ReadFile("page/" + name)
	if err != nil || contentType == "" {
		writeError(w, errNoRoute)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(content)
}

// leadFromRoot sends a visitor of / to the page. A base path of the user's own is told only to those whom the guard admits.
func (h *handler) leadFromRoot(w http.ResponseWriter, r *http.Request) {
	if h.cfg.basePath() != defaultBasePath && h.guard.check(r) != nil {
		writeError(w, errNoRoute)
		return
	}
	redirect(w, "."+h.cfg.basePath()+"/")
}

// leadFromBase adds the last slash, against which the page's addresses are resolved.
func (h *handler) leadFromBase(w http.ResponseWriter, _ *http.Request) {
	redirect(w, "./"+path.Base(h.cfg.basePath())+"/")
}

// redirect keeps the address relative, as [http.Redirect] does not, so that it holds under a proxy's prefix.
func redirect(w http.ResponseWriter, to string) {
	w.Header().Set("Location", to)
	w.WriteHeader(http.StatusTemporaryRedirect)
}
