package printable

import "testing"

func TestControlCharactersAreSpeltOut(t *testing.T) {
	const text = "é\t\x1b[2J\u009b\u202e\r\n"
	if got := Text(text); got != "é\t\\x1b[2J\\u009b\\u202e\\r\n" {
		t.Errorf("Text = %q", got)
	}
	if got := Line(text); got != `é\t\x1b[2J\u009b\u202e\r\n` {
		t.Errorf("Line = %q", got)
	}
}
