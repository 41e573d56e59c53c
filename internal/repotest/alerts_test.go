package repotest

import (
	"io/fs"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/prometheus/client_golang/prometheus"
	"go.yaml.in/yaml/v4"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/testenv"
	"github.com/lastcall/lastcall/task"
)

const alertsDir = "packaging/prometheus"

func readText(t *testing.T, name string) string {
	t.Helper()
	text, err := fs.ReadFile(repo, name)
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func TestTheAlertsFireWhenTheyShould(t *testing.T) {
	t.Parallel()
	cmd := exec.Command(testenv.Program(t, "promtool"), "test", "rules", "alerts_test.yaml")
	cmd.Dir = filepath.Join(root, alertsDir)
	if out, err := cmd.CombinedOutput(); err != nil {
		t.Errorf("%v\n%s", err, out)
	}
}

func TestEachAlertHasRealMetricsATestAndAPartOfTheOnCallPage(t *testing.T) {
	t.Parallel()
	text := readText(t, alertsDir+"/alerts.yaml")
	var file struct {
		Groups []struct {
			Rules []struct {
				Alert, Expr string
				Annotations map[string]string
			}
		}
	}
	if err := yaml.Unmarshal([]byte(text), &file); err != nil || len(file.Groups) != 1 || len(file.Groups[0].Rules) == 0 {
		t.Fatalf("want one group of rules: %v", err)
	}
	names, causes := servedMetrics(t)
	headings, tests := anchors(readText(t, "docs/on-call.md")), readText(t, alertsDir+"/alerts_test.yaml")
	for _, rule := range file.Groups[0].Rules {
		anchor, ok := strings.CutPrefix(rule.Annotations["runbook_url"], "https://"+module+"/blob/main/docs/on-call.md#")
		if !ok || !slices.Contains(headings, anchor) {
			t.Errorf("%s links to %q, but the page's headings are %v", rule.Alert, anchor, headings)
		}
		for _, name := range metricName.FindAllString(rule.Expr, -1) {
			if !slices.Contains(names, name) {
				t.Errorf("%s uses %s, which is not served", rule.Alert, name)
			}
		}
		if !strings.Contains(tests, "- alertname: "+rule.Alert+"\n") {
			t.Errorf("no test makes %s fire", rule.Alert)
		}
	}
	for _, cause := range causes {
		if !strings.Contains(text, `{cause="`+cause+`"}`) {
			t.Errorf("no alert fires for a stall of the cause %s", cause)
		}
	}
}

var metricName = regexp.MustCompile(`lastcall_\w+`)

// servedMetrics returns the names of all metrics, and the causes that a stall can have.
func servedMetrics(t *testing.T) (names, causes []string) {
	app := lastcall.New(lastcall.Config{})
	app.Add(task.New(task.Config[int]{Name: "push"}))
	collector, descriptions := admin.NewCollector(app), make(chan *prometheus.Desc, 1000)
	collector.Describe(descriptions)
	close(descriptions)
	for desc := range descriptions {
		names = append(names, metricName.FindString(desc.String()))
	}
	registry := prometheus.NewRegistry()
	registry.MustRegister(collector)
	families, err := registry.Gather()
	for _, family := range families {
		for _, metric := range family.GetMetric() {
			for _, label := range metric.GetLabel() {
				if label.GetName() == "cause" {
					causes = append(causes, label.GetValue())
				}
			}
		}
	}
	if err != nil || len(causes) == 0 {
		t.Fatalf("found no cause of a stall: %v", err)
	}
	return names, causes
}
