package report

import (
	"fmt"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// maxComment is below GitHub's 65,536 characters, with room for a pipeline to add a footer.
const maxComment = 60_000

// Summary renders SUMMARY.md, a comment for a pull request. It always fits in one.
func Summary(run *contract.Run) string {
	v := newView(run)
	for limit := 20; ; limit /= 2 {
		if s := v.summary(limit).markdown(); len(s) <= maxComment || limit == 0 {
			return s
		}
	}
}

func (v *view) summary(limit int) document {
	d := v.page(v.kind(), min(limit, shortList))
	d.para(text(v.posture()))
	d.prose("Against earlier runs:", v.changes())
	v.entryTables(&d, limit)
	d.list("bullets", nil, v.wanted(min(limit, 3)))
	if len(v.unverified) > 0 {
		d.para(label("Unverified hits.").text("A rule's level is not a severity."))
		hitTable(&d, v.unverified, limit/2)
	}
	d.prose("Not checked in full:", v.unchecked())
	footer := text("Run ").code(contract.Clip(v.RunID, cellText)).text(", " + contract.Clip(v.Profile, cellText) + " profile")
	if !v.scan() {
		footer = footer.text("; " + v.coverage() + "; " + dollars(v.Spend.USD))
	}
	d.para(footer.text(". The full report is `" + contract.ReportFile + "`."))
	return d
}

// unchecked names the scanner domains that were not examined in full.
func (v *view) unchecked() string {
	var names []string
	for _, r := range v.Details.Domains {
		if r.State != "checked" {
			names = append(names, words(r.Domain)+" ("+words(r.State)+")")
		}
	}
	return contract.Clip(strings.Join(names, ", "), noticeText)
}

// Terminal renders the closing summary: plain lines with no control character, ending in a line feed.
// The caller adds where the run folder is.
func Terminal(run *contract.Run) string {
	v := newView(run)
	var b strings.Builder
	say := func(format string, args ...any) {
		b.WriteString(strings.TrimRight(contract.Plain(fmt.Sprintf(format, args...)), " ") + "\n")
	}
	for _, block := range v.page(v.kind(), 5) {
		say("%s", block.Line)
		for _, item := range block.Items {
			say("  - %s", item)
		}
	}
	say("")
	say("%s", v.posture())
	rows, total := v.terminalRows()
	for _, row := range rows {
		say("  %-13s %s  %s", row[0], contract.Clip(row[1], 100), contract.Clip(row[2], 100))
	}
	if total > len(rows) {
		say("  … and %d more", total-len(rows))
	}
	fact := func(name, value string) {
		if value != "" {
			say("%s: %s", name, value)
		}
	}
	fact("Against earlier runs", v.changes())
	for _, want := range v.wanted(3) {
		say("%s", want)
	}
	fact("Not checked in full", v.unchecked())
	if !v.scan() {
		fact("Coverage", v.coverage())
		fact("Spend", v.spend())
	}
	for _, warning := range first(v.Details.Warnings, shortList) {
		fact("Warning", warning)
	}
	return b.String()
}

// terminalRows gives the kind, place and title of the most pressing results, and the number of all.
func (v *view) terminalRows() (rows [][3]string, total int) {
	live := v.live()
	for _, e := range first(live, shortList) {
		kind := "lead"
		if e.Level() != "" {
			kind = e.weight()
		}
		if e.Dismissed() {
			kind = "set aside"
		}
		rows = append(rows, [3]string{kind, location(e.File, e.Line), e.Title})
	}
	for _, h := range sample(v.unverified, shortList-len(rows)) {
		rows = append(rows, [3]string{"hit", location(h.File, h.Line), h.Rule + ": " + h.Message})
	}
	return rows, len(live) + len(v.unverified)
}
