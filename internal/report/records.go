package report

import (
	"cmp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

func (v *view) findingsDetail() document {
	d := v.page("Findings in detail: "+strings.ToLower(v.kind()), shortList)
	serious := slices.DeleteFunc(slices.Clone(v.findings), func(e entry) bool { return max(e.Level().Rank(), e.severity().Rank()) < contract.Medium.Rank() })
	d.para(textf("This page has the full trace and reproduction of each confirmed finding of medium severity or above. "+
		"It lists %d. `%s` has all the results, and says what the run covered.", len(serious), contract.ReportFile))
	if len(serious) > 0 {
		d.section("Findings")
	}
	return append(d, each(serious, v.fullFinding)...)
}

func (v *view) needsValidation() document {
	d := v.page("Leads: "+strings.ToLower(v.kind()), shortList)
	if len(v.leads) == 0 {
		d.para(textf("This page lists no lead. `%s` has all the results, and says what the run covered.", contract.ReportFile))
		return d
	}
	v.leadsIntroduction(&d)
	d.section("Leads")
	return append(d, each(v.leads, fullLead)...)
}

func (v *view) leadsIntroduction(d *document) {
	d.para(text("A lead is grounded in the source, but one decisive fact could not be established. It is neither confirmed nor safe, " +
		"and has no severity. Settle it on a local copy, or by reading the deployment's configuration. Do not probe a live system."))
	d.list("bullets", nil, v.wanted(shortList))
}

// wanted says what the sandbox lacked, the most useful first.
func (v *view) wanted(limit int) []line {
	wants := slices.Clone(v.Details.Wanted)
	slices.SortStableFunc(wants, func(a, b contract.Want) int { return len(b.Leads) - len(a.Leads) })
	names := map[string]string{}
	for _, e := range v.leads {
		names[e.Fingerprint] = e.name
	}
	return capped(wants, limit, func(w contract.Want) line {
		these := "this lead"
		if len(w.Leads) != 1 {
			these = "these " + contract.Plural(len(w.Leads), "lead")
		}
		blocked := each(first(w.Leads, shortList), func(fingerprint string) string { return cmp.Or(names[fingerprint], fingerprint) })
		if len(w.Leads) > shortList {
			blocked = append(blocked, "…")
		}
		return text("With ").text(contract.Clip(w.Name, cellText)).text(", " + these + " could be settled: " + strings.Join(blocked, ", ") + ".")
	})
}

// card starts an entry's block with its facts and its description.
func card(e entry) block {
	var f facts
	if e.Verdict == contract.Confirmed {
		f.add("Severity", text(e.weight()))
	} else {
		f.add("Priority", text(e.weight()))
	}
	f.add("Rated", text(e.Rating))
	f.add("Where", code(location(e.File, e.Line)))
	f.add("Class", text(strings.Trim(e.AttackClass+", "+e.CWE, ", ")))
	f.add("History", e.history())
	f.add("Triage", text(e.Triage))
	if e.Unchecked {
		f.add("Caution", text("no second agent checked this record"))
	}
	f.add("Fingerprint", code(e.Fingerprint))
	b := block{Kind: "card", Tone: cmp.Or(string(e.severity()), "lead"), Line: text(e.name + ". ").text(e.Title)}
	b.Body.add(block{Kind: "facts", Rows: f})
	b.Body.prose("", e.Description)
	return b
}

func (e entry) history() line {
	l := text(words(e.History))
	if e.History != contract.New && e.FirstRun != "" {
		l = l.text(", first seen in ").code(e.FirstRun)
	}
	if e.CarriedFrom != "" {
		l = l.text("; carried from ").code(e.CarriedFrom)
	}
	if e.Stale {
		l = l.text("; stale")
	}
	return l
}

func briefFinding(e entry) block {
	b := card(e)
	e.reproduction(&b.Body)
	if e.Remediation != nil {
		b.Body.prose("Smallest fix:", e.Remediation.Strategy)
	}
	return b
}

func (v *view) fullFinding(e entry) block {
	b := card(e)
	d := &b.Body
	d.prose("Root cause:", e.RootCause)
	d.prose("Intended behavior:", e.IntendedBehavior)
	e.citations(d)
	d.list("bullets", label("Conditions"), each(e.Conditions, func(c contract.Condition) line {
		return text(words(c.Kind) + ": ").text(c.Description)
	}))
	e.reproduction(d)
	if receipt, ok := v.Receipts[e.Receipt]; ok {
		d.para(label("Receipt:").code(e.Receipt).text(" records this command, run in the sandbox:"))
		d.code(receipt.Command)
	}
	e.rating(d)
	if e.Remediation != nil {
		d.prose("Smallest fix:", e.Remediation.Strategy)
		for _, change := range e.Remediation.CodeChanges {
			d.para(text("In ").code(change.FileName).text(":"))
			d.code(change.FixedCode)
		}
	}
	return b
}

func (e entry) citations(d *document) {
	d.list("steps", label("Trace"), each(e.Trace, func(s contract.TraceStep) line {
		return code(location(s.File, s.Line)).text(" (" + s.Kind + ", ").code(s.Scope).text("): ").text(s.Description)
	}))
	d.list("bullets", label("Evidence"), each(e.Evidence, func(c contract.Evidence) line {
		return code(location(c.File, c.Line)).text(": ").text(c.Description)
	}))
}

func (e entry) reproduction(d *document) {
	if e.Execution == nil {
		return
	}
	d.prose("Attacker:", e.Execution.AttackerPerspective)
	d.list("steps", label("Reproduction, on a local copy"), each(e.Execution.Instructions, text))
	payloads := slices.DeleteFunc(slices.Clone(e.Execution.Payloads), func(p string) bool { return p == "" })
	if len(payloads) > 0 {
		d.para(label("Input"))
	}
	for _, payload := range payloads {
		d.code(payload)
	}
	d.para(label("Observed in the sandbox"))
	d.code(e.Execution.ObservedResult)
}

func (e entry) rating(d *document) {
	if e.Severity == nil || e.Confidence == nil {
		return
	}
	row := func(name, score, reason string) []line { return []line{text(name), text(score), text(reason)} }
	d.table([][]line{
		row("Likelihood", string(e.Severity.Likelihood.Score), e.Severity.Likelihood.Reason),
		row("Impact", string(e.Severity.Impact.Score), e.Severity.Impact.Reason),
		row("Confidence", e.Confidence.Score, e.Confidence.Reason),
	}, "Rating", "Score", "Why")
}

func briefLead(e entry) block {
	b := card(e)
	b.Body.list("bullets", label("Blocked by"), each(e.Blockers, text))
	b.Body.prose("Smallest fix, if it holds:", e.Fix)
	return b
}

func fullLead(e entry) block {
	b := card(e)
	d := &b.Body
	d.prose("Claimed root cause:", e.ClaimedRootCause)
	d.list("bullets", label("Blocked by"), each(e.Blockers, text))
	if e.ValidationPlan != nil {
		d.prose("To settle it locally:", e.ValidationPlan.Local)
		d.prose("For the deployment's owner to check:", e.ValidationPlan.Deployment)
	}
	e.citations(d)
	d.prose("Smallest fix, if it holds:", e.Fix)
	return b
}
