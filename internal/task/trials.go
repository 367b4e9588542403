package task

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const (
	// garbage is a syntax error in every language. A command that passes with it in a file does not run that file.
	garbage = ")]} not a program\n"
	// noProgram is the shell's status for a command that it cannot find.
	noProgram = 127
)

// loadFailure matches what the common toolchains say of code that does not build or load, or that
// lacks something which its caller names.
var loadFailure = regexp.MustCompile(`\b(ModuleNotFoundError|ImportError|SyntaxError|IndentationError|TabError|NameError|ReferenceError|LoadError|NoClassDefFoundError)\b` +
	`|(module|object) '[\w.]+' has no attribute|required positional argument|unexpected keyword argument|Cannot find module|is not a function` +
	`|\[(build|setup) failed\]|\.go:\d+:\d+: |error\[E\d+\]|error TS\d+|:\d+: (fatal )?error: |undefined reference to|PHP Parse error|Call to undefined`)

// newLoadFailure returns a sign of a load failure that output has and usual has not, or "".
func newLoadFailure(output, usual string) string {
	for _, sign := range loadFailure.FindAllString(output, -1) {
		if !strings.Contains(usual, sign) {
			return sign
		}
	}
	return ""
}

// applies has git apply the diff, and compares the result with the files that the other trials use.
func (t *trier) applies() (PatchCheck, error) {
	const name = "The patch applies"
	files := overlay(t.changes, t.tests)
	script, want := "git apply --whitespace=nowarn /scratch/fix.patch", ""
	for _, path := range slices.Sorted(maps.Keys(files)) {
		script += " && sha256sum <'" + strings.ReplaceAll(path, "'", `'\''`) + "'"
		want += snapshot.HashBytes([]byte(files[path])) + " - "
	}
	r, err := t.run(Trial{Name: "git apply", Script: script, Scratch: map[string]string{"fix.patch": t.diff}})
	switch {
	case err == nil && r.Exit == noProgram:
		return PatchCheck{name, NotRun, "the worker's sandbox lacks git or sha256sum; the other checks ran on the edited files"}, nil
	case err == nil && (!r.passed() || !strings.Contains(Squeeze(r.Output), Squeeze(want))):
		err = turnDown(r, "git cannot apply the patch")
	}
	return PatchCheck{name, Passed, "git apply gives exactly the files that were tested"}, err
}

// Before is the trial of the finding's check on the unchanged code.
func (f *Flaw) Before() Trial {
	return Trial{Name: "the finding's check, before", Script: f.Command, Scratch: f.Files}
}

// ShownBy reports whether a trial's output has the observation.
func (f *Flaw) ShownBy(r TrialReceipt) bool {
	return strings.Contains(Squeeze(r.Output), Squeeze(f.Observation))
}

func (t *trier) closesFlaw() (PatchCheck, error) {
	trial := t.flaw.Before()
	before, err := t.run(trial)
	if err != nil || !t.flaw.ShownBy(before) {
		return PatchCheck{}, cmp.Or(err, turnDown(before, "the finding's check does not show the flaw on the unchanged code"))
	}
	trial.Name, trial.Source = "the finding's check, after", t.changes
	after, err := t.run(trial)
	switch sign := newLoadFailure(after.Output, before.Output); {
	case err != nil:
	case t.flaw.ShownBy(after):
		err = turnDown(after, "the flaw is still there: with your change, the finding's check still shows %q", t.flaw.Observation)
	case after.Stopped != "" || after.Truncated:
		err = turnDown(after, "with your change the finding's check is cut short, so it shows nothing either way")
	case sign != "":
		err = turnDown(after, "with your change the code no longer builds or loads for the finding's check (%q); keep the names and signatures that it uses", sign)
	}
	return PatchCheck{"The finding's own check", Passed,
		fmt.Sprintf("shows the flaw before (exit %d) and not after (exit %d), with no sign of a failure to build or load", before.Exit, after.Exit)}, err
}

func (t *trier) newTest() (PatchCheck, error) {
	script := t.repair.TestCommand
	after, err := t.command("the new test, after", script, t.changes, t.tests)
	if err != nil || !after.passed() {
		return PatchCheck{}, cmp.Or(err, turnDown(after, "the new test fails with your change"))
	}
	before, err := t.command("the new test, before", script, t.tests)
	switch sign := newLoadFailure(before.Output, after.Output); {
	case err != nil:
	case before.passed():
		err = turnDown(before, "the new test passes without your change, so it does not show the flaw")
	case before.Stopped != "":
		err = turnDown(before, "without your change the new test does not end; make it fail promptly")
	case sign != "":
		err = turnDown(before, "without your change the new test does not build or load (%q); it must fail on the flaw, so use only what the code has already", sign)
	}
	if err == nil {
		err = t.expect(false, "test_command passes with your test files broken, so it does not run them",
			"the new test, itself broken", script, t.changes, filled(slices.Collect(maps.Keys(t.tests)), garbage))
	}
	if err == nil {
		err = t.expect(false, "the new test passes with the finding's files emptied; make it also show that legitimate use works",
			"the new test, with the code emptied", script, t.changes, t.tests, filled(t.flaw.Traced(), ""))
	}
	return PatchCheck{"The new test", Passed, "fails before, passes after, and fails with the finding's files emptied: " + script}, err
}

func (t *trier) suite() (PatchCheck, error) {
	const name = "The existing tests"
	script, tests := t.repair.SuiteCommand, existingTests(t.snap)
	if script == "" {
		return PatchCheck{name, NothingToRun, "the repository has no test files"}, nil
	}
	// An obstacle excuses a suite that can show nothing. It never excuses one that the patch breaks.
	excused := func(r TrialReceipt, fact, remedy string) (PatchCheck, error) {
		if t.repair.SuiteObstacle == "" {
			return PatchCheck{}, turnDown(r, "suite_command %s; %s, or say in suite_obstacle why none can", fact, remedy)
		}
		return PatchCheck{name, NotRun, fmt.Sprintf("`%s` %s. The fixer says: %s", script, fact, t.repair.SuiteObstacle)}, nil
	}
	before, err := t.command("the existing tests, before", script)
	if err != nil {
		return PatchCheck{}, err
	}
	if !before.passed() {
		return excused(before, "fails on the unchanged code", "make it run all the tests that pass there")
	}
	err = t.expect(true, "your change breaks tests that passed before", "the existing tests, after", script, t.changes)
	if err == nil {
		err = t.expect(true, "your test files break the suite", "the existing tests, with the new one", script, t.changes, t.tests)
	}
	if err == nil && len(tests) > 0 {
		err = t.expect(false, "suite_command passes with the existing tests broken, so it does not run them",
			"the existing tests, themselves broken", script, t.changes, filled(tests, garbage))
	}
	if err != nil {
		return PatchCheck{}, err
	}
	emptied, err := t.command("the existing tests, with the code emptied", script, t.changes, filled(t.flaw.Traced(), ""))
	if err == nil && emptied.passed() {
		return excused(emptied, "passes with the finding's files emptied, so it does not exercise them", "make it run tests that do")
	}
	return PatchCheck{name, Passed, "are unchanged, pass before and after, and fail with the finding's files emptied: " + script}, err
}
