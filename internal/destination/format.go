package destination

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/lastcall/lastcall"
	"github.com/lastcall/lastcall/jetstream"
	"github.com/lastcall/lastcall/sqltable"
	"github.com/lastcall/lastcall/task"
)

// A Format is what a destination needs to know about a type of item.
type Format[T any] struct {
	// fill sets the delivery's body when the config names none.
	fill   func(*delivery, T) error
	values func(T) values
	// memberPrefix comes before a member of the body's JSON, in the name of its value.
	memberPrefix string
	// unknown says what is wrong with a name, or "".
	unknown func(name string, columns []string) string
	// answered passes on the reply to a delivery.
	answered func(item task.Item[T], status int, body []byte)
	// keepReply says what a history may keep of that reply. Only a table has one.
	keepReply func(item task.Item[T], text string)
}

// Traceparent returns the item's value called name, or "" if it has none. A trace is never worth a failure.
func (f Format[T]) Traceparent(item T, name string) string {
	if name == "" {
		return ""
	}
	value, _ := f.values(item)(name)
	return string(value)
}

// CheckName reports a name that the items have no value for. A stream's messages have no columns.
func (f Format[T]) CheckName(name string, columns []string) error {
	if problem := f.unknown(name, columns); name != "" && problem != "" {
		return errors.New(problem)
	}
	return nil
}

// Rows is the format of a table's rows. The reply to a delivery becomes the
// row's :lastcall_status and :lastcall_response.
var Rows = Format[sqltable.Row]{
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
			// It is not the row's fault, so the task fails and no row dies.
			return nil, fmt.Errorf("%w: %s", lastcall.ErrConfig, unknownColumn(name, row.Names()))
		}
	},
	unknown:   unknownColumn,
	answered:  sqltable.SetResponse[sqltable.Row],
	keepReply: sqltable.SetHistoryReply[sqltable.Row],
}

func unknownColumn(name string, columns []string) string {
	if slices.Contains(columns, name) {
		return ""
	}
	return fmt.Sprintf("%q is not one of the delivered values (%s): correct it, or add it to columns or select", name, strings.Join(columns, ", "))
}

const dataPrefix = "data."

// Messages is the format of a stream's messages.
var Messages = Format[jetstream.Message]{
	fill: func(d *delivery, m jetstream.Message) error {
		d.body, d.verbatim = m.Data, true
		d.contentType = m.Header.Get("Content-Type")
		fitForHeader := percentEncode(d.contentType, "") == d.contentType
		if d.contentType == "" || !fitForHeader {
			d.contentType = contentType(m.Data)
		}
		return nil
	},
	values: func(m jetstream.Message) values {
		return func(name string) ([]byte, error) { return messageValue(m, name) }
	},
	memberPrefix: dataPrefix,
	unknown:      unknownInMessage,
	answered:     func(task.Item[jetstream.Message], int, []byte) {},
}

func unknownInMessage(name string, _ []string) string {
	if name == "subject" || name == "sequence" || name == traceHeader || strings.HasPrefix(name, dataPrefix) {
		return ""
	}
	return fmt.Sprintf("a message has no value %q: use subject, sequence, traceparent, or data.NAME for a member of its JSON", name)
}

func messageValue(m jetstream.Message, name string) ([]byte, error) {
	switch name {
	case "subject":
		return []byte(m.Subject), nil
	case traceHeader: // NATS keeps the case of a header, and Go's carriers write it with a capital.
		return []byte(cmp.Or(m.Header.Get(traceHeader), m.Header.Get("Traceparent"))), nil
	case "sequence":
		return strconv.AppendUint(nil, m.Sequence, 10), nil
	}
	name, inData := strings.CutPrefix(name, dataPrefix)
	if !inData {
		return nil, errors.New(unknownInMessage(name, nil))
	}
	var members map[string]json.RawMessage
	if json.Unmarshal(m.Data, &members) != nil {
		return nil, fmt.Errorf("%s%s needs the message's data to be a JSON object", dataPrefix, name)
	}
	return plainText(members[name]), nil
}
