package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// entry is a record with its details, and the short name that every page gives it: F1, L2.
type entry struct {
	contract.Record
	contract.RecordDetails
	name string
}

// view is a run in the order in which pages show it.
type view struct {
	*contract.Run
	counts                    contract.Counts
	findings, leads, rejected []entry
	// unverified are the hits that no verifier judged, by falling level.
	unverified []contract.Hit
}

var (
	priorities = []contract.Priority{contract.Later, contract.Soon, contract.Now}
	hitLevels  = []string{"note", "warning", "error"}
)

func newView(run *contract.Run) *view {
	v := &view{Run: run, counts: run.Count()}
	for _, r := range run.Findings {
		e := entry{Record: r, RecordDetails: run.Details.Records[r.Fingerprint]}
		if e.File == "" && len(r.Trace) > 0 {
			e.File, e.Line = r.Trace[len(r.Trace)-1].File, r.Trace[len(r.Trace)-1].Line
		}
		switch r.Verdict {
		case contract.Confirmed:
			v.findings = append(v.findings, e)
		case contract.NeedsValidation:
			v.leads = append(v.leads, e)
		default:
			v.rejected = append(v.rejected, e)
		}
	}
	rank("F", v.findings)
	rank("L", v.leads)
	rank("R", v.rejected)
	v.unverified = slices.DeleteFunc(slices.Clone(run.Hits), func(h contract.Hit) bool { return !h.Unverified() })
	slices.SortStableFunc(v.unverified, func(a, b contract.Hit) int {
		return cmp.Or(slices.Index(hitLevels, b.Level)-slices.Index(hitLevels, a.Level), strings.Compare(a.File, b.File), a.Line-b.Line)
	})
	return v
}

// rank puts the most pressing entries first, and names them.
func rank(prefix string, entries []entry) {
	weight := func(e entry) int {
		if e.Dismissed() {
			return -2
		}
		return cmp.Or(e.severity().Rank(), slices.Index(priorities, cmp.Or(e.RatedPriority, e.Priority)))
	}
	slices.SortFunc(entries, func(a, b entry) int {
		return cmp.Or(weight(b)-weight(a), strings.Compare(a.File, b.File), a.Line-b.Line, strings.Compare(a.Fingerprint, b.Fingerprint))
	})
	for i := range entries {
		entries[i].name = fmt.Sprint(prefix, i+1)
	}
}

func (v *view) scan() bool { return v.Profile == contract.ProfileScan }

// live returns the findings, and then the leads.
func (v *view) live() []entry { return slices.Concat(v.findings, v.leads) }

// Lengths of text in a table's cell and in a notice. The JSON files have all of it.
const (
	cellText   = 200
	noticeText = 600
)

func location(file string, number int) string {
	if number < 1 {
		return file
	}
	return fmt.Sprintf("%s:%d", file, number)
}

func where(file string, number int) line {
	return code(location(contract.Clip(file, cellText), number))
}

func cell(s string) line { return text(contract.Clip(s, cellText)) }

func number(n int) line { return textf("%d", n) }

// words turns a constant such as still_there into words.
func words[S ~string](s S) string { return strings.ReplaceAll(string(s), "_", " ") }

// severity is a finding's, as a person has rated it if one has.
func (e entry) severity() contract.Severity { return cmp.Or(e.RatedSeverity, e.Level()) }

// weight is a severity or a priority, with the verifier's beside one that a person has changed.
func (e entry) weight() string {
	original := cmp.Or(string(e.Level()), string(e.Priority))
	if rated := cmp.Or(string(e.RatedSeverity), string(e.RatedPriority), original); rated != original {
		return rated + " (was " + original + ")"
	}
	return original
}

// standing is an entry's history, and a person's decision if there is one.
func (e entry) standing() string {
	if e.Dismissed() {
		decision, _, _ := strings.Cut(e.Triage, ":")
		return contract.Clip(words(decision), 40)
	}
	return words(e.History)
}

const noModel = "No model reviewed the code."

// notices say what makes the run incomplete or partial, with up to limit items each. They follow the
// title of every page.
func (v *view) notices(limit int) document {
	var d document
	items := func(gaps []contract.Gap) []line {
		return capped(gaps, limit, func(g contract.Gap) line {
			return text(contract.Clip(cmp.Or(g.Detail, words(g.Code)), noticeText))
		})
	}
	if v.IsIncomplete() {
		opening := "This run is incomplete."
		if v.scan() {
			opening = "No model reviewed the code, and this run is incomplete."
		}
		gaps := v.Details.Gaps
		if len(gaps) == 0 {
			gaps = []contract.Gap{{Code: cmp.Or(v.IncompleteReason, "The run has not finished.")}}
		}
		d.add(block{Kind: "notice", Tone: "incomplete", Line: label(opening).text("What it did not examine or decide may hold flaws."), Items: items(gaps)})
	}
	partial := block{Kind: "notice", Tone: "partial", Items: items(v.Details.Limits)}
	switch {
	case v.scan():
		partial.Line = label(noModel).text("Only the scanners ran, and nobody has judged their hits. Name a model with `--model` for an audit.")
	case v.IsPartial():
		partial.Line = label("This audit is partial.").text("It says nothing of what it left aside.")
		if len(partial.Items) == 0 && v.Profile == contract.ProfileQuick {
			partial.Items = []line{text("The quick profile hunts in one wave, and verifies once.")}
		}
	default:
		return d
	}
	return append(d, partial)
}

// posture sums up the results. It never says that nothing was found without saying how far that goes.
func (v *view) posture() string {
	var found []string
	if n := len(v.findings); n > 0 {
		found = append(found, fmt.Sprintf("%s (%s)", contract.Plural(n, "confirmed finding"), v.bySeverity()))
	}
	if n := len(v.leads); n > 0 {
		found = append(found, contract.Plural(n, "lead")+" to validate")
	}
	if n := len(v.Details.Undecided); n > 0 {
		found = append(found, contract.Plural(n, "undecided claim"))
	}
	if n := len(v.unverified); n > 0 {
		found = append(found, contract.Plural(n, "unverified scanner hit"))
	}
	if len(found) > 0 {
		return strings.Join(found, ", ") + "." + v.dismissed()
	}
	switch {
	case v.IsIncomplete():
		return "The run is incomplete, so the lack of results says nothing about the code."
	case v.scan():
		return "The scanners that ran matched nothing. That is not an audit: no model reviewed the code."
	case v.IsPartial():
		return "No findings or leads in the part that was examined. The audit is partial, and says nothing of the rest."
	}
	return "No findings or leads. One audit does not prove that there are no flaws."
}

func (v *view) bySeverity() string {
	var parts []string
	for _, s := range slices.Backward(contract.Severities) {
		if n := v.counts.Severities[s]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, s))
		}
	}
	return strings.Join(parts, ", ")
}

func count[T any](items []T, is func(T) bool) int {
	n := 0
	for _, item := range items {
		if is(item) {
			n++
		}
	}
	return n
}

func (v *view) dismissed() string {
	if n := count(v.live(), entry.Dismissed); n > 0 {
		return fmt.Sprintf(" Triage has set aside %d of them.", n)
	}
	return ""
}

// changes places the findings and leads against earlier runs. It is empty for a first run.
func (v *view) changes() string {
	live := v.live()
	with := func(h contract.History) int { return count(live, func(e entry) bool { return e.History == h }) }
	fixed := len(v.Details.Fixed)
	if len(live)+fixed == 0 || len(v.PriorRuns)+fixed == 0 && v.DiffBase == "" && with(contract.New) == len(live) {
		return ""
	}
	return fmt.Sprintf("%d new, %d still there, %d back again, %d fixed.", with(contract.New), with(contract.StillThere), with(contract.BackAgain), fixed)
}

// coverage counts the units by status.
func (v *view) coverage() string {
	var parts []string
	for _, s := range contract.Statuses {
		if n := v.counts.Units[s]; n > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", n, words(s)))
		}
	}
	if len(parts) == 0 {
		return "no units"
	}
	return contract.Plural(len(v.Ledger), "unit") + ": " + strings.Join(parts, ", ")
}

func dollars(usd float64) string {
	if usd > 0 && usd < 0.01 {
		return fmt.Sprintf("$%.4f", usd)
	}
	return fmt.Sprintf("$%.2f", usd)
}

func (v *view) spend() string {
	s := dollars(v.Spend.USD)
	if v.Spend.MaxUSD > 0 {
		s += fmt.Sprintf(" (cap %.2f)", v.Spend.MaxUSD)
	}
	s += ", " + contract.Plural(v.Spend.Calls, "model call") + ", " + contract.Plural(v.AgentsUsed, "agent")
	if v.Budget != nil {
		s += fmt.Sprintf(" of %d allowed", *v.Budget)
	}
	return s
}

func (v *view) kind() string {
	if v.scan() {
		return "Security scan"
	}
	return "Security audit"
}

// page starts a document with its title and the notices.
func (v *view) page(title string, limit int) document {
	var d document
	d.title(text(title + " of ").text(contract.Clip(cmp.Or(v.Repo, v.Target), cellText)))
	return append(d, v.notices(limit)...)
}
