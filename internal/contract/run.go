package contract

import "strings"

// Run is a whole run in memory, with true paths everywhere.
type Run struct {
	Metadata     `json:"metadata"`
	Architecture string   `json:"architecture"`
	Ledger       []Unit   `json:"ledger"`
	Findings     []Record `json:"findings"`
	Details      Details  `json:"details"`
	Hits         []Hit    `json:"hits"`
	// Receipts are keyed by their path in the run folder.
	Receipts map[string]Receipt `json:"receipts,omitempty"`
}

// Count counts the run's records, units and hits as they stand.
func (r *Run) Count() Counts {
	c := Counts{
		Verdicts:   map[Verdict]int{Confirmed: 0, NeedsValidation: 0, Rejected: 0},
		Severities: map[Severity]int{},
		Units:      map[Status]int{},
		Hits:       len(r.Hits),
	}
	for _, s := range Severities {
		c.Severities[s] = 0
	}
	for _, s := range Statuses {
		c.Units[s] = 0
	}
	for _, f := range r.Findings {
		c.Verdicts[f.Verdict]++
		if level := f.Level(); level != "" {
			c.Severities[level]++
		}
	}
	for _, u := range r.Ledger {
		c.Units[u.Status]++
	}
	for _, h := range r.Hits {
		if h.Unverified() {
			c.UnverifiedHits++
		}
	}
	return c
}

// IsIncomplete reports whether the run has a gap, or did not end as complete.
func (r *Run) IsIncomplete() bool { return r.RunStatus != RunComplete || len(r.Details.Gaps) > 0 }

// IsPartial reports whether the run was, by choice or by set-up, less than a full audit.
func (r *Run) IsPartial() bool {
	return r.Partial || len(r.Details.Limits) > 0 || r.Profile == ProfileQuick
}

// Unverified reports whether no verifier judged the hit.
func (h Hit) Unverified() bool { return h.Status == HitUnverified || h.Status == "" }

// Dismissed reports whether a person marked the record a false positive or an accepted risk.
func (d RecordDetails) Dismissed() bool {
	return strings.HasPrefix(d.Triage, "false_positive") || strings.HasPrefix(d.Triage, "accepted_risk")
}
