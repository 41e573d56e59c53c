package claim

import "time"

// crowdingLasts is how long the turns go on after due entries last filled a claim.
const crowdingLasts = time.Minute

// precedence says whether due entries or rows with no entry have the first pick in a table with partitions.
// Entries do, but they take turns once they fill whole claims. Otherwise the entries of partitions that are down
// would use every worker that such partitions share, and one that is slow or has come back would never be called.
type precedence struct {
	freshFirst bool
	crowdedAt  time.Time
}

// delivered counts a claim that gave something. crowded says that due entries left no room for other rows.
func (p *precedence) delivered(crowded bool) {
	if crowded {
		p.crowdedAt = time.Now()
	}
	p.freshFirst = !p.freshFirst && time.Since(p.crowdedAt) < crowdingLasts
}
