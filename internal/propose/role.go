package propose

import (
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/database"
)

// A role is what a column's name says that it does in a queue.
type role int

const (
	noRole      role = iota
	statusRole       // status, state
	doneRole         // sent, processed_at
	waitingRole      // pending, unsent: the opposite of done
	stopRole         // cancelled, failed_at, locked: the row must not go
	goRole           // approved, enabled: only then may it go
	dueRole          // send_at, not_before
	expiryRole       // expires_at
	createdRole      // created_at
	triesRole        // attempts
	limitRole        // max_attempts
	queueRole        // the name of one of several queues in the table
)

// Each list serves for the names of columns and for the values of a status.
var (
	// doneWords name the state of a delivered row, likeliest first.
	doneWords = strings.Fields(`pushed sent processed published delivered dispatched notified done completed completion complete
		handled synced exported relayed booked finished finalized succeeded success`)
	waitingWords = strings.Fields(`pending new queued enqueued unsent unprocessed unpublished undelivered waiting ready available todo created open`)
	stopWords    = strings.Fields(`cancelled canceled aborted revoked archived deleted removed discarded expired skipped ignored suppressed
		unsubscribed failed failure error errored dead bounced rejected blocked blacklisted disabled paused suspended hold held draft
		locked claimed reserved processing sending running executing progress spam`)
	goWords  = strings.Fields(`approved confirmed enabled active ready`)
	dueWords = strings.Fields(`send run scheduled schedule available due next after before visible deliver execute process publish retry fire trigger perform eta
		remind notify start starts delay`)
	expiryWords  = strings.Fields(`expires expire expiry expiration deadline`)
	createdWords = strings.Fields(`created inserted queued enqueued create creation added occurred`)
	triesWords   = strings.Fields(`attempt attempts try tries retry retries failures`)
)

var wordPattern = regexp.MustCompile(`[A-Z]?[a-z0-9]+|[A-Z0-9]+`)

// words splits processedAt, processed_at and PROCESSED_AT alike.
func words(name string) []string {
	found := wordPattern.FindAllString(name, -1)
	for i, w := range found {
		found[i] = strings.ToLower(w)
	}
	return found
}

func hasWord(name string, wanted ...string) bool { return rank(name, wanted) >= 0 }

// rank returns the place in the list of the first of its words that name has, or -1.
func rank(name string, list []string) int {
	own := words(name)
	return slices.IndexFunc(list, func(w string) bool { return slices.Contains(own, w) })
}

// isDoneValue and the two that follow judge a value of a status. NOT_SENT waits, and PARTLY_SENT is neither.
func isDoneValue(value string) bool { return slices.Contains(doneWords, strings.ToLower(value)) }

func isStopValue(value string) bool { return slices.Contains(stopWords, strings.ToLower(value)) }

func isWaitingValue(value string) bool {
	w := words(value)
	return slices.Contains(waitingWords, strings.ToLower(value)) || len(w) == 2 && w[0] == "not" && isDoneValue(w[1])
}

// looksLikeTime reports whether the column holds instants, in whatever form.
func (t table) looksLikeTime(c column) bool {
	if timeType.MatchString(c.sqlType) {
		return true
	}
	if boolType.MatchString(c.sqlType) || c.sqlType == "tinyint(1)" {
		return false
	}
	if t.kind != database.SQLite && !c.isInteger() {
		return false // only SQLite keeps times as text
	}
	if len(c.seen) > 0 && formatOfValue(c.seen[0]) != nil {
		return true
	}
	w := words(c.name)
	return len(w) > 1 && slices.Contains([]string{"at", "on", "date", "time", "ts", "timestamp", "until", "after", "before"}, w[len(w)-1])
}

func (t table) roleOf(c column) role {
	has := func(wanted ...string) bool { return hasWord(c.name, wanted...) }
	switch w := words(c.name); {
	case len(w) == 0 || has("by", "id"):
		return noRole
	case t.looksLikeTime(c):
		return roleOfTime(c)
	case w[len(w)-1] == "status" || w[len(w)-1] == "state" || w[0] == "status" && has("code") && !c.isInteger():
		return statusRole
	case c.isInteger() && has(triesWords...) && has("max", "limit"):
		return limitRole
	case c.isInteger() && (has(triesWords...) || has("count") && has(stopWords...)):
		return triesRole
	case has("count", "max"):
		return noRole
	case has("queue") && c.isText():
		return queueRole
	case has(stopWords...):
		return stopRole
	case has("not") && has(doneWords...), has("pending", "unsent", "unprocessed", "unpublished", "undelivered"):
		return waitingRole
	case has(doneWords...):
		return doneRole
	case has(goWords...):
		return goRole
	}
	return noRole
}

func roleOfTime(c column) role {
	has := func(wanted ...string) bool { return hasWord(c.name, wanted...) }
	switch {
	case has("last", "first", "updated", "modified"):
		return noRole
	case has(expiryWords...), has("valid") && has("until"):
		return expiryRole
	case has("until", "after", "before", "next"):
		return dueRole
	case has(stopWords...):
		return stopRole
	case has(doneWords...):
		return doneRole
	case has(createdWords...):
		return createdRole
	case has(dueWords...):
		return dueRole
	case has(goWords...):
		return goRole
	}
	return noRole
}

var shortText = regexp.MustCompile(`(?i)char.*\(\d\d?\)$`)

// mayMatter reports whether a column's values are worth reading. Those that may be long are not, unless their name says so.
func (t table) mayMatter(c column) bool {
	return t.roleOf(c) != noRole || t.looksLikeTime(c) || c.allowed != nil || shortText.MatchString(c.sqlType) ||
		hasWord(c.name, slices.Concat(createdWords, dueWords, []string{"stage", "phase", "outcome", "result"})...)
}
