// Package admin serves an app's management endpoints: health probes and shutdown
// as Spring Boot's actuator answers them, Prometheus metrics, a JSON status, a
// status page, and controls for tasks.
//
// [New] makes a service with a port of its own. [NewHandler] gives the same routes
// for a server you already have, and [NewCollector] only the metrics. A [Client]
// talks to any of them from another process.
//
// # Routes
//
// All are under [Config.BasePath]. The first column is the name for [Config.Expose].
//
//	health      GET  /health, /health/readiness, /health/liveness, /health/tasks
//	shutdown    POST /shutdown, if Config.Shutdown is set
//	prometheus  GET  /prometheus
//	status      GET  /, /status, /tasks/{name}/dead
//	tasks       POST /tasks/{name}/pause, /tasks/{name}/resume, /tasks/{name}/dead/retry
//
// # Access
//
// Health and metrics are open to whoever can connect. With [Config.Token] set, the
// other routes need it as a bearer token. Without one they work only on a loopback
// listener, and there refuse requests from other web sites, foreign Host headers
// and requests that a proxy has marked as forwarded.
package admin
