package cli

import (
	"fmt"
	"io"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/task"
)

const maxPage = 1000

type rowsFlags struct {
	sourceFlags
	query   task.Query
	byError bool
}

func rowsCommand() *cobra.Command {
	var f rowsFlags
	cmd := &cobra.Command{
		Use:   "rows TASK",
		Short: "List the rows that are running, waiting, dead or blocked",
		Long: `List the rows that are running, waiting for a retry, dead, or blocked behind another row of their group, across all processes.

This needs only the task's database, and works whether or not lastcall is running. Of a stream it lists the dead messages.`,
		Example: "  lastcall rows push --state waiting\n  lastcall rows push --by-error\n  lastcall rows push --error 'status 422' --since 1h --json",
		Args:    cobra.ExactArgs(1),
		RunE:    f.run,
	}
	f.addTo(cmd)
	addFilterFlags(cmd, &f.query.Filter)
	flags := cmd.Flags()
	flags.StringVar((*string)(&f.query.State), "state", "", "only rows in this `STATE`: running, waiting, dead or blocked")
	flags.StringArrayVar(&f.query.Keys, "key", nil, "only the row with this `KEY`; may be repeated")
	flags.IntVar(&f.query.Limit, "limit", 100, "show at most this many")
	flags.StringVar(&f.query.After, "after", "", "go on from the `CURSOR` that the page before ended with")
	flags.BoolVar(&f.byError, "by-error", false, "count dead and waiting rows by their error")
	cmd.MarkFlagsMutuallyExclusive("after", "by-error")
	states := []string{string(task.StateRunning), string(task.StateWaiting), string(task.StateDead), string(task.StateBlocked)}
	_ = cmd.RegisterFlagCompletionFunc("state", cobra.FixedCompletions(states, cobra.ShellCompDirectiveNoFileComp)) // the flag exists
	return cmd
}

func (f *rowsFlags) run(cmd *cobra.Command, args []string) error {
	if f.query.Limit < 1 || f.query.Limit > maxPage {
		return usageError(cmd, "--limit must be from 1 to %d; go on with --after", maxPage)
	}
	if _, err := checkFilterFlags(cmd, f.query.Filter); err != nil {
		return err
	}
	if f.byError {
		return f.group(cmd, args[0])
	}
	schedule := tellSchedule(cmd, f.sourceFlags, args[0])
	page, err := ask(cmd, f.sourceFlags, args[0], func(t *task.Task) (task.Page, error) { return t.Find(cmd.Context(), f.query) })
	switch {
	case err != nil:
		return err
	case f.asJSON:
		return writeJSON(cmd.OutOrStdout(), struct {
			Task string `json:"task"`
			task.Page
			Schedule *task.ScheduleStatus `json:"schedule,omitempty"`
		}{args[0], page, schedule})
	case len(page.Items) == 0 && !page.More:
		return printNone(cmd.OutOrStdout(), args[0])
	}
	return printRows(cmd.OutOrStdout(), page, f.query.Limit)
}

func (f *rowsFlags) group(cmd *cobra.Command, name string) error {
	summary, err := ask(cmd, f.sourceFlags, name, func(t *task.Task) (task.ErrorSummary, error) {
		return t.ErrorGroups(cmd.Context(), f.query.Filter, f.query.Limit)
	})
	switch {
	case err != nil:
		return err
	case f.asJSON:
		return writeJSON(cmd.OutOrStdout(), struct {
			Task string `json:"task"`
			task.ErrorSummary
		}{name, summary})
	case len(summary.Groups) == 0 && !summary.Capped:
		return printNone(cmd.OutOrStdout(), name)
	}
	return printGroups(cmd.OutOrStdout(), summary)
}

func printNone(w io.Writer, name string) error {
	_, err := fmt.Fprintf(w, "%s has no such rows.\n", name)
	return err
}

func localTime(t time.Time) string { return t.Local().Format(time.RFC3339) }

func printRows(w io.Writer, page task.Page, limit int) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tSTATE\tATTEMPTS\tDETAIL\tERROR")
	for _, item := range page.Items {
		detail := "-"
		switch item.State {
		case task.StateDead:
			detail = "died " + localTime(item.Died)
		case task.StateWaiting:
			detail = "next " + localTime(item.NextAttempt)
		case task.StateBlocked:
			detail = "behind " + printable.Line(item.BlockedBy)
		}
		fmt.Fprintf(table, "%s\t%s\t%d\t%s\t%s\n", printable.Line(item.Key), item.State, item.Attempts, detail, printable.Line(item.Error))
	}
	switch {
	case page.More && len(page.Items) < limit:
		fmt.Fprintf(table, "The search has not reached the end; go on with --after %s\n", page.Next)
	case page.More:
		fmt.Fprintf(table, "There are more; go on with --after %s\n", page.Next)
	}
	return table.Flush()
}

func printGroups(w io.Writer, summary task.ErrorSummary) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "ROWS\tSTATE\tERROR")
	for _, group := range summary.Groups {
		fmt.Fprintf(table, "%d\t%s\t%s\n", group.Count, group.State, printable.Line(group.Error))
	}
	if summary.More {
		fmt.Fprintln(table, "There are more errors; raise --limit to see them.")
	}
	if summary.Capped {
		fmt.Fprintln(table, "There are too many rows to count them all, so these counts cover only the first that are listed. Without --by-error, a search reaches the rest.")
	}
	return table.Flush()
}
