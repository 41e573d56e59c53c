package assemble

import (
	"reflect"
	"regexp"
	"slices"
	"strings"

	"github.com/lastcall/lastcall/internal/config"
)

// reloadable lists the top-level keys that a reload may change. Any other needs a restart.
// If tasks inherit a key that is listed here, it must also go into a recipe.
var reloadable = []string{"tasks", "database", "side_schema", "env_file", "service"}

// A recipe is all in a file that decides what one task does. A task is restarted when its recipe changes.
type recipe struct {
	// Keys are the task's own, with those that it inherits filled in.
	Keys config.Task
	// OthersMarks are the clauses with which other tasks mark the same table. The task does not take those for edits.
	OthersMarks []string
}

func recipeOf(file *config.File, name string) recipe {
	keys, _ := file.Tasks.Get(name)
	r := recipe{Keys: keys}
	if keys.Stream != nil {
		return r
	}
	e := entry{file: file, name: name, keys: keys}
	r.Keys.Database, r.Keys.SideSchema = file.DatabaseOf(keys), sideSchema(e)
	for _, other := range e.tableMates() {
		r.OthersMarks = append(r.OthersMarks, other.Done, other.Failed)
	}
	r.OthersMarks = slices.DeleteFunc(r.OthersMarks, func(clause string) bool { return clause == "" })
	slices.Sort(r.OthersMarks)
	return r
}

// unchanged reports whether both files have a task of that name, and say the same of it.
func unchanged(old, next *config.File, name string) bool {
	_, had := old.Tasks.Get(name)
	return had && reflect.DeepEqual(recipeOf(old, name), recipeOf(next, name))
}

// readOnce matches the variables that drivers and clients take from the environment when they are first used.
var readOnce = regexp.MustCompile(`(?i)^(PG(HOST|HOSTADDR|PORT|DATABASE|USER|PASSWORD|PASSFILE|SERVICE|SERVICEFILE|OPTIONS|SSL\w+)|OTEL_\w+|SSL_CERT_(FILE|DIR)|(HTTPS?|NO)_PROXY)$`)

// needRestart returns a fault for each change from old to next that only a start can make.
func needRestart(old, next *config.File) (faults config.Faults) {
	const fix = "which needs a restart; restart lastcall, or undo that change to reload the rest"
	for _, key := range differences("", reflect.ValueOf(*old), reflect.ValueOf(*next)) {
		if top, _, _ := strings.Cut(key, "."); !slices.Contains(reloadable, top) {
			faults = append(faults, next.Fault(key, "has changed, %s", fix))
		}
	}
	for _, name := range next.ChangedVariables(old) {
		// One that the file names shows as a change of the key that holds it.
		named := slices.ContainsFunc(next.Variables, func(v config.Variable) bool { return v.Name == name })
		if readOnce.MatchString(name) && !named {
			faults = append(faults, next.Fault("env_file", "%s has changed, %s", name, fix))
		}
	}
	return faults
}

// differences returns the keys inside section, such as admin.listen, whose values differ. It goes no deeper than a list or a map.
func differences(section string, a, b reflect.Value) (keys []string) {
	switch {
	case reflect.DeepEqual(a.Interface(), b.Interface()):
		return nil
	case a.Kind() == reflect.Pointer && !a.IsNil() && !b.IsNil():
		return differences(section, a.Elem(), b.Elem())
	case a.Kind() != reflect.Struct:
		return []string{section}
	}
	for i := range a.NumField() {
		if name, _, _ := strings.Cut(a.Type().Field(i).Tag.Get("yaml"), ","); name != "" && name != "-" {
			keys = append(keys, differences(strings.TrimPrefix(section+"."+name, "."), a.Field(i), b.Field(i))...)
		}
	}
	return keys
}
