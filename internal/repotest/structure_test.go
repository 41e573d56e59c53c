package repotest

import (
	"go/ast"
	"go/parser"
	"go/token"
	"go/types"
	"io/fs"
	"maps"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"testing"
)

// tableLayers lists the packages under sqltable/internal from the top. Each imports only those in later layers.
var tableLayers = [][]string{
	{"session"},
	{"claim", "settle", "tidy", "wake", "firing"},
	{"explore"},
	{"store"},
	{"find", "held", "roster"},
	{"blame", "history"},
	{"side", "rows"},
	{"schema"},
	{"systable"},
	{"conn"},
	{"dialect"},
	{"identity", "pgxclient"},
	{"key", "client", "trouble", "pace", "lists", "cron"},
}

// layered are the folders in which each file, and each type, must be readable by itself.
var layered = []string{"sqltable", "task", "internal/assemble", "internal/destination"}

// source is one package's files, tests aside, with what each name in them refers to.
type source struct {
	dir   string
	files []*ast.File
	set   *token.FileSet
	uses  map[*ast.Ident]types.Object
}

func (s source) fileOf(pos token.Pos) string { return filepath.Base(s.set.Position(pos).Filename) }

func eachSource(t *testing.T, top string, check func(source)) {
	t.Helper()
	err := filepath.WalkDir(filepath.Join(root, top), func(dir string, entry fs.DirEntry, err error) error {
		if err != nil || !entry.IsDir() {
			return err
		}
		s := source{dir: filepath.ToSlash(dir[len(root)+1:]), set: token.NewFileSet(), uses: map[*ast.Ident]types.Object{}}
		names, _ := filepath.Glob(filepath.Join(dir, "*.go"))
		for _, name := range slices.DeleteFunc(names, func(name string) bool { return strings.HasSuffix(name, "_test.go") }) {
			file, err := parser.ParseFile(s.set, name, nil, parser.SkipObjectResolution)
			if err != nil {
				return err
			}
			s.files = append(s.files, file)
		}
		if len(s.files) > 0 {
			// With no importer only the package's own names resolve, which are all that matter here.
			config := types.Config{Error: func(error) {}}
			_, _ = config.Check(s.dir, s.set, s.files, &types.Info{Uses: s.uses})
			check(s)
		}
		return nil
	})
	if err != nil {
		t.Fatal(err)
	}
}

func TestTheTablesPackagesImportDownTheirLayers(t *testing.T) {
	layer := func(name string) int {
		return slices.IndexFunc(tableLayers, func(names []string) bool { return slices.Contains(names, name) })
	}
	eachSource(t, "sqltable/internal", func(s source) {
		own := layer(filepath.Base(s.dir))
		if own < 0 {
			t.Errorf("%s has no place in the layers", s.dir)
		}
		for _, file := range s.files {
			for _, spec := range file.Imports {
				path, _ := strconv.Unquote(spec.Path.Value)
				if name, ok := strings.CutPrefix(path, module+"/sqltable/internal/"); ok && layer(name) <= own {
					t.Errorf("%s imports %s, which is not below it", s.dir, name)
				}
			}
		}
	})
}

func TestOnlyDialectNamesADatabase(t *testing.T) {
	eachSource(t, "sqltable/internal", func(s source) {
		for _, file := range s.files {
			ast.Inspect(file, func(node ast.Node) bool {
				if name, ok := node.(*ast.SelectorExpr); ok && slices.Contains([]string{"SQLite", "Postgres", "MySQL"}, name.Sel.Name) && filepath.Base(s.dir) != "dialect" {
					t.Errorf("%s asks for %s; add a field to dialect.Syntax instead", s.set.Position(name.Pos()), name.Sel.Name)
				}
				return true
			})
		}
	})
}

func TestFilesDoNotDependOnEachOtherInCircles(t *testing.T) {
	for _, top := range layered {
		eachSource(t, top, func(s source) {
			// needs says, for each file, which name it takes from each other file.
			needs := map[string]map[string]string{}
			for ident, object := range s.uses {
				if from, to := s.fileOf(ident.Pos()), s.fileOf(object.Pos()); object.Pos().IsValid() && from != to {
					if needs[from] == nil {
						needs[from] = map[string]string{}
					}
					needs[from][to] = ident.Name
				}
			}
			if circle := findCircle(needs); circle != nil {
				t.Errorf("%s: %s", s.dir, strings.Join(circle, ", "))
			}
		})
	}
}

// findCircle describes each step of one circle, or returns nil.
func findCircle(needs map[string]map[string]string) []string {
	cleared := map[string]bool{}
	var walk func(path, steps []string) []string
	walk = func(path, steps []string) []string {
		file := path[len(path)-1]
		if i := slices.Index(path, file); i < len(path)-1 {
			return steps[i:]
		}
		if cleared[file] {
			return nil
		}
		for _, next := range slices.Sorted(maps.Keys(needs[file])) {
			if circle := walk(append(path, next), append(steps, file+" uses "+needs[file][next]+" of "+next)); circle != nil {
				return circle
			}
		}
		cleared[file] = true
		return nil
	}
	for _, file := range slices.Sorted(maps.Keys(needs)) {
		if circle := walk([]string{file}, nil); circle != nil {
			return circle
		}
	}
	return nil
}
