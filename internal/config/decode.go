package config

import (
	"encoding/json"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"go.yaml.in/yaml/v4"
)

// decoder fills a File from YAML nodes. It stands in for the YAML library's
// own decoding because values are expanded before they are typed, and because
// later checks need the line of every key.
type decoder struct {
	file   *File
	vars   *variables
	faults Faults
	// values and bytes count what has been read, aliases each time they are used.
	values, bytes int
}

func (d *decoder) fault(key, format string, args ...any) {
	d.faults = append(d.faults, d.file.Fault(key, format, args...))
}

func (d *decoder) exhausted() bool { return d.values > maxValues || d.bytes > maxExpandedBytes }

// visit follows an alias and counts the node. It returns nil past the limits.
func (d *decoder) visit(n *yaml.Node) *yaml.Node {
	if n.Kind == yaml.AliasNode {
		n = n.Alias
	}
	d.values++
	d.bytes += len(n.Value)
	if d.exhausted() {
		return nil
	}
	return n
}

func isNull(n *yaml.Node) bool { return n.Kind == yaml.ScalarNode && n.ShortTag() == "!!null" }

func (d *decoder) decode(n *yaml.Node, v reflect.Value, key string, tag reflect.StructTag) {
	if n = d.visit(n); n == nil {
		return
	}
	if n.Style&yaml.TaggedStyle != 0 && !strings.HasPrefix(n.Tag, "!!") {
		d.fault(key, "YAML reads a leading ! as a tag; put the value in quotes")
		return
	}
	if v.Type() == reflect.TypeFor[JSON]() {
		text, _ := json.Marshal(d.jsonValue(n, key))
		v.SetString(string(text))
		return
	}
	if v.Kind() == reflect.Pointer && v.Type().Elem().Kind() == reflect.Struct {
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	// A field's null means "not set". In a list or a map it is text, as in
	// [echo, null] or {reason: NULL}.
	if isNull(n) && v.Kind() != reflect.Struct && tag != "" {
		return
	}
	_, isOrdered := v.Interface().(ordered)
	switch {
	case v.Kind() == reflect.Struct:
		d.section(n, v, key)
	case v.Kind() == reflect.Map, isOrdered:
		d.mapping(n, v, key)
	case v.Kind() == reflect.Slice:
		d.list(n, v, key)
	default:
		d.scalar(n, v, key, tag)
	}
}

// field is a key of a section.
type field struct {
	reflect.StructField
	key string
}

func fieldsOf(t reflect.Type) []field {
	var fields []field
	for f := range t.Fields() {
		if key, _, _ := strings.Cut(f.Tag.Get("yaml"), ","); key != "" && key != "-" {
			fields = append(fields, field{f, key})
		}
	}
	return fields
}

func (d *decoder) section(n *yaml.Node, v reflect.Value, key string) {
	fields := fieldsOf(v.Type())
	known := make([]string, len(fields))
	for i, f := range fields {
		known[i] = f.key
	}
	if n.Kind != yaml.MappingNode && !isNull(n) {
		d.fault(key, "expected keys with values, such as `%s: …`, with a space after the colon", known[0])
		return
	}
	before := len(d.faults)
	for _, p := range d.pairs(n, key, 0) {
		at := d.enter(key, p)
		switch i := slices.Index(known, p.name); {
		case i >= 0:
			d.decode(p.value, v.FieldByIndex(fields[i].Index), at, fields[i].Tag)
		case key == "" && strings.HasPrefix(p.name, "x-"): // a home for anchors
		default:
			d.fault(at, "unknown key; %s", Suggest(p.name, known))
		}
	}
	own := d.faults[before:]
	for _, f := range fields {
		at, value := join(key, f.key), v.FieldByIndex(f.Index)
		if f.Tag.Get("required") != "" && value.IsZero() && len(own.At(at)) == 0 {
			d.fault(at, "missing or empty; add it (%s)", f.Tag.Get("doc"))
		}
	}
}

func (d *decoder) mapping(n *yaml.Node, v reflect.Value, key string) {
	if n.Kind != yaml.MappingNode {
		d.fault(key, "expected names with values, each as `name: …` with no dash before it")
		return
	}
	for _, p := range d.pairs(n, key, 0) {
		at := d.enter(key, p)
		elem := reflect.New(v.Type().Elem()).Elem()
		if v.Kind() == reflect.Slice {
			elem.Field(0).SetString(p.name)
			d.decode(p.value, elem.Field(1), at, "")
			v.Set(reflect.Append(v, elem))
			continue
		}
		if v.IsNil() {
			v.Set(reflect.MakeMap(v.Type()))
		}
		d.decode(p.value, elem, at, "")
		v.SetMapIndex(reflect.ValueOf(p.name), elem)
	}
}

func (d *decoder) list(n *yaml.Node, v reflect.Value, key string) {
	items := n.Content
	switch {
	case n.Kind == yaml.SequenceNode:
	case v.Type() == reflect.TypeFor[Argv]():
		d.fault(key, `expected a list, such as [./send, --fast]; no shell splits a line, so for one write [sh, -c, "…"]`)
		return
	case n.Kind == yaml.ScalarNode && v.Type().Elem().Kind() != reflect.Struct:
		items = []*yaml.Node{n}
	default:
		d.fault(key, "expected a list; start each entry with a dash and a space")
		return
	}
	for i, item := range items {
		if d.exhausted() {
			return
		}
		at := fmt.Sprintf("%s[%d]", key, i)
		d.file.lines[at] = item.Line
		v.Set(reflect.Append(v, reflect.Zero(v.Type().Elem())))
		d.decode(item, v.Index(i), at, "")
	}
}

func (d *decoder) scalar(n *yaml.Node, v reflect.Value, key string, tag reflect.StructTag) {
	if n.Kind != yaml.ScalarNode {
		d.fault(key, "expected one value; put it in quotes if it starts with { or [, or holds a colon and a space")
		return
	}
	text := d.expand(n, key)
	if text == "" {
		return
	}
	// Messages quote the value as written: what a variable holds may be secret.
	if enum := tag.Get("enum"); enum != "" {
		known := strings.Split(enum, ",")
		i := slices.IndexFunc(known, func(word string) bool { return strings.EqualFold(word, text) })
		if i < 0 {
			d.fault(key, "%.60q is not known; %s", n.Value, Suggest(strings.ToLower(text), known))
			return
		}
		text = known[i]
	}
	if v.Kind() == reflect.Pointer { // Such a key tells a zero that is given from none.
		v.Set(reflect.New(v.Type().Elem()))
		v = v.Elem()
	}
	if v.Kind() == reflect.String {
		if tag.Get("path") != "" {
			text = d.file.Resolve(text)
		}
		v.SetString(text)
		return
	}
	if err := parseScalar(strings.TrimSpace(text), v); err != nil {
		d.fault(key, "%.60q %v", n.Value, err)
	} else if tag.Get("min") != "" && v.Int() < 1 {
		d.fault(key, "must be more than zero; leave it out for the default")
	}
}

// expand returns a scalar's text with its variables filled in, or "" if one is at fault.
func (d *decoder) expand(n *yaml.Node, key string) string {
	text, problems := d.vars.expand(n.Value, key)
	d.bytes += len(text)
	for _, p := range problems {
		d.fault(key, "%s", p)
	}
	if len(problems) > 0 {
		return ""
	}
	return text
}

// jsonValue returns n, which has been visited, as a value that encoding/json can write.
func (d *decoder) jsonValue(n *yaml.Node, key string) any {
	switch {
	case n == nil:
		return nil
	case n.Kind == yaml.SequenceNode:
		items := []any{}
		for _, item := range n.Content {
			items = append(items, d.jsonValue(d.visit(item), key))
		}
		return items
	case n.Kind == yaml.MappingNode:
		members := map[string]any{}
		for _, p := range d.pairs(n, key, 0) {
			members[p.name] = d.jsonValue(d.visit(p.value), key)
		}
		return members
	}
	return scalarJSON(n, d.expand(n, key))
}

// pair is one key of a YAML mapping.
type pair struct {
	name  string
	line  int
	value *yaml.Node
}

// enter records where p is, and returns its full key.
func (d *decoder) enter(parent string, p pair) string {
	key := join(parent, p.name)
	d.bytes += len(key)
	d.file.lines[key] = p.line
	return key
}

func join(parent, name string) string {
	if parent == "" {
		return name
	}
	return parent + "." + name
}

// pairs lists a mapping's own keys, then those it merges in with "<<".
func (d *decoder) pairs(n *yaml.Node, key string, depth int) []pair {
	var own, merged []pair
	seen := map[string]int{}
	for i := 0; i+1 < len(n.Content); i += 2 {
		k, value := d.visit(n.Content[i]), n.Content[i+1]
		if k == nil {
			return nil
		}
		at := Fault{File: d.file.name, Line: k.Line, Key: key}
		switch {
		case k.Kind != yaml.ScalarNode || k.Value == "" || len(k.Value) > maxKeyBytes:
			at.Problem = fmt.Sprintf("a key must be a name of 1 to %d bytes", maxKeyBytes)
			d.faults = append(d.faults, at)
		case k.ShortTag() == "!!merge":
			merged = append(merged, d.merge(value, key, depth+1)...)
		case seen[k.Value] > 0:
			at.Key = join(key, k.Value)
			at.Problem = fmt.Sprintf("already set on line %d; keep one of the two", seen[k.Value])
			d.faults = append(d.faults, at)
		default:
			seen[k.Value] = k.Line
			own = append(own, pair{k.Value, k.Line, value})
		}
	}
	for _, p := range merged {
		if seen[p.name] == 0 {
			seen[p.name] = p.line
			own = append(own, p)
		}
	}
	return own
}

func (d *decoder) merge(n *yaml.Node, key string, depth int) (pairs []pair) {
	switch n = d.visit(n); {
	case n == nil:
	case depth > maxDepth:
		d.values = maxValues + 1 // a mapping that merges itself
	case n.Kind == yaml.MappingNode:
		return d.pairs(n, key, depth)
	case n.Kind == yaml.SequenceNode:
		for _, item := range n.Content {
			pairs = append(pairs, d.merge(item, key, depth+1)...)
		}
	default:
		d.fault(key, "<< needs keys to merge, such as `<<: *defaults`")
	}
	return pairs
}
