package host

import "context"

// catchHangups has nothing to do here: a console that closes arrives as SIGTERM.
func (*session) catchHangups() (answer func(context.Context)) { return func(context.Context) {} }
