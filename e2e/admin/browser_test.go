package admin_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall/internal/testenv"
)

// A driver works one tab of some browser.
type driver interface {
	navigate(url string) error
	// evaluate returns the value of a JavaScript expression that is a string.
	evaluate(expression string) (string, error)
	// keys types text into whatever has the focus. A carriage return is Enter.
	keys(text string) error
}

// A tab does what a person would, by keyboard, and checks what they would see.
type tab struct {
	t      *testing.T
	driver driver
}

func newTab(t *testing.T, d driver, url string) *tab {
	t.Helper()
	t.Cleanup(func() {
		if t.Failed() {
			text, _ := d.evaluate(`location.href + "\n" + document.body.innerText`)
			t.Logf("the page reads:\n%.4000s", text)
		}
	})
	b := &tab{t, d}
	b.must(d.navigate(url))
	return b
}

func (b *tab) must(err error) {
	b.t.Helper()
	if err != nil {
		b.t.Fatal(err)
	}
}

func (b *tab) value(expression string) string {
	b.t.Helper()
	value, err := b.driver.evaluate("String(" + expression + ")")
	if err != nil {
		b.t.Fatalf("%s: %v", expression, err)
	}
	return value
}

func (b *tab) holds(condition string) bool {
	b.t.Helper()
	return b.value("Boolean("+condition+")") == "true"
}

func (b *tab) want(conditions ...string) {
	b.t.Helper()
	for _, condition := range conditions {
		if !b.holds(condition) {
			b.t.Errorf("this does not hold: %s", condition)
		}
	}
}

// until waits for all the conditions to hold at once.
func (b *tab) until(conditions ...string) {
	b.t.Helper()
	all := "(" + strings.Join(conditions, ") && (") + ")"
	testenv.Eventually(b.t, all, func() bool { return b.holds(all) })
}

// shows is the condition that text is visible in an element that selector finds.
func shows(selector, text string) string {
	return fmt.Sprintf("[...document.querySelectorAll(%q)].some((e) => e.innerText.includes(%q))", selector, text)
}

func lacks(selector, text string) string { return "!" + shows(selector, text) }

// finds is the condition that selector finds n elements.
func finds(selector string, n int) string {
	return fmt.Sprintf("document.querySelectorAll(%q).length === %d", selector, n)
}

// control is the expression for the first enabled control that has this label, or text that begins with this line.
func control(name string) string {
	return fmt.Sprintf(`[...(document.querySelector("dialog[open]") ?? document).querySelectorAll("a, button, input")]
		.find((e) => !e.ariaDisabled && (e.ariaLabel ?? e.innerText.split("\n")[0]) === %q)`, name)
}

// enter gives a control the focus, and types.
func (b *tab) enter(name, text string) {
	b.t.Helper()
	b.until(fmt.Sprintf("((e) => (e?.focus(), e === document.activeElement))(%s)", control(name)))
	b.must(b.driver.keys(text))
}

func (b *tab) press(names ...string) {
	b.t.Helper()
	for _, name := range names {
		b.enter(name, "\r")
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
