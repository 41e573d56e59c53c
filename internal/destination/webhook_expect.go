package destination

import (
	"encoding/json"
	"errors"
	"fmt"
	"reflect"
	"regexp"
	"strconv"
	"strings"
)

// An expectation is a value that a reply must have at a JSON pointer (RFC 6901).
type expectation struct {
	pointer string
	steps   []string
	text    []byte
	value   any
}

var (
	badEscape = regexp.MustCompile(`~([^01]|$)`)
	unescape  = strings.NewReplacer("~1", "/", "~0", "~")
)

func parseExpectation(pointer string, text []byte) (expectation, error) {
	e := expectation{pointer: pointer, text: text}
	path, rooted := strings.CutPrefix(pointer, "/")
	if !rooted || badEscape.MatchString(path) {
		return e, errors.New("is not a JSON pointer: write one such as /ok or /results/0/status, with ~1 for a / in a name and ~0 for a ~")
	}
	for step := range strings.SplitSeq(path, "/") {
		e.steps = append(e.steps, unescape.Replace(step))
	}
	if json.Unmarshal(text, &e.value) != nil {
		return e, errors.New("holds a number that is too large: put it in quotes if it is text")
	}
	return e, nil
}

func (e *expectation) String() string { return fmt.Sprintf("%s = %s", e.pointer, e.text) }

func (e *expectation) metBy(document any) bool {
	for _, step := range e.steps {
		found := false
		switch container := document.(type) {
		case map[string]any:
			document, found = container[step]
		case []any:
			if i, err := strconv.Atoi(step); err == nil && i >= 0 && i < len(container) {
				document, found = container[i], true
			}
		}
		if !found {
			return false
		}
	}
	return reflect.DeepEqual(document, e.value)
}

// firstUnmet returns nil if body meets every expectation. A body that is not JSON meets none.
func firstUnmet(expectations []expectation, body []byte) *expectation {
	if len(expectations) == 0 {
		return nil
	}
	var document any
	if json.Unmarshal(body, &document) != nil {
		return &expectations[0]
	}
	for i := range expectations {
		if !expectations[i].metBy(document) {
			return &expectations[i]
		}
	}
	return nil
}
