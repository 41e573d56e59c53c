// Package cli is the lastcall command: one file per command, over the library's public API.
package cli

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/host"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/version"
)

// Main runs the command that os.Args names, and returns its exit code.
func Main() int {
	root := newRoot()
	began := false
	walk(root, func(cmd *cobra.Command) {
		if run := cmd.RunE; run != nil {
			cmd.RunE = func(cmd *cobra.Command, args []string) error {
				began = true
				return run(cmd, args)
			}
		}
	})
	cmd, err := root.ExecuteC()
	if _, shown := errors.AsType[alreadyShown](err); shown || err == nil {
		return host.ExitCode(err)
	}
	if !began { // cobra refused the flags or the arguments
		err = usageError(cmd, "%v", err)
	}

	// A stop ends on time even if nobody reads standard error.
	printed := make(chan struct{})
	go func() {
		defer close(printed)
		fmt.Fprintln(root.ErrOrStderr(), errorText(err))
	}()
	select {
	case <-printed:
	case <-time.After(time.Second):
	}
	return host.ExitCode(err)
}

// newRoot returns the command tree.
func newRoot() *cobra.Command {
	root := &cobra.Command{
		Use:   "lastcall",
		Short: "Work through a table for ever, and stop without losing a row",
		Long: `Work through a table for ever, and stop without losing a row.

Exit codes: 2 bad usage or config, 1 a failure, 3 work was cut off, 0 nothing lost.`,
		Example: `  lastcall init sqlite:app.db notifications > lastcall.yaml
  lastcall check
  lastcall run`,
		Version:       version.Current(),
		SilenceUsage:  true,
		SilenceErrors: true,
	}
	root.AddCommand(slices.Concat(runCommands(), controlCommands(), serviceCommands(), drillCommands())...)
	root.AddCommand(rowsCommand(), showCommand(), versionCommand())
	addCompletion(root)
	walk(root, func(cmd *cobra.Command) {
		// Left alone, cobra answers a mistyped subcommand with help and exit code 0.
		if cmd.HasParent() && cmd.HasSubCommands() && !cmd.Runnable() {
			cmd.Args, cmd.RunE = cobra.ArbitraryArgs, needSubcommand
		}
	})
	return root
}

func walk(cmd *cobra.Command, visit func(*cobra.Command)) {
	visit(cmd)
	for _, sub := range cmd.Commands() {
		walk(sub, visit)
	}
}

func needSubcommand(cmd *cobra.Command, args []string) error {
	var names []string
	for _, sub := range cmd.Commands() {
		names = append(names, sub.Name())
	}
	if len(args) == 0 {
		return usageError(cmd, "add one of %s", strings.Join(names, ", "))
	}
	return usageError(cmd, "unknown command %q; %s", args[0], config.Suggest(args[0], names))
}

// alreadyShown is an error that sets the exit code and is not printed again.
type alreadyShown struct{ error }

func (a alreadyShown) Unwrap() error { return a.error }

// badInput gives an error exit code 2 without adding to its words.
type badInput struct{ error }

func (b badInput) Unwrap() []error { return []error{b.error, lastcall.ErrConfig} }

func usageError(cmd *cobra.Command, format string, args ...any) error {
	problem := strings.TrimSpace(fmt.Sprintf(format, args...))
	return badInput{fmt.Errorf("%s\nUsage: %s\nSee `%s --help`", problem, cmd.UseLine(), cmd.CommandPath())}
}
