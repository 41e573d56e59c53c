package config

import (
	"fmt"
	"net"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// validator checks how keys go together. What a single value means, such as a
// URL or a signal's name, is for the package that uses it to check.
type validator struct {
	file    *File
	earlier Faults // from decoding
	faults  Faults
	names   map[string]string // the key that took each service name
}

func (v *validator) fault(key, format string, args ...any) {
	v.faults = append(v.faults, v.file.Fault(key, format, args...))
}

// given reports whether key has a value, or would have but for a known fault.
func (v *validator) given(key string, hasValue bool) bool {
	return hasValue || len(v.earlier.At(key)) > 0
}

// maxFaultsToCross bounds the work on a file that is mostly faults.
const maxFaultsToCross = 200

func (f *File) validate(earlier Faults) Faults {
	if len(earlier) > maxFaultsToCross {
		return nil
	}
	v := &validator{file: f, earlier: earlier, names: map[string]string{}}
	if f.Setup != "" && !v.given("database", f.Database != "") {
		v.fault("setup", "there is no database to run it on; add `database:` at the top of the file")
	}
	if a := f.Admin; a != nil {
		v.names["admin"] = "admin"
		_, port, err := net.SplitHostPort(a.Listen)
		if _, perr := strconv.ParseUint(port, 10, 16); err != nil || perr != nil {
			v.fault("admin.listen", `%q is not a host and port; write one such as "127.0.0.1:7080"`, a.Listen)
		}
	}
	for _, t := range f.Tasks {
		v.name("tasks."+t.Name, t.Name)
		v.task("tasks."+t.Name, t.Value)
	}
	for i, p := range f.Programs {
		key := fmt.Sprintf("programs[%d]", i)
		v.name(key+".name", p.Name)
		v.atMostOne(key+".stop", map[string]bool{"url": p.Stop.URL != "", "command": p.Stop.Command != nil, "signal": p.Stop.Signal != ""})
	}
	for i, h := range f.OnStop {
		v.name(fmt.Sprintf("on_stop[%d].name", i), h.Name)
	}
	return v.faults
}

// serviceName keeps names usable in URLs, metrics and the names of side tables.
var serviceName = regexp.MustCompile(`^[\pL\pN_][\pL\pN_.-]*$`)

func (v *validator) name(key, name string) {
	switch other, taken := v.names[name]; {
	case name == "":
	case !serviceName.MatchString(name):
		v.fault(key, "%q cannot be a name; use letters, digits, _, . and -", name)
	case taken:
		v.fault(key, "the name %q is taken by %s on line %d; choose another", name, other, v.file.lines[other])
	default:
		v.names[name] = key
	}
}

func (v *validator) atMostOne(section string, set map[string]bool) {
	var keys []string
	for key, isSet := range set {
		if isSet {
			keys = append(keys, key)
		}
	}
	if len(keys) > 1 {
		slices.Sort(keys)
		v.fault(section+"."+keys[len(keys)-1], "%s do not go together; keep one", strings.Join(keys, " and "))
	}
}

// TableKeys are the keys of a task that mean nothing without a table.
var TableKeys = []string{
	"table", "database", "key", "pending", "done", "delete", "failed", "sort", "ordered_by", "version",
	"created", "side_schema", "side_table", "history", "columns", "select", "body", "json", "max_row_bytes", "sql", "per", "notify",
}

func (v *validator) task(key string, t Task) {
	if slices.ContainsFunc(v.earlier, func(f Fault) bool { return f.Key == key }) {
		return // not a mapping
	}
	given := func(name string, hasValue bool) bool { return v.given(key+"."+name, hasValue) }
	switch {
	case given("schedule", t.Schedule != nil):
		v.schedule(key, t)
	case t.Stream != nil:
		for _, name := range TableKeys {
			if v.file.Has(key + "." + name) {
				v.fault(key+"."+name, "belongs to a task on a table, and this one reads a stream; remove one of the two")
			}
		}
	case given("table", t.Table != ""):
		if !given("database", t.Database != "") && !v.given("database", v.file.Database != "") {
			v.fault(key+".table", "there is no database; add one such as `database: sqlite:app.db` at the top of the file")
		}
		if !given("done", t.Done != "") && !given("delete", t.Delete) {
			v.fault(key+".done", "missing; say how to mark a delivered row, such as `done: sent = 1`, or set `delete: true`")
		}
		if !given("pending", t.Pending != "") && !given("delete", t.Delete) {
			v.fault(key+".pending", "missing; say which rows are still to be delivered, such as `pending: sent = 0`")
		}
		v.atMostOne(key, map[string]bool{"done": t.Done != "", "delete": t.Delete})
		v.atMostOne(key, map[string]bool{"columns": t.Columns != nil, "select": t.Select != nil})
		v.atMostOne(key, map[string]bool{"body": t.Body != "", "batch": t.Batch > 0})
		v.sharedTable(key, t)
	case !given("stream", false):
		v.fault(key+".table", "missing; name the table to work through, or a `stream:` or a `schedule:`")
	}
	v.atMostOne(key, map[string]bool{"webhook": t.Webhook != nil, "command": t.Command != nil, "publish": t.Publish != nil})
	if !given("webhook", t.Webhook != nil) && !given("command", t.Command != nil) &&
		!given("publish", t.Publish != nil) && !given("sql", t.SQL != nil) {
		v.fault(key+".webhook", "the task has no destination; add webhook, command, publish or sql")
	}
	if t.Webhook != nil {
		v.webhook(key+".webhook", *t.Webhook)
		v.shownPartitions(key, t)
	}
	if !given("batch", t.Batch > 0) {
		if t.Partial {
			v.fault(key+".partial", "is about the reply to a batch; add `batch:`, or remove it")
		}
		if t.BatchWait > 0 {
			v.fault(key+".batch_wait", "is how long a batch may wait to fill; add `batch:`, or remove it")
		}
	}
	if t.SharedTransaction != nil && (!given("batch", t.Batch > 0) || !given("sql", t.SQL != nil)) {
		v.fault(key+".shared_transaction", "is about how a batch runs its statements; add `batch:` and `sql:`, or remove it")
	}
	if t.Partial && !given("webhook", t.Webhook != nil) && !given("command", t.Command != nil) {
		v.fault(key+".partial", "needs a webhook or a command, since other destinations judge each row alone; remove it")
	}
	if b := t.Backoff; b.Max > 0 && b.Min > b.Max {
		v.fault(key+".backoff.min", "%v is more than max, %v; swap them", b.Min, b.Max)
	}
}

// scheduleKeys are those of TableKeys that a schedule takes too.
var scheduleKeys = []string{"database", "side_schema", "history", "sql"}

func (v *validator) schedule(key string, t Task) {
	for _, name := range slices.Concat(TableKeys, []string{"stream", "batch", "traceparent"}) {
		if v.file.Has(key+"."+name) && !slices.Contains(scheduleKeys, name) {
			v.fault(key+"."+name, "does not go with a schedule, whose work is one firing at a time; remove one of the two")
		}
	}
	if !v.given(key+".database", t.Database != "") && !v.given("database", v.file.Database != "") {
		v.fault(key+".schedule", "there is no database to keep it in; add one such as `database: sqlite:app.db` at the top of the file")
	}
}

func (v *validator) webhook(key string, w Webhook) {
	if slices.ContainsFunc(v.earlier, func(f Fault) bool { return f.Key == key }) {
		return // It is not a mapping.
	}
	fromRow := v.given(key+".url_from", w.URLFrom != "")
	if !fromRow && !v.given(key+".url", w.URL != "") {
		v.fault(key+".url", "missing or empty; add it (Where to send; the path and query may hold {column}), or take it from the row with url_from")
	}
	if !fromRow && w.Allow != nil {
		v.fault(key+".allow", "limits the URLs that rows give, and there is no url_from; remove it")
	}
	v.atMostOne(key, map[string]bool{"url": w.URL != "", "url_from": w.URLFrom != ""})
	v.atMostOne(key, map[string]bool{"secret": w.Secret != "", "secret_from": w.SecretFrom != ""})
}

// shownPartitions refuses partitions that are named by a webhook's URL or secret, since status shows their names.
func (v *validator) shownPartitions(key string, t Task) {
	if t.Per == nil || t.Per.Column == "" {
		return
	}
	for _, name := range []string{t.Webhook.URLFrom, t.Webhook.SecretFrom} {
		column := name
		if expression, selected := t.Select.Get(name); selected {
			column = strings.Trim(expression, " \"`")
		}
		if strings.EqualFold(column, t.Per.Column) {
			v.fault(key+".per.column", "%s holds the webhook's URL or secret, and status and the log show this column's values; use an id of the customer", t.Per.Column)
			return
		}
	}
}

// sharedTable refuses a task whose mark would hide rows from an earlier task.
func (v *validator) sharedTable(key string, t Task) {
	for _, e := range v.file.Tasks {
		other := e.Value
		if "tasks."+e.Name == key {
			return
		}
		if t.Table == "" || other.Table != t.Table || v.file.DatabaseOf(other) != v.file.DatabaseOf(t) {
			continue
		}
		if t.Delete || other.Delete {
			v.fault(key+".table", "task %s works on this table too, and delete would take rows from one of them; give each task its own done mark", e.Name)
			return
		}
		if t.Done != "" && t.Done == other.Done && t.Pending == other.Pending {
			v.fault(key+".done", "task %s has the same condition and mark, so a row would reach only whichever came first; give each task its own column, or raise workers", e.Name)
			return
		}
	}
}

// DatabaseOf returns the URL of the database that t works on.
func (f *File) DatabaseOf(t Task) string {
	if t.Database != "" {
		return t.Database
	}
	return f.Database
}
