package dialect

import (
	"fmt"
	"strings"

	"github.com/lastcall/lastcall/sqltable/internal/key"
)

// MaxName is the length of the longest name that every database keeps.
const MaxName = 63

// ShortName returns a name that every database keeps whole. Distinct names stay distinct.
func ShortName(name string) string {
	if len(name) <= MaxName {
		return name
	}
	suffix := fmt.Sprintf("_%08x", uint32(key.NewHash().Text(name)))
	return strings.ToValidUTF8(name[:MaxName-len(suffix)], "") + suffix
}
