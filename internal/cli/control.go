package cli

import "github.com/spf13/cobra"

func controlCommands() []*cobra.Command { return nil }
