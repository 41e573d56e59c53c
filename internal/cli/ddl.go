package cli

import (
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/assemble"
	"github.com/lastcall/lastcall/internal/printable"
)

func ddlCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "ddl [FILE]",
		Short: "Print the SQL that creates what a config needs in the database",
		Long: `Print the SQL that creates what FILE (default lastcall.yaml) needs, or is advised to have:
the schema, lastcall's own tables with their comments, and missing indexes on yours.

It reads the database and changes nothing. The SQL is safe to run twice.`,
		Example: `  lastcall ddl | psql "$DATABASE_URL"
  lastcall ddl production.yaml > migrations/V7__lastcall.sql`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			plan, err := assemble.Load(fileArgument(args), assemble.Options{})
			if err != nil {
				return err
			}
			scripts, err := plan.DDL(cmd.Context())
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), joinScripts(scripts))
			return err
		},
	}
}

func joinScripts(scripts []assemble.Script) string {
	var b strings.Builder
	for i, script := range scripts {
		if i > 0 {
			b.WriteByte('\n')
		}
		fmt.Fprintf(&b, "-- Task %s, in %s\n", printable.Line(script.Task), printable.Line(script.Database))
		for _, statement := range script.Statements {
			b.WriteString(statement + ";\n")
		}
	}
	return b.String()
}
