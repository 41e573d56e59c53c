package destination

import (
	"cmp"
	"fmt"
	"regexp"
	"time"

	"github.com/lastcall/lastcall/internal/config"
	"github.com/lastcall/lastcall/internal/fault"
	"github.com/lastcall/lastcall/internal/tlsfiles"
)

// Config describes one task's destination.
type Config struct {
	// Task is the task's name.
	Task string
	// Dir is the config file's folder.
	Dir string
	// Keys are the task's keys. A kind reads its own section of them.
	Keys config.Task
}

// remoteTimeout is the timeout of a kind that calls over a network. The default
// keeps a receiver that never answers from holding a worker for ever.
func remoteTimeout(keys config.Task) time.Duration { return cmp.Or(keys.Timeout, 30*time.Second) }

// A builder gives a kind its config, and gathers what the kind finds in it.
type builder struct {
	Config
	// faults have a key's path within the task, such as webhook.url, as their Field.
	faults fault.List
	uses   uses
}

// A use is a place where the config names one of an item's values.
type use struct{ field, name string }

// uses are the names in a config, by what is done with their values.
type uses struct {
	placeholders []use
	// private values say where an item goes or what signs it. They are left out of
	// the body and never shown, and one request holds only items that agree on them.
	private []use
	// credentials are the placeholders whose values must not be shown.
	credentials []use
	// unfilled look like placeholders, in a command's arguments, where none is filled.
	unfilled []use
}

func namesOf(list []use) []string {
	var names []string
	for _, u := range list {
		names = append(names, u.name)
	}
	return names
}

// template parses the text of field, and records its placeholders.
func (b *builder) template(field, text string, at place) template {
	t, err := parseTemplate(text, at)
	if !b.faults.Check(field, err) {
		return literal("x")
	}
	for _, hole := range t.holes {
		b.uses.placeholders = append(b.uses.placeholders, use{field, hole.name})
		if soundsSecret(hole.name) {
			b.uses.credentials = append(b.uses.credentials, use{field, hole.name})
		}
	}
	return t
}

var subquery = regexp.MustCompile(`(?i)\bselect\b`)

// header is template for the value of the header called name. A value that is
// fetched from another table to go in a header is taken for a credential, whatever it is called.
func (b *builder) header(field, name, text string) template {
	t := b.template(field, text, inHeader)
	for _, hole := range t.holes {
		expression, _ := b.Keys.Select.Get(hole.name)
		if !soundsSecret(hole.name) && (soundsSecret(name) || subquery.MatchString(expression)) {
			b.uses.credentials = append(b.uses.credentials, use{field, hole.name})
		}
	}
	return t
}

// credentialsInBody returns advice for each credential that the body carries too.
func (b *builder) credentialsInBody() (advice []string) {
	if b.Keys.Body != "" {
		return nil
	}
	for _, u := range b.uses.credentials {
		advice = append(advice, fmt.Sprintf("%s looks like a credential, since %s uses it, and the body carries it too: "+
			"to keep it out, build the body as one value in select and name that in body", u.name, u.field))
	}
	return advice
}

// tlsFiles reads the files of the section at field, such as webhook.tls. It
// returns nil if they are at fault.
func (b *builder) tlsFiles(field string, cfg config.TLS) *tlsfiles.Watcher {
	watcher, err := tlsfiles.Watch(tlsfiles.Files(cfg))
	for _, e := range fault.All(err) {
		b.faults.Add(field+"."+e.Field, "%s", e.Problem)
	}
	return watcher
}
