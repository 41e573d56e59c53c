package admin

import (
	"errors"
	"fmt"
	"log/slog"
	"net/http"
	"strconv"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/task"
)

// A service's label is "name" because Kubernetes scrapers attach a "service" label of their own.
var (
	appState      = describe("state", "1 for the state the app is in.", "state")
	appReady      = describe("ready", "1 from the end of start-up until the stop is asked for.")
	logDropped    = describe("log_dropped_lines_total", "Log lines dropped because the log was blocked or too slow.")
	reloadFailed  = describe("reload_failed", "1 if the latest reload failed, so that the old config is still in force.")
	stopBudget    = describe("stop_budget_seconds", "The time a stop may take.")
	stopElapsed   = describe("stop_elapsed_seconds", "Time since the stop was asked for; 0 before.")
	phaseStopping = describe("phase_stopping", "1 for the phase that the stop is waiting for.", "phase", "services")
	phaseElapsed  = describe("phase_stop_seconds", "Time the stop has spent on a phase.", "phase", "services")

	serviceUp       = describe("service_up", "1 while a service is running.", "name")
	serviceInFlight = describe("service_in_flight", "Pieces of work that a service has open.", "name")
	serviceWork     = describe("service_work_total", "Pieces of work that a service has ended.", "name", "outcome")

	taskItems          = describe("task_items_total", "Outcomes that this process has recorded.", "task", "outcome")
	taskDuration       = describe("task_handler_duration_seconds", "Time taken by calls of the handler.", "task")
	taskWorkers        = describe("task_workers", "Handlers that may run at once.", "task")
	taskInFlight       = describe("task_in_flight", "Items in handlers.", "task")
	taskQueued         = describe("task_queued", "Items claimed ahead.", "task")
	taskStuck          = describe("task_stuck", "Handlers that ignore their cancelled context.", "task")
	taskPaused         = describe("task_paused", "1 while the task is paused.", "task")
	taskThrottled      = describe("task_throttled", "1 while attempts are slowed because nearly all fail.", "task")
	taskStalled        = describe("task_stalled", "1 while pending work does not move for this cause.", "task", "cause")
	taskPartitionsDown = describe("task_partitions_down", "Partitions whose destination is in an outage.", "task")
	taskSourceUp       = describe("task_source_up", "0 while the source cannot be reached or counted.", "task")
	taskBacklog        = describe("task_backlog", "Items pending at the source, across all processes.", "task")
	taskCapped         = describe("task_backlog_capped", "1 if counting stopped early, so that the backlog is a lower bound.", "task")
	taskWaiting        = describe("task_waiting", "Items at the source that wait for a retry.", "task")
	taskDead           = describe("task_dead", "Dead items at the source.", "task")
	taskOldest         = describe("task_oldest_pending_age_seconds", "How long the oldest pending item is known to have waited.", "task")

	poolJobs     = describe("pool_jobs_total", "Jobs that have ended or were refused.", "pool", "outcome")
	poolWorkers  = describe("pool_workers", "Jobs that may run at once.", "pool")
	poolCapacity = describe("pool_queue_capacity", "Jobs that may wait.", "pool")
	poolInFlight = describe("pool_in_flight", "Jobs running.", "pool")
	poolQueued   = describe("pool_queued", "Jobs accepted and not yet started.", "pool")
	poolBlocked  = describe("pool_blocked", "Callers waiting for room.", "pool")
)

// stallCauses all have a series from the start, so that an alert never meets a missing one.
var stallCauses = []task.StallCause{
	task.StallDatabase, task.StallSchema, task.StallLock, task.StallDestination, task.StallGroup, task.StallHandlers,
}

var descriptions []*prometheus.Desc

func describe(name, help string, labels ...string) *prometheus.Desc {
	desc := prometheus.NewDesc("lastcall_"+name, help, labels, nil)
	descriptions = append(descriptions, desc)
	return desc
}

type collector struct{ *observer }

// NewCollector returns the metrics of app, for a registry that you serve yourself.
// It reads the app at each scrape and adds nothing to the path of an item.
func NewCollector(app *lastcall.App) prometheus.Collector {
	return &collector{newObserver(app)}
}

// metricsHandler registers the app's metrics, and returns what serves them and what takes them out again.
func metricsHandler(o *observer, registry *prometheus.Registry, log *slog.Logger) (serve http.Handler, unregister func(), err error) {
	if registry == nil {
		registry = prometheus.NewRegistry()
		registry.MustRegister(collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	}
	serve = promhttp.HandlerFor(registry, promhttp.HandlerOpts{
		ErrorHandling: promhttp.ContinueOnError,
		ErrorLog:      slog.NewLogLogger(log.Handler(), slog.LevelWarn),
	})
	c := &collector{o}
	if err = registry.Register(c); err == nil {
		return serve, func() { registry.Unregister(c) }, nil
	}
	if already, ok := errors.AsType[prometheus.AlreadyRegisteredError](err); ok {
		if other, ok := already.ExistingCollector.(*collector); ok && other.app == o.app {
			return serve, func() {}, nil
		}
	}
	return nil, nil, &lastcall.ConfigError{Field: "Registry", Problem: fmt.Sprintf("%v; give each app a registry of its own", err)}
}

func (c *collector) Describe(out chan<- *prometheus.Desc) {
	for _, desc := range descriptions {
		out <- desc
	}
}

func (c *collector) Collect(out chan<- prometheus.Metric) {
	status, s := c.status(countWait), scrape(out)
	s.app(status)
	s.services(status.Phases)
	// Names need not be unique but series must be, so the first of a name stands for it.
	tasks, pools := map[string]bool{}, map[string]bool{}
	for _, t := range status.Tasks {
		if t.Name = label(t.Name); !tasks[t.Name] {
			tasks[t.Name] = true
			s.task(t, status.Time)
		}
	}
	for _, p := range status.Pools {
		if p.Name = label(p.Name); !pools[p.Name] {
			pools[p.Name] = true
			s.pool(p)
		}
	}
}

type scrape chan<- prometheus.Metric

func (s scrape) app(status Status) {
	for _, state := range []lastcall.State{
		lastcall.StateStarting, lastcall.StateRunning, lastcall.StateLameDuck, lastcall.StateDraining, lastcall.StateStopped,
	} {
		s.flag(appState, status.State == state, string(state))
	}
	s.flag(appReady, status.Ready)
	s.counter(logDropped, status.LogDropped)
	s.flag(reloadFailed, status.ReloadError != "")
	s.gauge(stopBudget, time.Duration(status.Budget).Seconds())
	var elapsed time.Duration
	if status.Stop != nil {
		elapsed = time.Duration(status.Stop.Elapsed)
	}
	s.gauge(stopElapsed, elapsed.Seconds())

	for i, phase := range status.Phases {
		var names []string
		for _, service := range phase.Services {
			names = append(names, label(service.Name))
		}
		labels := []string{strconv.Itoa(i + 1), strings.Join(names, ",")}
		stopping, took := !phase.StopBegan.IsZero() && phase.StopEnded.IsZero(), phase.StopEnded.Sub(phase.StopBegan)
		if stopping {
			took = status.Time.Sub(phase.StopBegan)
		}
		s.flag(phaseStopping, stopping, labels...)
		s.gauge(phaseElapsed, took.Seconds(), labels...)
	}
}

func (s scrape) services(phases []lastcall.PhaseStatus) {
	seen := map[string]bool{}
	for _, phase := range phases {
		for _, service := range phase.Services {
			name := label(service.Name)
			if seen[name] {
				continue
			}
			seen[name] = true
			s.flag(serviceUp, service.State == lastcall.StateRunning, name)
			s.gauge(serviceInFlight, float64(service.InFlight), name)
			s.counter(serviceWork, service.Finished, name, "finished")
			s.counter(serviceWork, service.HandedBack, name, "handed_back")
			s.counter(serviceWork, service.Lost, name, "lost")
		}
	}
}

func (s scrape) task(t TaskStatus, now time.Time) {
	s.counter(taskItems, t.Done, t.Name, "done")
	s.counter(taskItems, t.Retried, t.Name, "retried")
	s.counter(taskItems, t.Dead, t.Name, "dead")
	s.counter(taskItems, t.HandedBack, t.Name, "handed_back")
	s.gauge(taskWorkers, float64(t.Workers), t.Name)
	s.gauge(taskInFlight, float64(t.InFlight), t.Name)
	s.gauge(taskQueued, float64(t.Queued), t.Name)
	s.gauge(taskStuck, float64(t.Stuck), t.Name)
	s.flag(taskPaused, t.Paused, t.Name)
	s.flag(taskThrottled, t.Throttled, t.Name)
	s.flag(taskSourceUp, t.Outage == "" && t.BacklogError == "", t.Name)
	if t.Partitions != nil {
		s.gauge(taskPartitionsDown, float64(t.Partitions.Down), t.Name)
	}
	for _, cause := range stallCauses {
		s.flag(taskStalled, t.Stall != nil && t.Stall.Cause == cause, t.Name, string(cause))
	}

	buckets := map[float64]uint64{}
	for _, b := range t.Durations.Buckets {
		buckets[time.Duration(b.UpTo).Seconds()] = b.Count
	}
	s <- prometheus.MustNewConstHistogram(taskDuration, t.Durations.Count, time.Duration(t.Durations.Sum).Seconds(), buckets, t.Name)

	// An unknown backlog is left out: a zero would say that all is well.
	if b := t.Backlog; b != nil {
		s.gauge(taskBacklog, float64(b.Pending), t.Name)
		s.flag(taskCapped, b.Capped, t.Name)
		s.gauge(taskWaiting, float64(b.Waiting), t.Name)
		s.gauge(taskDead, float64(b.Dead), t.Name)
		if !b.Oldest.IsZero() {
			s.gauge(taskOldest, max(now.Sub(b.Oldest), 0).Seconds(), t.Name)
		} else if b.Pending == 0 {
			s.gauge(taskOldest, 0, t.Name)
		}
	}
}

func (s scrape) pool(p PoolStatus) {
	s.counter(poolJobs, p.Done, p.Name, "done")
	s.counter(poolJobs, p.Failed, p.Name, "failed")
	s.counter(poolJobs, p.Dropped, p.Name, "dropped")
	s.counter(poolJobs, p.Rejected, p.Name, "rejected")
	s.gauge(poolWorkers, float64(p.Workers), p.Name)
	s.gauge(poolCapacity, float64(p.QueueCapacity), p.Name)
	s.gauge(poolInFlight, float64(p.InFlight), p.Name)
	s.gauge(poolQueued, float64(p.Queued), p.Name)
	s.gauge(poolBlocked, float64(p.Blocked), p.Name)
}

func (s scrape) gauge(desc *prometheus.Desc, value float64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.GaugeValue, value, labels...)
}

func (s scrape) counter(desc *prometheus.Desc, value int64, labels ...string) {
	s <- prometheus.MustNewConstMetric(desc, prometheus.CounterValue, float64(value), labels...)
}

func (s scrape) flag(desc *prometheus.Desc, on bool, labels ...string) {
	var value float64
	if on {
		value = 1
	}
	s.gauge(desc, value, labels...)
}

func label(name string) string { return strings.ToValidUTF8(name, "\uFFFD") }
