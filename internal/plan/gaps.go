package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const reasonModelFailing = "model_failing"

var explanations = map[string]string{
	contract.ReasonBudgetCannotReserve:       "the agent budget could not pay for more hunters",
	contract.ReasonValidationBudgetExhausted: "the agent budget ran out",
	reasonWaveLimit:                          "the critics still asked for more after the last wave",
}

// gaps returns what makes the run incomplete, the first cause first.
func (c *conclusion) gaps() []contract.Gap {
	gaps := slices.Clone(c.Gaps)
	delete(c.deferred, contract.Gap{Code: contract.ReasonQuickFinalCritic})
	gaps = append(gaps, tally(c.undecided, "candidate", "left undecided")...)
	gaps = append(gaps, tally(c.unchecked, "record", "left without a second check")...)
	gaps = append(gaps, tally(c.deferred, "unit", "not hunted")...)
	named := slices.ContainsFunc(gaps, func(g contract.Gap) bool { return g.Code == c.stopped.Code })
	if !named && (c.Stage != Ended || len(c.Open()) > 0) {
		gaps = append(gaps, contract.Gap{Code: c.stopped.Code, Detail: sentence("The run stopped before its coverage was closed", c.stopped)})
	}
	return gaps
}

// tally gives one gap for each code, with its first cause as the example.
func tally(counts map[contract.Gap]int, noun, fate string) []contract.Gap {
	causes := slices.SortedFunc(maps.Keys(counts), func(a, b contract.Gap) int {
		return cmp.Or(cmp.Compare(a.Code, b.Code), cmp.Compare(a.Detail, b.Detail))
	})
	totals := map[string]int{}
	for _, cause := range causes {
		totals[cause.Code] += counts[cause]
	}
	var gaps []contract.Gap
	for _, cause := range slices.CompactFunc(causes, func(a, b contract.Gap) bool { return a.Code == b.Code }) {
		gaps = append(gaps, contract.Gap{Code: cause.Code, Detail: sentence(contract.Plural(totals[cause.Code], noun)+" "+fate, cause)})
	}
	return gaps
}

func sentence(what string, why contract.Gap) string {
	return what + ": " + strings.TrimSuffix(cmp.Or(why.Detail, explanations[why.Code], why.Code), ".") + "."
}

// limits returns what makes even a complete run partial.
func (c *conclusion) limits() []contract.Gap {
	var limits []contract.Gap
	add := func(applies bool, code, format string, args ...any) {
		if applies {
			limits = append(limits, contract.Gap{Code: code, Detail: fmt.Sprintf(format, args...)})
		}
	}
	hunting := c.Profile != contract.ProfileScan
	postponed := len(only(c.Units, func(u *Unit) bool { return u.Why.Code == contract.ReasonQuickFinalCritic }))
	unrefreshed := len(only(c.Units, func(u *Unit) bool { return u.Work != nil && u.Status == contract.Deferred }))
	blocked := len(only(c.run.Ledger, func(u contract.Unit) bool {
		return u.Status != contract.Deferred && u.AgentID != "" && len(u.Unresolved) > 0
	}))
	tooling := len(only(slices.Collect(maps.Values(c.run.Details.Records)), func(d contract.RecordDetails) bool { return d.Tooling }))
	huge := len(only(c.snap.Files, func(f snapshot.File) bool { return f.Kind == snapshot.KindHuge && c.scope.has(f.Path) }))
	excluded := len(only(c.snap.Omitted, func(o snapshot.Omission) bool { return o.Reason == snapshot.ReasonExcluded }))
	unread := len(only(c.snap.Omitted, func(o snapshot.Omission) bool {
		return o.Reason != snapshot.ReasonExcluded && o.Reason != snapshot.ReasonBinary && o.Reason != snapshot.ReasonLink && c.scope.has(o.Path)
	}))
	unverified := len(only(c.run.Hits, contract.Hit.Unverified))

	add(!hunting, "no_model", "No model reviewed the code: only the built-in scanners ran.")
	add(c.quick(), "quick_profile", "The quick profile hunts one wave, and gives records no second check.")
	add(postponed > 0, contract.ReasonQuickFinalCritic, "The critic asked for %s more, which the next run will hunt.", contract.Plural(postponed, "unit"))
	add(len(c.Scope) > 0, "scope", "Only %s was in scope.", strings.Join(c.Scope, ", "))
	add(c.Diff != nil, "diff", "Only the change, and the code that it affects, was in scope.")
	add(excluded > 0, "excluded", "The operator excluded %s.", contract.Plural(excluded, "path"))
	add(hunting && c.run.Details.SourceFiles == 0, "no_source", "No source file was in scope, so nothing was hunted.")
	add(c.NoSandbox != "", "no_sandbox", "A worker had no sandbox (%s), so it could confirm nothing.", c.NoSandbox)
	add(tooling > 0, "leads_blocked_by_tooling", "A missing sandbox or dependency left %s unsettled.", contract.Plural(tooling, "lead"))
	add(unrefreshed > 0, "stale_not_refreshed", "Refreshing %s did not succeed, so the earlier work stands.", contract.Plural(unrefreshed, "stale unit"))
	add(blocked > 0, "blocked_units", "Hunters could not settle %s.", contract.Plural(blocked, "unit"))
	add(hunting && huge > 0, "huge_files", "%s over 512 KiB went unhunted.", contract.Plural(huge, "source file"))
	add(unread > 0, "unread_paths", "%s could not be read, such as submodules and oversized files.", contract.Plural(unread, "path"))
	add(hunting && unverified > 0, "unverified_hits", "No verifier reached %s.", contract.Plural(unverified, "scanner hit"))
	return limits
}
