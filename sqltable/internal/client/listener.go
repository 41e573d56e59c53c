package client

import "context"

// Listener is a connection that can wait for a server's notifications. Its user ends with Discard.
type Listener interface {
	Conn
	// ProcessID is that of the server's session, as it was told at the login.
	ProcessID() uint32
	// Wait returns the channel of the next notification, or "" if the client does not tell. The end of ctx leaves the connection sound.
	Wait(ctx context.Context) (channel string, err error)
}

// ListenerOf returns conn as a Listener, or nil if its driver cannot listen.
func ListenerOf(conn Conn) Listener {
	if able, ok := conn.(interface{ Listener() Listener }); ok {
		return able.Listener()
	}
	return nil
}
