package task

import (
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/patch"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// The roles of a fix.
const (
	Fixer    Role = "fixer"
	Reviewer Role = "reviewer"
)

// The materials of a fix.
const (
	MaterialPatch     = "patch"
	MaterialTrials    = "trials"
	MaterialObjection = "earlier_attempt"
)

// Unprovable is the code of a fixer's failure when no patch could be checked on its worker.
const Unprovable = "fix_cannot_be_checked"

// A patch beyond these is a rewrite, which nobody should take from an agent.
const (
	maxRepairBytes  = 128 << 10
	maxCommandBytes = 2 << 10
)

// Flaw is a confirmed finding, with the check that shows it.
type Flaw struct {
	Record  contract.Record   `json:"record"`
	Command string            `json:"check_command"`
	Files   map[string]string `json:"check_files,omitempty"`
	// Observation is in the check's output for as long as the flaw is there.
	Observation string `json:"observation"`
}

// Traced returns the files of the finding's trace.
func (f *Flaw) Traced() []string {
	return Union(ids(f.Record.Trace, func(step contract.TraceStep) string { return step.File }))
}

// NewFile is a file that a patch adds.
type NewFile struct {
	File    string `json:"file"`
	Content string `json:"content"`
}

// Repair is what a fixer submits.
type Repair struct {
	Fixed         bool         `json:"fixed" jsonschema:"false if no safe patch can be made; then give only the summary"`
	Summary       string       `json:"summary" jsonschema:"what the change does and why that closes the cause, in three sentences at most; if not fixed, why not, and what a person should do"`
	Changes       []patch.Edit `json:"changes,omitempty" jsonschema:"edits of the code, made in order; never of a test"`
	Tests         []NewFile    `json:"tests,omitempty" jsonschema:"the regression test, as new files"`
	TestCommand   string       `json:"test_command,omitempty" jsonschema:"runs only the new test, from /src; exits 0 if it passes"`
	SuiteCommand  string       `json:"suite_command,omitempty" jsonschema:"runs the existing tests, from /src; exits 0 if they pass; required if the repository has any"`
	SuiteObstacle string       `json:"suite_obstacle,omitempty" jsonschema:"only if no existing test passes here, or none reaches the finding's code: why"`
}

// Appraisal is what a reviewer submits.
type Appraisal struct {
	Approved bool       `json:"approved" jsonschema:"true only if the patch closes the cause and does no other harm"`
	Reason   string     `json:"reason" jsonschema:"why, in three sentences at most; if not approved, what still gets through or what breaks"`
	Evidence []Citation `json:"evidence" jsonschema:"the lines of the unpatched source that decide it"`
}

// built is a repair as files and as a diff.
type built struct {
	changes, tests patch.Files
	diff           string
}

func (r *Repair) build(snap *snapshot.Snapshot) (b built, err error) {
	if b.changes, err = patch.Apply(snap, r.Changes); err != nil {
		return b, err
	}
	if b.tests, err = patch.Apply(snap, ids(r.Tests, func(f NewFile) patch.Edit { return patch.Edit{File: f.File, New: f.Content} })); err != nil {
		return b, err
	}
	b.diff, err = patch.Diff(snap, overlay(b.changes, b.tests))
	return b, err
}

func (c *checker) repair(r *Repair) {
	if !r.Fixed {
		return
	}
	if len(r.Changes) == 0 || len(r.Tests) == 0 || r.TestCommand == "" {
		c.fail("a fix needs changes, tests and test_command")
	}
	if r.SuiteCommand == "" && len(existingTests(c.snap)) > 0 {
		c.fail("the repository has tests, so give suite_command")
	}
	if max(len(r.TestCommand), len(r.SuiteCommand)) > maxCommandBytes {
		c.fail("a command may have %d bytes: give the one that a developer would type", maxCommandBytes)
	}
	if c.sparesTests(r); len(c.problems) > 0 {
		return
	}
	b, err := r.build(c.snap)
	switch {
	case err != nil:
		c.fail("%v", err)
	case len(b.diff) > maxRepairBytes:
		c.fail("the patch has %d bytes, and may have %d", len(b.diff), maxRepairBytes)
	}
	for name, content := range b.changes {
		if old, _ := c.snap.Bytes(name); !strings.HasSuffix(content, inlineTests(string(old))) {
			c.fail("%q: its test module must stay exactly as it is", name)
		}
	}
}

// sparesTests keeps tests and code apart, so that the existing tests judge the change as they stand.
func (c *checker) sparesTests(r *Repair) {
	for _, edit := range r.Changes {
		if file, _ := c.snap.File(edit.File); file.Kind == snapshot.KindTest {
			c.fail("%q is an existing test, which a fix may not delete or change", edit.File)
		}
	}
	for _, test := range r.Tests {
		_, exists := c.snap.File(test.File)
		if exists || slices.ContainsFunc(r.Changes, func(e patch.Edit) bool { return e.File == test.File }) {
			c.fail("%q is not new: existing tests stay as they are, so put yours in a file of its own", test.File)
		}
	}
}

// inlineTests returns the test module with which a Rust source file ends, or "".
func inlineTests(source string) string {
	if at := strings.LastIndex(source, "#[cfg(test)]"); at >= 0 && strings.Contains(source[at:], "#[test]") {
		return source[at:]
	}
	return ""
}

func existingTests(snap *snapshot.Snapshot) []string {
	var tests []string
	for _, file := range snap.Files {
		if file.Kind == snapshot.KindTest {
			tests = append(tests, file.Path)
		}
	}
	return tests
}

func (c *checker) appraisal(a *Appraisal) {
	if len(a.Evidence) == 0 {
		c.fail("cite at least one line as evidence")
	}
	c.citations("evidence", a.Evidence)
}
