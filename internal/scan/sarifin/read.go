// Package sarifin reads any scanner's SARIF 2.1.0, and places its results on a snapshot as hits.
// It opens no file or address that a log names.
package sarifin

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// Format is the version of Log that this build writes and the newest it reads.
const Format = 1

// MaxBytes bounds a SARIF file. 20,000 CodeQL results with their code flows take about half of it.
const MaxBytes = 256 << 20

// Log is what is kept of a SARIF file. Secrets that can be recognised are masked in it already.
type Log struct {
	Format  int      `json:"format"`
	Results []Result `json:"results"`
	// Unfinished names the tools that said they had failed. Their silence proves nothing.
	Unfinished []string `json:"unfinished,omitempty"`
	// Warnings are for the user: a tool said that it had failed, or wrote levels that SARIF lacks.
	Warnings []string `json:"warnings,omitempty"`
}

// Result is one result of a tool.
type Result struct {
	Tool    string `json:"tool"`
	Rule    string `json:"rule"`
	Level   string `json:"level"`
	CWE     string `json:"cwe,omitempty"`
	Message string `json:"message"`
	// Title describes the rule, and stands in for a message that has to be withheld.
	Title  string `json:"title,omitempty"`
	Remedy string `json:"remedy,omitempty"`
	// Places has the result's own place first, and then any others that its message may speak of.
	Places []Location `json:"places,omitempty"`
}

// Location is a range of lines in a file as the tool saw it. Line is zero for the whole file.
type Location struct {
	// Path is decoded and has forward slashes.
	Path string `json:"path"`
	// Base is the folder that a relative Path starts from, if the log says.
	Base    string `json:"base,omitempty"`
	Line    int    `json:"line,omitempty"`
	EndLine int    `json:"end_line,omitempty"`
}

// UnmarshalJSON refuses a Log that a later build stored.
func (l *Log) UnmarshalJSON(data []byte) error {
	type plain Log
	err := json.Unmarshal(data, (*plain)(l))
	if l.Format > Format {
		return fmt.Errorf("the imported hits have format %d, and this build reads up to %d: upgrade auditfleet", l.Format, Format)
	}
	return err
}

// Read reads a SARIF file. It leaves out only the results that report no problem: passed,
// inapplicable, or gone since the baseline. Suppressed ones stay, since the target writes suppressions.
func Read(r io.Reader) (Log, error) {
	doc, err := decode(r)
	if err != nil {
		return Log{}, err
	}
	l := Log{Format: Format, Results: []Result{}}
	for i := range *doc.Runs {
		run := &(*doc.Runs)[i]
		tool := contract.Clip(contract.Plain(cmp.Or(run.Tool.Driver.Name, "unnamed tool")), maxName)
		if run.failed() {
			l.Unfinished = append(l.Unfinished, tool)
			l.Warnings = append(l.Warnings, tool+" did not finish its run, so its results may be incomplete")
		}
		for _, res := range *cmp.Or(run.Results, &[]result{}) {
			if res.Kind != "pass" && res.Kind != "notApplicable" && res.BaselineState != "absent" {
				l.Results = append(l.Results, run.convert(tool, res))
			}
		}
	}
	l.settleLevels()
	if err := l.clean(); err != nil {
		return Log{}, err
	}
	return l, nil
}

func (l *Log) settleLevels() {
	unknown := 0
	for i, r := range l.Results {
		if r.Level == "" {
			l.Results[i].Level = "warning"
			unknown++
		}
	}
	if unknown > 0 {
		l.Warnings = append(l.Warnings, "a level other than error, warning, note or none was read as warning in "+contract.Plural(unknown, "result"))
	}
}

func decode(r io.Reader) (doc document, err error) {
	data, err := io.ReadAll(io.LimitReader(transform.NewReader(r, unicode.BOMOverride(transform.Nop)), MaxBytes+1))
	if err != nil {
		return doc, err
	}
	if len(data) > MaxBytes {
		return doc, fmt.Errorf("the SARIF is larger than %d MiB: split it, or have the scanner leave out file contents", MaxBytes>>20)
	}
	err = json.Unmarshal(data, &doc)
	lineAt := func(offset int64) int { return 1 + bytes.Count(data[:offset], []byte("\n")) }
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		return doc, fmt.Errorf("not SARIF, which is JSON: line %d: %w", lineAt(syntax.Offset), err)
	}
	if wrong, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return doc, fmt.Errorf("not SARIF 2.1.0: line %d: %s cannot be a JSON %s", lineAt(wrong.Offset), cmp.Or(wrong.Field, "the file"), wrong.Value)
	}
	if err == nil && (doc.Version != "2.1.0" || doc.Runs == nil) {
		err = errors.New(`not SARIF 2.1.0, which has "version": "2.1.0" and a list of "runs": ask the scanner for that format`)
	}
	return doc, err
}

// failed follows the standard, in which absent results mean that the tool did not get as far as any.
func (r *run) failed() bool {
	for _, in := range r.Invocations {
		if in.ExecutionSuccessful != nil && !*in.ExecutionSuccessful {
			return true
		}
	}
	return r.Results == nil
}
