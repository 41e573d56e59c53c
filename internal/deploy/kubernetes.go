package deploy

import (
	"cmp"
	"fmt"
	"math"
	"net"
	"path"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"go.yaml.in/yaml/v4"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
)

// margin is what the kubelet is asked to allow beyond the budget.
const margin = 5 * time.Second

// The parts of a Deployment that the patch sets.
type (
	patch struct {
		Spec struct {
			Template struct {
				Spec pod `yaml:"spec"`
			} `yaml:"template"`
		} `yaml:"spec"`
	}
	pod struct {
		Grace      int         `yaml:"terminationGracePeriodSeconds"`
		Containers []container `yaml:"containers"`
	}
	container struct {
		Name      string `yaml:"name"`
		Startup   *probe `yaml:"startupProbe,omitempty"`
		Readiness *probe `yaml:"readinessProbe,omitempty"`
		Liveness  *probe `yaml:"livenessProbe,omitempty"`
	}
	// A patch is merged into a probe that exists, and a probe may have only one handler.
	probe struct {
		Get       httpGet `yaml:"httpGet,flow"`
		Exec      removed `yaml:"exec"`
		TCPSocket removed `yaml:"tcpSocket"`
		GRPC      removed `yaml:"grpc"`
		Period    int     `yaml:"periodSeconds"`
		Failures  int     `yaml:"failureThreshold"`
	}
	httpGet struct {
		Path   string  `yaml:"path"`
		Port   int     `yaml:"port"`
		Scheme string  `yaml:"scheme"`
		Host   removed `yaml:"host"`
	}
	// removed is written as null, which deletes the field.
	removed = *struct{}
)

var notInLabels = regexp.MustCompile(`[^a-z0-9]+`)

// Kubernetes returns a patch for a Deployment whose container has this name, and
// warnings about what in f will not work well there.
func Kubernetes(f *config.File, name string) (text string, warnings []string, err error) {
	warn := func(key, format string, args ...any) {
		warnings = append(warnings, f.Fault(key, format, args...).String())
	}
	budget := time.Duration(lastcall.New(lastcall.Config{Budget: f.Stop.Budget}).Status().Budget)
	grace := int(math.Ceil((budget + margin).Seconds()))
	name = notInLabels.ReplaceAllString(strings.ToLower(name), "-")
	c := container{Name: cmp.Or(strings.Trim(name[:min(len(name), 63)], "-"), "lastcall")}

	if admin := f.Admin; admin == nil {
		warn("admin", `there is nothing to probe; add admin: {listen: ":7080"}`)
	} else {
		host, portText, _ := net.SplitHostPort(admin.Listen) // Load has checked it
		port, _ := strconv.Atoi(portText)
		if host == "localhost" || net.ParseIP(host).IsLoopback() {
			warn("admin.listen", `probes come from outside the pod and cannot reach %s; listen on ":%d"`, host, port)
		}
		if len(admin.Expose) > 0 && !slices.Contains(admin.Expose, "health") {
			warn("admin.expose", "the probes need health; add it")
		}
		get := func(route string) httpGet {
			return httpGet{Path: path.Join("/", admin.BasePath, "health", route), Port: port, Scheme: "HTTP"}
		}
		c.Startup = &probe{Get: get("liveness"), Period: 2, Failures: 60}
		c.Readiness = &probe{Get: get("readiness"), Period: 2, Failures: 1}
		c.Liveness = &probe{Get: get("liveness"), Period: 10, Failures: 3}
	}
	if len(f.Programs) > 0 && f.Stop.LameDuck == 0 {
		warn("stop.lame_duck", "requests still arrive for a moment after SIGTERM; if a program serves them, set about 5s")
	}

	var p patch
	p.Spec.Template.Spec = pod{grace, []container{c}}
	body, err := yaml.Dump(p, yaml.WithIndent(2), yaml.WithCompactSeqIndent(false), yaml.WithLineWidth(-1))
	return fmt.Sprintf("# Merge into the Deployment, or: kubectl patch deployment %s --patch-file FILE\n"+
		"# The grace period is the budget of %v plus %v. No preStop hook is needed.\n"+
		"# A null removes what an earlier probe may have set.\n%s", c.Name, budget, margin, body), warnings, err
}
