package cli

import (
	"strings"
	"testing"

	"github.com/spf13/cobra"
)

func TestEveryHelpHasAnExample(t *testing.T) {
	walk(NewRoot(), func(cmd *cobra.Command) {
		if cmd.Short == "" || !strings.Contains(cmd.Example, cmd.CommandPath()) {
			t.Errorf("%q needs a summary and an example of itself", cmd.CommandPath())
		}
	})
}

func TestTextCannotActOnATerminal(t *testing.T) {
	if got, want := plainCell("café\x1b[2J\r\n\t\u009b\u202e"), `café\x1b[2J\r\n\t\u009b\u202e`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
