package assemble

import (
	"fmt"
	"time"
	_ "time/tzdata" // Windows and bare containers have no zone files

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/sqltable"
)

// scheduleOf gives the file's schedule, which may be nil, to the library. The error is about its time zone.
func scheduleOf(c *config.Schedule) (*sqltable.Schedule, error) {
	if c == nil {
		return nil, nil
	}
	schedule := &sqltable.Schedule{Cron: c.Cron, Missed: sqltable.Missed(c.Missed)}
	zone, err := time.LoadLocation(c.Timezone)
	// Local may differ between the machines of a fleet.
	if err != nil || zone == time.Local {
		return schedule, fmt.Errorf("%.100q is not the name of a time zone; write one such as Europe/Paris or UTC", c.Timezone)
	}
	schedule.Location = zone
	return schedule, nil
}
