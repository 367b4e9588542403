package deps

import (
	"bytes"
	"cmp"
	"encoding/json"
	"io/fs"
	"path"
	"strings"

	"github.com/tidwall/gjson"
)

func isNPMLock(file string) bool {
	return path.Base(file) == "package-lock.json" || path.Base(file) == "npm-shrinkwrap.json"
}

// readNPMLock reads versions 1 to 3 of npm's lockfile. The scalibr extractor searches the whole file
// for each package's line, which takes seconds on an ordinary web application.
func readNPMLock(tree fs.FS, file string, data []byte) ([]Package, error) {
	if shrinkwrap := path.Join(path.Dir(file), "npm-shrinkwrap.json"); shrinkwrap != file && exists(tree, shrinkwrap) {
		return nil, nil // npm ignores this file
	}
	if err := json.Unmarshal(data, &struct{}{}); err != nil {
		return nil, err
	}
	lock := npmLock{file: file, data: data, line: 1}
	if packages := gjson.GetBytes(data, "packages"); packages.IsObject() {
		packages.ForEach(func(key, entry gjson.Result) bool {
			const folder = "node_modules/"
			if i := strings.LastIndex(key.Str, folder); i >= 0 { // the rest are the project's own workspaces
				lock.add(cmp.Or(entry.Get("name").Str, key.Str[i+len(folder):]), entry)
			}
			return true
		})
	} else {
		lock.addTree(gjson.GetBytes(data, "dependencies"), 0)
	}
	return lock.found, nil
}

// npmLock takes entries in the order of the file, counting lines as it goes.
type npmLock struct {
	file         string
	data         []byte
	offset, line int
	found        []Package
}

func (l *npmLock) add(name string, entry gjson.Result) {
	version := entry.Get("version").Str
	if alias, ok := strings.CutPrefix(version, "npm:"); ok {
		if at := strings.LastIndex(alias, "@"); at > 0 {
			name, version = alias[:at], alias[at+1:]
		}
	}
	if entry.Index > l.offset {
		l.line += bytes.Count(l.data[l.offset:entry.Index], []byte("\n"))
		l.offset = entry.Index
	}
	if exactVersion.MatchString(version) {
		l.found = append(l.found, Package{Ecosystem: NPM, Name: name, Version: version, File: l.file, Line: l.line})
	}
}

// maxNPMDepth bounds the passes over a version 1 file. Real node_modules trees nest under ten deep.
const maxNPMDepth = 50

func (l *npmLock) addTree(dependencies gjson.Result, depth int) {
	dependencies.ForEach(func(name, entry gjson.Result) bool {
		l.add(name.Str, entry)
		if depth < maxNPMDepth {
			l.addTree(entry.Get("dependencies"), depth+1)
		}
		return true
	})
}
