package cli

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math"
	"slices"
	"text/tabwriter"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/assemble"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/task"
)

type deadFlags struct {
	path   string
	asJSON bool
	limit  int
	all    bool
}

func deadCommand() *cobra.Command {
	var f deadFlags
	list := &cobra.Command{
		Use:     "list TASK [KEY...]",
		Short:   "Show dead rows with their last error, latest first",
		Example: "  lastcall dead list push\n  lastcall dead list push 42 --json",
		RunE:    f.list,
	}
	list.Flags().IntVar(&f.limit, "limit", 100, "show at most this many")
	retry := &cobra.Command{
		Use:     "retry TASK [KEY...]",
		Short:   "Give dead rows fresh attempts: those named, or all",
		Example: "  lastcall dead retry push\n  lastcall dead retry push 42 43",
		RunE: func(cmd *cobra.Command, args []string) error {
			return f.mend(cmd, args, "retried", (*task.Task).RetryDead)
		},
	}
	skip := &cobra.Command{
		Use:     "skip TASK [KEY...]",
		Short:   "Mark dead rows as done without delivering them",
		Example: "  lastcall dead skip push 42\n  lastcall dead skip push --all",
		RunE: func(cmd *cobra.Command, args []string) error {
			if f.all == (len(args) > 1) {
				return usageError(cmd, "skipping cannot be undone, so give either the rows' keys or --all")
			}
			skip := (*task.Task).SkipDead
			if f.all {
				skip = func(t *task.Task, ctx context.Context, _ ...string) (int, error) { return t.SkipAllDead(ctx) }
			}
			return f.mend(cmd, args, "skipped", skip)
		},
	}
	skip.Flags().BoolVar(&f.all, "all", false, "skip every dead row of the task")

	dead := &cobra.Command{
		Use:   "dead",
		Short: "List, retry or skip rows that will not be tried again",
		Long: `List, retry or skip rows whose attempts are spent, or that were refused for good.

These need only the task's database or stream, and work whether or not lastcall is running.`,
		Example: "  lastcall dead list push\n  lastcall dead retry push",
	}
	for _, cmd := range []*cobra.Command{list, retry, skip} {
		cmd.Args = cobra.MinimumNArgs(1)
		cmd.Flags().StringVarP(&f.path, "config", "c", config.DefaultPath, "the config `FILE`")
		cmd.Flags().BoolVar(&f.asJSON, "json", false, "print JSON")
		dead.AddCommand(cmd)
	}
	return dead
}

func (f *deadFlags) list(cmd *cobra.Command, args []string) error {
	if f.limit < 1 || f.limit >= math.MaxInt32 {
		return usageError(cmd, "--limit must be from 1 to %d", math.MaxInt32-1)
	}
	name, keys := args[0], distinct(args[1:])
	t, closeTask, err := assemble.OpenTask(cmd.Context(), f.path, name)
	if err != nil {
		return err
	}
	defer func() { _ = closeTask() }()

	fetch := f.limit + 1
	if len(keys) > 0 {
		fetch = math.MaxInt32
	}
	items, err := t.Dead(cmd.Context(), fetch)
	if err != nil {
		return fmt.Errorf("%s: %w", name, err)
	}
	if len(keys) > 0 {
		items = slices.DeleteFunc(items, func(item task.DeadItem) bool { return !slices.Contains(keys, item.Key) })
	}
	missing, more := notDead(name, len(keys), len(items)), len(items) > f.limit
	items = append([]task.DeadItem{}, items[:min(len(items), f.limit)]...)
	if f.asJSON {
		return errors.Join(missing, writeJSON(cmd.OutOrStdout(), struct {
			Task  string          `json:"task"`
			Items []task.DeadItem `json:"items"`
			More  bool            `json:"more"`
		}{name, items, more}))
	}
	if len(items) == 0 && missing != nil {
		return missing
	}
	return errors.Join(missing, printDead(cmd.OutOrStdout(), name, items, more))
}

func printDead(w io.Writer, name string, items []task.DeadItem, more bool) error {
	if len(items) == 0 {
		_, err := fmt.Fprintf(w, "%s has no dead rows.\n", name)
		return err
	}
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	fmt.Fprintln(table, "KEY\tATTEMPTS\tDIED\tERROR")
	for _, item := range items {
		fmt.Fprintf(table, "%s\t%d\t%s\t%s\n", printable.Line(item.Key), item.Attempts, item.Died.Local().Format(time.RFC3339), printable.Line(item.Error))
	}
	if more {
		fmt.Fprintln(table, "There are more; raise --limit to see them.")
	}
	return table.Flush()
}

func (f *deadFlags) mend(cmd *cobra.Command, args []string, did string, do func(*task.Task, context.Context, ...string) (int, error)) error {
	name, keys := args[0], distinct(args[1:])
	t, closeTask, err := assemble.OpenTask(cmd.Context(), f.path, name)
	if err != nil {
		return err
	}
	defer func() { _ = closeTask() }() // what was changed is already committed

	n, err := do(t, cmd.Context(), keys...)
	if err != nil {
		return fmt.Errorf("%s: %w (%s %d before that)", name, err, did, n)
	}
	if f.asJSON {
		err = writeJSON(cmd.OutOrStdout(), map[string]any{"task": name, did: n})
	} else {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "%s: %s %d\n", name, did, n)
	}
	return errors.Join(err, notDead(name, len(keys), n))
}

func distinct(keys []string) []string { return slices.Compact(slices.Sorted(slices.Values(keys))) }

func notDead(name string, asked, found int) error {
	if found >= asked {
		return nil
	}
	which := fmt.Sprintf("%d of the %d keys", asked-found, asked)
	if asked == 1 {
		which = "that key"
	}
	return fmt.Errorf("no dead row has %s; write keys as `lastcall dead list %s` shows them", which, name)
}
