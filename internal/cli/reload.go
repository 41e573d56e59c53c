package cli

import (
	"context"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/printable"
)

// askReload prints what a reload changed. It fails as a stop would if work was cut off.
func askReload(ctx context.Context, cmd *cobra.Command, reload func(context.Context) (lastcall.ReloadReport, error), asJSON bool) error {
	report, err := reload(ctx)
	switch {
	case err != nil:
		return err
	case asJSON:
		err = writeJSON(cmd.OutOrStdout(), report)
	default:
		_, err = io.WriteString(cmd.OutOrStdout(), printable.Text(describeReload(report)))
	}
	for _, s := range report.Drained {
		if err == nil && s.Error != "" {
			err = fmt.Errorf("the new config is in force, but %w", lastcall.ErrCutOff)
		}
	}
	return err
}

func describeReload(r lastcall.ReloadReport) string {
	if len(r.Added)+len(r.Restarted)+len(r.Removed) == 0 {
		return "Reloaded. No task has changed.\n"
	}
	var b strings.Builder
	b.WriteString("Reloaded.\n")
	list := func(what string, names []string) {
		if len(names) > 0 {
			fmt.Fprintf(&b, "%s: %s\n", what, strings.Join(names, ", "))
		}
	}
	list("Added", r.Added)
	list("Restarted", r.Restarted)
	list("Removed", r.Removed)
	for _, s := range r.Drained {
		if s.Error != "" {
			fmt.Fprintf(&b, "%s: %s\n", s.Name, s.Error)
		} else if len(s.Items) > 0 {
			fmt.Fprintf(&b, "%s: %d did not finish in time; they were cancelled, and will run again\n", s.Name, len(s.Items))
		}
	}
	return b.String()
}
