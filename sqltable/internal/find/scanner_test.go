package find

import (
	"errors"
	"strconv"
	"testing"

	"github.com/lastcall/lastcall/sqltable/internal/key"
)

func TestMemoryIsBoundedHoweverManyPartitionsThereAre(t *testing.T) {
	f := &partitionFinder{scanner: new(scanner)}
	for first := 0; first < 3*maxKept; first += maxKept {
		scan := newPartitionScan(nil, nil)
		p := newPass(rowSource{}, scan)
		for n := first; !errors.Is(p.offer(row{key: key.Int(int64(n)), partition: strconv.Itoa(n)}), errFull); n++ {
			if n > first+maxKept {
				t.Fatal("the pass is never full")
			}
		}
		f.scanner.yield.kept = p.kept
		f.adopt(scan, false)
		if len(f.lines.order) > maxKept || len(f.longer) > maxKept {
			t.Fatalf("the finder has %d lines, and knows of %d longer ones", len(f.lines.order), len(f.longer))
		}
	}
}
