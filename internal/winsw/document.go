package winsw

import (
	"bytes"
	"encoding/xml"
	"errors"
	"fmt"
	"io"
	"strings"

	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// An element is a part of the XML file, which remembers whether it was read.
type element struct {
	XMLName  xml.Name
	Attrs    []xml.Attr `xml:",any,attr"`
	Text     string     `xml:",chardata"`
	Children []*element `xml:",any"`

	line int
	used bool
}

// UnmarshalXML decodes as usual, and notes the line.
func (e *element) UnmarshalXML(d *xml.Decoder, start xml.StartElement) error {
	type plain element
	e.line, _ = d.InputPos()
	return d.DecodeElement((*plain)(e), &start)
}

// parse returns the root element.
func parse(data []byte) (*element, error) {
	d := xml.NewDecoder(transform.NewReader(bytes.NewReader(data), unicode.BOMOverride(transform.Nop)))
	d.CharsetReader = func(label string, r io.Reader) (io.Reader, error) {
		if strings.HasPrefix(strings.ToLower(label), "utf-16") {
			return r, nil // decoded already, or the declaration could not have been read
		}
		encoding, err := htmlindex.Get(label)
		if err != nil {
			return nil, err
		}
		return encoding.NewDecoder().Reader(r), nil
	}
	var root *element
	for {
		next := new(element)
		err := d.Decode(next)
		line, _ := d.InputPos()
		switch syntax, isSyntax := errors.AsType[*xml.SyntaxError](err); {
		case isSyntax:
			return nil, fault{syntax.Line, "not valid XML: " + syntax.Msg + "; " + syntaxFix(syntax.Msg)}
		case errors.Is(err, io.EOF) && root == nil:
			return nil, fault{1, "there is no XML in it; give WinSW's XML file, which starts with <service>"}
		case errors.Is(err, io.EOF):
			return root, nil
		case err != nil:
			return nil, fault{line, fmt.Sprintf("%v; save it as plain XML 1.0 in UTF-8", err)}
		case root != nil:
			return nil, fault{next.line, "a second root element; a file describes one service"}
		case next.name() != "service" && next.name() != "configuration":
			return nil, fault{next.line, fmt.Sprintf("the root element is <%s>; a WinSW file starts with <service> or <configuration>", next.name())}
		}
		root = next
	}
}

func syntaxFix(message string) string {
	switch {
	case strings.Contains(message, "UTF-8"), strings.Contains(message, "illegal character"):
		return "save the file as UTF-8"
	case strings.Contains(message, "entity"):
		return "write & as &amp;"
	}
	return "check that every tag is closed and every attribute quoted"
}

func (e *element) name() string { return e.XMLName.Local }

// child returns the first child with this name, as WinSW does, or nil.
func (e *element) child(name string) *element {
	for _, c := range e.Children {
		if c.name() == name {
			c.used = true
			return c
		}
	}
	return nil
}

func (e *element) all(name string) []*element {
	var found []*element
	for _, c := range e.Children {
		if c.name() == name {
			c.used = true
			found = append(found, c)
		}
	}
	return found
}

// text returns the trimmed text. A nil element has none.
func (e *element) text() string {
	if e == nil {
		return ""
	}
	return strings.TrimSpace(e.Text)
}

func (e *element) attr(name string) string {
	if e != nil {
		for _, a := range e.Attrs {
			if a.Name.Local == name {
				return a.Value
			}
		}
	}
	return ""
}

// A fault is something wrong with the file.
type fault struct {
	line    int
	problem string
}

func (f fault) Error() string { return f.problem }
