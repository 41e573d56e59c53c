package config

import (
	"encoding/json"
	"reflect"
	"strings"
	"testing"
	"time"
)

type schema = map[string]any

// schemaOf describes what the decoder accepts for a type, in JSON Schema draft 7,
// which every YAML editor plug-in reads.
func schemaOf(t reflect.Type, tag reflect.StructTag) schema {
	orVariable := func(s schema) schema { return schema{"anyOf": []schema{s, {"$ref": "#/definitions/variable"}}} }
	text := schema{"$ref": "#/definitions/text"}
	switch t {
	case reflect.TypeFor[time.Duration]():
		return orVariable(schema{"type": []string{"string", "integer"}, "maximum": 0, "pattern": `^(0|([0-9.]+ ?(ns|us|µs|ms|s|m|h) ?)+)$`})
	case reflect.TypeFor[Size]():
		return orVariable(schema{"type": []string{"string", "integer"}, "pattern": `^[0-9.]+ ?([kKmMgG]i?)?[bB]?$`})
	case reflect.TypeFor[Rate]():
		return orVariable(schema{"type": "string", "pattern": `^[0-9.]+ ?/ ?[0-9.]*(ms|s|m|h)$`})
	case reflect.TypeFor[JSON]():
		return schema{}
	case reflect.TypeFor[Argv]():
		return schema{"type": "array", "minItems": 1, "items": text}
	}
	if m, ok := reflect.Zero(t).Interface().(ordered); ok {
		return schema{"type": "object", "additionalProperties": schemaOf(m.valueType(), "")}
	}
	switch t.Kind() {
	case reflect.Pointer:
		return schemaOf(t.Elem(), tag)
	case reflect.Struct:
		return sectionSchema(t)
	case reflect.Map:
		return schema{"type": "object", "additionalProperties": text}
	case reflect.Slice:
		item := schemaOf(t.Elem(), "")
		if t.Elem().Kind() == reflect.Struct {
			return schema{"type": "array", "items": item}
		}
		return schema{"anyOf": []schema{{"type": "array", "items": item}, item}}
	case reflect.Int:
		return orVariable(schema{"type": "integer", "minimum": 1})
	case reflect.Bool:
		return orVariable(schema{"type": "boolean"})
	}
	if enum := tag.Get("enum"); enum != "" {
		return orVariable(schema{"enum": strings.Split(enum, ",")})
	}
	return schema{"allOf": []schema{text}} // draft 7 ignores a description beside $ref
}

func sectionSchema(t reflect.Type) schema {
	properties, required := schema{}, []string{}
	for _, f := range fieldsOf(t) {
		p := schemaOf(f.Type, f.Tag)
		p["description"] = f.Tag.Get("doc")
		properties[f.key] = p
		if f.Tag.Get("required") != "" {
			required = append(required, f.key)
		}
	}
	s := schema{"type": []string{"object", "null"}, "properties": properties, "additionalProperties": false}
	if len(required) > 0 {
		s["type"], s["required"] = "object", required
	}
	return s
}

func TestPublishedSchemaIsInStep(t *testing.T) {
	s := sectionSchema(reflect.TypeFor[File]())
	s["$schema"] = "http://json-schema.org/draft-07/schema#"
	s["title"] = "lastcall config"
	s["patternProperties"] = schema{"^x-": true}
	s["definitions"] = schema{
		"text":     schema{"type": []string{"string", "number", "boolean", "null"}},
		"variable": schema{"type": "string", "pattern": `\$\{.+\}`},
	}
	data, err := json.MarshalIndent(s, "", "  ")
	if err != nil {
		t.Fatal(err)
	}
	golden(t, "../../docs/lastcall.schema.json", string(data)+"\n")
}

// eachKey visits the name of every key of the format.
func eachKey(t reflect.Type, visit func(key string)) {
	switch m, ok := reflect.Zero(t).Interface().(ordered); {
	case ok:
		eachKey(m.valueType(), visit)
	case t.Kind() == reflect.Pointer, t.Kind() == reflect.Slice:
		eachKey(t.Elem(), visit)
	case t.Kind() == reflect.Struct:
		for _, f := range fieldsOf(t) {
			visit(f.key)
			eachKey(f.Type, visit)
		}
	}
}

func TestEveryKeyIsDocumentedAndInTheGoldenFile(t *testing.T) {
	manual, sample := read(t, "../../docs/config.md"), read(t, "testdata/valid/everything.yaml")
	eachKey(reflect.TypeFor[File](), func(key string) {
		if !strings.Contains(manual, "`"+key+"`") && !strings.Contains(manual, "."+key+"`") {
			t.Errorf("docs/config.md does not mention %s", key)
		}
		if !strings.Contains(sample, key+":") {
			t.Errorf("everything.yaml does not set %s", key)
		}
	})
}
