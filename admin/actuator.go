package admin

import (
	"cmp"
	"net/http"
	"time"

	"github.com/munnerz/goautoneg"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/scope"
	"github.com/lastcall/lastcall/internal/services"
	"github.com/lastcall/lastcall/task"
)

// actuatorTypes are the media types that Spring Boot produces, in its order of preference.
var actuatorTypes = []string{
	"application/vnd.spring-boot.actuator.v3+json",
	"application/vnd.spring-boot.actuator.v2+json",
	jsonType,
}

// writeActuator answers even a client that accepts none of the types: a probe should not fail over that.
func writeActuator(w http.ResponseWriter, r *http.Request, status int, v any) {
	accepted := goautoneg.Negotiate(r.Header.Get("Accept"), actuatorTypes)
	writeJSON(w, status, cmp.Or(accepted, actuatorTypes[0]), v)
}

type health struct {
	Status string `json:"status"`
}

func serveLiveness(w http.ResponseWriter, r *http.Request) {
	writeActuator(w, r, http.StatusOK, health{"UP"})
}

func (h *handler) serveReadiness(w http.ResponseWriter, r *http.Request) {
	if running(h.app) {
		writeActuator(w, r, http.StatusOK, health{"UP"})
		return
	}
	writeActuator(w, r, http.StatusServiceUnavailable, health{"OUT_OF_SERVICE"})
}

// serveTasksHealth asks no source, so it answers at once whatever the database does.
func (h *handler) serveTasksHealth(w http.ResponseWriter, r *http.Request) {
	for _, t := range services.Of[*task.Task](h.app) {
		if t.Stats().Stall != nil {
			writeActuator(w, r, http.StatusServiceUnavailable, health{"DOWN"})
			return
		}
	}
	writeActuator(w, r, http.StatusOK, health{"UP"})
}

const farewell = "Shutting down, bye..."

type shutdownAnswer struct {
	Message string           `json:"message"`
	Report  *lastcall.Report `json:"report,omitempty"`
}

// serveShutdown asks for the stop. With wait=true the same request brings back the
// report: a second one could come too late.
func (h *handler) serveShutdown(w http.ResponseWriter, r *http.Request) *Error {
	wait, refusal := flag(r, "wait")
	if refusal != nil {
		return refusal
	}
	h.app.Stop(scope.ShutdownRequest + r.RemoteAddr)
	answer := shutdownAnswer{Message: farewell}
	if wait && h.over != nil {
		_ = http.NewResponseController(w).SetWriteDeadline(time.Time{}) // the budget bounds it
		select {
		case <-h.over:
			answer.Report = new(h.app.Report())
		case <-r.Context().Done():
		}
	}
	writeActuator(w, r, http.StatusOK, answer)
	return nil
}
