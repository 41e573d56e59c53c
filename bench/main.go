// Bench runs lastcall, its peers and the floors in turn, checks the end state of
// each run, and prints medians and ratios beside the project's targets.
//
//	cd bench && go run .
//
// It needs Linux, and makes and drops its own databases. See docs/performance.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/signal"
	"slices"
	"strings"
	"syscall"
	"time"
)

// scenario measures one row of the table of targets, or a few that share a set-up.
type scenario struct {
	name, about string
	run         func(*bench, context.Context) error
}

var scenarios = []scenario{
	{"plain", "the plain rate against the no-lease floor", (*bench).againstFloor},
	{"river", "the plain rate against tuned River", (*bench).againstRiver},
	{"pgx", "pgxtable against sqltable, on Postgres", (*bench).nativePgx},
	{"large", "ten times the rows: rate, scaling and memory", (*bench).large},
	{"finished", "a hundred times as many finished rows in the table", (*bench).finished},
	{"dead", "half as many dead rows at the head", (*bench).dead},
	{"browse", "ten times as many dead rows: finding them, and the rate meanwhile", (*bench).browse},
	{"history", "the rate with a history of every attempt", (*bench).history},
	{"uuid", "random keys, against the floor on the same table", (*bench).uuid},
	{"far", "a database 2 ms away", (*bench).far},
	{"ordered", "ordered_by over 1,000 groups", (*bench).ordered},
	{"per", "partitions: 1,000 of them, taking turns", (*bench).partitioned},
	{"customers", "from insert to delivery for 1,000 customers, of whom a tenth are in trouble", (*bench).customers},
	{"latency", "from insert to handler on an idle task", (*bench).latency},
	{"notify", "from a commit in another process to the handler, against River, and what it costs producers", (*bench).notify},
	{"transfers", "two-statement transfers in batches, against a hand-written loop", (*bench).transfers},
	{"idle", "the processor time of ten idle tasks", (*bench).idle},
	{"webhook", "the command against a bare HTTP client, on the last database of -db", (*bench).webhook},
	{"rabbitmq", "the relay from Postgres against the plain rate and a bare client with confirms", (*bench).rabbitMQ},
	{"kafka", "the same for Kafka, on a fake cluster", (*bench).kafka},
	{"processes", "four processes against one, with a 10 ms handler", (*bench).processes},
	{"pool", "package pool against pond, ants, conc, errgroup and a channel", (*bench).pools},
}

// bench holds the flags and what has been measured so far.
type bench struct {
	rounds, largeRounds, rows, riverSQLiteRows, jobs int
	watch                                            time.Duration
	databases                                        []engine
	postgres, mariadb, rabbitmq, dir, profiles       string
	baseline                                         *baseline // nil without -against
	programs                                         string    // a folder for what is built during the run

	peakMemory uint64 // of any lastcall process that worked off a backlog
	results    []result
	panels     []panel
}

func main() {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	run := runScenarios
	if os.Getenv(jobVariable) != "" {
		run = runChild
	}
	err := run(ctx)
	stop()
	if err != nil {
		log.Fatal("bench: ", err)
	}
}

func runScenarios(ctx context.Context) error {
	var b bench
	only := flag.String("run", "", "comma-separated scenarios (default all)")
	databases := flag.String("db", "postgres,mariadb,sqlite", "comma-separated databases")
	against := flag.String("against", "", "measure plain, uuid, ordered, transfers and webhook against this `commit`; \"released\" is the last release")
	markdown := flag.String("md", "", "write the table to this Markdown `file`")
	svg := flag.String("svg", "", "write the chart to this SVG `file`")
	flag.IntVar(&b.rounds, "rounds", 3, "runs of each measurement; the median counts")
	flag.IntVar(&b.largeRounds, "large-rounds", 1, "the same for the scenario large")
	flag.IntVar(&b.rows, "rows", 100_000, "pending rows in the plain case; the other sizes are multiples of it")
	flag.IntVar(&b.riverSQLiteRows, "river-sqlite-rows", 20_000, "the most jobs that River gets on SQLite")
	flag.IntVar(&b.jobs, "jobs", 500_000, "jobs per pool run")
	flag.DurationVar(&b.watch, "watch", 5*time.Second, "length of a four-process run; latency and idle runs take twice this")
	flag.StringVar(&b.postgres, "postgres", "postgres://postgres@127.0.0.1:5432/postgres", "`URL` of a user who may create databases")
	flag.StringVar(&b.mariadb, "mariadb", "mysql://root@127.0.0.1:3306/mysql", "`URL` of a user who may create databases")
	flag.StringVar(&b.rabbitmq, "rabbitmq", "amqp://guest:guest@127.0.0.1:5672/", "`URL` of a user who may declare queues")
	flag.StringVar(&b.dir, "dir", os.TempDir(), "`folder` for SQLite files; a RAM disk makes commits unfairly cheap")
	flag.StringVar(&b.profiles, "cpuprofile", "", "write a CPU profile of each lastcall measurement into this `folder`")
	flag.Usage = usage
	flag.Parse()

	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q; choose scenarios with -run", flag.Arg(0))
	}
	if b.rounds < 1 || b.largeRounds < 1 || b.rows < 100 || b.riverSQLiteRows < 1 || b.jobs < 8 || b.watch <= 0 {
		return errors.New("-rounds, -large-rounds, -river-sqlite-rows and -watch must be positive, -rows at least 100 and -jobs at least 8")
	}
	for name := range strings.SplitSeq(*databases, ",") {
		e, ok := engines[name]
		if !ok {
			return fmt.Errorf("there is no database %q; use postgres, mariadb or sqlite", name)
		}
		b.databases = append(b.databases, e)
	}
	offered := scenarios
	if *against != "" {
		offered = comparisons
	}
	chosen, err := choose(offered, *only)
	if err != nil {
		return err
	}
	if *against != "" {
		if b.baseline, err = findBaseline(ctx, *against); err != nil {
			return err
		}
	}
	if b.programs, err = os.MkdirTemp("", "lastcall-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(b.programs)
	if b.profiles != "" {
		if err := os.MkdirAll(b.profiles, 0o755); err != nil {
			return err
		}
	}

	// A failed scenario costs only its own rows.
	var errs []error
	for _, s := range chosen {
		began := time.Now()
		log.Printf("== %s: %s", s.name, s.about)
		if err := s.run(&b, ctx); err != nil {
			log.Printf("%s failed: %v", s.name, err)
			errs = append(errs, fmt.Errorf("%s: %w", s.name, err))
		}
		log.Printf("== %s took %v", s.name, time.Since(began).Round(time.Second))
		if ctx.Err() != nil {
			break
		}
	}
	if b.peakMemory > 0 {
		b.recordMemory("peak memory, worst of all the backlogs above", b.peakMemory)
	}
	table := b.table()
	fmt.Print("\n", table)
	if *markdown != "" {
		errs = append(errs, os.WriteFile(*markdown, []byte(table), 0o644))
	}
	if *svg != "" {
		errs = append(errs, os.WriteFile(*svg, []byte(chart(b.panels)), 0o644))
	}
	return errors.Join(errs...)
}

func choose(offered []scenario, names string) ([]scenario, error) {
	if names == "" {
		return offered, nil
	}
	var chosen []scenario
	for name := range strings.SplitSeq(names, ",") {
		i := slices.IndexFunc(offered, func(s scenario) bool { return s.name == name })
		if i < 0 {
			return nil, fmt.Errorf("there is no scenario %q; -h lists them, and those that -against takes", name)
		}
		chosen = append(chosen, offered[i])
	}
	return chosen, nil
}

func usage() {
	log.Print("Usage: go run . [flags]\n\nScenarios:")
	for _, s := range scenarios {
		log.Printf("  %-10s %s", s.name, s.about)
	}
	log.Print("\nFlags:")
	flag.PrintDefaults()
}
