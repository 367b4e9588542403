package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// Caps on lists that can run to thousands. Findings and leads are never capped in the report.
const (
	longList  = 50
	shortList = 10
)

// report builds REPORT.md and report.html, which differ in how much they show of each record.
func (v *view) report(finding, lead func(entry) block) document {
	d := v.page(v.kind(), longList)
	d.add(block{Kind: "tiles", Rows: v.tiles()})
	d.section("Run")
	d.add(block{Kind: "facts", Rows: v.facts()})
	d.list("bullets", label("Warnings"), capped(v.Details.Warnings, shortList, text))
	v.postureSection(&d)
	if len(v.findings) > 0 {
		d.section("Confirmed findings")
		d = append(d, each(v.findings, finding)...)
	}
	if len(v.leads) > 0 {
		d.section("Leads")
		v.leadsIntroduction(&d)
		d = append(d, each(v.leads, lead)...)
	}
	claims(&d, "Undecided claims", "No verifier settled these in this run. They are neither confirmed nor refuted.", v.Details.Undecided, contract.DetailsFile)
	claims(&d, "Fixed", "A verifier looked for these earlier findings and leads in this code, and they are gone.", v.Details.Fixed, contract.DetailsFile)
	v.scanners(&d)
	notes(&d, "Hardening notes", v.Details.Hardening)
	notes(&d, "Good patterns", v.Details.GoodPatterns)
	claims(&d, "Rejected claims", "A verifier refuted these.", each(v.rejected, func(e entry) contract.Claim {
		return contract.Claim{Title: e.Title, File: e.File, Line: e.Line, Reason: e.Reason}
	}), contract.FindingsFile)
	v.coverageSection(&d)
	v.leftOut(&d)
	d.section("Method")
	d.para(textf("Written by %s. The six-phase method and the file formats come from Cloudflare's security-audit skill.",
		strings.TrimSpace(contract.Product+" "+v.ProductVersion)))
	return d
}

// tiles are the headline figures, which only the HTML page shows.
func (v *view) tiles() [][]line {
	hits := []line{number(len(v.unverified)), text("Unverified hits")}
	if v.scan() {
		checked := count(v.Details.Domains, func(d contract.DomainResult) bool { return d.State == "checked" })
		return [][]line{hits, {textf("%d of %d", checked, len(v.Details.Domains)), text("Domains checked in full")}}
	}
	units := v.counts.Units
	inScope := len(v.Ledger) - units[contract.OutOfScope] - units[contract.NotApplicable]
	return [][]line{
		{number(len(v.findings)), text("Confirmed findings")}, {number(len(v.leads)), text("Leads")}, hits,
		{textf("%d of %d", units[contract.Covered]+units[contract.Candidate], inScope), text("Units examined")},
		{text(dollars(v.Spend.USD)), text("Spent")},
	}
}

// facts are rows of a name and a value.
type facts [][]line

func (f *facts) add(name string, value line) {
	if len(value) > 0 {
		*f = append(*f, []line{text(name), value})
	}
}

func codes(items []string) line {
	var l line
	for i, item := range first(items, longList) {
		if i > 0 {
			l = l.text(", ")
		}
		l = l.code(item)
	}
	if len(items) > longList {
		l = l.text(fmt.Sprintf(" and %d more", len(items)-longList))
	}
	return l
}

func (v *view) facts() facts {
	var f facts
	f.add("Run", code(v.RunID))
	f.add("Profile", text(v.Profile))
	f.add("Target", code(v.Target))
	f.add("Source", v.source())
	f.add("Changes since", code(v.DiffBase))
	scope := codes(v.ScopePaths)
	if len(scope) == 0 && v.DiffBase == "" {
		scope = text("the whole repository")
	}
	f.add("Scope", scope)
	f.add("Excluded", codes(v.Exclude))
	f.add("Team", text(v.Team))
	if !v.Started.IsZero() && !v.Ended.IsZero() {
		f.add("Time", textf("%s, for %s", v.Started.UTC().Format("2006-01-02 15:04 UTC"), v.Ended.Sub(v.Started).Round(time.Second)))
	}
	if v.scan() {
		return f
	}
	f.add("Models", v.models())
	f.add("Spend", text(v.spend()))
	if v.Spend.UncachedUSD > v.Spend.USD {
		f.add("Saved by the prompt cache", text(dollars(v.Spend.UncachedUSD-v.Spend.USD)))
	}
	if !v.Sandbox {
		f.add("Sandbox", text("none, so this run could confirm nothing"))
	}
	f.add("Prior runs", v.priorRuns())
	return f
}

func (v *view) source() line {
	l := code(cmp.Or(v.Commit, v.SourceRef))
	if v.Branch != "" {
		l = l.text(" on ").code(v.Branch)
	}
	if v.Dirty {
		l = l.text(", as the folder stood, with changes that no commit holds")
	}
	return l
}

func (v *view) models() line {
	roles := map[string][]string{}
	for _, role := range slices.Sorted(maps.Keys(v.Models)) {
		roles[v.Models[role]] = append(roles[v.Models[role]], role)
	}
	var l line
	for i, model := range slices.Sorted(maps.Keys(roles)) {
		if i > 0 {
			l = l.text("; ")
		}
		if l = l.code(model); len(roles) > 1 {
			l = l.text(" (" + strings.Join(roles[model], ", ") + ")")
		}
	}
	return l
}

func (v *view) priorRuns() line {
	if len(v.PriorRuns) == 0 {
		return text("none")
	}
	units := count(v.Ledger, func(u contract.Unit) bool { return u.CarriedFrom != "" })
	stale := count(v.Ledger, func(u contract.Unit) bool { return u.Stale })
	records := count(slices.Concat(v.live(), v.rejected), func(e entry) bool { return e.CarriedFrom != "" })
	l := codes(v.PriorRuns).text(fmt.Sprintf("; %s and %s carried over on unchanged code", contract.Plural(units, "unit"), contract.Plural(records, "record")))
	if stale > 0 {
		l = l.text(" (" + contract.Plural(stale, "unit") + " stale, and due for a fresh look)")
	}
	return l
}

func (v *view) postureSection(d *document) {
	d.section("Posture")
	d.para(text(v.posture()))
	d.prose("Against earlier runs:", v.changes())
	v.entryTables(d, len(v.Findings))
	if len(v.Details.Passes) > 1 {
		d.heading("What each pass added")
		d.table(each(v.Details.Passes[max(0, len(v.Details.Passes)-longList):], func(p contract.Pass) []line {
			return []line{code(p.Run), text(p.Kind), number(p.Units), number(p.Findings), number(p.Leads)}
		}), "Run", "Kind", "Units", "Findings", "Leads")
		d.more(len(v.Details.Passes), longList, contract.DetailsFile)
	}
}

// entryTables lists up to limit findings and, apart from them, as many leads.
func (v *view) entryTables(d *document, limit int) {
	table := func(entries []entry, kind, weight string) {
		d.table(each(first(entries, limit), func(e entry) []line {
			return []line{text(e.name), cell(e.Title), cell(e.weight()), where(e.File, e.Line), cell(e.standing())}
		}), "No.", kind, weight, "Where", "Status")
		d.more(len(entries), limit, contract.ReportFile)
	}
	table(v.findings, "Finding", "Severity")
	table(v.leads, "Lead", "Priority")
}

func claims(d *document, title, intro string, list []contract.Claim, file string) {
	if len(list) == 0 {
		return
	}
	d.section(title)
	d.para(text(intro))
	d.table(each(first(list, longList), func(c contract.Claim) []line {
		return []line{cell(c.Title), where(c.File, c.Line), text(contract.Clip(c.Reason, noticeText))}
	}), "Claim", "Where", "Why")
	d.more(len(list), longList, file)
}

func notes(d *document, title string, list []contract.Note) {
	if len(list) == 0 {
		return
	}
	d.section(title)
	d.list("bullets", nil, capped(list, longList, func(n contract.Note) line {
		if n.File == "" {
			return text(n.Text)
		}
		return code(n.File).text(": ").text(n.Text)
	}))
}
