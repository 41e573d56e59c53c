package pgxclient

import (
	"context"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type listener struct{ *conn }

// Listener is for client.ListenerOf.
func (c *conn) Listener() client.Listener { return listener{c} }

func (l listener) ProcessID() uint32 { return l.native.PgConn().PID() }

func (l listener) Wait(ctx context.Context) (string, error) {
	notification, err := l.native.WaitForNotification(ctx)
	if notification == nil { // also where the program's own OnNotification has taken it
		return "", err
	}
	return notification.Channel, err
}
