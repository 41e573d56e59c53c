package winsw

import (
	"regexp"
	"strings"
)

// Until a value is finished, a variable in it stands between these marks, which
// XML cannot hold. That keeps it apart from text that only looks like one.
const (
	variableStart = "\x01"
	variableEnd   = "\x02"
	baseFolder    = variableStart + "LASTCALL_DIR" + variableEnd
)

// maxExpandedBytes bounds all that <env> values may expand to, since each can double the last.
const maxExpandedBytes = 1 << 20

var (
	reference = regexp.MustCompile(`^%([^%\s]+)%`)
	// outsideName needs three characters, to pass over %C3%A9 in a URL and %p_%t in a JVM's log name.
	outsideName = regexp.MustCompile(`^[A-Za-z_][A-Za-z0-9_]{2,}$`)
	finisher    = strings.NewReplacer("${", "$${", variableStart, "${", variableEnd, "}")
)

// expand replaces each %NAME% by the value that the file gives it, or else by a variable.
func (c *converter) expand(text string) string {
	var out strings.Builder
	for {
		at := strings.IndexByte(text, '%')
		if at < 0 || c.expanded > maxExpandedBytes {
			return out.String() + text
		}
		out.WriteString(text[:at])
		text = text[at:]
		value, length := "%", 1
		if match := reference.FindStringSubmatch(text); match != nil {
			if found, ok := c.lookup(match[1]); ok {
				value, length = found, len(match[0])
			}
		}
		c.expanded += len(value)
		out.WriteString(value)
		text = text[length:]
	}
}

func (c *converter) lookup(name string) (string, bool) {
	if value, ok := c.variables[strings.ToUpper(name)]; ok {
		return value, true
	}
	if outsideName.MatchString(name) {
		c.note("%%%[1]s%% became ${%[1]s}: set it for the whole system or in env_file. Its value is never split into several arguments", name)
		return variableStart + name + variableEnd, true
	}
	if strings.EqualFold(name, "ProgramFiles(x86)") {
		c.note("%%%s%% is not a name that a config can expand: write the folder in its place", name)
	}
	return "", false
}

// finish turns an expanded value into the config's own notation.
func (c *converter) finish(text string) string {
	if strings.Contains(text, "$"+variableStart) {
		c.note("a $ directly before a variable now reads as $${, a literal ${: put the whole value in env_file")
	}
	return finisher.Replace(text)
}

func (c *converter) finishAll(texts []string) []string {
	finished := make([]string, len(texts))
	for i, text := range texts {
		finished[i] = c.finish(text)
	}
	return finished
}
