package winsw

import (
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"
)

var (
	durationPattern = regexp.MustCompile(`^(\d{1,9})\s*([a-z]*)$`)
	durationUnits   = map[string]time.Duration{
		"": time.Millisecond, "ms": time.Millisecond, "sec": time.Second, "secs": time.Second,
		"min": time.Minute, "mins": time.Minute, "hr": time.Hour, "hrs": time.Hour,
		"hour": time.Hour, "hours": time.Hour, "day": 24 * time.Hour, "days": 24 * time.Hour,
	}
)

// longestTimeout is about the most that Windows can hold, in 32 bits of milliseconds.
const longestTimeout = 49 * 24 * time.Hour

// parseDuration reads a whole number and a unit. A bare number is milliseconds.
func parseDuration(text string) (time.Duration, bool) {
	match := durationPattern.FindStringSubmatch(strings.ToLower(text))
	if match == nil {
		return 0, false
	}
	count, _ := strconv.Atoi(match[1])
	unit, known := durationUnits[match[2]]
	if !known || time.Duration(count) > longestTimeout/unit {
		return 0, false
	}
	return time.Duration(count) * unit, true
}

// splitArguments splits a command line as the Microsoft C runtime does.
// windows.DecomposeCommandLine would do it, but only on Windows.
func splitArguments(line string) []string {
	var args []string
	var arg strings.Builder
	var quoted, begun bool
	for i := 0; i < len(line); i++ {
		switch c := line[i]; {
		case c == '\\':
			// Backslashes are special only before a quote: two make one, and an odd one escapes it.
			run := len(line[i:]) - len(strings.TrimLeft(line[i:], `\`))
			i += run - 1
			if !strings.HasPrefix(line[i+1:], `"`) {
				arg.WriteString(strings.Repeat(`\`, run))
			} else if arg.WriteString(strings.Repeat(`\`, run/2)); run%2 == 1 {
				arg.WriteByte('"')
				i++
			}
		case c == '"' && quoted && strings.HasPrefix(line[i+1:], `"`):
			arg.WriteByte('"')
			i++
		case c == '"':
			quoted = !quoted
		case (c == ' ' || c == '\t') && !quoted:
			if begun {
				args = append(args, arg.String())
			}
			arg.Reset()
			begun = false
			continue
		default:
			arg.WriteByte(c)
		}
		begun = true
	}
	if begun {
		args = append(args, arg.String())
	}
	return args
}

var quietCurlFlag = regexp.MustCompile(`^(-[sSfvi]+|--silent|--show-error|--fail|--verbose|--include)$`)

// postedURL returns the URL if argv is a curl that does nothing but an empty POST.
func postedURL(argv []string) (url string, ok bool) {
	name := strings.ToLower(argv[0][strings.LastIndexAny(argv[0], `\/`)+1:])
	if name != "curl" && name != "curl.exe" {
		return "", false
	}
	posts := false
	for args := argv[1:]; len(args) > 0; args = args[1:] {
		arg, value := args[0], "?"
		if len(args) > 1 {
			value = strings.ToLower(strings.ReplaceAll(args[1], " ", ""))
		}
		is := func(flags ...string) bool { return slices.Contains(flags, arg) }
		switch {
		case quietCurlFlag.MatchString(arg):
		case arg == "-XPOST":
			posts = true
		case is("-X", "--request") && value == "post", is("-d", "--data") && value == "":
			posts, args = true, args[1:]
		case is("-H", "--header") && value == "content-type:application/json":
			args = args[1:]
		case url == "" && !strings.HasPrefix(arg, "-"):
			url = arg
		default:
			return "", false
		}
	}
	if !posts || url == "" {
		return "", false
	}
	if !strings.Contains(url, "://") && !strings.HasPrefix(url, variableStart) {
		url = "http://" + url
	}
	return url, true
}
