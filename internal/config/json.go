package config

import (
	"encoding/json"
	"strings"

	"go.yaml.in/yaml/v4"
)

// JSON is any YAML value, kept as JSON text. Types matter: true and "true" differ.
type JSON string

// plainJSON returns the value that an unquoted scalar stands for, once variables are expanded.
func plainJSON(text string) any {
	switch strings.ToLower(text) {
	case "", "~", "null":
		return nil
	case "true":
		return true
	case "false":
		return false
	}
	if (text[0] == '-' || isDigit(text[0])) && json.Valid([]byte(text)) {
		return json.Number(text)
	}
	return text
}

// scalarJSON returns the value of the scalar n, whose expanded text is given.
func scalarJSON(n *yaml.Node, text string) any {
	if n.Style != 0 { // It is quoted, or a block of text.
		return text
	}
	return plainJSON(text)
}
