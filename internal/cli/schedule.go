package cli

import (
	"fmt"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/task"
)

// tellSchedule returns where a task's schedule stands, and prints that unless the output is JSON. It returns nil for any other task.
// It only adds to a command's answer, so it leaves errors to the command's own question.
func tellSchedule(cmd *cobra.Command, f sourceFlags, name string) *task.ScheduleStatus {
	file, _ := config.Load(f.path)
	if file == nil {
		return nil
	}
	if keys, _ := file.Tasks.Get(name); keys.Schedule == nil {
		return nil
	}
	backlog, err := ask(cmd, f, name, func(t *task.Task) (task.Backlog, error) { return t.Backlog(cmd.Context()) })
	if err != nil {
		return nil
	}
	if !f.asJSON {
		fmt.Fprintf(cmd.OutOrStdout(), "%s: %s\n\n", name, describeSchedule(*backlog.Schedule))
	}
	return backlog.Schedule
}

// describeSchedule gives the next and the last firing.
func describeSchedule(s task.ScheduleStatus) string {
	return "next firing " + firingTime(s, s.Next) + ", last firing " + firingTime(s, s.Last)
}

// firingTime is in the schedule's own zone, in which its expression was written.
func firingTime(s task.ScheduleStatus, at time.Time) string {
	if at.IsZero() {
		return "none"
	}
	if zone, err := time.LoadLocation(s.Timezone); err == nil && zone != time.Local {
		at = at.In(zone)
	}
	return at.Format("Mon 2006-01-02 15:04:05 MST")
}
