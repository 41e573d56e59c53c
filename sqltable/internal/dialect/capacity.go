package dialect

import (
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/charmap"
)

// Capacity is the text that a column can hold. The zero value holds any.
type Capacity struct {
	// Characters and Bytes are limits, or 0.
	Characters, Bytes int
	// Charset is the database's name for the column's character set.
	Charset string
}

// Fit cuts text to the limits, and puts ? for each character that the character set lacks.
func (c Capacity) Fit(text string) string {
	var fitted strings.Builder
	characters, bytes := 0, 0
	for _, r := range text {
		width, held := c.width(r)
		if !held {
			r, width = '?', 1
		}
		characters, bytes = characters+1, bytes+width
		if c.Characters > 0 && characters > c.Characters || c.Bytes > 0 && bytes > c.Bytes {
			break
		}
		fitted.WriteRune(r)
	}
	return fitted.String()
}

// width returns the most bytes that a character may take, and whether the character set has it.
func (c Capacity) width(r rune) (bytes int, held bool) {
	const lastBasic = 0xFFFF
	if table := singleByteCharsets[c.Charset]; table != nil {
		_, held := table.EncodeRune(r)
		return 1, held
	}
	switch c.Charset {
	case "", "UTF8", "SQL_ASCII", "utf8mb4":
		return utf8.RuneLen(r), true
	case "utf16", "utf16le", "utf32", "gb18030":
		return utf8.UTFMax, true
	case "ascii":
		return 1, r < utf8.RuneSelf
	case "ucs2":
		return 2, r <= lastBasic
	}
	return utf8.RuneLen(r), r <= lastBasic
}

// singleByteCharsets has PostgreSQL's names in upper case, and MySQL's in lower case.
var singleByteCharsets = map[string]*charmap.Charmap{
	"LATIN1": charmap.ISO8859_1, "LATIN2": charmap.ISO8859_2, "LATIN3": charmap.ISO8859_3, "LATIN4": charmap.ISO8859_4,
	"LATIN5": charmap.ISO8859_9, "LATIN6": charmap.ISO8859_10, "LATIN7": charmap.ISO8859_13, "LATIN8": charmap.ISO8859_14,
	"LATIN9": charmap.ISO8859_15, "LATIN10": charmap.ISO8859_16,
	"ISO_8859_5": charmap.ISO8859_5, "ISO_8859_6": charmap.ISO8859_6, "ISO_8859_7": charmap.ISO8859_7, "ISO_8859_8": charmap.ISO8859_8,
	"KOI8R": charmap.KOI8R, "KOI8U": charmap.KOI8U, "WIN866": charmap.CodePage866, "WIN874": charmap.Windows874,
	"WIN1250": charmap.Windows1250, "WIN1251": charmap.Windows1251, "WIN1252": charmap.Windows1252, "WIN1253": charmap.Windows1253,
	"WIN1254": charmap.Windows1254, "WIN1255": charmap.Windows1255, "WIN1256": charmap.Windows1256, "WIN1257": charmap.Windows1257,
	"WIN1258": charmap.Windows1258,

	"latin1": charmap.Windows1252, "latin2": charmap.ISO8859_2, "latin5": charmap.ISO8859_9, "latin7": charmap.ISO8859_13,
	"cp850": charmap.CodePage850, "cp852": charmap.CodePage852, "koi8r": charmap.KOI8R, "hebrew": charmap.ISO8859_8,
	"cp1250": charmap.Windows1250, "cp1251": charmap.Windows1251, "cp1257": charmap.Windows1257,
}
