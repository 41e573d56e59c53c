package destination

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"
)

// A member is one name and value of a JSON object.
type member struct {
	name  string
	value json.RawMessage
}

var errNotAnObject = errors.New("the body is not a JSON object")

// membersOf returns the members of a JSON object in their order. Its error quotes none of it.
func membersOf(object []byte) ([]member, error) {
	decoder := json.NewDecoder(bytes.NewReader(object))
	if opening, _ := decoder.Token(); opening != json.Delim('{') || !json.Valid(object) {
		return nil, errNotAnObject
	}
	var members []member
	for decoder.More() {
		token, _ := decoder.Token()
		name, ok := token.(string)
		m := member{name: name}
		if !ok || decoder.Decode(&m.value) != nil {
			return nil, errNotAnObject
		}
		members = append(members, m)
	}
	return members, nil
}

// replaceMembers gives the named members of a JSON object a new value, or removes them if that is nil.
func replaceMembers(object []byte, names []string, value json.RawMessage) ([]byte, error) {
	members, err := membersOf(object)
	if err != nil {
		return nil, err
	}
	out := append(make([]byte, 0, len(object)), '{')
	for _, m := range members {
		if slices.Contains(names, m.name) {
			m.value = value
		}
		if m.value == nil {
			continue
		}
		if len(out) > 1 {
			out = append(out, ',')
		}
		name, _ := json.Marshal(m.name)
		out = fmt.Appendf(out, "%s:%s", name, m.value)
	}
	return append(out, '}'), nil
}

// plainText returns a JSON string without its quotes, null as nil, and any other value as it is.
func plainText(value json.RawMessage) []byte {
	var text *string
	switch {
	case json.Unmarshal(value, &text) != nil:
		return value
	case text == nil:
		return nil
	}
	return []byte(*text)
}

// formOf writes a JSON object as application/x-www-form-urlencoded, in its order.
func formOf(object []byte) ([]byte, error) {
	members, err := membersOf(object)
	if err != nil {
		return nil, fmt.Errorf("%w, so it cannot be sent as a form", err)
	}
	pairs := make([]string, len(members))
	for i, m := range members {
		pairs[i] = url.QueryEscape(m.name) + "=" + url.QueryEscape(string(plainText(m.value)))
	}
	return []byte(strings.Join(pairs, "&")), nil
}
