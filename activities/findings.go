package activities

import (
	"context"
	"strconv"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/forge"
	"github.com/auditfleet/auditfleet/internal/plan"
)

// standingTriage returns what verifiers are told: the latest decision on each record, ratings aside.
func (d *Deps) standingTriage(ctx context.Context, repo string) (map[string]plan.Triage, error) {
	decisions, err := d.Catalog.StandingTriage(ctx, repo)
	standing := map[string]plan.Triage{}
	for _, t := range decisions {
		if t.Kind != catalog.Rating {
			standing[t.Fingerprint] = plan.Triage{ID: strconv.FormatInt(t.Seq, 10), Kind: string(t.Kind), Reason: t.Reason, Revision: t.Revision}
		}
	}
	return standing, err
}

// attachTriage gives each record the decisions that hold for it as the run ends, which is what the
// gate weighs. One person's word on a lead does not hold once that has become a high finding.
func (d *Deps) attachTriage(ctx context.Context, repo string, result *contract.Run) error {
	decisions, err := d.Catalog.StandingTriage(ctx, repo)
	on := map[string][]catalog.Triage{}
	for _, t := range decisions {
		on[t.Fingerprint] = append(on[t.Fingerprint], t)
	}
	for _, record := range result.Findings {
		details := result.Details.Records[record.Fingerprint]
		details.Triage = ""
		for _, t := range on[record.Fingerprint] {
			switch {
			case !t.Holds(details.Revision, record.Verdict, record.Level()):
			case t.Kind == catalog.Rating:
				details.RatedSeverity, details.RatedPriority, details.Rating = t.Severity, t.Priority, signed(t)
			default:
				details.Triage = string(t.Kind) + ": " + signed(t)
			}
		}
		result.Details.Records[record.Fingerprint] = details
	}
	return err
}

// signed is a decision's reason, with who made it and when.
func signed(t catalog.Triage) string {
	text := t.Reason + " (" + t.Actor + ", " + t.Created.Format(time.DateOnly)
	if t.Approver != "" && t.Approver != t.Actor {
		text += ", approved by " + t.Approver
	}
	if !t.Expires.IsZero() {
		text += ", until " + t.Expires.Format(time.DateOnly)
	}
	return text + ")"
}

// indexFindings brings the catalog's findings up to date with a run. A scan has no say in them.
func (d *Deps) indexFindings(ctx context.Context, p Published) error {
	if p.Request.Profile == contract.ProfileScan {
		return nil
	}
	owners := forge.Owners(p.Snapshot)
	in := catalog.Sightings{Run: p.Run, Fixed: p.Result.Details.Fixed, Due: d.Config().Due.For}
	for _, record := range p.Result.Findings {
		details := p.Result.Details.Records[record.Fingerprint]
		f := catalog.Finding{Fingerprint: record.Fingerprint, Verdict: record.Verdict, Title: record.Title,
			OriginalSeverity: record.Level(), OriginalPriority: details.Priority, CWE: details.CWE, Class: details.AttackClass,
			File: details.File, Line: details.Line, Owners: owners(details.File), Revision: details.Revision}
		if len(record.Blockers) > 0 {
			f.Question = record.Blockers[0]
		}
		in.Records = append(in.Records, f)
	}
	return d.Catalog.IndexFindings(ctx, in)
}
