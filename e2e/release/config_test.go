//go:build unix

package release

import (
	"encoding/json"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/lastcall/lastcall/e2e/internal/process"
	"github.com/lastcall/lastcall/internal/config"
)

func read(t *testing.T, path ...string) []byte {
	t.Helper()
	data, err := os.ReadFile(filepath.Join(path...))
	if err != nil {
		t.Fatal(err)
	}
	return data
}

func TestEveryConfigKeyAndChoiceRemains(t *testing.T) {
	t.Parallel()
	released, wasRequired := schemaFacts(t, process.ReleasedTree(t))
	current, isRequired := schemaFacts(t, process.Root())
	released.keptIn(t, current, "the key .tasks.*.webhook.url exists", "the key .log.format takes json")
	for key := range isRequired {
		section := key[:strings.LastIndex(key, ".")]
		if !wasRequired[key] && (section == "" || released["the key "+section+" exists"]) {
			t.Errorf("the key %s has become required", key)
		}
	}
}

// schemaSyntax matches the parts of a path into the JSON schema that name no key.
var schemaSyntax = regexp.MustCompile(`\.(properties|anyOf\[\]|allOf\[\]|items)`)

func schemaFacts(t *testing.T, tree string) (keys facts, required map[string]bool) {
	t.Helper()
	keys, required = facts{}, map[string]bool{}
	walkJSON(t, read(t, tree, "docs", "lastcall.schema.json"), func(path string, value any) {
		path = strings.ReplaceAll(schemaSyntax.ReplaceAllString(path, ""), ".additionalProperties.", ".*.")
		last := strings.LastIndex(path, ".")
		switch key, keyword := path[:last], path[last+1:]; keyword {
		case "description":
			keys.add("the key %s exists", key)
		case "enum[]":
			keys.add("the key %s takes %v", key, value)
		case "required[]":
			name, _ := value.(string)
			required[key+"."+name] = true
		}
	})
	return keys, required
}

// The release keeps what each of its sample files meant to it in a JSON file beside it.
func TestTheReleasedConfigFilesMeanTheSame(t *testing.T) {
	t.Parallel()
	dir := filepath.Join(process.ReleasedTree(t), "internal", "config", "testdata", "valid")
	for _, name := range []string{"everything", "programs_only"} {
		file, err := config.LoadWith(filepath.Join(dir, name+".yaml"), func(string) (string, bool) { return "", false })
		if err != nil {
			t.Fatal(err)
		}
		loaded, err := json.Marshal(file)
		if err != nil {
			t.Fatal(err)
		}
		meaning := func(document string) facts {
			f := facts{}
			walkJSON(t, []byte(document), func(path string, value any) {
				if value != nil {
					f.add("%s sets %s to %v", name, path, value)
				}
			})
			return f
		}
		meaning(string(read(t, dir, name+".json"))).keptIn(t, meaning(strings.ReplaceAll(string(loaded), dir, "DIR")), name+" sets .Dir to DIR")
	}
}
