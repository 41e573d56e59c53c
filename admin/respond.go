package admin

import (
	"encoding/json"
	"fmt"
	"net/http"
)

// An Error is a request that the server refused or could not carry out.
// It is the body of every such answer, and what a [Client] returns for one.
type Error struct {
	Status  int    `json:"status"`  // the HTTP status code
	Message string `json:"message"` // the cause, and what to do
}

func (e *Error) Error() string { return e.Message }

func errorf(status int, format string, args ...any) *Error {
	return &Error{Status: status, Message: fmt.Sprintf(format, args...)}
}

const jsonType = "application/json"

func writeError(w http.ResponseWriter, e *Error) {
	writeJSON(w, e.Status, jsonType, e)
}

// writeJSON ends the body without a newline, as the actuator does: scripts
// compare its answers as strings.
func writeJSON(w http.ResponseWriter, status int, contentType string, v any) {
	body, err := json.Marshal(v)
	if err != nil {
		http.Error(w, err.Error(), http.StatusInternalServerError)
		return
	}
	w.Header().Set("Content-Type", contentType)
	w.WriteHeader(status)
	_, _ = w.Write(body) // a client that has left needs no answer
}
