package deps

import (
	"bytes"
	"io/fs"
	"regexp"

	"github.com/google/osv-scalibr/log"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// readText returns the file as UTF-8 with LF line ends and no byte order mark.
func readText(tree fs.FS, file string) ([]byte, error) {
	data, err := fs.ReadFile(tree, file)
	if err != nil {
		return nil, err
	}
	data, _, err = transform.Bytes(unicode.BOMOverride(transform.Nop), data)
	return bytes.ReplaceAll(data, []byte("\r\n"), []byte("\n")), err
}

func exists(tree fs.FS, file string) bool {
	_, err := fs.Stat(tree, file)
	return err == nil
}

var word = regexp.MustCompile(`[\w@][\w@./-]*`)

// locate gives each package without a line the first one that has its name as a word.
// It makes one pass, however many packages there are.
func locate(pkgs []Package, data []byte) {
	lines := map[string]int{}
	for _, p := range pkgs {
		if p.Line <= 0 {
			lines[p.Name] = 0
		}
	}
	if len(lines) == 0 {
		return
	}
	n, opens := 0, map[string]bool{}
	for line := range bytes.Lines(data) {
		n++
		for _, w := range word.FindAll(line, -1) {
			at, wanted := lines[string(w)]
			if !wanted {
				continue
			}
			// In a JSON lockfile the entry itself opens an object; other mentions are its dependents.
			entry := bytes.HasSuffix(line, []byte("{\n"))
			if at == 0 || entry && !opens[string(w)] {
				lines[string(w)], opens[string(w)] = n, entry
			}
		}
	}
	for i, p := range pkgs {
		if p.Line <= 0 {
			pkgs[i].Line = max(1, lines[p.Name])
		}
	}
}

// neighbours lets an extractor open the files that its own refers to, such as a parent POM.
type neighbours struct {
	fs.FS
	guard func([]byte) error
	// refused is the guard's first objection, which an extractor may swallow.
	refused error
}

func (n *neighbours) Open(name string) (fs.File, error) {
	if data, err := readText(n.FS, name); err == nil && n.refused == nil {
		n.refused = n.guard(data)
	}
	if n.refused != nil {
		return nil, n.refused
	}
	return n.FS.Open(name)
}

func (n *neighbours) ReadDir(name string) ([]fs.DirEntry, error) { return fs.ReadDir(n.FS, name) }
func (n *neighbours) Stat(name string) (fs.FileInfo, error)      { return fs.Stat(n.FS, name) }

func discardExtractorLog() { log.SetLogger(discard{}) }

type discard struct{}

func (discard) Errorf(string, ...any) {}
func (discard) Warnf(string, ...any)  {}
func (discard) Infof(string, ...any)  {}
func (discard) Debugf(string, ...any) {}
func (discard) Error(...any)          {}
func (discard) Warn(...any)           {}
func (discard) Info(...any)           {}
func (discard) Debug(...any)          {}
