// Package servers tests httpdrain, grpcdrain and the drill with real processes,
// signals and clients.
package servers
