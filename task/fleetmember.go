package task

import (
	"log/slog"

	"github.com/lastcall/lastcall/internal/fleet"
)

// fleetMember is a running task as its source's fleet sees it.
type fleetMember struct {
	board  *board
	logger *slog.Logger
}

// Report implements [fleet.Member].
func (m fleetMember) Report() fleet.Report {
	stats := m.board.currentStats()
	report := fleet.Report{Done: stats.Done, Paused: stats.Paused}
	if s := stats.Stall; s != nil {
		report.Stall = &fleet.Stall{Cause: string(s.Cause), Since: s.Since, Detail: s.Detail}
	}
	return report
}

// SetPause implements [fleet.Member].
func (m fleetMember) SetPause(pause *fleet.Pause) {
	m.board.changePause(func() { m.board.stats.FleetPause = (*FleetPause)(pause) })
	if pause == nil {
		m.logger.Info("the pause across the fleet is lifted")
	} else {
		m.logger.Warn("paused across the fleet", "reason", pause.Reason, "by", pause.By)
	}
}
