package destination

import (
	"bytes"
	"cmp"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"strconv"
	"unicode/utf8"

	"github.com/lastcall/lastcall/task"
)

// joinBatch makes one delivery, a JSON array, of parts.
func joinBatch(parts []*delivery) *delivery {
	out := &delivery{batch: true, contentType: jsonType, body: []byte{'['}, values: parts[0].values, traceparent: parts[0].traceparent}
	id := sha256.New()
	for i, part := range parts {
		if i > 0 {
			out.body = append(out.body, ',')
		}
		quoted, _ := json.Marshal(part.id)
		out.body = fmt.Appendf(out.body, `{"id":%s,"attempt":%d,"row":%s}`, quoted, part.attempt, asJSON(part))
		out.attempt = max(out.attempt, part.attempt)
		id.Write(quoted)
		if part.traceparent != out.traceparent {
			out.traceparent = "" // One request cannot be in several traces.
		}
	}
	out.body = append(out.body, ']')
	out.id = fmt.Sprintf("batch_%x", id.Sum(nil)[:16])
	return out
}

// asJSON nests a JSON body, and makes a string of any other: binary in base64.
func asJSON(part *delivery) []byte {
	var text []byte
	switch {
	case !part.verbatim || utf8.Valid(part.body) && json.Valid(part.body):
		text = bytes.TrimSpace(part.body)
	case part.body != nil && utf8.Valid(part.body):
		text, _ = json.Marshal(string(part.body))
	default:
		text, _ = json.Marshal(part.body)
	}
	return text
}

// groupBy returns the indexes of the parts that agree on the named values, in the order of their first.
func groupBy(parts []*delivery, names []string) (groups [][]int) {
	numbers := map[string]int{}
	for i, part := range parts {
		var key []byte
		for _, name := range names {
			value, _ := part.values(name) // The packer has read it already.
			key = strconv.AppendQuote(key, string(value))
		}
		number, seen := numbers[string(key)]
		if !seen {
			number = len(groups)
			numbers[string(key)] = number
			groups = append(groups, nil)
		}
		groups[number] = append(groups[number], i)
	}
	return groups
}

func pick[E any](all []E, indexes []int) []E {
	picked := make([]E, len(indexes))
	for n, i := range indexes {
		picked[n] = all[i]
	}
	return picked
}

// batchError returns the outcomes of a batch's items as a handler's error.
func batchError(errs []error) error {
	failed := task.BatchError{}
	for i, err := range errs {
		if err != nil {
			failed[i] = err
		}
	}
	if len(failed) == 0 {
		return nil
	}
	return failed
}

// readPartial returns a task.BatchError for the parts that the reply lists as failed, or
// nil if it lists none. Any other error means that the reply cannot be trusted for any part.
func readPartial(answer reply, parts []*delivery) error {
	if answer.cut {
		return fmt.Errorf("the reply to the batch broke off, or is over %d MiB, so it cannot tell which rows failed", maxJSONReply>>20)
	}
	if len(bytes.TrimSpace(answer.body)) == 0 {
		return nil
	}
	var report *struct {
		Failed []struct {
			ID, Error string
			Dead      bool
		}
	}
	if json.Unmarshal(answer.body, &report) != nil || report == nil {
		return fmt.Errorf(`the reply to the batch is not of the form {"failed":[{"id":"…","error":"…"}]}: %s`, answer.quote(answer.body))
	}

	indexes := make(map[string]int, len(parts))
	for i, part := range parts {
		indexes[part.id] = i
	}
	errs := make([]error, len(parts))
	for _, failure := range report.Failed {
		i, known := indexes[failure.ID]
		if !known {
			return fmt.Errorf(`the reply lists the id "%s" as failed, which is not in the batch`, answer.quote([]byte(failure.ID)))
		}
		errs[i] = fmt.Errorf("the receiver lists it as failed: %s", cmp.Or(answer.quote([]byte(failure.Error)), "no reason given"))
		if failure.Dead {
			errs[i] = task.Permanent(errs[i])
		}
	}
	return batchError(errs)
}
