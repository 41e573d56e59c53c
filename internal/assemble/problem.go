package assemble

import (
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/destination"
	"github.com/lastcall/lastcall/internal/fault"
)

// A problem is a fault or an outage, placed in the file.
type problem struct {
	config.Fault
	// outage means that the file may be right: exit code 1, not 2.
	outage bool
	// absence means that something is not there which a program might provide.
	absence bool
}

type problems []problem

func (ps problems) allAbsences() bool {
	return !slices.ContainsFunc(ps, func(p problem) bool { return !p.absence })
}

func (ps problems) asAbsences() problems {
	for i := range ps {
		ps[i].absence = true
	}
	return ps
}

// err is config.Faults, unless outages are all there is.
func (ps problems) err() error {
	var faults config.Faults
	for _, p := range ps {
		faults = append(faults, p.Fault)
	}
	err := faults.Err()
	if err == nil || slices.ContainsFunc(ps, func(p problem) bool { return !p.outage }) {
		return err
	}
	return outages(FaultsOf(err))
}

// outages read like config.Faults, but are no fault of the config.
type outages config.Faults

func (o outages) Error() string { return config.Faults(o).Error() }

// FaultsOf lists what an error from Load or Check is about, outages included.
func FaultsOf(err error) config.Faults {
	if o, ok := errors.AsType[outages](err); ok {
		return config.Faults(o)
	}
	if faults, ok := errors.AsType[config.Faults](err); ok {
		return faults
	}
	return config.Faults{{Problem: err.Error()}}
}

// planFaults holds the faults that show in the file alone. It is only read once planning is over.
type planFaults struct {
	file *config.File
	list config.Faults
}

// add records the faults in err, which is about the section at key. A key that
// is already at fault, or lies under one in this section that is, gets no
// second one: that would only repeat the first.
func (pf *planFaults) add(key string, err error) {
	earlier := pf.list
	for _, found := range place(pf.file, key, err) {
		under := slices.ContainsFunc(earlier, func(f config.Fault) bool {
			return len(f.Key) > len(key) && strings.HasPrefix(found.Key, f.Key+".")
		})
		if !under && len(earlier.At(found.Key)) == 0 {
			pf.list = append(pf.list, found.Fault)
		}
	}
}

// concern reports whether there is a fault at or inside key.
func (pf *planFaults) concern(key string) bool { return len(pf.list.At(key)) > 0 }

// ofSource returns the faults that keep a task's source from being used.
func (pf *planFaults) ofSource(name string) (faults config.Faults) {
	key := "tasks." + name
	for _, part := range append([]string{"stream", "schedule"}, config.TableKeys...) {
		if part != "sql" && part != "body" {
			faults = append(faults, pf.list.At(key+"."+part)...)
		}
	}
	for _, f := range pf.list {
		if f.Key == key {
			faults = append(faults, f)
		}
	}
	if c, _ := pf.file.Tasks.Get(name); c.Stream == nil && c.Database == "" {
		faults = append(faults, pf.list.At("database")...)
	}
	if c, _ := pf.file.Tasks.Get(name); c.Stream == nil {
		faults = append(faults, pf.list.At("side_schema")...)
	}
	if len(faults) > 0 {
		faults = append(faults, pf.list.At("env_file")...)
	}
	return faults
}

// place takes err for the config's fault. It puts each ConfigError at its field's
// key inside section, and any other error at section itself.
func place(f *config.File, section string, err error) (found problems) {
	if err == nil {
		return nil
	}
	for _, e := range fault.All(err) {
		key := section
		if e.Field != "" {
			key += "." + keyOf(e.Field)
		}
		absence := e.Field == "Table" || e.Field == "Stream" || errors.Is(err, destination.ErrAbsent)
		found = append(found, problem{Fault: f.Fault(key, "%s", e.Problem), absence: absence})
	}
	if len(found) == 0 {
		found = problems{{Fault: f.Fault(section, "%v", err)}}
	}
	return found
}

// placeMarked is place for an error from a server. Only one that is marked with
// [lastcall.ErrConfig] is the config's fault. Any other may pass by itself.
func placeMarked(f *config.File, section string, err error) problems {
	if err == nil || errors.Is(err, lastcall.ErrConfig) {
		return place(f, section, err)
	}
	return problems{{Fault: f.Fault(section, "%v", err), outage: true, absence: true}}
}

// renamed lists the library's fields whose key is not their name in snake case.
var renamed = map[string]string{
	"BatchSize":        "batch",
	"PartitionBy":      "per.column",
	"PartitionWorkers": "per.workers",
	"PartitionRate":    "per.rate",
	"Stream":           "stream.name",
	"Consumer":         "stream.consumer",
	"Subject":          "stream.subject",
}

var wordStart = regexp.MustCompile(`([a-z])([A-Z])`)

// keyOf turns a field's name, such as "Stop.URL" or "OrderedBy", into its key.
func keyOf(field string) string {
	if key, ok := renamed[field]; ok {
		return key
	}
	if field[0] >= 'a' {
		return field // destinations name their keys themselves
	}
	return strings.ToLower(wordStart.ReplaceAllString(field, "${1}_$2"))
}
