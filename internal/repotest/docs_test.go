package repotest

import (
	"io/fs"
	"net/url"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"
)

var (
	repo = os.DirFS(root)

	fence      = regexp.MustCompile("(?ms)^ *```(\\w*)[^\n]*\n(.*?)^ *```")
	inlineCode = regexp.MustCompile("`[^`\n]*`")
	link       = regexp.MustCompile(`\]\(([^)\s]+)[^)]*\)|(?:src|href)="([^"]+)"`)
	heading    = regexp.MustCompile(`(?m)^#+ +(.+)$`)
	notInSlug  = regexp.MustCompile(`[^\pL\pN _-]`)
)

// readAll returns the text of every file with the extension, by path.
func readAll(t *testing.T, ext string) map[string]string {
	t.Helper()
	files := map[string]string{}
	err := fs.WalkDir(repo, ".", func(name string, d fs.DirEntry, err error) error {
		switch {
		case err != nil:
			return err
		case d.IsDir() && name != "." && (d.Name()[0] == '.' || name == "dist"):
			return fs.SkipDir
		case d.IsDir() || path.Ext(name) != ext:
			return nil
		}
		text, err := fs.ReadFile(repo, name)
		files[name] = strings.ReplaceAll(string(text), "\r\n", "\n")
		return err
	})
	if err != nil || len(files) == 0 {
		t.Fatalf("found %d %s files: %v", len(files), ext, err)
	}
	return files
}

// squeeze removes indentation and alignment, which depend on the code around a snippet.
func squeeze(code string) string { return " " + strings.Join(strings.Fields(code), " ") + " " }

func TestGoInTheManualComesFromCompiledFiles(t *testing.T) {
	t.Parallel()
	var sources []string
	for _, text := range readAll(t, ".go") {
		sources = append(sources, squeeze(text))
	}
	for page, text := range readAll(t, ".md") {
		for _, block := range fence.FindAllStringSubmatch(text, -1) {
			snippet := squeeze(block[2])
			if block[1] == "go" && !slices.ContainsFunc(sources, func(s string) bool { return strings.Contains(s, snippet) }) {
				t.Errorf("%s: no .go file holds this block; copy it from an example:\n%s", page, block[2])
			}
		}
	}
}

func TestLinksInTheManualResolve(t *testing.T) {
	t.Parallel()
	pages := readAll(t, ".md")
	for page, text := range pages {
		prose := inlineCode.ReplaceAllString(fence.ReplaceAllString(text, ""), "")
		for _, match := range link.FindAllStringSubmatch(prose, -1) {
			u, err := url.Parse(match[1] + match[2])
			if err != nil {
				t.Errorf("%s: %v", page, err)
				continue
			}
			if u.IsAbs() {
				continue
			}
			target := page
			if u.Path != "" {
				target = path.Join(path.Dir(page), u.Path)
			}
			if _, err := fs.Stat(repo, target); err != nil {
				t.Errorf("%s links to %s, which is not in the repository", page, u)
			} else if text, ok := pages[target]; ok && u.Fragment != "" && !slices.Contains(anchors(text), u.Fragment) {
				t.Errorf("%s links to %s, but that page's headings are %v", page, u, anchors(text))
			}
		}
	}
}

// anchors returns the fragments that GitHub gives a page's headings.
func anchors(page string) (slugs []string) {
	for _, match := range heading.FindAllStringSubmatch(fence.ReplaceAllString(page, ""), -1) {
		slugs = append(slugs, strings.ReplaceAll(notInSlug.ReplaceAllString(strings.ToLower(match[1]), ""), " ", "-"))
	}
	return slugs
}
