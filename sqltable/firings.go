package sqltable

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/sqltable/internal/cron"
	"github.com/lastcall/lastcall/sqltable/internal/firing"
	"github.com/lastcall/lastcall/sqltable/internal/rows"
	"github.com/lastcall/lastcall/sqltable/internal/session"
)

// Firing is the item of a [Schedule].
type Firing struct {
	// ScheduledAt is the time for which the firing was set, in UTC. The handler may be called later.
	ScheduledAt time.Time `json:"scheduled_at"`
}

// scheduleFields are those of [Config] that do not describe a table of the user's.
var scheduleFields = []string{"Schedule", "SideSchema", "Lease", "Dialect", "History"}

// scheduleOf returns nil unless cfg has a schedule.
func scheduleOf[T any](cfg Config) *session.Schedule[T] {
	s := cfg.Schedule
	if s == nil {
		return nil
	}
	var faults fault.List
	for field, value := range reflect.ValueOf(cfg).Fields() {
		faults.AddIf(!value.IsZero() && !slices.Contains(scheduleFields, field.Name), field.Name, "is about a table of yours, and a schedule has none; leave it out")
	}
	expression, err := cron.Parse(s.Cron, cmp.Or(s.Location, time.UTC))
	faults.AddIf(err != nil, "Schedule.Cron", "%v", err)
	missed := cmp.Or(s.Missed, MissedLast)
	faults.AddIf(!slices.Contains([]Missed{MissedLast, MissedAll, MissedNone}, missed), "Schedule.Missed", "%q is none of last, all and none", missed)
	value := firingValue[T]()
	faults.AddIf(value == nil, "Schedule", "its items are sqltable.Firing or sqltable.Row, and not %v", reflect.TypeFor[T]())
	return &session.Schedule[T]{Rule: firing.Rule{Expression: expression, Missed: firing.Missed(missed)}, Value: value, Fault: faults.Err()}
}

// firingValue returns nil unless a T can stand for a firing.
func firingValue[T any]() func(time.Time) T {
	for _, maker := range []any{
		func(at time.Time) Firing { return Firing{ScheduledAt: at} },
		func(at time.Time) Row { return Row(rows.RecordOf(firing.TimeName, at)) },
	} {
		if value, ok := maker.(func(time.Time) T); ok {
			return value
		}
	}
	return nil
}
