package destination

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// A format is what a destination needs to know about a kind of item.
type format[T any] struct {
	// fill sets the delivery's body when the config names none.
	fill   func(*delivery, T) error
	values func(T) values
	// unknown says what is wrong with a name, or "".
	unknown func(name string, columns []string) string
	// answered passes on the reply to a delivery.
	answered func(task.Item[T], reply)
}

// ForRows returns a destination for a table's rows. It does no I/O. The reply to
// a delivery becomes the row's :lastcall_status and :lastcall_response.
func ForRows(cfg Config) (*Destination[sqltable.Row], error) {
	return newDestination(cfg, format[sqltable.Row]{
		fill: func(d *delivery, row sqltable.Row) (err error) {
			d.contentType = jsonType
			d.body, err = row.MarshalJSON()
			return err
		},
		values: func(row sqltable.Row) values {
			return func(name string) ([]byte, error) {
				if value, ok := row.Bytes(name); ok {
					return value, nil
				}
				// Not the row's fault, so the task fails and no row dies.
				return nil, fmt.Errorf("%w: %s", lastcall.ErrConfig, unknownColumn(name, row.Names()))
			}
		},
		unknown: unknownColumn,
		answered: func(item task.Item[sqltable.Row], answer reply) {
			sqltable.SetResponse(item, answer.status, answer.body)
		},
	})
}

func unknownColumn(name string, columns []string) string {
	if slices.Contains(columns, name) {
		return ""
	}
	return fmt.Sprintf("%q is not one of the delivered values (%s): correct it, or add it to columns or select", name, strings.Join(columns, ", "))
}

// ForMessages returns a destination for a stream's messages. It does no I/O.
func ForMessages(cfg Config) (*Destination[jetstream.Message], error) {
	return newDestination(cfg, format[jetstream.Message]{
		fill: func(d *delivery, m jetstream.Message) error {
			d.body, d.verbatim = m.Data, true
			if d.contentType = m.Header.Get("Content-Type"); d.contentType == "" || percentEncode(d.contentType, "") != d.contentType {
				d.contentType = contentType(m.Data)
			}
			return nil
		},
		values: func(m jetstream.Message) values {
			return func(name string) ([]byte, error) { return messageValue(m, name) }
		},
		unknown: func(name string, _ []string) string {
			if name == "subject" || name == "sequence" || strings.HasPrefix(name, "data.") {
				return ""
			}
			return fmt.Sprintf("a message has no value %q: use subject, sequence, or data.NAME for a member of its JSON", name)
		},
		answered: func(task.Item[jetstream.Message], reply) {},
	})
}

func messageValue(m jetstream.Message, name string) ([]byte, error) {
	switch name {
	case "subject":
		return []byte(m.Subject), nil
	case "sequence":
		return strconv.AppendUint(nil, m.Sequence, 10), nil
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(m.Data, &members) != nil {
		return nil, fmt.Errorf("%s needs the message's data to be a JSON object", name)
	}
	value := members[strings.TrimPrefix(name, "data.")]
	var text string
	if json.Unmarshal(value, &text) == nil { // also null
		return []byte(text), nil
	}
	return value, nil
}
