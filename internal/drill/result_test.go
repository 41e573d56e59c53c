package drill

import (
	"encoding/json"
	"flag"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/lastcall/lastcall"
)

var update = flag.Bool("update", false, "rewrite the golden files")

var stopAt = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

func span(a attempt, from, to int) attempt {
	a.start, a.end = stopAt.Add(time.Duration(from)*time.Millisecond), stopAt.Add(time.Duration(to)*time.Millisecond)
	return a
}

func resultOf(round Round, attempts ...attempt) *Result {
	r := &Result{
		Began:   stopAt,
		Program: "<script>server", URL: "http://127.0.0.1:8080/", Method: "GET", Protocol: "HTTP/1.1", Stop: "SIGTERM",
		Clients: 1, Gap: lastcall.Duration(2 * time.Millisecond), Counts: newCounts(),
	}
	round.Mode, round.Number, round.ExitAfter = KeepAlive, 1, lastcall.Duration(30*time.Millisecond)
	round.sort([][]attempt{attempts}, stopAt)
	r.add(round)
	return r.conclude()
}

func everyOutcome() *Result {
	return resultOf(Round{ExitCode: -1, ExitSignal: "SIGTERM", Leftovers: []string{"worker"}},
		span(attempt{outcome: dropped}, -20, -15),
		span(attempt{outcome: answered, status: 200}, -10, -5),
		span(attempt{outcome: dropped}, -2, 1),
		span(attempt{outcome: dropped, partial: true}, 2, 3),
		span(attempt{outcome: dropped, reused: true}, 4, 5),
		span(attempt{outcome: dropped}, 6, 7),
		span(attempt{outcome: answered, status: 503}, 8, 9),
		span(attempt{outcome: declined}, 10, 11),
		span(attempt{outcome: closed}, 12, 13),
		span(attempt{outcome: refused}, 14, 15),
	)
}

// The field names and the finding codes are a promise; the sentences are not.
func TestJSONKeepsItsForm(t *testing.T) {
	const golden = "testdata/result.json"
	got, err := json.MarshalIndent(everyOutcome(), "", "  ")
	if err == nil && *update {
		err = os.WriteFile(golden, got, 0o644)
	}
	if err != nil {
		t.Fatal(err)
	}
	if want, err := os.ReadFile(golden); err != nil || string(got) != strings.ReplaceAll(string(want), "\r", "") {
		t.Errorf("differs from %s (%v); got:\n%s", golden, err, got)
	}
}

func TestPassingNeedsAnswersAndAnExit(t *testing.T) {
	served := span(attempt{outcome: answered, status: 200}, -1, 1)
	if !resultOf(Round{}, served).Passed || resultOf(Round{}).Passed || resultOf(Round{Killed: true}, served).Passed {
		t.Error("want a pass only for the round that answered and exited")
	}
}

func pageOf(t *testing.T, r *Result) string {
	t.Helper()
	var page strings.Builder
	if err := r.WriteHTML(&page); err != nil {
		t.Fatal(err)
	}
	return page.String()
}

func TestPageEscapesTextAndMarksEveryDrop(t *testing.T) {
	page := pageOf(t, everyOutcome())
	if strings.Contains(page, "<script") || strings.Contains(page, "ZgotmplZ") || strings.Count(page, "<rect") != 5 {
		t.Errorf("want no script and five drops in:\n%s", page)
	}
}

func TestPageStaysSmallAfterALongStop(t *testing.T) {
	var attempts []attempt
	for ms := range 100_000 {
		attempts = append(attempts, span(attempt{outcome: answered, status: 200}, ms, ms+1))
	}
	if size := len(pageOf(t, resultOf(Round{}, attempts...))); size > 50_000 {
		t.Errorf("the page has %d bytes", size)
	}
}

func TestBothReportsGiveTheDateAndExplainTheirTerms(t *testing.T) {
	r := everyOutcome()
	for _, report := range []string{r.String(), pageOf(t, r)} {
		for _, part := range []string{"2026-01-01 at 00:00 UTC", modeMeanings[KeepAlive], "Safe: the client saw", "stands for a network"} {
			if !strings.Contains(report, part) {
				t.Errorf("no %q in:\n%s", part, report)
			}
		}
	}
}

func TestEarlyDropsOnNewConnectionsAloneArePinnedOnTheAcceptQueue(t *testing.T) {
	early, late := span(attempt{outcome: dropped}, -2, 1), span(attempt{outcome: dropped}, 1, 2)
	for keptAlive, wantQueue := range map[outcome]bool{answered: true, dropped: false} {
		r := resultOf(Round{}, span(attempt{outcome: keptAlive, status: 200}, -2, 1))
		r.Program = "/usr/bin/node"
		round := Round{Mode: NewConnections, Number: 1}
		round.sort([][]attempt{{early, late}}, stopAt)
		r.add(round)
		report := r.conclude().String()
		if strings.Count(report, queueCure) != 1 || strings.Contains(report, "finish every request") == wantQueue || (r.Example == "") != wantQueue {
			t.Errorf("want the queue alone blamed: %v; got:\n%s", wantQueue, report)
		}
	}
}
