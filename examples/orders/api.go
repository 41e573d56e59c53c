package main

import (
	"encoding/json"
	"net/http"
	"strconv"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

type api struct {
	db      store
	booking *task.Task
}

func (a api) routes() http.Handler {
	mux := http.NewServeMux()
	mux.HandleFunc("POST /orders", a.placeOrder)
	mux.HandleFunc("PUT /orders/{id}/payment", a.notePayment)
	return http.MaxBytesHandler(mux, 4096)
}

func (a api) placeOrder(w http.ResponseWriter, r *http.Request) {
	var o order
	err := json.NewDecoder(r.Body).Decode(&o)
	if err != nil || o.Item == "" || o.Cents <= 0 {
		http.Error(w, `send JSON such as {"item": "teapot", "cents": 2500}`, http.StatusBadRequest)
		return
	}
	if o.ID, err = a.db.insert(r.Context(), o); err != nil {
		notSaved(w, r, err)
		return
	}
	a.booking.Wake() // This spares the row the wait for the next poll.

	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(http.StatusCreated)
	_ = json.NewEncoder(w).Encode(o) // It fails only if the client has gone.
}

// notePayment is what a payment provider would call. A real one must check the provider's signature.
func (a api) notePayment(w http.ResponseWriter, r *http.Request) {
	var payment struct{ State paymentState }
	if err := json.NewDecoder(r.Body).Decode(&payment); err != nil || payment.State != settled && payment.State != declined {
		http.Error(w, `send {"state": "settled"} or {"state": "declined"}`, http.StatusBadRequest)
		return
	}
	id, err := strconv.ParseInt(r.PathValue("id"), 10, 64)
	if err != nil {
		http.NotFound(w, r)
		return
	}
	switch found, err := a.db.setPayment(r.Context(), id, payment.State); {
	case err != nil:
		notSaved(w, r, err)
	case !found:
		http.NotFound(w, r)
	default:
		w.WriteHeader(http.StatusNoContent)
	}
}

func notSaved(w http.ResponseWriter, r *http.Request, err error) {
	lastcall.Logger(r.Context()).Error("a request could not be saved", "error", err)
	http.Error(w, "it could not be saved; try again", http.StatusServiceUnavailable)
}
