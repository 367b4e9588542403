package main

import (
	"fmt"
	"io/fs"
	"math/rand/v2"
	"os"
	"path"
	"strings"
)

// comments start a comment, by the extensions that count as source.
var comments = map[string]string{".py": "#", ".rb": "#", ".go": "//", ".js": "//", ".ts": "//", ".java": "//", ".rs": "//", ".c": "//", ".php": "//"}

// maxFileBytes leaves out bundles and generated tables.
const maxFileBytes = 100 << 10

type file struct{ path, text string }

// source returns n files. One in every markEvery ends with a line that the simulator reports and then
// rejects; zero marks none.
func (l *lab) source(n, markEvery int) map[string]string {
	files := generate(n)
	if l.repo != "" {
		var err error
		files, err = take(l.repo, n)
		l.must(err)
	}
	texts := map[string]string{}
	for i, f := range files {
		if texts[f.path] = f.text; markEvery > 0 && i%markEvery == 0 {
			texts[f.path] += fmt.Sprintf("\n%s SIM:rejected %d\n", comments[path.Ext(f.path)], i)
		}
	}
	return texts
}

// take returns the first n source files of a folder.
func take(dir string, n int) (files []file, err error) {
	tree := os.DirFS(dir)
	err = fs.WalkDir(tree, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || len(files) == n || !entry.Type().IsRegular() || comments[path.Ext(name)] == "" {
			return err
		}
		text, err := fs.ReadFile(tree, name)
		if len(text) > 0 && len(text) <= maxFileBytes {
			files = append(files, file{name, string(text)})
		}
		return err
	})
	if err == nil && len(files) < n {
		err = fmt.Errorf("%s has %d source files, and this trial takes %d", dir, len(files), n)
	}
	return files, err
}

// generate returns the same n files every time, of about 6 KB on average. Each imports hashlib,
// because deepsec reviews only the files that match one of its patterns.
func generate(n int) []file {
	random := rand.New(rand.NewPCG(1, 1))
	nouns := strings.Fields("account invoice order report session ticket upload member project comment")
	files := make([]file, n)
	for i := range files {
		var text strings.Builder
		text.WriteString("import hashlib\n\n\n")
		for j := range 2 + random.IntN(44) {
			fmt.Fprintf(&text, `def show_%[1]s_%[3]d_%[4]d(request, store):
    %[1]s = store.find("%[1]s", request.params["id"])
    if %[1]s is None or %[1]s.owner != request.user:
        return respond(404)
    return respond(200, %[1]s.related("%[2]s", limit=%[5]d))


`, nouns[random.IntN(len(nouns))], nouns[random.IntN(len(nouns))], i, j, random.IntN(500))
		}
		files[i] = file{fmt.Sprintf("services/part%02d/views_%04d.py", i/40, i), text.String()}
	}
	return files
}
