// Package validate checks run folders, ours and other people's, against the file contract: the JSON
// Schemas, the limits, and the rules that span records and files.
package validate

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// MaxProblems caps the errors of a Result, and also its warnings.
const MaxProblems = 100

// Problem is one departure from the contract. Its text is safe to print.
type Problem struct {
	// File is relative to the run folder, and Pointer is a JSON pointer into it.
	File    string `json:"file"`
	Pointer string `json:"pointer,omitempty"`
	Message string `json:"message"`
}

func (p Problem) String() string {
	return strings.TrimSpace(p.File+" "+p.Pointer) + ": " + p.Message
}

// Result lists what is wrong. Warnings leave a folder valid.
type Result struct {
	Errors   []Problem `json:"errors"`
	Warnings []Problem `json:"warnings"`
	// Truncated says that there are more problems than those listed.
	Truncated bool `json:"truncated"`
}

// Valid reports whether there is no error.
func (r Result) Valid() bool { return len(r.Errors) == 0 }

// Err is nil for a valid result, and otherwise lists the errors.
func (r Result) Err() error {
	errs := make([]error, len(r.Errors))
	for i, p := range r.Errors {
		errs[i] = errors.New(p.String())
	}
	return errors.Join(errs...)
}

// Path checks a run folder, or one of its JSON files. With a source, it also checks every citation.
// An error means that there was nothing to check; what is wrong with the files is in the Result.
func Path(path string, source Source) (Result, error) {
	info, err := os.Stat(path)
	if err != nil {
		return Result{}, fmt.Errorf("cannot validate: %w", err)
	}
	dir := path
	if !info.IsDir() {
		dir = filepath.Dir(path)
	}
	root, err := os.OpenRoot(dir)
	if err != nil {
		return Result{}, fmt.Errorf("cannot validate: %w", err)
	}
	defer root.Close()
	if info.IsDir() {
		return FS(root.FS(), source)
	}
	return run(diskFolder{root.FS()}, source, func(c *checker) error { return c.single(filepath.Base(path)) })
}

// FS checks the run folder at the root of fsys.
func FS(fsys fs.FS, source Source) (Result, error) {
	return run(diskFolder{fsys}, source, (*checker).folder)
}

// Files checks a run folder held in memory, by path.
func Files(files map[string][]byte, source Source) (Result, error) {
	return run(memoryFolder(files), source, (*checker).folder)
}

func run(files folder, source Source, check func(*checker) error) (Result, error) {
	schemas, err := compiled()
	if err != nil {
		return Result{}, err
	}
	c := &checker{Result: &Result{Errors: []Problem{}, Warnings: []Problem{}}, schemas: schemas, files: files, source: source}
	err = check(c)
	return *c.Result, err
}

// checker checks one folder: the top one, or the part that dir names.
type checker struct {
	*Result
	schemas *schemas
	files   folder
	source  Source
	dir     string
	meta    metadata
}

// place is where a problem lies, and so where to report it.
type place struct {
	result  *Result
	file    string
	pointer string
	lenient bool
}

func (c *checker) in(file string) place { return place{result: c.Result, file: c.dir + file} }

func (p place) field(name string) place { p.pointer += "/" + name; return p }

func (p place) index(i int) place { return p.field(fmt.Sprint(i)) }

// strictIf turns the errors reported here into warnings unless strict holds.
func (p place) strictIf(strict bool) place { p.lenient = !strict; return p }

func (p place) errorf(format string, args ...any) {
	list := &p.result.Errors
	if p.lenient {
		list = &p.result.Warnings
	}
	if len(*list) == MaxProblems {
		p.result.Truncated = true
		return
	}
	*list = append(*list, Problem{printable(p.file), printable(p.pointer), printable(fmt.Sprintf(format, args...))})
}

func printable(s string) string { return contract.Plain(contract.Clip(s, 600)) }

// full reports whether further errors would go unlisted.
func (r *Result) full() bool { return r.Truncated && len(r.Errors) == MaxProblems }

// single checks one file, whose kind its name or else its first element tells.
func (c *checker) single(name string) error {
	switch name {
	case contract.MetadataFile:
		return c.metadata()
	case contract.DetailsFile:
		c.details()
		return nil
	case contract.HitsFile:
		c.hits()
		return nil
	}
	if !strings.EqualFold(filepath.Ext(name), ".json") {
		return fmt.Errorf("%s is not a JSON file: give a run folder, its %s or its %s", printable(name), contract.FindingsFile, contract.LedgerFile)
	}
	items, ok := c.array(name)
	if !ok {
		return nil
	}
	isUnit := func(item any) bool { return asObject(item).has("coverage_id") }
	if name == contract.LedgerFile || name != contract.FindingsFile && slices.ContainsFunc(items, isUnit) {
		c.ledger(name, items)
		return nil
	}
	// The metadata beside the file is read only for its path mapping, so its problems are dropped.
	beside := checker{Result: &Result{}, schemas: c.schemas, files: c.files}
	if err := beside.metadata(); err != nil {
		return err
	}
	c.meta = beside.meta
	c.findings(name, items)
	return nil
}
