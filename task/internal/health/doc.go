// Package health follows the destinations of a task: whether each is down or limits its rate, and so
// when it may be called and whose fault a failure is. It is told the time, and is not safe for concurrent use.
//
//	         five items fail in a row                 a success
//	open ────────────────────────────▶ outage ─────────────────────▶ ramp ──▶ open
//	  │                                 (probes)
//	  │      several items are refused                a probe is not refused
//	  └──────────────────────────────▶ limited ────────────────────▶ paced ─▶ open
//	                                    (probes)
//
// Items that are held back come due by the next probe, so none is left waiting when the trouble ends.
package health
