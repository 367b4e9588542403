package report

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

func (v *view) scanners(d *document) {
	if len(v.Details.Domains)+len(v.Hits)+len(v.Details.UnplacedHits) == 0 {
		return
	}
	d.section("Scanners")
	d.table(each(v.Details.Domains, func(r contract.DomainResult) []line {
		hits := number(r.Hits)
		if r.State == notChecked {
			hits = text("unknown")
		}
		return []line{text(words(r.Domain)), text(words(r.State)), hits, text(r.Detail)}
	}), "Domain", "State", "Hits", "Detail")
	for _, r := range v.Details.Domains {
		d.list("bullets", text("Not examined for "+words(r.Domain)+":"), capped(r.Gaps, shortList, omission))
	}
	if judged := len(v.Hits) - len(v.unverified); judged > 0 {
		rejected := count(v.Hits, func(h contract.Hit) bool { return h.Status == string(contract.Rejected) })
		d.para(textf("Verifiers judged %s, and rejected %d. Those that stand are among the findings and leads.", contract.Plural(judged, "hit"), rejected))
	}
	if len(v.unverified) > 0 {
		d.para(text("A hit is a scanner's match that no agent has judged. Its level is its rule's, and is not a severity."))
	}
	byDomain := groupBy(v.unverified, func(h contract.Hit) string { return h.Domain })
	for _, domain := range slices.Sorted(maps.Keys(byDomain)) {
		d.heading(fmt.Sprintf("Unverified hits: %s (%d)", words(domain), len(byDomain[domain])))
		hitTable(d, byDomain[domain], longList)
	}
	unplaced := v.Details.UnplacedHits
	d.list("bullets", textf("%s could not be placed in the source:", contract.Plural(len(unplaced), "imported result")), capped(unplaced, shortList, omission))
}

const notChecked = "not_checked"

func groupBy[T any](items []T, key func(T) string) map[string][]T {
	groups := map[string][]T{}
	for _, item := range items {
		groups[key(item)] = append(groups[key(item)], item)
	}
	return groups
}

// sample picks up to limit hits, in their order. Rules take turns, so that a noisy one hides no other.
func sample(hits []contract.Hit, limit int) []contract.Hit {
	turn, seen, order := make([]int, len(hits)), map[string]int{}, make([]int, len(hits))
	for i, h := range hits {
		order[i], turn[i] = i, seen[h.Rule]
		seen[h.Rule]++
	}
	slices.SortStableFunc(order, func(a, b int) int { return turn[a] - turn[b] })
	order = first(order, limit)
	slices.Sort(order)
	return each(order, func(i int) contract.Hit { return hits[i] })
}

func hitTable(d *document, hits []contract.Hit, limit int) {
	d.table(each(sample(hits, limit), func(h contract.Hit) []line {
		return []line{code(contract.Clip(h.Rule, cellText)), cell(h.Level), where(h.File, h.Line), cell(h.Message), cell(remedy(h))}
	}), "Rule", "Rule level", "Where", "Match", "Remedy")
	d.more(len(hits), limit, contract.HitsFile)
}

func remedy(h contract.Hit) string {
	if h.Remedy == "" && h.FixedIn != "" {
		return "Upgrade " + h.Package + " to " + h.FixedIn + "."
	}
	return h.Remedy
}

func omission(o contract.Omission) line {
	if o.Path == "" {
		return cell(o.Reason)
	}
	return code(o.Path).text(": ").text(contract.Clip(o.Reason, cellText))
}

func (v *view) coverageSection(d *document) {
	if v.scan() {
		return
	}
	d.section("Coverage")
	d.para(textf("%s in scope; %s. A unit asks whether one boundary holds against one attack class, at one surface.",
		contract.Plural(v.Details.SourceFiles, "source file"), v.coverage()))
	open := slices.DeleteFunc(slices.Clone(v.Ledger), func(u contract.Unit) bool {
		return len(u.Unresolved) == 0 && u.Status != contract.Planned && u.Status != contract.InProgress ||
			u.Status == contract.OutOfScope || u.Status == contract.NotApplicable
	})
	if len(open) > 0 {
		d.heading("Units left open")
		d.table(each(first(open, longList), func(u contract.Unit) []line {
			return []line{cell(u.Subsystem), cell(u.Surface), cell(u.AttackClass), text(words(u.Status)), cell(strings.Join(u.Unresolved, "; "))}
		}), "Subsystem", "Surface", "Attack class", "Status", "Why")
		d.more(len(open), longList, contract.LedgerFile)
	}
	failed := slices.DeleteFunc(slices.Clone(v.Details.Agents), func(a contract.Agent) bool { return a.Failure == "" })
	d.list("bullets", label("Agents that gave no result"), capped(failed, shortList, func(a contract.Agent) line {
		return code(a.ID).text(" (" + a.Role + "): ").text(contract.Clip(a.Failure, cellText))
	}))
	d.prose("The last critic's word:", v.Details.CriticWord)
}

func (v *view) leftOut(d *document) {
	if len(v.Details.LeftOut) == 0 {
		return
	}
	const examples = 5
	byReason := groupBy(v.Details.LeftOut, func(o contract.Omission) string { return o.Reason })
	reasons := slices.SortedFunc(maps.Keys(byReason), func(a, b string) int {
		return cmp.Or(len(byReason[b])-len(byReason[a]), strings.Compare(a, b))
	})
	d.section("Left out")
	d.para(textf("This run passed over %s. `%s` lists each one.", contract.Plural(len(v.Details.LeftOut), "path"), contract.DetailsFile))
	d.table(each(first(reasons, longList), func(reason string) []line {
		paths := each(first(byReason[reason], examples), func(o contract.Omission) string { return o.Path })
		return []line{cell(words(reason)), number(len(byReason[reason])), codes(paths)}
	}), "Reason", "Paths", "Such as")
	d.more(len(reasons), longList, contract.DetailsFile)
}
