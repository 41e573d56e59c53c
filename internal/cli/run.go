package cli

import "github.com/spf13/cobra"

func runCommands() []*cobra.Command { return nil }
