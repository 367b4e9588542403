package task

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/patch"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Trial is one run, in a fresh sandbox, that code makes of a repair.
type Trial struct {
	Name   string
	Script string
	// Scratch holds files for the scratch folder, and Source those that differ from the snapshot.
	Scratch map[string]string
	Source  patch.Files
}

// digest covers all that decides how a trial ends.
func (t Trial) digest(snap *snapshot.Snapshot) string {
	data, _ := json.Marshal(t) // plain data
	return snapshot.HashBytes(append(data, snap.ID...))
}

// TrialReceipt is the worker's account of a trial.
type TrialReceipt struct {
	Name      string `json:"name"`
	Digest    string `json:"digest"`
	Exit      int    `json:"exit"`
	Stopped   string `json:"stopped,omitempty"`
	Output    string `json:"output"`
	Truncated bool   `json:"truncated,omitempty"`
	// Changed lists the source files that the command wrote to.
	Changed []string `json:"changed,omitempty"`
}

func (r TrialReceipt) passed() bool { return r.Exit == 0 && r.Stopped == "" }

// Tail returns how the trial ended, with the last of its output.
func (r TrialReceipt) Tail() string {
	const tailBytes = 2000
	ending := fmt.Sprintf("exit %d", r.Exit)
	if r.Stopped != "" {
		ending = "stopped at the " + r.Stopped + " limit"
	}
	return fmt.Sprintf("[%s: %s]\n%s", r.Name, ending, strings.ToValidUTF8(r.Output[max(0, len(r.Output)-tailBytes):], ""))
}

// Runner makes a trial. It need not set the receipt's Name and Digest.
type Runner func(Trial) (TrialReceipt, error)

// TurnedDown is the error of a repair that failed a trial, in words for its fixer.
type TurnedDown string

func (t TurnedDown) Error() string { return string(t) }

func turnDown(r TrialReceipt, format string, args ...any) error {
	return TurnedDown(fmt.Sprintf(format, args...) + "\n" + r.Tail())
}

// CheckState says whether one of a patch's checks was made.
type CheckState string

// The states. A patch that fails a check is never delivered.
const (
	Passed CheckState = "passed"
	NotRun CheckState = "not run"
	// NothingToRun is the state of the existing tests of a repository that has none.
	NothingToRun CheckState = "nothing to run"
)

// PatchCheck is one line of what is known about a patch.
type PatchCheck struct {
	Name   string     `json:"name"`
	State  CheckState `json:"state"`
	Detail string     `json:"detail"`
}

// Tried is a repair that passed every trial that could be made.
type Tried struct {
	Diff     string
	Checks   []PatchCheck
	Receipts []TrialReceipt
}

// trier holds one repair against its trials.
type trier struct {
	Tried
	built
	snap   *snapshot.Snapshot
	flaw   *Flaw
	repair *Repair
	runner Runner
}

// Try puts a repair that has passed Check through its trials, and stops at the first that it
// fails, with TurnedDown. The trials depend on nothing but the arguments and earlier receipts.
func Try(flaw *Flaw, snap *snapshot.Snapshot, repair *Repair, run Runner) (Tried, error) {
	b, err := repair.build(snap)
	if err != nil {
		return Tried{}, TurnedDown(err.Error())
	}
	t := &trier{Tried: Tried{Diff: b.diff}, built: b, snap: snap, flaw: flaw, repair: repair, runner: run}
	for _, try := range []func() (PatchCheck, error){t.applies, t.closesFlaw, t.newTest, t.suite} {
		check, err := try()
		if err != nil {
			return Tried{}, err
		}
		t.Checks = append(t.Checks, check)
	}
	return t.Tried, nil
}

// Retry is Try over the receipts that a result carries. It fails unless each trial has its own.
func Retry(flaw *Flaw, snap *snapshot.Snapshot, result *Result) (Tried, error) {
	return Try(flaw, snap, result.Repair, func(t Trial) (TrialReceipt, error) {
		digest := t.digest(snap)
		if i := slices.IndexFunc(result.Trials, func(r TrialReceipt) bool { return r.Digest == digest }); i >= 0 {
			return result.Trials[i], nil
		}
		return TrialReceipt{}, errors.New("there is no receipt for the trial of " + t.Name)
	})
}

// Untried returns why a fixer's result cannot be accepted for want of trials, or "".
func Untried(spec *Spec, snap *snapshot.Snapshot, result *Result) string {
	if spec.Assignment.Role != Fixer || !result.Repair.Fixed {
		return ""
	}
	if _, err := Retry(spec.Assignment.Flaw, snap, result); err != nil {
		return err.Error()
	}
	return ""
}

func (t *trier) run(trial Trial) (TrialReceipt, error) {
	r, err := t.runner(trial)
	r.Name, r.Digest = trial.Name, trial.digest(t.snap)
	t.Receipts = append(t.Receipts, r)
	return r, err
}

// command makes a trial of one of the fixer's commands, which must judge the code without altering it.
func (t *trier) command(name, script string, layers ...patch.Files) (TrialReceipt, error) {
	source := overlay(layers...)
	r, err := t.run(Trial{Name: name, Script: script, Source: source})
	for _, path := range r.Changed {
		_, written := source[path]
		if file, _ := t.snap.File(path); err == nil && (written || file.Kind == snapshot.KindSource || file.Kind == snapshot.KindTest) {
			return r, turnDown(r, "the command changed %q; it must leave code and tests as they are", contract.Clip(path, 200))
		}
	}
	return r, err
}

// expect is command for a trial whose outcome is all that matters.
func (t *trier) expect(pass bool, otherwise, name, script string, layers ...patch.Files) error {
	r, err := t.command(name, script, layers...)
	if err == nil && r.passed() != pass {
		return turnDown(r, "%s", otherwise)
	}
	return err
}

func overlay(layers ...patch.Files) patch.Files {
	all := patch.Files{}
	for _, layer := range layers {
		maps.Copy(all, layer)
	}
	return all
}

func filled(paths []string, content string) patch.Files {
	files := patch.Files{}
	for _, path := range paths {
		files[path] = content
	}
	return files
}
