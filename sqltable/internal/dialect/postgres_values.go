package dialect

import (
	"context"
	"fmt"
	"strconv"
	"strings"
	"unicode/utf8"

	"github.com/lastcall/lastcall/sqltable/internal/client"
)

type postgresValues struct{}

// postgresLeaf returns a subquery that follows a type through its domains and arrays, to the type of the single values.
// Its columns are that type's name, whether there was an array on the way, whether the type is compound, and the innermost type modifier.
//
// An extension's type counts as compound because it may have a cast to JSON, which to_json would use.
func postgresLeaf(typeOID, modifier string) string {
	const firstUserOID = "16384"
	return `(WITH RECURSIVE chain (id, is_array, modifier, depth) AS (SELECT ` + typeOID + `, false, ` + modifier + `, 0 UNION ALL
			SELECT coalesce(nullif(u.typbasetype, 0), u.typelem), is_array OR u.typbasetype = 0, greatest(modifier, u.typtypmod), depth + 1
			FROM chain JOIN pg_type u ON u.oid = id WHERE u.typbasetype <> 0 OR u.typelem <> 0 AND u.typlen < 0)
		SELECT u.typname::text AS name, is_array, u.typtype IN ('c', 'p') OR u.typtype = 'b' AND u.oid >= ` + firstUserOID + ` AS compound, modifier
		FROM chain JOIN pg_type u ON u.oid = id ORDER BY depth DESC LIMIT 1)`
}

// postgresType is a row of postgresLeaf.
type postgresType struct {
	name            string
	array, compound bool
	modifier        int
}

func (t *postgresType) dest() []any { return []any{&t.name, &t.array, &t.compound, &t.modifier} }

func (t *postgresType) form() Form {
	f := Form{Kind: kindOfType(t.name), Array: t.array, Compound: t.array && t.compound}
	switch {
	case t.compound, t.name == "bit":
		f.Kind = Text
	case t.name == "float4":
		f.Kind = ShortFloat
	case t.name == "oid", t.name == "xid", t.name == "cid":
		f.Kind = Integer
	}
	return f
}

// characters returns the most that a value can have, or 0 if there is no limit.
func (t *postgresType) characters() int {
	const header = 4 // the modifier counts the bytes that hold the length
	if t.array || t.name != "varchar" && t.name != "bpchar" {
		return 0
	}
	return max(t.modifier-header, 0)
}

func (postgresValues) FormOf(ctx context.Context, q client.Querier, expr, table string) (Form, error) {
	var oid int64
	if _, err := client.First(ctx, q, "SELECT pg_typeof((SELECT "+expr+" FROM "+table+" LIMIT 0))::oid::bigint", nil, &oid); err != nil {
		return Form{}, err
	}
	var leaf postgresType
	_, err := client.First(ctx, q, "SELECT * FROM "+postgresLeaf("$1::bigint::oid", "-1")+" leaf", []any{oid}, leaf.dest()...)
	return leaf.form(), err
}

func (postgresValues) Deliverable(l Link, f Form, ref string) string {
	switch {
	case f.Compound:
		ref = "to_json(" + ref + "::text[])"
	case f.Array:
		ref = "to_json(" + ref + ")"
	case f.Kind != Text && f.Kind != JSON:
		return ref
	}
	if !l.Recodes {
		return ref
	}
	// concat prints a value as the server would send it, which a cast to text does not always do.
	return "CASE WHEN num_nonnulls(" + ref + ") = 1 THEN convert_to(concat(" + ref + "), 'UTF8') END"
}

// Bindable reads text, which every driver can send back, except where a session's settings can make the text inexact.
func (postgresValues) Bindable(_ Link, f Form, ref string) string {
	text, iso := ref+"::text", "to_json("+ref+") #>> '{}'"
	if f.Array {
		iso = "translate(" + iso + ", '[]', '{}')"
	}
	switch {
	case f.Kind == Time: // other styles abbreviate the zone, and IST is in Ireland, Israel and India
		return "CASE WHEN current_setting('DateStyle') LIKE 'ISO%' THEN " + text + " ELSE " + iso + " END"
	case !f.Array && (f.Kind == Float || f.Kind == ShortFloat):
		return ref
	}
	return text
}

func (postgresValues) Rebind(s *Statement, _ Link, f Form, c *Column, value any) string {
	switch v := value.(type) {
	case []byte:
		value = string(v)
	case float64:
		value = postgresFloat(v, f.Kind)
	}
	if c == nil {
		return s.Bind(value) // the statement gives it a type
	}
	return s.BindAs(c, value)
}

func postgresFloat(v float64, kind Kind) string {
	bits := 64
	if kind == ShortFloat {
		bits = 32
	}
	return strings.NewReplacer("+Inf", "Infinity", "-Inf", "-Infinity").Replace(strconv.FormatFloat(v, 'f', -1, bits))
}

func (postgresValues) BindText(s *Statement, l Link, text any) string {
	if str, ok := text.(string); ok && l.Recodes {
		return "convert_from(" + s.Bind([]byte(str)) + "::bytea, 'UTF8')"
	}
	return s.BindAs(textColumn, text)
}

// Portable spells each character beyond ASCII by its number.
func (postgresValues) Portable(l Link, token string) string {
	if !l.Recodes || !utf8.ValidString(token) || utf8.RuneCountInString(token) == len(token) {
		return token
	}
	backslashes := strings.NewReplacer(`\`, `\\`)
	const inString, inName = `\U%08X`, `\+%06X`
	switch {
	case token[0] == '\'':
		return " E" + numberCharacters(backslashes.Replace(token), inString)
	case strings.EqualFold(token[:2], "E'"):
		return numberCharacters(token, inString)
	case token[0] == '$':
		tag := strings.IndexByte(token[1:], '$') + 2
		body := strings.ReplaceAll(token[tag:len(token)-tag], "'", "''")
		return " E'" + numberCharacters(backslashes.Replace(body), inString) + "'"
	case token[0] == '"':
		return " U&" + numberCharacters(backslashes.Replace(token), inName)
	}
	return ` U&"` + numberCharacters(strings.Map(lowerASCII, token), inName) + `"`
}

func numberCharacters(text, format string) string {
	var b strings.Builder
	for _, r := range text {
		if r < utf8.RuneSelf {
			b.WriteRune(r)
		} else {
			fmt.Fprintf(&b, format, r)
		}
	}
	return b.String()
}

func lowerASCII(r rune) rune {
	if 'A' <= r && r <= 'Z' {
		return r + 'a' - 'A'
	}
	return r
}

func (postgresValues) Cut(characters int) (before, after string) {
	return "left((", ")::text, " + strconv.Itoa(characters) + ")"
}
