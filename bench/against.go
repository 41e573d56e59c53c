package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"

	"github.com/lastcall/lastcall/internal/released"
)

// keepUp is the share of an earlier commit's rate that the working tree must reach.
const keepUp = 0.9

// comparisons take the place of the scenarios under -against.
var comparisons = []scenario{
	{"plain", "the plain rate", func(b *bench, ctx context.Context) error {
		return b.compare(ctx, count(b.rows)+" rows", table{pending: b.rows})
	}},
	{"uuid", "random keys", func(b *bench, ctx context.Context) error {
		return b.compare(ctx, "UUID keys", table{pending: b.rows, uuid: true})
	}},
	{"ordered", "ordered_by over 1,000 groups", func(b *bench, ctx context.Context) error {
		return b.compare(ctx, "ordered over "+count(groups)+" groups", table{pending: b.rows, ordered: true})
	}},
	{"transfers", "two-statement transfers with batch: 100", (*bench).transfers},
	{"webhook", "the command, on the last database of -db", (*bench).webhook},
}

// baseline is the commit that -against names.
type baseline struct {
	name string
	tree string // its files
}

func findBaseline(ctx context.Context, name string) (*baseline, error) {
	commit := name
	if name == "released" {
		commit = released.Commit
	}
	tree, err := released.Tree(ctx, commit)
	return &baseline{name: name, tree: tree}, err
}

// compare has each tree's own benchmark program work off the same table, in turn.
func (b *bench) compare(ctx context.Context, name string, t table) error {
	theirs, err := b.build(ctx, filepath.Join(b.baseline.tree, "bench"), "baseline-bench")
	if err != nil {
		return err
	}
	return b.eachEngine(func(e engine) error {
		rates, err := medians(b.rounds, b.freshRate(ctx, e, name, t), func() (float64, error) {
			o, err := b.fresh(ctx, e, t, job{Role: "drain", Profile: b.profile(name + " " + e.name + " baseline"), program: theirs})
			return o.rate(), err
		})
		if err == nil {
			b.recordRates(e.name+", "+name, rates[0], b.baseline.name, rates[1], keepUp)
		}
		return err
	})
}

// build compiles the main package in dir, once per run, and returns the program's path.
func (b *bench) build(ctx context.Context, dir, name string) (string, error) {
	program := filepath.Join(b.programs, name)
	if _, err := os.Stat(program); err == nil {
		return program, nil
	}
	if out, err := exec.CommandContext(ctx, "go", "build", "-C", dir, "-buildvcs=false", "-o", program, ".").CombinedOutput(); err != nil {
		return "", fmt.Errorf("building %s (run the benchmark from its own folder): %w\n%s", dir, err, out)
	}
	return program, nil
}
