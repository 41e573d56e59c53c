package cli

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/assemble"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/printable"
)

// checkResult is the output of check --json.
type checkResult struct {
	OK     bool          `json:"ok"`
	Faults config.Faults `json:"faults"`
	assemble.Findings
}

func checkCommand() *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:   "check [FILE]",
		Short: "Try a config against the live database, changing and sending nothing",
		Long: `Try FILE (default lastcall.yaml) against the live database, changing and sending nothing.

Lists every fault, or else for each task: its pending rows, the first as it would
be sent, any missing index, and the side table's DDL. For a schedule, its next five firings.`,
		Example: `  lastcall check
  lastcall check production.yaml --json`,
		Args: cobra.MaximumNArgs(1),
		RunE: func(cmd *cobra.Command, args []string) error {
			var findings assemble.Findings
			plan, err := assemble.Load(fileArgument(args), assemble.Options{})
			if err == nil {
				findings, err = plan.Check(cmd.Context())
			}
			if asJSON {
				result := checkResult{OK: true, Faults: config.Faults{}, Findings: findings}
				if err != nil {
					result = checkResult{Faults: assemble.FaultsOf(err), Findings: assemble.Findings{Tasks: []assemble.TaskFindings{}}}
				}
				return errors.Join(err, writeJSON(cmd.OutOrStdout(), result))
			}
			if err != nil {
				return err
			}
			_, err = io.WriteString(cmd.OutOrStdout(), printable.Text(describeFindings(fileArgument(args), findings)))
			return err
		},
	}
	cmd.Flags().BoolVar(&asJSON, "json", false, "print JSON")
	return cmd
}

func describeFindings(path string, findings assemble.Findings) string {
	var b strings.Builder
	block := func(title, text string) {
		if text != "" {
			fmt.Fprintf(&b, "  %s:\n", title)
			for line := range strings.SplitSeq(strings.TrimSpace(text), "\n") {
				fmt.Fprintln(&b, strings.TrimRight("    "+line, " "))
			}
		}
	}
	for _, t := range findings.Tasks {
		source, bound := "stream "+t.Stream, ""
		if t.Table != "" {
			source = fmt.Sprintf("table %s of %s", t.Table, t.Database)
		}
		var firings []string
		if s := t.Schedule; s != nil {
			source = fmt.Sprintf("schedule %q (%s) of %s", s.Cron, s.Timezone, t.Database)
			for _, at := range t.NextFirings {
				firings = append(firings, firingTime(*s, at))
			}
		}
		if t.Capped {
			bound = "at least "
		}
		fmt.Fprintf(&b, "%s: %s%d pending in %s\n", t.Name, bound, t.Pending, source)
		if t.Dead > 0 {
			fmt.Fprintf(&b, "  %d dead: see lastcall dead list %s\n", t.Dead, t.Name)
		}
		block("next firings", strings.Join(firings, "\n"))
		block("first delivery", t.Sample)
		block("advice", strings.Join(t.Advice, "\n"))
		if len(t.SideTableDDL) > 0 {
			block("side table, which run creates if it is missing", strings.Join(t.SideTableDDL, ";\n")+";")
		}
		b.WriteByte('\n')
	}
	for _, advice := range findings.Advice {
		fmt.Fprintf(&b, "%s\n\n", advice)
	}
	if len(findings.Orphans) > 0 {
		fmt.Fprintf(&b, "Side tables that no task here uses (drop them if no other config does): %s\n\n", strings.Join(findings.Orphans, ", "))
	}
	if findings.Rehearsed {
		b.WriteString("The database does not exist yet, so this was a temporary one made by setup.\n")
	}
	fmt.Fprintf(&b, "%s is ready to run.\n", path)
	return b.String()
}
