// Package cli is the lastcall command: one file per command, over the library's public API.
package cli

import (
	"slices"

	"github.com/spf13/cobra"
)

// NewRoot returns the command tree.
func NewRoot() *cobra.Command {
	root := &cobra.Command{
		Use:           "lastcall",
		Short:         "Work through a table for ever, and stop without losing a row",
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(slices.Concat(runCommands(), controlCommands(), serviceCommands(), drillCommands())...)
	return root
}
