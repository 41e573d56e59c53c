package admin

import (
	"cmp"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/prometheus/client_golang/prometheus"

	"github.com/lastcall/lastcall/internal/fault"
)

const (
	defaultListen   = "127.0.0.1:7080"
	defaultBasePath = "/actuator"
)

// The groups of routes that Config.Expose chooses from.
const (
	exposeHealth     = "health"
	exposeShutdown   = "shutdown"
	exposeReload     = "reload"
	exposePrometheus = "prometheus"
	exposeStatus     = "status"
	exposeTasks      = "tasks"
)

var groups = []string{exposeHealth, exposeShutdown, exposeReload, exposePrometheus, exposeStatus, exposeTasks}

// Config configures the management endpoints. The zero value serves everything
// but shutdown, skip and reload at http://127.0.0.1:7080/actuator.
type Config struct {
	// Listen is the host and port to listen on. The default is 127.0.0.1:7080.
	Listen string

	// Listener is used instead of Listen. The server closes it.
	Listener net.Listener

	// BasePath prefixes every route. The default is /actuator; "/" means no prefix.
	BasePath string

	// Shutdown switches on POST /shutdown.
	Shutdown bool

	// Skip switches on POST /tasks/{name}/dead/skip, which cannot be undone.
	Skip bool

	// Reload switches on POST /reload, which calls [lastcall.App.Reload].
	Reload bool

	// Token is the bearer token that every route but health and metrics needs.
	// Without one, those routes work only on a loopback listener.
	Token string

	// Expose narrows the routes to the groups it names: "health", "shutdown", "reload",
	// "prometheus", "status" (the page and all it reads) and "tasks" (pause,
	// resume, wake, retry and skip). Empty means all. It does not switch on Shutdown, Skip or Reload.
	Expose []string

	// Registry is the registry to serve, to which the app's metrics are added.
	// The default is a new one that also holds the Go and process collectors.
	Registry *prometheus.Registry
}

var (
	basePathSyntax = regexp.MustCompile(`^/[A-Za-z0-9._~/-]*$`)
	tokenSyntax    = regexp.MustCompile(`^[!-~]*$`)
)

// Validate reports every fault in c, each as a [*lastcall.ConfigError].
// An app does this itself before it starts anything.
func (c Config) Validate() error {
	var faults fault.List
	if c.Listen != "" {
		_, port, err := net.SplitHostPort(c.Listen)
		if err == nil {
			_, err = strconv.ParseUint(port, 10, 16)
		}
		if err != nil {
			faults.Add("Listen", "%q is not a host and port; write it like %s, or :7080 for every interface", c.Listen, defaultListen)
		} else if c.Listener != nil {
			faults.Add("Listen", "is set together with Listener; keep one of them")
		}
	}
	if base := c.basePath(); base != "" && (!basePathSyntax.MatchString(base) || path.Clean(base) != base || base == "/") {
		faults.Add("BasePath", "%q is not a plain URL path; start with / and use letters, digits and . _ ~ -, like %s", c.BasePath, defaultBasePath)
	}
	if !tokenSyntax.MatchString(c.Token) {
		faults.Add("Token", "holds a space, a line break or a character outside ASCII, which a bearer token cannot carry; remove it")
	}
	for _, name := range c.Expose {
		if !slices.Contains(groups, name) {
			faults.Add("Expose", "%q is not a group of routes; choose from %s", name, strings.Join(groups, ", "))
		}
	}
	return faults.Err()
}

// basePath has no trailing slash, so it is empty at the root.
func (c Config) basePath() string {
	return strings.TrimSuffix(cmp.Or(c.BasePath, defaultBasePath), "/")
}

func (c Config) address() string {
	if c.Listener != nil {
		return c.Listener.Addr().String()
	}
	return cmp.Or(c.Listen, defaultListen)
}

func (c Config) exposes(group string) bool {
	if group == exposeShutdown && !c.Shutdown || group == exposeReload && !c.Reload {
		return false
	}
	return len(c.Expose) == 0 || slices.Contains(c.Expose, group)
}

// localURL is where a client on the same machine finds a server listening on address.
func localURL(address, basePath string) string {
	if host, port, err := net.SplitHostPort(address); err == nil && (host == "" || net.ParseIP(host).IsUnspecified()) {
		address = net.JoinHostPort("127.0.0.1", port)
	}
	return "http://" + address + basePath
}
