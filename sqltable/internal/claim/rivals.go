package claim

const (
	// minUnopposed is the size from which a claim gains anything by expecting no rival.
	minUnopposed = 100
	// firstStreak is how many rows must be won in a row before that is expected.
	firstStreak = 400
)

// rivals judges whether other processes go for the same rows. An INSERT that expects none is cheaper, but if it
// meets one it fails, and leaves an error in the server's log. So each such failure makes the next far rarer.
type rivals struct {
	// streak counts the rows won since the last that was lost.
	streak    int64
	surprises int
}

// unlikely reports whether a claim of so many rows should expect to win them all.
func (r *rivals) unlikely(rows int) bool {
	return rows >= minUnopposed && r.streak>>(6*r.surprises) >= firstStreak
}

// surprised notes that a claim met a rival that it did not expect.
func (r *rivals) surprised() { r.streak, r.surprises = 0, r.surprises+1 }

// note counts what a claim won of the rows that it wanted.
func (r *rivals) note(won, wanted int) {
	if r.streak += int64(won); won < wanted {
		r.streak = 0
	}
}
