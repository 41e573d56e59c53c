package repotest

import (
	"bytes"
	"encoding/json"
	"go/ast"
	"go/constant"
	"go/importer"
	"go/parser"
	"go/token"
	"go/types"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"testing"
)

// A log store fixes a field's type at its first line, and refuses lines that differ.
func TestEachLogFieldHasOneType(t *testing.T) {
	t.Parallel()
	fields := logFields{}
	eachLoggingFile(t, func(fset *token.FileSet, file *ast.File, info *types.Info) {
		ast.Inspect(file, func(node ast.Node) bool {
			fields.add(fset, info, attributesOf(node, info))
			return true
		})
	})
	for _, name := range []string{"took", "address", "error", "item", "total_finished", "time_left", "dropped"} {
		if fields[name] == nil {
			t.Errorf("the field %q was not found, so this test misses some calls", name)
		}
	}
	for name, places := range fields {
		if len(places) > 1 {
			t.Errorf("the log field %q has several types: %v", name, places)
		}
	}
	// Released lines have addr, so it stays, but only beside address.
	for _, place := range slices.Concat(slices.Collect(maps.Values(fields["addr"]))...) {
		if !slices.Contains(fields["address"]["text"], place) {
			t.Errorf("%s logs addr without address", place)
		}
	}
}

// logFields holds the places in the code, by a field's name and then by its type in JSON.
type logFields map[string]map[string][]string

// add takes the keys and values of one call.
func (f logFields) add(fset *token.FileSet, info *types.Info, attrs []ast.Expr) {
	for i := 0; i+1 < len(attrs); i++ {
		key := info.Types[attrs[i]].Value
		if key == nil || key.Kind() != constant.String {
			continue // a slog.Attr, which is found where it is made
		}
		i++
		name, kind, at := constant.StringVal(key), jsonKind(info.TypeOf(attrs[i])), fset.Position(attrs[0].Pos())
		if f[name] == nil {
			f[name] = map[string][]string{}
		}
		f[name][kind] = append(f[name][kind], at.String())
	}
}

var errorType = types.Universe.Lookup("error").Type().Underlying().(*types.Interface)

func jsonKind(t types.Type) string {
	basic, isBasic := t.Underlying().(*types.Basic)
	switch {
	case types.Implements(t, errorType):
		return "text"
	case t.String() == "time.Duration": // a number for slog's own handler, but text in the command's log
		return "duration"
	case !isBasic:
		return t.String()
	case basic.Info()&types.IsString != 0:
		return "text"
	case basic.Info()&types.IsNumeric != 0:
		return "number"
	}
	return "boolean"
}

// attributesOf returns the keys and values that node gives to slog, to a parameter named attrs, or to a variable of that name.
func attributesOf(node ast.Node, info *types.Info) []ast.Expr {
	switch node := node.(type) {
	case *ast.AssignStmt:
		for i, value := range node.Rhs {
			if list, ok := value.(*ast.CompositeLit); ok && types.ExprString(node.Lhs[i]) == "attrs" {
				return list.Elts
			}
		}
	case *ast.CallExpr:
		if types.ExprString(node.Fun) == "append" && types.ExprString(node.Args[0]) == "attrs" {
			return node.Args[1:]
		}
		signature, ok := info.TypeOf(node.Fun).(*types.Signature)
		if !ok || signature.Params().Len() == 0 {
			return nil
		}
		last := signature.Params().Len() - 1
		param := signature.Params().At(last)
		inSlog := param.Pkg() != nil && param.Pkg().Path() == "log/slog"
		switch {
		case signature.Variadic() && (inSlog || param.Name() == "attrs"):
			return node.Args[min(last, len(node.Args)):]
		case inSlog && signature.Params().At(0).Name() == "key": // slog.String and its kin
			return node.Args
		}
	}
	return nil
}

// mayLog spares the type check for packages that surely do not.
var mayLog = regexp.MustCompile(`slog\.|attrs|\.(Debug|Info|Warn|Error|Log|With|Post)\w*\([^)]`)

// eachLoggingFile calls visit with the syntax and types of the module's code, tests aside.
func eachLoggingFile(t *testing.T, visit func(*token.FileSet, *ast.File, *types.Info)) {
	cmd := exec.Command("go", "list", "-buildvcs=false", "-export", "-deps", "-json=ImportPath,Dir,GoFiles,Export", "./...")
	cmd.Dir, cmd.Stderr = root, t.Output()
	out, err := cmd.Output()
	if err != nil {
		t.Fatal(err)
	}
	fset, exports := token.NewFileSet(), map[string]string{}
	checker := types.Config{Importer: importer.ForCompiler(fset, "gc", func(path string) (io.ReadCloser, error) {
		return os.Open(exports[path])
	})}
	for list := json.NewDecoder(bytes.NewReader(out)); list.More(); {
		var pkg struct {
			ImportPath, Dir, Export string
			GoFiles                 []string
		}
		if err := list.Decode(&pkg); err != nil {
			t.Fatal(err)
		}
		exports[pkg.ImportPath] = pkg.Export // a package comes after those that it imports
		if !within(pkg.ImportPath, module) || strings.HasPrefix(pkg.ImportPath, module+"/examples/") {
			continue
		}
		files := parseIfLogging(t, fset, pkg.Dir, pkg.GoFiles)
		info := &types.Info{Types: map[ast.Expr]types.TypeAndValue{}, Uses: map[*ast.Ident]types.Object{}}
		if _, err := checker.Check(pkg.ImportPath, fset, files, info); err != nil {
			t.Fatal(err)
		}
		for _, file := range files {
			visit(fset, file, info)
		}
	}
}

func parseIfLogging(t *testing.T, fset *token.FileSet, dir string, names []string) (files []*ast.File) {
	logs := false
	for _, name := range names {
		path := filepath.Join(dir, name)
		text, err := os.ReadFile(path)
		if err != nil {
			t.Fatal(err)
		}
		file, err := parser.ParseFile(fset, path, text, parser.SkipObjectResolution)
		if err != nil {
			t.Fatal(err)
		}
		logs, files = logs || mayLog.Match(text), append(files, file)
	}
	if !logs {
		return nil
	}
	return files
}
