package deploy

import (
	"os"
	"path/filepath"
	"runtime"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/internal/config"
)

func write(t *testing.T, dir, name, text string) string {
	t.Helper()
	path := filepath.Join(dir, name)
	if err := os.WriteFile(path, []byte(text), 0o700); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestWhatOnlyTheShellHasIsAFault(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("uses systemd's PATH")
	}
	dir := t.TempDir()
	write(t, dir, "shell-only", "#!/bin/sh\n")
	write(t, dir, ".env", "SAVED=1\n")
	t.Setenv("PATH", dir+":"+os.Getenv("PATH"))
	for _, name := range []string{"NEEDED", "TOKEN", "SAVED"} {
		t.Setenv(name, "hunter2")
	}
	_, err := Load(write(t, dir, "lastcall.yaml", `env_file: .env
admin: {token: "${TOKEN:-}"}
programs:
  - name: a
    command: [shell-only]
    env: {A: "${NEEDED}", B: "${SAVED}", C: "${NOWHERE:-x}", D: "${PATH}"}
    stop: {command: [./missing]}
on_stop:
  - {name: b, command: [sh, -c, "true"]}
`), SystemdEnvironment(""))
	if err == nil {
		t.Fatal("no fault")
	}
	want := []string{
		":2: admin.token: the service will not have the variable TOKEN",
		`:5: programs[0].command: "shell-only" is not in the service's PATH`,
		":6: programs[0].env.A: the service will not have the variable NEEDED",
		"missing does not exist",
	}
	got := strings.Split(err.Error(), "\n")
	if len(got) != len(want) || strings.Contains(err.Error(), "hunter2") {
		t.Fatalf("got\n%v", err)
	}
	for i := range want {
		if !strings.Contains(got[i], want[i]) {
			t.Errorf("got %q, want %q", got[i], want[i])
		}
	}
}

func kubernetes(t *testing.T, text string) (patch, warnings string) {
	t.Helper()
	f, err := config.Load(write(t, t.TempDir(), "lastcall.yaml", text))
	if err != nil {
		t.Fatal(err)
	}
	patch, list, err := Kubernetes(f, "My Shop")
	if err != nil {
		t.Fatal(err)
	}
	return patch, strings.Join(list, "\n")
}

func TestKubernetesPatchFollowsTheConfig(t *testing.T) {
	got, warnings := kubernetes(t, "stop: {budget: 40500ms}\nadmin: {listen: ':9000', base_path: /ops/}\n")
	const want = `
spec:
  template:
    spec:
      terminationGracePeriodSeconds: 46
      containers:
        - name: my-shop
          startupProbe:
            httpGet: {path: /ops/health/liveness, port: 9000, scheme: HTTP, host: null}
            exec: null
            tcpSocket: null
            grpc: null
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: {path: /ops/health/readiness, port: 9000, scheme: HTTP, host: null}
            exec: null
            tcpSocket: null
            grpc: null
            periodSeconds: 2
            failureThreshold: 1
          livenessProbe:
            httpGet: {path: /ops/health/liveness, port: 9000, scheme: HTTP, host: null}
            exec: null
            tcpSocket: null
            grpc: null
            periodSeconds: 10
            failureThreshold: 3
`
	if !strings.HasSuffix(got, want) || warnings != "" {
		t.Errorf("got\n%s\n%s", got, warnings)
	}
}

func TestKubernetesWarnsOfWhatWillNotWork(t *testing.T) {
	for text, want := range map[string]string{
		"stop: {budget: 1s}":                          "nothing to probe",
		"admin: {shutdown: true}":                     "cannot reach 127.0.0.1",
		"admin: {listen: ':1', expose: [shutdown]}":   "need health",
		"programs: [{name: a, command: [some-java]}]": "stop.lame_duck",
	} {
		if _, warnings := kubernetes(t, text); !strings.Contains(warnings, want) {
			t.Errorf("%s: got %q, want %q", text, warnings, want)
		}
	}
}
