package winsw

import (
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"testing/fstest"
	"time"

	"go.yaml.in/yaml/v4"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
)

var update = flag.Bool("update", false, "rewrite the golden files")

func sample(t testing.TB, name string) string {
	t.Helper()
	data, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func save(t *testing.T, name, text string) string {
	t.Helper()
	dir := filepath.Join(t.TempDir(), "Program Files")
	if err := errors.Join(os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, name), []byte(text), 0o600)); err != nil {
		t.Fatal(err)
	}
	return filepath.Join(dir, name)
}

// load converts an XML text and reads the result as lastcall run would.
func load(t *testing.T, xml string) (*config.File, string) {
	t.Helper()
	text, err := Convert(save(t, "service.xml", xml))
	if err != nil {
		t.Fatal(err)
	}
	file, err := config.LoadWith(save(t, "lastcall.yaml", string(text)), func(string) (string, bool) { return "value", true })
	if err != nil {
		t.Fatalf("%v\n%s", err, text)
	}
	return file, string(text)
}

var samples = []string{"spring", "nginx-v2", "tomcat-v3"}

func TestSamplesBecomeConfigsThatLoad(t *testing.T) {
	for _, name := range samples {
		_, text := load(t, sample(t, name+".xml"))
		if *update {
			_ = os.WriteFile(filepath.Join("testdata", name+".yaml"), []byte(text), 0o644)
		}
		if want := sample(t, name+".yaml"); text != want {
			t.Errorf("%s: got\n%s\nwant\n%s", name, text, want)
		}
		if strings.Contains(text, "hunter2") {
			t.Errorf("%s: the password was printed", name)
		}
	}
}

func TestJavaWithCurlKeepsItsArgumentsAndLosesCurl(t *testing.T) {
	file, _ := load(t, sample(t, "spring.xml"))
	p := file.Programs[0]
	want := []string{"java", "-Xlog:gc*,heap*:file=gc_%p_%t.log", "-Dlogs=${user.home}", "-jar", file.Dir + `\shop app.jar`, "--profile=prod"}
	if !slices.Equal(p.Command, want) {
		t.Errorf("command %q, want %q", p.Command, want)
	}
	if p.Stop.URL != "http://127.0.0.1:8080/actuator/shutdown" || p.Stop.Command != nil || p.Stop.Timeout != 30*time.Second || file.Stop.Budget != 40*time.Second {
		t.Errorf("stop %+v in a budget of %v", p.Stop, file.Stop.Budget)
	}
}

func TestFilesAsWindowsSavesThem(t *testing.T) {
	plain := sample(t, "spring.xml")
	utf16, _ := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.Replace(plain, "UTF-8", "UTF-16", 1))
	ansi, _ := charmap.Windows1252.NewEncoder().String(strings.Replace(plain, "UTF-8", "windows-1252", 1))
	for name, text := range map[string]string{
		"CRLF and a byte-order mark": "\ufeff" + strings.ReplaceAll(plain, "\n", "\r\n"),
		"UTF-16":                     utf16,
		"a declared code page":       ansi,
		"odd spacing":                strings.Replace(plain, ">30 sec<", ">\n\t30sec <", 1),
	} {
		if _, got := load(t, text); got != sample(t, "spring.yaml") {
			t.Errorf("%s: got\n%s", name, got)
		}
	}
}

func TestBadFilesNameTheLineAndTheFix(t *testing.T) {
	const start = "<service><id>a</id><executable>b</executable>\n"
	bomb := start + `<env name="V0" value="0123456789"/>`
	for i := range 60 {
		bomb += fmt.Sprintf(`<env name="V%d" value="%%V%d%%%%V%[2]d%%"/>`, i+1, i)
	}
	for _, tc := range []struct{ xml, want string }{
		{"", ":1: there is no XML"},
		{start + "<name>x</nam></service>", ":2: not valid XML"},
		{start + "<arguments>a?b&c=d</arguments></service>", "write & as &amp;"},
		{start + "<name>Caf\xe9</name></service>", "save the file as UTF-8"},
		{start, "unexpected EOF"},
		{start + "</service>\n<service/>", ":3: a second root"},
		{"<project/>", "the root element is <project>"},
		{"<service/>", "<id> is missing"},
		{"<service/>", "has no <executable>"},
		{start + "<stoptimeout>1.5 min</stoptimeout></service>", `:2: <stoptimeout> is "1.5 min"`},
		{start + "<stoptimeout>999999999 days</stoptimeout></service>", "up to 49 days"},
		{start + strings.Repeat(" ", maxFileBytes), "larger than the limit"},
		{start + strings.Repeat("<a>", 80_000), ":2: "},
		{bomb + "</service>", "expand to more than"},
	} {
		_, err := Convert(save(t, "bad.xml", tc.xml))
		if !errors.Is(err, lastcall.ErrConfig) || !strings.Contains(err.Error(), tc.want) {
			t.Errorf("%.70q: got %v, want %q", tc.xml, err, tc.want)
		}
	}
}

func TestAnExecutableBesideTheFileIsNotLookedUpInPath(t *testing.T) {
	text, _ := convert([]byte("<service><id>a</id><executable>app</executable></service>"), fstest.MapFS{"app.exe": {}})
	if !strings.Contains(string(text), `${LASTCALL_DIR}\app`) {
		t.Errorf("got\n%s", text)
	}
}

// The first six are the examples in Microsoft's "Parsing C command-line arguments".
func TestArgumentsSplitByWindowsRules(t *testing.T) {
	for line, want := range map[string][]string{
		`"a b c" d e`:      {"a b c", "d", "e"},
		`"ab\"c" "\\" d`:   {`ab"c`, `\`, "d"},
		`a\\\b d"e f"g h`:  {`a\\\b`, "de fg", "h"},
		`a\\\"b c d`:       {`a\"b`, "c", "d"},
		`a\\\\"b c" d e`:   {`a\\b c`, "d", "e"},
		`a"b"" c d`:        {`ab" c d`},
		"  a \t \"\"  b\\": {"a", "", `b\`},
	} {
		if got := splitArguments(line); !slices.Equal(got, want) {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func TestOnlyAPlainPostBecomesAStopURL(t *testing.T) {
	for line, want := range map[string]string{
		`curl -sS -XPOST localhost:8080/stop`:                                   "http://localhost:8080/stop",
		`CURL.EXE https://h/stop -H "Content-Type: application/json" --data ""`: "https://h/stop",
		`curl http://h/stop`:                                      "",
		`curl -X POST -u admin:secret http://h/stop`:              "",
		`curl -X POST -k https://h/stop`:                          "",
		`curl -X POST -H "Authorization: Bearer x" http://h/stop`: "",
		`curl -X POST http://h/first http://h/second`:             "",
		`wget -X POST http://h/stop`:                              "",
	} {
		if got, _ := postedURL(splitArguments(line)); got != want {
			t.Errorf("%s: got %q, want %q", line, got, want)
		}
	}
}

func FuzzConvert(f *testing.F) {
	for _, name := range samples {
		f.Add([]byte(sample(f, name+".xml")))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		text, faults := convert(data, fstest.MapFS{})
		if len(faults) > 0 {
			return
		}
		var file struct{ Programs []struct{ Command []string } }
		if err := yaml.Load(text, &file); err != nil || len(file.Programs) != 1 || len(file.Programs[0].Command) == 0 {
			t.Fatalf("%v in\n%s", err, text)
		}
	})
}

// FuzzSplitArguments checks that splitting undoes the usual Windows quoting.
func FuzzSplitArguments(f *testing.F) {
	f.Add(`C:\my dir\`, `say "hi"`)
	quote := func(arg string) string {
		quoted, slashes := `"`, 0
		for _, c := range []byte(arg) {
			if c == '"' {
				quoted += strings.Repeat(`\`, slashes+1)
			}
			if slashes++; c != '\\' {
				slashes = 0
			}
			quoted += string([]byte{c})
		}
		return quoted + strings.Repeat(`\`, slashes) + `"`
	}
	f.Fuzz(func(t *testing.T, a, b string) {
		if got := splitArguments(quote(a) + " " + quote(b)); !slices.Equal(got, []string{a, b}) {
			t.Fatalf("got %q, want %q and %q", got, a, b)
		}
	})
}

func TestADecomposedAccentStaysInTheProgramsName(t *testing.T) {
	file, _ := load(t, "<service><id>Cafe\u0301 shop</id><executable>java</executable></service>")
	if got := file.Programs[0].Name; got != "Café-shop" {
		t.Errorf("got %q", got)
	}
}

func TestWhatDiffersFromWinSWIsNoted(t *testing.T) {
	for _, tc := range []struct {
		elements, note string
		stopCommand    bool
	}{
		{"", `sc.exe failure "my shop" reset= 0 actions= ""`, false},
		{`<onfailure action="none"/>`, `sc.exe failure "my shop"`, false},
		{"<depend>Eventlog</depend><depend>SQL Server</depend>", `sc.exe config "my shop" depend= "Eventlog/SQL Server"`, false},
		{"<depend>a\nprograms: 1</depend>", "<depend> was not carried over", false},
		{"<stopexecutable>halt</stopexecutable>", "left out, as WinSW 2 does", false},
		{"<stopexecutable>halt</stopexecutable><preshutdown/>", "as in WinSW 3", true},
	} {
		file, text := load(t, "<service><id>my shop</id><executable>java</executable>"+tc.elements+"</service>")
		if !strings.Contains(text, tc.note) || (file.Programs[0].Stop.Command != nil) != tc.stopCommand {
			t.Errorf("%s: got\n%s", tc.elements, text)
		}
	}
}
