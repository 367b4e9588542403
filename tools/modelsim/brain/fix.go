package brain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/patch"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// fix turns every SIM:confirmed in the sink's file into SIM:fixed, and tests for that.
func (v *view) fix() sim.Answer {
	file := v.Flaw.Record.Trace[len(v.Flaw.Record.Trace)-1].File
	if reads := v.unread([]string{file}); len(reads) > 0 {
		return sim.Answer{Calls: reads}
	}
	const test = "tests/test_marker.sh"
	repair := task.Repair{Fixed: true, Summary: "Marks the line as fixed.", TestCommand: "sh " + test,
		Tests: []task.NewFile{{File: test, Content: fmt.Sprintf("grep -q SIM:fixed -- '%s'\n", strings.ReplaceAll(file, "'", `'\''`))}}}
	for _, m := range v.markers(file) {
		if m.verdict == "confirmed" {
			repair.Changes = append(repair.Changes, patch.Edit{File: file, Old: m.text, New: strings.Replace(m.text, m.Quote, "SIM:fixed", 1)})
		}
	}
	if len(repair.Changes) == 0 {
		repair = task.Repair{Summary: "The simulator can only fix a marker."}
	} else if slices.ContainsFunc(slices.Collect(maps.Keys(v.shown)), func(path string) bool { return strings.Contains(path, "test") }) {
		repair.SuiteCommand, repair.SuiteObstacle = "python3 -m unittest", "The simulator knows no other way to run tests."
	}
	return v.submit("submit_fix", repair)
}

// appraise approves any patch.
func (v *view) appraise() sim.Answer {
	files := v.Flaw.Traced()
	if reads := v.unread(files); len(reads) > 0 {
		return sim.Answer{Calls: reads}
	}
	return v.submit("submit_appraisal", task.Appraisal{Approved: true, Reason: "The simulator approves every patch.", Evidence: v.firstText(files[0])})
}
