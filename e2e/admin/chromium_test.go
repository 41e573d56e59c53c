package admin_test

import (
	"context"
	"strings"
	"sync"
	"testing"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/cdproto/input"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/lastcall/lastcall/internal/testenv"
)

// A chromium is a headless browser that can reach nothing but loopback. Tests share it, each in a window of its own.
type chromium struct{ ctx context.Context }

func startChromium(t *testing.T) chromium {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:], // which switch background networking off
		chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.Flag("disable-component-update", true),
		chromedp.Flag("ignore-certificate-errors", true), // of the tests' own proxy
		chromedp.DisableGPU,
		chromedp.WindowSize(1280, 900),
	)
	ctx, closeBrowser := chromedp.NewExecAllocator(context.Background(), options...)
	t.Cleanup(closeBrowser)
	ctx, closeFirstTab := chromedp.NewContext(ctx)
	t.Cleanup(closeFirstTab)
	if err := chromedp.Do(ctx); err != nil {
		t.Fatal(err)
	}
	return chromium{ctx}
}

// A chromiumTab can also do what only Chromium's protocol offers.
type chromiumTab struct {
	*tab
	ctx context.Context
}

// open opens url. An exception or a breach of the page's security policy fails the test.
func (c chromium) open(t *testing.T, url string) chromiumTab {
	t.Helper()
	ctx, closeTab := chromedp.NewContext(c.ctx, chromedp.WithNewWindow(true))
	ctx, cancel := context.WithTimeout(ctx, 5*testenv.Patience)
	messages := chromedp.Console(ctx)
	var reader sync.WaitGroup
	reader.Go(func() {
		for m, err := range messages {
			if err != nil {
				return
			}
			// The tests cause refusals and stop servers, which the browser logs too.
			if (m.Type == chromedp.ConsoleException || m.Type == chromedp.ConsoleError) && !strings.Contains(m.Text, "Failed to load resource") {
				t.Errorf("the console shows: %s (line %d)", m.Text, m.Line)
			}
		}
	})
	t.Cleanup(func() {
		closeTab()
		cancel()
		reader.Wait()
	})
	return chromiumTab{newTab(t, chromiumDriver{ctx}, url), ctx}
}

func (b chromiumTab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	b.must(chromedp.Do(b.ctx, steps...))
}

func (b chromiumTab) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	_, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features})
	b.must(err)
}

type chromiumDriver struct{ ctx context.Context }

func (d chromiumDriver) navigate(url string) error { return chromedp.Do(d.ctx, chromedp.Navigate(url)) }

// keys sends each character with its key's press, as a keyboard does. chromedp.KeyEvent sends it
// afterwards, when the press may have moved the focus to another control.
func (d chromiumDriver) keys(text string) error {
	for _, r := range text {
		events := kb.Encode(r)
		down, up := *events[0], *events[len(events)-1]
		down.Text = string(r)
		for _, event := range []input.DispatchKeyEventParams{down, up} {
			if _, err := chromedp.Call(d.ctx, input.DispatchKeyEvent, event); err != nil {
				return err
			}
		}
	}
	return nil
}

func (d chromiumDriver) evaluate(expression string) (string, error) {
	return chromedp.Run(d.ctx, chromedp.Evaluate[string](expression))
}
