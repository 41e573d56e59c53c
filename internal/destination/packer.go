package destination

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lastcall/lastcall/task"
)

// The placeholders that every item has. A value of the item's own with such a name wins.
const (
	idName      = "lastcall_id"
	attemptName = "lastcall_attempt"
)

// A packer makes deliveries of items. Its errors are the item's fault.
type packer[T any] struct {
	format Format[T]
	// body names the one value to send, or is empty for the whole item.
	body string
	// private and credentials are names, as [uses] describes them.
	private, credentials []string
	// unsent names the values that are left out of the body.
	unsent []string
	// traceparent names the value that holds the producer's trace context, if any does.
	traceparent string
}

func (p packer[T]) pack(item task.Item[T]) (*delivery, error) {
	out := &delivery{id: item.ID, attempt: item.Attempt, values: withOwnValues(p.format.values(item.Value), item.ID, item.Attempt)}
	out.traceparent = p.format.Traceparent(item.Value, p.traceparent)
	for _, name := range p.private {
		value, err := out.values(name)
		if err != nil {
			return nil, err
		}
		// This comes first because the error from writing such text as JSON would quote it.
		if !utf8.Valid(value) {
			return nil, fmt.Errorf("the value of %s is not UTF-8 text", name)
		}
	}

	var err error
	if p.body != "" {
		out.body, err = out.values(p.body)
		out.contentType, out.verbatim = contentType(out.body), true
		return out, err
	}
	if err = p.format.fill(out, item.Value); err == nil && len(p.unsent) > 0 {
		out.body, err = replaceMembers(out.body, p.members(p.unsent), nil)
	}
	return out, err
}

// packToShow is pack with the item's credentials hidden.
func (p packer[T]) packToShow(item task.Item[T]) (*delivery, error) {
	out, err := p.pack(item)
	if err != nil || len(p.credentials) == 0 {
		return out, err
	}
	actual := out.values
	out.values = func(name string) ([]byte, error) {
		value, err := actual(name)
		if len(value) > 0 && slices.Contains(p.credentials, name) {
			value = []byte(hidden)
		}
		return value, err
	}
	switch {
	case p.body == "":
		if masked, err := replaceMembers(out.body, p.members(p.credentials), []byte(`"`+hidden+`"`)); err == nil {
			out.body = masked
		}
	case slices.Contains(p.credentials, p.body):
		out.body = []byte(hidden)
	}
	return out, nil
}

// members returns the members of the body's JSON that hold the named values.
func (p packer[T]) members(names []string) (members []string) {
	for _, name := range names {
		if member, ok := strings.CutPrefix(name, p.format.memberPrefix); ok {
			members = append(members, member)
		}
	}
	return members
}

func withOwnValues(item values, id string, attempt int) values {
	return func(name string) ([]byte, error) {
		value, err := item(name)
		switch {
		case err != nil && name == idName:
			return []byte(id), nil
		case err != nil && name == attemptName:
			return strconv.AppendInt(nil, int64(attempt), 10), nil
		}
		return value, err
	}
}
