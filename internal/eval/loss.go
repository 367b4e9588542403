package eval

import (
	"fmt"
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// Where a labelled flaw can be lost, in the order of an audit.
const (
	NoUnit      = "no unit"
	NotRead     = "not read"
	NotReported = "read but not reported"
	MergedAway  = "merged away"
	Undecided   = "left undecided"
	Rejected    = "rejected"
	// Mismatched is a live record in the label's lines that matches no label: its CWE or entry point differs.
	Mismatched = "reported otherwise"
)

// Loss says where a labelled flaw was lost.
type Loss struct {
	Label  string `json:"label"`
	File   string `json:"file"`
	Where  string `json:"where"`
	Detail string `json:"detail,omitempty"`
}

// Trace finds the last stage that a missed label reached. Unlabelled are the run's live reports
// that met no label. A claim counts as the label's if its place and CWE fit.
func Trace(run *contract.Run, label Label, unlabelled []Report) Loss {
	loss := Loss{Label: label.ID, File: label.Sink.File}
	sinkOnly := Label{Sink: label.Sink, CWEs: label.CWEs}
	for _, stage := range []struct {
		where   string
		reports []Report
		fits    Label
	}{
		{Rejected, Reports(run, contract.Rejected), sinkOnly},
		{Undecided, claimed(run.Details.Undecided), sinkOnly},
		{MergedAway, claimed(run.Details.Merged), sinkOnly},
		{Mismatched, unlabelled, Label{Sink: label.Sink}},
	} {
		if i := slices.IndexFunc(stage.reports, stage.fits.matches); i >= 0 {
			r := stage.reports[i]
			loss.Where, loss.Detail = stage.where, fmt.Sprintf("line %d, %s: %s", r.Line, r.CWE, r.Title)
			return loss
		}
	}
	loss.Where, loss.Detail = coverage(run, label.Sink.File)
	return loss
}

func claimed(claims []contract.Claim) []Report {
	var reports []Report
	for _, c := range claims {
		reports = append(reports, Report{Title: c.Title, CWE: c.CWE, File: c.File, Line: c.Line})
	}
	return reports
}

func coverage(run *contract.Run, file string) (where, detail string) {
	where, detail = NoUnit, "the snapshot has no such file"
	if i := slices.IndexFunc(run.Details.LeftOut, func(o contract.Omission) bool { return o.Path == file }); i >= 0 {
		detail = run.Details.LeftOut[i].Reason
	}
	for _, unit := range run.Ledger {
		switch {
		case slices.Contains(unit.ReviewedPaths, file) && unit.Status != contract.Blocked:
			return NotReported, ""
		case slices.Contains(unit.StartingPaths, file) && unit.Status != contract.OutOfScope:
			where, detail = NotRead, string(unit.Status)+": "+unit.Unresolved[0]
		}
	}
	return where, detail
}
