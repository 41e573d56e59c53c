// Package config reads lastcall.yaml.
//
// Loading is strict and reports every fault at once, each with its file, line
// and fix. It opens nothing but the file and its env_file. A key that is absent
// keeps its zero value, which the library reads as its default.
//
// The struct tags below are the one description of the format: the decoder
// enforces enum and min, and the JSON Schema is generated from all of them.
package config

import (
	"path/filepath"
	"time"
)

// DefaultPath is the file that commands read when none is named.
const DefaultPath = "lastcall.yaml"

// File is a loaded config. Variables are expanded, and the values of keys
// tagged path are absolute.
type File struct {
	Database   string    `yaml:"database,omitempty" doc:"URL of the database: sqlite:app.db, postgres://… or mysql://…"`
	Setup      string    `yaml:"setup,omitempty" path:"true" doc:"SQL file run on the database at every start"`
	SideSchema string    `yaml:"side_schema,omitempty" doc:"Schema (a database, on MySQL) for all of lastcall's own tables, out of the sight of migration tools"`
	EnvFile    string    `yaml:"env_file,omitempty" path:"true" doc:"File of NAME=value lines; the real environment wins"`
	Log        Log       `yaml:"log,omitempty" doc:"Where and how lastcall logs"`
	Traces     bool      `yaml:"traces,omitempty" doc:"Export a span for each delivery, as the OTEL_ variables say"`
	Stop       Stop      `yaml:"stop,omitempty" doc:"How long a stop may take"`
	Admin      *Admin    `yaml:"admin,omitempty" doc:"Health, metrics, status page and control over HTTP; off when absent"`
	Service    Service   `yaml:"service,omitempty" doc:"How the operating system's service manager knows this instance"`
	Tasks      Map[Task] `yaml:"tasks,omitempty" doc:"Perpetual tasks, by name"`
	Programs   []Program `yaml:"programs,omitempty" doc:"Started in order before the tasks, stopped in reverse after them"`
	OnStop     []Hook    `yaml:"on_stop,omitempty" doc:"Commands run in order, after everything else has stopped"`

	// Path is the file's absolute path, and Dir its folder.
	Path string `yaml:"-"`
	Dir  string `yaml:"-"`
	// Variables lists, sorted by name, the variables that the file uses.
	Variables []Variable `yaml:"-"`

	name     string            // the path as the user gave it, for messages
	lines    map[string]int    // by key, such as "programs[0].stop.url"
	env      map[string]string // what env_file adds to the environment
	exported map[string]bool   // the names in env that Export has set
}

// Log is the log section.
type Log struct {
	File    string `yaml:"file,omitempty" path:"true" doc:"Log file, rotated by size; default: standard error"`
	Format  string `yaml:"format,omitempty" enum:"text,json" doc:"Default: text"`
	Level   string `yaml:"level,omitempty" enum:"debug,info,warn,error" doc:"Default: info"`
	MaxSize Size   `yaml:"max_size,omitempty" min:"1" doc:"Size at which the file is rotated, rounded up to a whole MiB; default: 10MiB"`
	Keep    int    `yaml:"keep,omitempty" min:"1" doc:"Rotated files to keep; default: 5"`
}

// Stop is the stop section.
type Stop struct {
	Budget       time.Duration `yaml:"budget,omitempty" min:"1" doc:"Limit on the whole stop; default: 25s"`
	LameDuck     time.Duration `yaml:"lame_duck,omitempty" doc:"Time between failing readiness and draining; default: 0s"`
	PhaseTimeout time.Duration `yaml:"phase_timeout,omitempty" min:"1" doc:"Limit on each phase of the stop; default: what the budget allows"`
}

// Admin is the admin section. Load fills in Listen and BasePath.
type Admin struct {
	Listen   string `yaml:"listen,omitempty" doc:"Host and port; default: 127.0.0.1:7080"`
	BasePath string `yaml:"base_path,omitempty" doc:"Prefix of every route; default: /actuator"`
	Shutdown bool   `yaml:"shutdown,omitempty" doc:"Allow POST /shutdown and lastcall stop"`
	Skip     bool   `yaml:"skip,omitempty" doc:"Allow dead rows to be skipped over HTTP and on the page, which cannot be undone"`
	Reload   bool   `yaml:"reload,omitempty" doc:"Allow POST /reload and lastcall reload"`
	Token    string `yaml:"token,omitempty" doc:"Bearer token for every route but health and metrics"`
	Expose   List   `yaml:"expose,omitempty" doc:"The only routes to serve; default: all"`
}

// Service is the service section.
type Service struct {
	Name        string `yaml:"name,omitempty" doc:"Name of the systemd unit or Windows service"`
	DisplayName string `yaml:"display_name,omitempty" doc:"Name shown in the Windows service list"`
	Description string `yaml:"description,omitempty" doc:"One line about the service"`
	Start       string `yaml:"start,omitempty" enum:"auto,delayed,manual" doc:"Whether it starts at boot; default: auto"`
}

// Task is one entry of tasks: a source, a destination and how to work.
type Task struct {
	Database    string        `yaml:"database,omitempty" doc:"URL of this task's database; default: the file's"`
	Table       string        `yaml:"table,omitempty" doc:"Table to work through, with its schema if needed"`
	Key         List          `yaml:"key,omitempty" doc:"Column or columns with a unique index; default: the primary key"`
	Pending     string        `yaml:"pending,omitempty" doc:"SQL condition that is true of a row still to be delivered"`
	Done        string        `yaml:"done,omitempty" doc:"SQL SET clause that marks a row as delivered"`
	Delete      bool          `yaml:"delete,omitempty" doc:"Delete a delivered row instead of marking it"`
	Failed      string        `yaml:"failed,omitempty" doc:"SQL SET clause applied when a row dies; may use :lastcall_error and :lastcall_attempt"`
	Sort        string        `yaml:"sort,omitempty" doc:"SQL ORDER BY clause for finding rows; default: the key"`
	OrderedBy   string        `yaml:"ordered_by,omitempty" doc:"Column whose rows run one at a time for each value, in order"`
	Version     string        `yaml:"version,omitempty" doc:"Column that changes when a row is edited, so that an edit in flight goes out again"`
	Created     string        `yaml:"created,omitempty" doc:"Time column that gives the age of the oldest pending row"`
	SideSchema  string        `yaml:"side_schema,omitempty" doc:"Schema for this task's own tables; default: the file's, or else that of the table"`
	SideTable   string        `yaml:"side_table,omitempty" doc:"Name of the table that holds this task's leases and dead rows"`
	History     time.Duration `yaml:"history,omitempty" doc:"How long to keep a record of every attempt, such as 168h; default: none is kept"`
	Columns     List          `yaml:"columns,omitempty" doc:"Columns to deliver; default: all"`
	Select      Map[string]   `yaml:"select,omitempty" doc:"Names and SQL expressions to deliver, instead of columns"`
	Body        string        `yaml:"body,omitempty" doc:"The one value to send, byte for byte, as the whole body"`
	JSON        List          `yaml:"json,omitempty" doc:"Text values to treat as JSON"`
	MaxRowBytes Size          `yaml:"max_row_bytes,omitempty" min:"1" doc:"A larger row is dead; default: 4MiB"`
	Traceparent string        `yaml:"traceparent,omitempty" doc:"Column that holds the producer's W3C trace context, which is passed on to the destination"`
	Schedule    *Schedule     `yaml:"schedule,omitempty" doc:"Set times at which to deliver, once across all processes, instead of table"`
	Stream      *Stream       `yaml:"stream,omitempty" doc:"A JetStream source, instead of table"`

	Workers      int            `yaml:"workers,omitempty" min:"1" doc:"Deliveries at a time; default: 1, or without batch 256 for Kafka and 512 for RabbitMQ"`
	Batch        int            `yaml:"batch,omitempty" min:"1" doc:"Deliver arrays of up to this many rows"`
	BatchWait    time.Duration  `yaml:"batch_wait,omitempty" doc:"How long a batch may wait to fill; default: 0s"`
	Partial      bool           `yaml:"partial,omitempty" doc:"The reply to a batch may list the rows that failed; the others are done"`
	Timeout      time.Duration  `yaml:"timeout,omitempty" min:"1" doc:"Limit on one attempt; default: 30s for webhook and publish, otherwise none"`
	Lease        time.Duration  `yaml:"lease,omitempty" min:"1" doc:"How long the rows of a killed process wait for another"`
	Attempts     int            `yaml:"attempts,omitempty" min:"1" doc:"Failures after which a row is dead"`
	Backoff      Backoff        `yaml:"backoff,omitempty" doc:"Wait between attempts"`
	OutageGrace  *time.Duration `yaml:"outage_grace,omitempty" doc:"How long the destination may be down before its failures count; 0s is off. Default: 72h for webhook and publish without attempts, backoff or --until-empty"`
	Rate         Rate           `yaml:"rate,omitempty" doc:"Most rows started by this process, such as 100/s, 30/m or 5/10s"`
	Per          *Per           `yaml:"per,omitempty" doc:"Limits for each customer, or each other value of a column"`
	PollInterval time.Duration  `yaml:"poll_interval,omitempty" min:"1" doc:"Longest wait between looks at an idle source"`
	Notify       bool           `yaml:"notify,omitempty" doc:"On PostgreSQL, wake when any client commits; needs the trigger that lastcall ddl prints"`

	FinishBacklog bool `yaml:"finish_backlog,omitempty" doc:"Keep working through a stop until nothing is due or time is up; rows left pending make the exit code 3"`

	Webhook *Webhook `yaml:"webhook,omitempty" doc:"Send each row as an HTTP request"`
	Command Argv     `yaml:"command,omitempty" doc:"Run a program for each row, with the row on standard input and no shell"`
	Publish *Publish `yaml:"publish,omitempty" doc:"Publish each row to Kafka, RabbitMQ or JetStream"`
	SQL     List     `yaml:"sql,omitempty" doc:"Statements with :name parameters, run in the transaction that marks the row"`

	SharedTransaction *bool `yaml:"shared_transaction,omitempty" doc:"Whether the rows of a batch run sql in one transaction; default: only if the statements are plain writes to plain tables"`
}

// Backoff bounds the wait between a row's attempts.
type Backoff struct {
	Min time.Duration `yaml:"min,omitempty" min:"1" doc:"Wait after the first failure"`
	Max time.Duration `yaml:"max,omitempty" min:"1" doc:"Longest wait"`
}

// Per divides a table's rows into partitions, and bounds each.
type Per struct {
	Column  string `yaml:"column,omitempty" required:"true" doc:"Rows with the same value in this column form a partition"`
	Workers int    `yaml:"workers,omitempty" min:"1" doc:"Deliveries at a time for one partition; default: half the task's"`
	Rate    Rate   `yaml:"rate,omitempty" doc:"Most rows of one partition started by this process, such as 5/s"`
}

// Stream is a JetStream source.
type Stream struct {
	URL      string `yaml:"url,omitempty" required:"true" doc:"NATS server, such as nats://127.0.0.1:4222"`
	Name     string `yaml:"name,omitempty" required:"true" doc:"The stream, which must exist"`
	Consumer string `yaml:"consumer,omitempty" doc:"Durable consumer; default: the task's name"`
	Subject  string `yaml:"subject,omitempty" doc:"Take only the messages that match this subject"`
}

// Program is one entry of programs. Load sets Dir to the file's folder when
// it is absent.
type Program struct {
	Name    string            `yaml:"name,omitempty" required:"true" doc:"Name in logs, status and the report"`
	Command Argv              `yaml:"command,omitempty,flow" required:"true" doc:"Program and arguments; no shell"`
	Dir     string            `yaml:"dir,omitempty" path:"true" doc:"Working folder; default: this file's"`
	Env     map[string]string `yaml:"env,omitempty" doc:"Variables added to its environment"`
	Log     string            `yaml:"log,omitempty" path:"true" doc:"File for its output, rotated by size"`
	Restart string            `yaml:"restart,omitempty" enum:"never,on-failure,always" doc:"Default: never"`
	Ready   ProgramReady      `yaml:"ready,omitempty" doc:"How to tell that it has started"`
	Stop    ProgramStop       `yaml:"stop,omitempty" doc:"How to ask it to stop: one of url, command and signal"`
}

// ProgramReady says when a program counts as started.
type ProgramReady struct {
	URL     string        `yaml:"url,omitempty" doc:"Polled until it answers 2xx"`
	Address string        `yaml:"address,omitempty" doc:"Host and port, polled until it accepts a connection"`
	Timeout time.Duration `yaml:"timeout,omitempty" min:"1" doc:"Default: 1m"`
}

// ProgramStop says how a program is asked to stop.
type ProgramStop struct {
	URL     string        `yaml:"url,omitempty" doc:"Gets a POST"`
	Command Argv          `yaml:"command,omitempty,flow" doc:"Program and arguments that stop it"`
	Signal  string        `yaml:"signal,omitempty" doc:"Signal name, such as INT; default: TERM"`
	Timeout time.Duration `yaml:"timeout,omitempty" min:"1" doc:"How long it has before it is signalled and then killed"`
}

// Hook is one entry of on_stop.
type Hook struct {
	Name    string        `yaml:"name,omitempty" required:"true" doc:"Name in logs and the report"`
	Command Argv          `yaml:"command,omitempty,flow" required:"true" doc:"Program and arguments; no shell"`
	Reserve time.Duration `yaml:"reserve,omitempty" min:"1" doc:"Part of the budget that earlier phases may not use"`
}

// Resolve returns path as seen from the file's folder.
func (f *File) Resolve(path string) string {
	if path == "" || filepath.IsAbs(path) {
		return path
	}
	return filepath.Join(f.Dir, path)
}

// Has reports whether the file sets key, such as "tasks.push.database".
func (f *File) Has(key string) bool { return f.lines[key] > 0 }
