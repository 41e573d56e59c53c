package config

import (
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"runtime"
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/lastcall/lastcall"
)

var update = flag.Bool("update", false, "rewrite the golden files and the JSON Schema")

func environment(pairs ...string) func(string) (string, bool) {
	return func(name string) (string, bool) {
		for _, p := range pairs {
			if value, ok := strings.CutPrefix(p, name+"="); ok {
				return value, true
			}
		}
		return "", false
	}
}

func read(t testing.TB, path string) string {
	t.Helper()
	data, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func write(t testing.TB, path, text string) string {
	t.Helper()
	if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func golden(t *testing.T, path, got string) {
	t.Helper()
	if *update {
		write(t, path, got)
	}
	if got != read(t, path) {
		t.Errorf("%s differs; if that is meant, run `go test ./internal/config -update`. Got:\n%s", path, got)
	}
}

// meaning is a loaded file as text that does not depend on where it lies.
func meaning(t *testing.T, f *File) string {
	t.Helper()
	data, err := json.MarshalIndent(f, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(strings.ReplaceAll(string(data), `\\`, "/"), filepath.ToSlash(f.Dir), "DIR") + "\n"
}

func samples(t testing.TB, pattern string) []string {
	t.Helper()
	paths, _ := filepath.Glob(pattern)
	if len(paths) == 0 {
		t.Fatalf("no files match %s", pattern)
	}
	return paths
}

func TestValidFilesKeepTheirMeaning(t *testing.T) {
	for _, path := range samples(t, "testdata/valid/*.yaml") {
		f, err := LoadWith(path, environment())
		if err != nil {
			t.Fatal(err)
		}
		golden(t, strings.TrimSuffix(path, ".yaml")+".json", meaning(t, f))
	}
}

func TestEveryFaultIsListedWithItsLineAndFix(t *testing.T) {
	dir, _ := filepath.Abs("testdata/faults")
	for _, path := range samples(t, "testdata/faults/*.yaml") {
		_, err := LoadWith(path, environment("SECRET=hunter2"))
		if !errors.Is(err, lastcall.ErrConfig) {
			t.Fatalf("%s: got %v, want a config error", path, err)
		}
		if strings.Contains(err.Error(), "hunter2") {
			t.Errorf("a variable's value was printed:\n%v", err)
		}
		if runtime.GOOS != "windows" { // the system words "no such file"
			golden(t, strings.TrimSuffix(path, ".yaml")+".txt", strings.ReplaceAll(err.Error(), dir, "DIR")+"\n")
		}
	}
}

func TestFilesAsPeopleSaveThemMeanTheSame(t *testing.T) {
	crlf := func(s string) string { return strings.ReplaceAll(s, "\n", "\r\n") }
	for name, save := range map[string]func(string) string{
		"CRLF":             crlf,
		"CR":               func(s string) string { return strings.ReplaceAll(s, "\n", "\r") },
		"byte-order mark":  func(s string) string { return "\uFEFF" + s },
		"no final newline": strings.TrimSpace,
		"trailing spaces":  func(s string) string { return strings.ReplaceAll(s, "\n", "  \n") },
		"UTF-16": func(s string) string {
			s, _ = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(crlf(s))
			return s
		},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "Mes données ${x}")
			if err := os.Mkdir(dir, 0o700); err != nil {
				t.Fatal(err)
			}
			write(t, filepath.Join(dir, "test.env"), save(read(t, "testdata/valid/test.env")))
			f, err := LoadWith(write(t, filepath.Join(dir, "everything.yaml"), save(read(t, "testdata/valid/everything.yaml"))), environment())
			if err != nil {
				t.Fatal(err)
			}
			if got := meaning(t, f); got != read(t, "testdata/valid/everything.json") {
				t.Errorf("read as:\n%s", got)
			}
		})
	}
}

func TestInputPastALimitIsRefusedCheaply(t *testing.T) {
	explosion := "x-0: &a0 {workers: 1}\n"
	for i := 1; i < 20; i++ {
		explosion += fmt.Sprintf("x-%d: &a%[1]d {<<: [%s]}\n", i, strings.Repeat(fmt.Sprintf("*a%d,", i-1), 9))
	}
	for name, c := range map[string]struct{ text, want string }{
		"size":        {strings.Repeat("# padding\n", 1<<20), "larger than the limit of 256 KiB"},
		"nesting":     {"tasks: " + strings.Repeat("[", 100_000), "no deeper than 32"},
		"aliases":     {explosion + "tasks: {a: *a19}", "aliases"},
		"cycle":       {"tasks: &a {<<: *a}", "aliases"},
		"long values": {"x-a: &a " + strings.Repeat("x", 100_000) + "\nadmin: {expose: [" + strings.Repeat("*a,", 20_000) + "]}", "aliases"},
		"variables":   {"database: " + strings.Repeat("${BIG}", 20_000), "more than 4 MiB"},
		"services":    {"on_stop: [" + strings.Repeat("{},", 501) + "]", "limit of 500"},
		"Latin-1":     {"log: {}\n# caf\xe9\n", "line 2 is not UTF-8"},
	} {
		t.Run(name, func(t *testing.T) {
			path := write(t, filepath.Join(t.TempDir(), "c.yaml"), c.text)
			var before, after runtime.MemStats
			runtime.ReadMemStats(&before)
			_, err := LoadWith(path, environment("BIG="+strings.Repeat("x", 100_000)))
			runtime.ReadMemStats(&after)
			if err == nil || !strings.Contains(err.Error(), c.want) {
				t.Errorf("got %.300v, want %q", err, c.want)
			}
			if mib := (after.TotalAlloc - before.TotalAlloc) >> 20; mib > 64 {
				t.Errorf("allocated %d MiB", mib)
			}
		})
	}
}

func TestACommandIgnoresFaultsInSectionsItDoesNotRead(t *testing.T) {
	path := write(t, filepath.Join(t.TempDir(), "c.yaml"), "database: ${URL}\nadmin: {token: '${TOKEN}'}\ntasks: {a: {tabel: x}}\n")
	f, err := LoadWith(path, environment("TOKEN=t"), "admin")
	if err != nil || f.Admin.Token != "t" {
		t.Fatalf("got %+v, %v", f, err)
	}
	if _, err := LoadWith(path, environment(), "admin"); err == nil || strings.Contains(err.Error(), "URL") {
		t.Errorf("got %v, want only the fault in admin", err)
	}
	write(t, path, "admni: {}\n")
	if _, err := LoadWith(path, environment(), "admin"); err == nil || !strings.Contains(err.Error(), "did you mean admin?") {
		t.Errorf("got %v, want the misspelt section", err)
	}
}

func loadEnv(t *testing.T, text string, env ...string) (*File, error) {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, ".env"), text)
	return LoadWith(write(t, filepath.Join(dir, "c.yaml"), "admin: {token: '${A}'}\nenv_file: .env\n"), environment(env...))
}

func TestEnvFileValues(t *testing.T) {
	for text, want := range map[string]string{
		"A=pa$S1$$":                    "pa$S1$$",
		"export A = two words # note":  "two words",
		`A="line\nbreak"`:              "line\nbreak",
		"A='${B}'":                     "${B}",
		"A=$${B}":                      "${B}",
		"B=b\nC=${B}c\nA=\"${C}a\"":    "bca",
		"A=${REAL}/${lower:-fallback}": "real/fallback",
		"REAL=file\nA=${REAL}":         "real",
		"A=":                           "",
	} {
		if f, err := loadEnv(t, text, "REAL=real"); err != nil || f.Admin.Token != want {
			t.Errorf("%q: got %q, %v; want %q", text, f.Admin.Token, err, want)
		}
	}
}

func TestEnvFileFaultsGiveTheLineAndNoSecret(t *testing.T) {
	for _, bad := range []string{"what is this", `B="hunter2`, "B=${UNSET}hunter2", "two words=hunter2"} {
		_, err := loadEnv(t, "A=1\n"+bad+"\nPASSWORD=hunter2\n")
		if err == nil || !strings.Contains(err.Error(), ".env:2: ") || strings.Contains(err.Error(), "hunter2") {
			t.Errorf("%q: got %v", bad, err)
		}
	}
}

func TestVariablesSayWhereTheyCameFrom(t *testing.T) {
	f, err := loadEnv(t, "A=${B}${C:-}", "B=b")
	want := []Variable{
		{Name: "A", Origin: FromEnvFile, Key: "admin.token", Required: true, InEnvFile: true},
		{Name: "B", Origin: FromEnvironment, Key: "env_file", Required: true},
		{Name: "C", Origin: Unset, Key: "env_file"},
	}
	if err != nil || !reflect.DeepEqual(f.Variables, want) {
		t.Errorf("got %+v, %v", f.Variables, err)
	}
}

func FuzzParse(f *testing.F) {
	for _, path := range samples(f, "testdata/*/*.yaml") {
		f.Add(read(f, path))
	}
	f.Fuzz(func(t *testing.T, text string) {
		if strings.Contains(text, "env_file") {
			t.Skip("would read a file of the fuzzer's choosing")
		}
		file, err := parse("c.yaml", text, environment("SECRET=x"), nil)
		faults, ok := errors.AsType[Faults](err)
		if err == nil && file == nil || err != nil && (!ok || len(faults) == 0) {
			t.Fatalf("got %v, %#v", file, err)
		}
	})
}

func FuzzEnvFile(f *testing.F) {
	f.Add("A=1\nexport B='${A}' # c\nC=\"${A:-x}\\n$${\"\n")
	f.Fuzz(func(t *testing.T, text string) {
		vs := &variables{getenv: environment(), used: map[string]Variable{}}
		for _, fault := range vs.loadEnvFile(".env", text) {
			if fault.Line > strings.Count(text, "\n")+1 {
				t.Fatalf("%v is past the end", fault)
			}
		}
	})
}

func FuzzEscapedTextSurvivesExpansion(f *testing.F) {
	f.Add("a ${B} $${C} $$ ${")
	f.Fuzz(func(t *testing.T, text string) {
		vs := &variables{getenv: environment(), used: map[string]Variable{}}
		if got, problems := vs.expand(strings.ReplaceAll(text, "${", "$${"), ""); got != text || problems != nil {
			t.Fatalf("%q became %q, %v", text, got, problems)
		}
	})
}
