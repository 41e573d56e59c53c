package cli

import "github.com/spf13/cobra"

func drillCommands() []*cobra.Command { return nil }
