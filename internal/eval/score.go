package eval

import (
	"slices"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Report is a reported flaw, as far as matching goes.
type Report struct {
	Title     string `json:"title"`
	CWE       string `json:"cwe"`
	File      string `json:"file"`
	Line      int    `json:"line"`
	EntryFile string `json:"-"`
	EntryLine int    `json:"-"`
}

// Reports returns a run's records with these verdicts.
func Reports(run *contract.Run, verdicts ...contract.Verdict) []Report {
	var reports []Report
	for _, r := range run.Findings {
		if d := run.Details.Records[r.Fingerprint]; slices.Contains(verdicts, r.Verdict) {
			reports = append(reports, Report{r.Title, d.CWE, d.File, d.Line, r.Trace[0].File, r.Trace[0].Line})
		}
	}
	return reports
}

// Alleged returns a baseline's claims.
func Alleged(flaws []task.Allegation) []Report {
	var reports []Report
	for _, f := range flaws {
		reports = append(reports, Report{f.Title, f.CWE, f.Sink().File, f.Sink().Line, f.Trace[0].File, f.Trace[0].Line})
	}
	return reports
}

func (l Label) matches(r Report) bool {
	return l.Sink.has(r.File, r.Line) && (len(l.CWEs) == 0 || slices.Contains(l.CWEs, r.CWE)) && (l.Entry == nil || l.Entry.has(r.EntryFile, r.EntryLine))
}

// Score counts matches. Precision and F2 rest only on cases whose labels are exhaustive.
type Score struct {
	Labels int `json:"labels"`
	Found  int `json:"found"`
	// These three count the exhaustive cases only.
	True   int `json:"true"`
	False  int `json:"false"`
	Missed int `json:"missed"`

	Recall float64 `json:"recall"`
	// Precision is null when nothing was reported, and F2 when no case is exhaustive.
	Precision *float64 `json:"precision"`
	F2        *float64 `json:"f2"`
}

// Add returns the score of both samples together.
func (s Score) Add(o Score) Score {
	sum := Score{Labels: s.Labels + o.Labels, Found: s.Found + o.Found, True: s.True + o.True, False: s.False + o.False, Missed: s.Missed + o.Missed}
	sum.Recall = float64(sum.Found) / float64(max(1, sum.Labels))
	if reported := sum.True + sum.False; reported > 0 {
		sum.Precision = new(float64(sum.True) / float64(reported))
	}
	if sum.True+sum.Missed > 0 {
		sum.F2 = new(5 * float64(sum.True) / float64(5*sum.True+4*sum.Missed+sum.False))
	}
	return sum
}

// Match pairs reports with labels, and returns the labels and reports that are left over. Exhaustive
// labels pair one to one, in as many pairs as can be made. Otherwise several may describe one flaw,
// and one report may meet them all.
func (c Case) Match(reports []Report) (score Score, missed []Label, unlabelled []Report) {
	owner := slices.Repeat([]int{-1}, len(reports))
	var pair func(label int, tried []bool) bool
	pair = func(label int, tried []bool) bool {
		for i, report := range reports {
			if tried[i] || !c.Labels[label].matches(report) {
				continue
			}
			if tried[i] = true; owner[i] < 0 || !c.Exhaustive || pair(owner[i], tried) {
				owner[i] = label
				return true
			}
		}
		return false
	}
	for i, label := range c.Labels {
		if !pair(i, make([]bool, len(reports))) {
			missed = append(missed, label)
		}
	}
	for i, report := range reports {
		if owner[i] < 0 {
			unlabelled = append(unlabelled, report)
		}
	}
	if score.Labels, score.Found = len(c.Labels), len(c.Labels)-len(missed); c.Exhaustive {
		score.True, score.False, score.Missed = score.Found, len(unlabelled), len(missed)
	}
	return score.Add(Score{}), missed, unlabelled
}
