package admin_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/coder/websocket"
	"github.com/coder/websocket/wsjson"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/testenv"
)

// firefoxPreferences keep it off the network, and to few processes.
const firefoxPreferences = `
user_pref("network.dns.disabled", true);
user_pref("network.trr.mode", 5);
user_pref("network.proxy.type", 0);
user_pref("network.captive-portal-service.enabled", false);
user_pref("network.connectivity-service.enabled", false);
user_pref("app.normandy.enabled", false);
user_pref("app.update.disabledForTesting", true);
user_pref("browser.newtabpage.enabled", false);
user_pref("browser.region.update.enabled", false);
user_pref("browser.safebrowsing.malware.enabled", false);
user_pref("browser.safebrowsing.phishing.enabled", false);
user_pref("datareporting.policy.dataSubmissionEnabled", false);
user_pref("dom.push.connection.enabled", false);
user_pref("extensions.update.enabled", false);
user_pref("media.gmp-manager.updateEnabled", false);
user_pref("services.settings.server", "data:,");
user_pref("dom.ipc.processPrelaunch.enabled", false);
user_pref("fission.autostart", false);
`

// A firefox drives the one tab of a headless Firefox over WebDriver BiDi.
type firefox struct {
	t      *testing.T
	conn   *websocket.Conn
	tab    string
	lastID int
}

type object = map[string]any

// openFirefox starts a browser and opens url. An exception in the page fails the test.
func openFirefox(t *testing.T, url string) *tab {
	t.Helper()
	program, profile, port := testenv.Program(t, "firefox-esr"), t.TempDir(), strconv.Itoa(testenv.FreePort(t))
	if err := os.WriteFile(filepath.Join(profile, "user.js"), []byte(firefoxPreferences), 0o600); err != nil {
		t.Fatal(err)
	}
	cmd := exec.Command(program, "--headless", "--no-remote", "--profile", profile, "--remote-debugging-port", port, "about:blank")
	cmd.Env = append(os.Environ(), "HOME="+profile, "MOZ_CRASHREPORTER_DISABLE=1")
	process.Start(t, cmd).WaitOutput("WebDriver BiDi listening")
	conn, _, err := websocket.Dial(t.Context(), "ws://127.0.0.1:"+port+"/session", nil) //nolint:bodyclose // Dial closes it
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = conn.CloseNow() })
	conn.SetReadLimit(1 << 20)
	f := &firefox{t: t, conn: conn}
	if err := f.begin(); err != nil {
		t.Fatal(err)
	}
	return newTab(t, f, url)
}

func (f *firefox) begin() error {
	trustTheTestsProxy := object{"alwaysMatch": object{"acceptInsecureCerts": true}}
	if err := f.call("session.new", object{"capabilities": trustTheTestsProxy}, nil); err != nil {
		return err
	}
	var created struct{ Context string }
	if err := f.call("browsingContext.create", object{"type": "tab"}, &created); err != nil {
		return err
	}
	f.tab = created.Context
	return f.call("session.subscribe", object{"events": []string{"log.entryAdded"}, "contexts": []string{f.tab}}, nil)
}

// call sends a command and waits for its result, checking the log entries that come before it.
func (f *firefox) call(method string, params object, result any) error {
	// The first call waits for the browser's window, which can take over a minute on a machine that is also compiling.
	ctx, cancel := context.WithTimeout(context.Background(), 5*testenv.Patience)
	defer cancel()
	f.lastID++
	if err := wsjson.Write(ctx, f.conn, object{"id": f.lastID, "method": method, "params": params}); err != nil {
		return err
	}
	for {
		var message struct {
			Type, Message string
			Result        json.RawMessage
			Params        struct{ Level, Text string }
		}
		switch err := wsjson.Read(ctx, f.conn, &message); {
		case err != nil:
			return fmt.Errorf("%s: %w", method, err)
		case message.Type == "event":
			if message.Params.Level == "error" {
				f.t.Errorf("the console shows: %s", message.Params.Text)
			}
		case message.Type == "error":
			return fmt.Errorf("%s: %s", method, message.Message)
		case result == nil:
			return nil
		default:
			return json.Unmarshal(message.Result, result)
		}
	}
}

func (f *firefox) navigate(url string) error {
	return f.call("browsingContext.navigate", object{"context": f.tab, "url": url, "wait": "complete"}, nil)
}

func (f *firefox) evaluate(expression string) (string, error) {
	var answer struct {
		Result           struct{ Value string }
		ExceptionDetails *struct{ Text string }
	}
	err := f.call("script.evaluate", object{"expression": expression, "target": object{"context": f.tab}, "awaitPromise": false}, &answer)
	if answer.ExceptionDetails != nil {
		err = fmt.Errorf("the script threw %s", answer.ExceptionDetails.Text)
	}
	return answer.Result.Value, err
}

func (f *firefox) keys(text string) error {
	const enter = "\uE006"
	var strokes []object
	for _, key := range strings.ReplaceAll(text, "\r", enter) {
		strokes = append(strokes, object{"type": "keyDown", "value": string(key)}, object{"type": "keyUp", "value": string(key)})
	}
	return f.call("input.performActions", object{"context": f.tab, "actions": []object{{"type": "key", "id": "keyboard", "actions": strokes}}}, nil)
}
