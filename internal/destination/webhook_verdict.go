package destination

import (
	"errors"
	"fmt"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/lastcall/lastcall/task"
)

// maxRetryAfter keeps a receiver's slip from parking a row for years.
const maxRetryAfter = 24 * time.Hour

// verdicts tells from a reply what becomes of the delivery.
type verdicts struct {
	ok, dead []int
	expect   []expectation
}

func newVerdicts(b *builder) verdicts {
	cfg := b.Keys.Webhook
	v := verdicts{ok: cfg.OK, dead: append([]int{http.StatusUnprocessableEntity}, cfg.Dead...)}
	for _, status := range cfg.Dead {
		b.faults.AddIf(status < 300 || status > 599, "webhook.dead", "%d is not the status of a failure: list statuses from 300 to 599", status)
	}
	for _, status := range cfg.OK {
		b.faults.AddIf(status < 200 || status > 599, "webhook.ok", "%d is not the status of a reply: list statuses from 300 to 599", status)
		b.faults.AddIf(slices.Contains(cfg.Dead, status), "webhook.ok", "%d is in dead too: keep it in one of the two", status)
	}
	for _, entry := range cfg.Expect {
		e, err := parseExpectation(entry.Name, []byte(entry.Value))
		b.faults.Check("webhook.expect."+entry.Name, err)
		v.expect = append(v.expect, e)
	}
	return v
}

// judge returns the handler's error for a reply from the named receiver.
func (v verdicts) judge(receiver string, answer reply, header http.Header) error {
	status := answer.status
	if status/100 == 2 {
		if unmet := firstUnmet(v.expect, answer.body); unmet != nil {
			return fmt.Errorf("%s, but not with %v%s", answered(receiver, status), unmet, quoted(answer))
		}
		return nil
	}
	if slices.Contains(v.ok, status) {
		return nil
	}

	err := errors.New(answered(receiver, status) + quoted(answer))
	if status/100 == 3 {
		err = fmt.Errorf("%s: redirects are not followed, so give the final URL", answered(receiver, status))
	}
	wait := retryAfter(header.Get("Retry-After"))
	switch {
	case slices.Contains(v.dead, status):
		return task.Permanent(err)
	case status == http.StatusTooManyRequests:
		return task.RateLimited(wait, err)
	case wait > 0:
		err = task.RetryAfter(wait, err)
	}
	if isBusyStatus(status) {
		return task.Unavailable(err)
	}
	return err
}

// isBusyStatus reports whether status tells of the receiver's state, and says nothing of the request.
func isBusyStatus(status int) bool {
	return slices.Contains([]int{http.StatusTooManyRequests, http.StatusBadGateway, http.StatusServiceUnavailable, http.StatusGatewayTimeout}, status)
}

func answered(receiver string, status int) string {
	return strings.TrimSpace(fmt.Sprintf("%s answered %d %s", receiver, status, http.StatusText(status)))
}

func quoted(answer reply) string {
	if text := answer.quote(answer.body); text != "" {
		return ": " + text
	}
	return ""
}

var decimal = regexp.MustCompile(`^(\d+\.?\d*|\.\d+)$`)

// retryAfter reads seconds, which may have a fraction, or a date. It is zero for anything else.
func retryAfter(value string) time.Duration {
	if decimal.MatchString(value) {
		seconds, _ := strconv.ParseFloat(value, 64) // Too large a number gives infinity.
		return time.Duration(min(seconds, maxRetryAfter.Seconds()) * float64(time.Second))
	}
	if at, err := http.ParseTime(value); err == nil {
		return min(max(time.Until(at), 0), maxRetryAfter)
	}
	return 0
}
