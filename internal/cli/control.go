package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/admin"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/printable"
	"github.com/lastcall/lastcall/task"
)

const (
	tokenVariable = "LASTCALL_TOKEN"
	answerTimeout = 15 * time.Second
	// unknownBudget stands in for the budget of an instance when no file states it.
	unknownBudget = 5 * time.Minute
	// reloadTimeout is generous, since a reload waits for deliveries under timeouts that the file may no longer state.
	reloadTimeout = 15 * time.Minute
)

// controlFlags say how to reach a running instance, and how to print its answer.
type controlFlags struct {
	path    string
	url     string
	asJSON  bool
	timeout time.Duration
	// fleet and reason belong to pause and resume.
	fleet  bool
	reason string
}

// pauseAnswer is the output of pause and resume with --json.
type pauseAnswer struct {
	Task       string           `json:"task"`
	Paused     bool             `json:"paused"`
	FleetPause *task.FleetPause `json:"fleet_pause,omitempty"`
}

// An instance is a running lastcall, as the control commands see it.
type instance struct {
	*admin.Client
	budget time.Duration
	// Where the address and the token came from, for advice.
	addressFrom, tokenFrom string
}

func controlCommands() []*cobra.Command {
	var f controlFlags
	commands := []*cobra.Command{{
		Use:     "status",
		Short:   "Show what a running instance is doing",
		Example: "  lastcall status\n  lastcall status --url http://10.0.0.7:7080/actuator --json",
		Args:    cobra.NoArgs,
		RunE:    f.status,
	}, {
		Use:   "stop",
		Short: "Stop a running instance, wait for it, and print its report",
		Long: `Stop a running instance, wait for it, and print its report.

The exit code is the instance's own: 0 nothing lost, 1 a failure, 3 work was cut off.
The config's admin section needs shutdown: true.`,
		Example: "  lastcall stop\n  lastcall stop -c /etc/lastcall/shop.yaml --json",
		Args:    cobra.NoArgs,
		RunE:    f.stop,
	}, {
		Use:   "reload",
		Short: "Make a running instance read its config again",
		Long: `Make a running instance read its config and env_file again, and wait for the outcome.

Tasks that changed finish their work in hand and start again. The others are not touched.
A faulty file changes nothing, and the exit code is 2.
The config's admin section needs reload: true. SIGHUP does the same without it.`,
		Example: "  lastcall reload\n  lastcall reload -c /etc/lastcall/shop.yaml --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			return f.ask(cmd, func(ctx context.Context, in instance) error { return askReload(ctx, cmd, in.Reload, f.asJSON) })
		},
	}, f.pauseCommand(), f.resumeCommand(), f.fleetCommand()}
	for _, cmd := range commands {
		flags := cmd.Flags()
		flags.StringVarP(&f.path, "config", "c", config.DefaultPath, "the config `FILE` whose admin section says where the instance is")
		flags.StringVar(&f.url, "url", "", "the admin `URL` with its base path, in place of a config; a token is read from "+tokenVariable)
		flags.BoolVar(&f.asJSON, "json", false, "print JSON")
		flags.DurationVar(&f.timeout, "timeout", 0, "how long to wait for the answer (default 15s; stop adds the config's budget, or else 5m; reload waits 15m)")
		cmd.MarkFlagsMutuallyExclusive("config", "url")
	}
	return commands
}

func (f *controlFlags) status(cmd *cobra.Command, _ []string) error {
	return f.ask(cmd, func(ctx context.Context, in instance) error {
		status, err := in.Status(ctx)
		switch {
		case err != nil:
			return err
		case f.asJSON:
			return writeJSON(cmd.OutOrStdout(), status)
		}
		_, err = io.WriteString(cmd.OutOrStdout(), describeStatus(status))
		return err
	})
}

func (f *controlFlags) stop(cmd *cobra.Command, _ []string) error {
	return f.ask(cmd, func(ctx context.Context, in instance) error {
		if onTerminal(cmd.ErrOrStderr()) {
			slow := time.AfterFunc(time.Second, func() { cmd.PrintErrln("Stopping; `lastcall status` shows what it is waiting for.") })
			defer slow.Stop()
		}
		report, err := in.Stop(ctx)
		switch {
		case err != nil:
			return err
		case f.asJSON:
			err = writeJSON(cmd.OutOrStdout(), report)
		case report == nil:
			_, err = fmt.Fprintln(cmd.OutOrStdout(), "The stop has begun. These admin routes are part of another server and end before it does, so the report is only in the instance's log.")
		default:
			_, err = io.WriteString(cmd.OutOrStdout(), printable.Text(report.String()))
		}
		return cmp.Or(err, exitLike(report))
	})
}

// exitLike gives `stop` the exit code of the instance.
func exitLike(report *lastcall.Report) error {
	switch {
	case report == nil || report.ExitCode == 0:
		return nil
	case report.ExitCode == 3:
		return fmt.Errorf("the instance stopped, but %w", lastcall.ErrCutOff)
	}
	return errors.New("the instance stopped with a failure")
}

func (f *controlFlags) pauseCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:   "pause TASK",
		Short: "Take no new work for a task, in one instance or in all",
		Long: `Make a running instance take no new work for a task, until resume or a restart.

Work in hand finishes. Other instances carry on.

With --fleet every process stops taking work within 2s, and one that starts later
starts paused. That needs only the database.`,
		Example: "  lastcall pause push\n  lastcall pause push --fleet --reason 'wrong prices in the mails'",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.setPaused(cmd, args[0], true) },
	}
	cmd.Flags().BoolVar(&f.fleet, "fleet", false, "pause it in every process, through the database")
	cmd.Flags().StringVar(&f.reason, "reason", "", "with --fleet, the `TEXT` that is shown wherever the pause is")
	return cmd
}

func (f *controlFlags) resumeCommand() *cobra.Command {
	cmd := &cobra.Command{
		Use:     "resume TASK",
		Short:   "Let a paused task take work again",
		Example: "  lastcall resume push\n  lastcall resume push --fleet",
		Args:    cobra.ExactArgs(1),
		RunE:    func(cmd *cobra.Command, args []string) error { return f.setPaused(cmd, args[0], false) },
	}
	cmd.Flags().BoolVar(&f.fleet, "fleet", false, "lift the pause that pause --fleet made")
	return cmd
}

func (f *controlFlags) setPaused(cmd *cobra.Command, name string, paused bool) error {
	switch {
	case name == "":
		return usageError(cmd, "the task's name is empty; `lastcall status` lists the tasks")
	case f.fleet:
		return f.setFleetPaused(cmd, name, paused)
	case f.reason != "":
		return usageError(cmd, "only a pause across the fleet keeps a --reason; add --fleet")
	}
	return f.ask(cmd, func(ctx context.Context, in instance) error {
		do, said := in.Resume, "Resumed %s.\n"
		if paused {
			do, said = in.Pause, "Paused %s in this instance, until `lastcall resume` or a restart. Work in hand will finish.\n"
		}
		if err := do(ctx, name); err != nil {
			return err
		}
		if !paused {
			if err := in.stillPaused(ctx, name); err != nil {
				return err
			}
		}
		if f.asJSON {
			return writeJSON(cmd.OutOrStdout(), pauseAnswer{Task: name, Paused: paused})
		}
		_, err := fmt.Fprintf(cmd.OutOrStdout(), said, printable.Line(name))
		return err
	})
}

// stillPaused returns an error if a pause across the fleet outlasts the instance's own.
func (in instance) stillPaused(ctx context.Context, name string) error {
	status, _ := in.Status(ctx) // its route may be switched off
	i := slices.IndexFunc(status.Tasks, func(t admin.TaskStatus) bool { return t.Name == name && t.FleetPause != nil })
	if i < 0 {
		return nil
	}
	pause := *status.Tasks[i].FleetPause
	return fmt.Errorf("%s is still %s; `lastcall resume %[1]s --fleet` lifts that", name, describePause(pause, age(status, pause.Since)))
}

// askDatabase is ask for what needs no instance.
func (f *controlFlags) askDatabase(cmd *cobra.Command, call func(context.Context) error) error {
	if f.timeout < 0 {
		return usageError(cmd, "--timeout %v is negative", f.timeout)
	}
	limit := cmp.Or(f.timeout, answerTimeout)
	ctx, cancel := context.WithTimeout(cmd.Context(), limit)
	defer cancel()
	err := call(ctx)
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("no answer from the database within %v; a change may still take effect, so try again, or raise --timeout", limit)
	}
	return err
}

// ask finds the instance and calls it within the time limit.
func (f *controlFlags) ask(cmd *cobra.Command, call func(context.Context, instance) error) error {
	if f.timeout < 0 {
		return usageError(cmd, "--timeout %v is negative", f.timeout)
	}
	in, err := f.find(cmd)
	if err != nil {
		return err
	}
	limit := answerTimeout
	switch cmd.Name() {
	case "stop":
		limit += in.budget
	case "reload":
		limit = reloadTimeout
	}
	limit = cmp.Or(f.timeout, limit)
	ctx, cancel := context.WithTimeout(cmd.Context(), limit)
	defer cancel()
	return in.advise(call(ctx, in), limit)
}

func (f *controlFlags) find(cmd *cobra.Command) (instance, error) {
	// An empty --url, as from an unset variable, must not fall back on the local instance.
	if cmd.Flags().Changed("url") {
		u, err := url.Parse(f.url)
		if err != nil || u.Host == "" || u.Scheme != "http" && u.Scheme != "https" || u.User != nil || strings.ContainsAny(f.url, "?#") {
			return instance{}, usageError(cmd, "write --url like http://127.0.0.1:7080/actuator, and put a token in %s", tokenVariable)
		}
		client := &admin.Client{URL: f.url, Token: strings.TrimSpace(os.Getenv(tokenVariable))}
		return instance{client, unknownBudget, "--url", tokenVariable}, nil
	}

	file, err := config.Load(f.path, "admin")
	if err != nil {
		return instance{}, err
	}
	section := file.Admin
	if section == nil {
		return instance{}, config.Faults{file.Fault("admin",
			"the section is missing, so an instance cannot be reached; add `admin: {shutdown: true}` and restart it (SIGTERM or Ctrl+C stops it safely)")}
	}
	if strings.HasSuffix(section.Listen, ":0") {
		return instance{}, config.Faults{file.Fault("admin.listen", "port 0 is a new port at each start; pass the URL from the instance's log as --url")}
	}
	client := admin.NewClient(admin.Config{Listen: section.Listen, BasePath: section.BasePath, Token: section.Token})
	budget := cmp.Or(file.Stop.Budget, unknownBudget)
	return instance{client, budget, "admin.listen in " + f.path, "admin.token in " + f.path + " (or the variable it names)"}, nil
}

// advise adds what to do to an error of the client.
func (in instance) advise(err error, limit time.Duration) error {
	if refusal, ok := errors.AsType[*admin.Error](err); ok {
		switch {
		case refusal.Status == http.StatusUnauthorized && in.Token == "":
			return badInput{fmt.Errorf("the instance at %s needs a token; set %s", in.URL, in.tokenFrom)}
		case refusal.Status == http.StatusUnauthorized:
			return badInput{fmt.Errorf("the instance at %s refused the token; set %s to the one it was started with", in.URL, in.tokenFrom)}
		case refusal.Status < http.StatusInternalServerError:
			return badInput{refusal}
		}
	}
	if errors.Is(err, context.DeadlineExceeded) {
		return fmt.Errorf("no answer from %s within %v; the request may still take effect, so see the instance's log, or raise --timeout", in.URL, limit)
	}
	if op, ok := errors.AsType[*net.OpError](err); ok && op.Op == "dial" {
		return fmt.Errorf("no instance is running at %s (%w); start one with `lastcall run`, or check %s", in.URL, op.Err, in.addressFrom)
	}
	if broken, ok := errors.AsType[*url.Error](err); ok {
		return fmt.Errorf("%s gave no answer (%w); if the instance has exited, its log says why", in.URL, broken.Err)
	}
	return err
}
