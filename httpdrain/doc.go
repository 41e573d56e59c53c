// Package httpdrain runs an [net/http.Server] as a lastcall service that drops
// no request when it stops.
//
// [net/http.Server.Shutdown] alone does drop them: it discards a request read
// after it was called, closes idle connections that clients are about to use,
// resets the accept queue and ignores hijacked connections.
//
// # The drain
//
//  1. Responses carry "Connection: close", or a GOAWAY on HTTP/2. In handlers
//     lastcall.Stopping is closed, and the RegisterOnShutdown hooks run.
//  2. New connections are refused and those already queued are served.
//  3. A connection is busy from the first byte of a request. An idle one is
//     closed only once it has been silent for [Config.Quiet].
//  4. Requests, streams and hijacked connections are waited for.
//  5. When the phase runs out of time their contexts are cancelled. They get a
//     moment to answer, then the connections are closed, and the report names
//     each with its method, path and age.
//
// # Limits
//
// HTTP/1.1 cannot save a client that writes in the very instant an idle
// connection closes, so the promise holds for clients that pause for less than
// the quiet period. Only Linux can refuse connections while it keeps the queue;
// elsewhere the listener closes in a gap between arrivals, and a client that
// connects in that instant is reset.
package httpdrain
