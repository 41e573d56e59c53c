package drill

import (
	"bufio"
	"fmt"
	"net/http"
	"net/textproto"
	"strings"

	"github.com/lastcall/lastcall"
)

// ParseHeader reads "Name: value" lines. Its error never shows one, which may be a secret.
func ParseHeader(lines []string) (http.Header, error) {
	header := http.Header{}
	for i, line := range lines {
		fields, err := textproto.NewReader(bufio.NewReader(strings.NewReader(line + "\r\n\r\n"))).ReadMIMEHeader()
		name, _, _ := strings.Cut(line, ":")
		if err != nil || len(fields) != 1 || strings.ContainsAny(line, "\r\n") || strings.Contains(name, " ") {
			return nil, &lastcall.ConfigError{Field: "--header", Problem: fmt.Sprintf(`number %d is not a header; write it as "Name: value", on one line`, i+1)}
		}
		header.Add(name, fields.Get(name))
	}
	return header, nil
}
