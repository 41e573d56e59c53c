package main

import (
	"bytes"
	"cmp"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"time"

	"github.com/prometheus/procfs"

	"github.com/lastcall/lastcall/internal/database"
)

const jobVariable = "LASTCALL_BENCH_JOB"

// job is one measurement. Each runs in a process of its own, so that its memory,
// processor time and profile are its own too.
type job struct {
	Role     string
	Database string
	Profile  string

	Rows     int           // to expect
	Workers  int           // per task
	Work     time.Duration // that the handler sleeps
	Ordered  bool
	Divided  bool // into partitions
	Doom     bool // fail nine rows in ten for good
	Dead     bool // the table will be left with dead rows
	History  bool
	Browse   bool // page through dead rows meanwhile
	Wake     bool
	Inserts  [][]string // for each table, the statements to run in turn
	For      time.Duration
	Receiver string
	Queue    string

	// program runs the job in place of this one. It is another commit's, so keep the fields above readable by it.
	program string
	// delay is added to each round trip to the database.
	delay time.Duration
}

// outcome is what a job measured.
type outcome struct {
	Began, Ended time.Time
	Handled      int
	PeakMemory   uint64
	CPU          time.Duration
	Latencies    []float64 // in milliseconds
	Commits      []time.Time
}

func (o outcome) rate() float64 { return float64(o.Handled) / o.Ended.Sub(o.Began).Seconds() }

var roles = map[string]func(context.Context, *sql.DB, job) (outcome, error){
	"drain":   drainTable,
	"browsed": drainBrowsed,
	"pgx":     drainOnPgx,
	"floor":   drainWithoutLeases,
	"river":   drainRiver,
	"latency": timeInserts,
	"idle":    sitIdle,
	"post":    postBare,
	"publish": publishBare,
	"produce": produceBare,

	"book":             bookInBatches,
	"book in a loop":   bookInALoop,
	"trickle":          trickleRows,
	"trickle to river": trickleToRiver,
	"flood":            flood,
}

// run runs the job on the database in a child process.
func (s *scratch) run(ctx context.Context, j job) (o outcome, err error) {
	if j.Database = s.url; j.delay > 0 {
		var stop func()
		if j.Database, stop, err = delayed(ctx, s.url, j.delay); err != nil {
			return o, err
		}
		defer stop()
	}
	spec, err := json.Marshal(j)
	if err != nil {
		return o, err
	}
	self, err := os.Executable()
	if err != nil {
		return o, err
	}
	cmd := exec.CommandContext(ctx, cmp.Or(j.program, self))
	cmd.Env, cmd.Stdin, cmd.Stderr = append(os.Environ(), jobVariable+"=stdin"), bytes.NewReader(spec), os.Stderr
	out, err := cmd.Output()
	if err != nil {
		return o, fmt.Errorf("%s: %w", j.Role, err)
	}
	if err := json.Unmarshal(out, &o); err != nil {
		return o, err
	}
	if j.Rows > 0 && o.Handled != j.Rows {
		return o, fmt.Errorf("%s handled %d of %d", j.Role, o.Handled, j.Rows)
	}
	return o, nil
}

func runChild(ctx context.Context) error {
	var j job
	if err := json.NewDecoder(os.Stdin).Decode(&j); err != nil {
		return err
	}
	db, err := database.Open(ctx, j.Database, database.Options{})
	if err != nil {
		return err
	}
	defer db.Close()
	stopProfile, err := startProfile(j.Profile)
	if err != nil {
		return err
	}
	o, err := roles[j.Role](ctx, db, j)
	stopProfile()
	if err != nil {
		return err
	}
	self, err := procfs.Self()
	if err != nil {
		return err
	}
	status, err := self.NewStatus()
	if err != nil {
		return err
	}
	o.PeakMemory = status.VmHWM
	return json.NewEncoder(os.Stdout).Encode(o)
}

// watchMemory follows the peak memory of a process until the result is called. The
// figure that wait gives would include the memory of the process that started it.
func watchMemory(pid int) (peak func() uint64) {
	stop, result := make(chan struct{}), make(chan uint64)
	go func() {
		var most uint64
		for tick := time.Tick(20 * time.Millisecond); ; {
			select {
			case <-stop:
				result <- most
				return
			case <-tick:
				if p, err := procfs.NewProc(pid); err == nil {
					status, _ := p.NewStatus() // It is zero once the process has ended.
					most = max(most, status.VmHWM)
				}
			}
		}
	}()
	return func() uint64 {
		close(stop)
		return <-result
	}
}

func cpuTime() (time.Duration, error) {
	self, err := procfs.Self()
	if err != nil {
		return 0, err
	}
	stat, err := self.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)), err
}
