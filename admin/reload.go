package admin

import (
	"context"
	"errors"
	"net/http"
	"time"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
)

// serveReload answers once the reload is over. A client that leaves does not interrupt it.
func (h *handler) serveReload(w http.ResponseWriter, r *http.Request) *Error {
	if !running(h.app) {
		return errNotRunning
	}
	_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // the app's and the tasks' own limits bound it
	h.log.Info("reload asked for", "by", r.RemoteAddr)
	report, err := h.app.Reload(r.Context())
	switch {
	case err == nil:
		writeJSON(w, http.StatusOK, jsonType, report)
		return nil
	case scope.Closed(h.app.Stopping()):
		return errorf(http.StatusServiceUnavailable, "the reload did not finish: %v", err)
	case errors.Is(err, lastcall.ErrConfig):
		return errorf(http.StatusUnprocessableEntity, "%v", err)
	case !scope.Reloadable(h.app):
		return errorf(http.StatusNotImplemented, "%v", err)
	}
	return errorf(http.StatusBadGateway, "%v", err)
}

// Reload makes the instance read its configuration again, and waits for the outcome; see [lastcall.App.Reload].
// A faulty configuration gives an [*Error] with status 422. Ending ctx ends the wait, not the reload.
func (c *Client) Reload(ctx context.Context) (lastcall.ReloadReport, error) {
	var report lastcall.ReloadReport
	err := c.call(ctx, http.MethodPost, "/reload", nil, &report, func() bool { return report.Restarted != nil })
	return report, err
}
