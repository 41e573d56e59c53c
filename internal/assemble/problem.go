package assemble

import (
	"context"
	"errors"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/database"
	"github.com/lastcall/lastcall/internal/natsconn"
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

// add records the faults in err, which is about the section at key. A key that
// is already at fault, or lies under one in this section that is, gets no
// second one: that would only echo the first.
func (p *Plan) add(key string, err error) {
	earlier := p.faults
	for _, found := range place(p.file, key, err) {
		under := slices.ContainsFunc(earlier, func(f config.Fault) bool {
			return len(f.Key) > len(key) && strings.HasPrefix(found.Key, f.Key+".")
		})
		if !under && len(earlier.At(found.Key)) == 0 {
			p.faults = append(p.faults, found.Fault)
		}
	}
}

// place puts each of err's faults at its field's key inside section, and any
// other error at section itself.
func place(f *config.File, section string, err error) (found problems) {
	if err == nil {
		return nil
	}
	for _, e := range configErrors(err) {
		key := section
		if e.Field != "" {
			key += "." + keyOf(e.Field)
		}
		found = append(found, problem{Fault: f.Fault(key, "%s", e.Problem), absence: e.Field == "Table" || e.Field == "Stream"})
	}
	if len(found) > 0 {
		return found
	}
	outage := errors.Is(err, database.ErrUnreachable) || errors.Is(err, natsconn.ErrUnreachable) ||
		errors.Is(err, context.Canceled) || errors.Is(err, context.DeadlineExceeded)
	return problems{{Fault: f.Fault(section, "%v", err), outage: outage, absence: outage}}
}

// placeChecked is place for a source's Check, which marks what is the config's
// fault. Anything else befell the connection.
func placeChecked(f *config.File, section string, err error) problems {
	found := place(f, section, err)
	if len(found) > 0 && !errors.Is(err, lastcall.ErrConfig) {
		found[0].outage, found[0].absence = true, true
	}
	return found
}

// configErrors returns every ConfigError in err's tree.
func configErrors(err error) (found []*lastcall.ConfigError) {
	switch e := err.(type) { //nolint:errorlint // this is the walk
	case *lastcall.ConfigError:
		return []*lastcall.ConfigError{e}
	case interface{ Unwrap() error }:
		return configErrors(e.Unwrap())
	case interface{ Unwrap() []error }:
		for _, inner := range e.Unwrap() {
			found = append(found, configErrors(inner)...)
		}
	}
	return found
}

// renamed lists the library's fields whose key is not their name in snake case.
var renamed = map[string]string{
	"BatchSize": "batch",
	"Stream":    "stream.name",
	"Consumer":  "stream.consumer",
	"Subject":   "stream.subject",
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
