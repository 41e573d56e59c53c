package cli

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/lastcall/lastcall/internal/drill"
	"github.com/lastcall/lastcall/internal/fault"
)

// drillFlags holds the flags of lastcall drill.
type drillFlags struct {
	opts           drill.Options
	modes, headers []string
	body, bodyFile string
	json           bool
	html           string
}

func drillCommands() []*cobra.Command {
	f := drillFlags{opts: drill.Defaults()}
	cmd := &cobra.Command{
		Use:   "drill --url URL [flags] -- COMMAND...",
		Short: "Stop any server under load, and count the requests it drops",
		Long: `Drill starts a server, waits for its URL, loads it with requests that are never
retried, and stops it. A request that was written and got no whole response is
dropped. The exit code is 1 if any was, or if the server did not stop.

The URL must be on loopback and its port free. The requests are real, so aim at
a server whose data does not matter.`,
		Example: `  lastcall drill --url http://127.0.0.1:3000/ -- node server.js
  lastcall drill --url http://127.0.0.1:8080/orders --body '{"id":1}' \
    --header 'Content-Type: application/json' --html drill.html \
    --stop-url http://127.0.0.1:8080/actuator/shutdown -- java -jar shop.jar`,
		RunE: f.run,
	}
	flags, o := cmd.Flags(), &f.opts
	flags.SetInterspersed(false) // flags after the command's name are its own
	flags.SortFlags = false
	flags.StringVar(&o.URL, "url", "", "the loopback `URL` to load")
	flags.StringVar(&o.Method, "method", "", "request `METHOD` (default GET, or POST with a body)")
	flags.StringVar(&f.body, "body", "", "request body `TEXT`")
	flags.StringVar(&f.bodyFile, "body-file", "", "read the request body from `FILE`")
	flags.StringArrayVarP(&f.headers, "header", "H", nil, "request header as `'Name: value'`; may be repeated")
	flags.BoolVar(&o.HTTP2, "http2", false, "speak HTTP/2 (h2c for an http URL)")
	flags.StringSliceVar(&f.modes, "mode", []string{string(drill.KeepAlive), string(drill.Pauses), string(drill.NewConnections)}, "client `MODES`")
	flags.IntVar(&o.Clients, "clients", o.Clients, "concurrent clients")
	flags.IntVar(&o.Rounds, "rounds", o.Rounds, "stops in each mode")
	flags.DurationVar(&o.Gap, "gap", o.Gap, "delay between checking a connection and writing to it, as on a network")
	flags.DurationVar(&o.Warmup, "warmup", o.Warmup, "load before each stop")
	flags.StringVar(&o.Signal, "signal", "", "stop the server with this `SIGNAL` (default TERM)")
	flags.StringVar(&o.StopURL, "stop-url", "", "stop it with a POST to this loopback `URL`")
	flags.StringVar(&o.StopCommand, "stop-command", "", "stop it with this shell `COMMAND`, which gets LASTCALL_PID")
	flags.DurationVar(&o.StartTimeout, "start-timeout", o.StartTimeout, "wait this long for the first answer")
	flags.DurationVar(&o.StopTimeout, "stop-timeout", o.StopTimeout, "wait this long for the exit, then kill")
	flags.BoolVar(&f.json, "json", false, "print the result as JSON")
	flags.StringVar(&f.html, "html", "", "write a page with a timeline to `FILE`")
	return []*cobra.Command{cmd}
}

func (f *drillFlags) run(cmd *cobra.Command, command []string) error {
	opts, err := f.options(command)
	if err != nil {
		return err
	}
	done, total := 0, opts.Rounds*len(opts.Modes)
	opts.Progress = func(round drill.Round) {
		done++
		fmt.Fprintf(cmd.ErrOrStderr(), "[%*d/%d] %v\n", len(fmt.Sprint(total)), done, total, round)
	}
	ctx, stop := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	result, err := drill.Run(ctx, opts)
	if err != nil {
		return err
	}

	if f.json {
		out := json.NewEncoder(cmd.OutOrStdout())
		out.SetIndent("", "  ")
		err = out.Encode(result)
	} else {
		_, err = fmt.Fprintf(cmd.OutOrStdout(), "\n%v", result)
	}
	err = errors.Join(err, f.writePage(result.WriteHTML))
	if err == nil && !result.Passed {
		err = errors.New("the server failed the drill")
	}
	return err
}

// options completes the flags that need reading, and finds faults in them before a long drill.
func (f *drillFlags) options(command []string) (drill.Options, error) {
	opts := f.opts
	opts.Command, opts.Body, opts.Modes = command, []byte(f.body), nil
	for _, mode := range f.modes {
		opts.Modes = append(opts.Modes, drill.Mode(mode))
	}
	header, err := drill.ParseHeader(f.headers)
	opts.Header = header
	faults := fault.List{err}
	if f.bodyFile != "" {
		if opts.Body, err = readDrillBody(f.bodyFile); f.body != "" {
			err = errors.New("and --body both give the body; choose one")
		}
		faults.Check("--body-file", err)
	}
	// An earlier drill's page must not pass for this one's, however this one ends.
	if err := f.writePage(func(w io.Writer) error { return drill.WriteUnfinishedHTML(w, time.Now()) }); err != nil {
		faults.Add("--html", "%v; name a file in a folder you can write to", err)
	}
	return opts, errors.Join(faults.Err(), opts.Validate())
}

// readDrillBody reads just enough to show a file that is over the limit.
func readDrillBody(path string) ([]byte, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	return io.ReadAll(io.LimitReader(file, drill.MaxBody+1))
}

// writePage fills the file of --html, if there is one.
func (f *drillFlags) writePage(write func(io.Writer) error) error {
	if f.html == "" {
		return nil
	}
	file, err := os.Create(f.html)
	if err != nil {
		return err
	}
	return errors.Join(write(file), file.Close())
}
