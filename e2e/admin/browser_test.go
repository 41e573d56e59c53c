package admin_test

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/chromedp/cdproto/emulation"
	"github.com/chromedp/chromedp"
	"github.com/chromedp/chromedp/kb"

	"github.com/lastcall/lastcall/internal/testenv"
)

// A tab is a page in a headless Chromium that can reach nothing but loopback.
// An exception or a breach of the page's security policy fails the test.
type tab struct {
	t   *testing.T
	ctx context.Context
}

func openTab(t *testing.T, url string) *tab {
	t.Helper()
	options := append(chromedp.DefaultExecAllocatorOptions[:],
		chromedp.ExecPath(testenv.Program(t, "chromium")),
		chromedp.WSURLReadTimeout(testenv.Patience),
		chromedp.Flag("no-proxy-server", true),
		chromedp.Flag("host-resolver-rules", "MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"),
		chromedp.DisableGPU,
		chromedp.WindowSize(1280, 900),
	)
	ctx, cancel := context.WithTimeout(context.Background(), 3*testenv.Patience)
	ctx, closeBrowser := chromedp.NewExecAllocator(ctx, options...)
	ctx, closeTab := chromedp.NewContext(ctx)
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
	b := &tab{t, ctx}
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := chromedp.Run(ctx, chromedp.Evaluate[string]("document.body.innerText"))
			t.Logf("the page reads:\n%s", text)
		}
		closeTab()
		closeBrowser()
		cancel()
		reader.Wait()
	})
	b.do(chromedp.Navigate(url))
	return b
}

func (b *tab) do(steps ...chromedp.Action[chromedp.Void]) {
	b.t.Helper()
	if err := chromedp.Do(b.ctx, steps...); err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) holds(condition string) bool {
	b.t.Helper()
	holds, err := chromedp.Run(b.ctx, chromedp.Evaluate[bool]("Boolean("+condition+")"))
	if err != nil {
		b.t.Fatalf("%s: %v", condition, err)
	}
	return holds
}

func (b *tab) want(condition string) {
	b.t.Helper()
	if !b.holds(condition) {
		b.t.Errorf("this does not hold: %s", condition)
	}
}

func (b *tab) until(condition string) {
	b.t.Helper()
	testenv.Eventually(b.t, condition, func() bool { return b.holds(condition) })
}

// shows is the condition that text is visible in the element that selector finds.
func shows(selector, text string) string {
	return fmt.Sprintf("document.querySelector(%q)?.innerText.includes(%q)", selector, text)
}

func focused(name string) string {
	return fmt.Sprintf("(document.activeElement.ariaLabel ?? document.activeElement.innerText) === %q", name)
}

// tabTo presses Tab until the control with this accessible name has the focus.
func (b *tab) tabTo(name string) {
	b.t.Helper()
	testenv.Eventually(b.t, "Tab to reach "+name, func() bool {
		if !b.holds(focused(name)) {
			b.do(chromedp.KeyEvent(kb.Tab))
		}
		return b.holds(focused(name))
	})
}

// press works a control by keyboard alone.
func (b *tab) press(name string) {
	b.t.Helper()
	b.tabTo(name)
	b.do(chromedp.KeyEvent(kb.Enter))
}

func (b *tab) prefer(scheme string) {
	b.t.Helper()
	features := []*emulation.MediaFeature{{Name: "prefers-color-scheme", Value: scheme}}
	if _, err := chromedp.Call(b.ctx, emulation.SetEmulatedMedia, emulation.SetEmulatedMediaParams{Features: features}); err != nil {
		b.t.Fatal(err)
	}
}

// sleep is a handler's work: it takes d, unless ctx ends first.
func sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
