package cli

import (
	"context"
	"errors"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/propose"
	"github.com/lastcall/lastcall/internal/winsw"
)

func initCommand() *cobra.Command {
	var winswPath string
	cmd := &cobra.Command{
		Use:   "init DATABASE TABLE",
		Short: "Print a config for a table, or from a WinSW service file",
		Long: `Print a config that proposes a key, a condition and a mark from the table's columns,
indexes, constraints and rows, and says how many rows the condition matches. What
it cannot tell is left open. Nothing in the database is changed.

With --winsw, print one that does what a WinSW service file does, and list what
could not be carried over.`,
		Example: `  lastcall init sqlite:app.db notifications > lastcall.yaml
  lastcall init "$DATABASE_URL" public.outbox > lastcall.yaml
  lastcall init --winsw shop.xml > lastcall.yaml`,
		RunE: func(cmd *cobra.Command, args []string) (err error) {
			var text []byte
			switch {
			case winswPath != "" && len(args) == 0:
				text, err = winsw.Convert(winswPath)
			case winswPath == "" && len(args) == 2:
				text, err = proposeConfig(cmd.Context(), args[0], args[1])
			default:
				return usageError(cmd, "give a database URL and a table, or --winsw and its file alone")
			}
			if err == nil {
				_, err = cmd.OutOrStdout().Write(text)
			}
			return err
		},
	}
	cmd.Flags().StringVar(&winswPath, "winsw", "", "convert this WinSW `FILE`")
	_ = cmd.MarkFlagFilename("winsw", "xml")
	return cmd
}

func proposeConfig(ctx context.Context, rawURL, name string) ([]byte, error) {
	u, err := database.Parse(rawURL, "")
	if err != nil {
		return nil, badInput{err}
	}
	db, err := u.Open(ctx, database.Options{Inspect: true})
	if errors.Is(err, database.ErrUnreachable) {
		return nil, err
	} else if err != nil {
		return nil, badInput{err}
	}
	defer db.Close()

	if u.HasSecret() {
		rawURL = ""
	}
	text, err := propose.Config(ctx, db, u, rawURL, name)
	if fault, ok := errors.AsType[*lastcall.ConfigError](err); ok {
		return nil, badInput{errors.New(fault.Problem)}
	}
	return []byte(text), err
}
