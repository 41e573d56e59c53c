package config

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"strings"
	"unicode/utf8"

	"github.com/dustin/go-humanize"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

var lineEndings = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// readText reads a file of at most limit bytes: UTF-8, or UTF-16 with a
// byte-order mark. Its errors leave the file's name to the caller.
func readText(path string, limit int) (string, error) {
	file, err := os.Open(path)
	if err != nil {
		return "", withoutPath(err)
	}
	defer file.Close()
	data, err := io.ReadAll(io.LimitReader(file, int64(limit)+1))
	if err != nil {
		return "", withoutPath(err)
	}
	if len(data) > limit {
		return "", fmt.Errorf("larger than the limit of %s", humanize.IBytes(uint64(limit)))
	}
	if data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data); err != nil {
		return "", err
	}
	data = []byte(lineEndings.Replace(string(data)))
	n := 0
	for line := range bytes.Lines(data) {
		if n++; !utf8.Valid(line) || bytes.IndexByte(line, 0) >= 0 {
			return "", fmt.Errorf("line %d is not UTF-8 text; save the file as UTF-8", n)
		}
	}
	return string(data), nil
}

func withoutPath(err error) error {
	if pe, ok := errors.AsType[*fs.PathError](err); ok {
		return pe.Err
	}
	return err
}

// ReadSetup returns the text of the setup file.
func (f *File) ReadSetup() (string, error) {
	text, err := readText(f.Setup, maxSetupBytes)
	if err != nil {
		return "", fmt.Errorf("cannot read %s: %w", f.Setup, err)
	}
	return text, nil
}
