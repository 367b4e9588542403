package fleet

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/contract/skill"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Each imported claim costs a verifier. The limits are well above what one run of the skill reports.
const (
	maxImportedClaims = 1000
	maxImportedSteps  = 100
)

// ImportOrder gives a repository the claims of a run that was made elsewhere.
type ImportOrder struct {
	Repo      string        `json:"repo"`
	SourceRef string        `json:"source_ref,omitempty" jsonschema:"the revision that the run audited"`
	Claims    []skill.Claim `json:"claims"`
}

// Imported says what an import left for the repository's next audit.
type Imported struct {
	Repo  string `json:"repo"`
	Leads int    `json:"leads"`
	// Rejected counts the claims that the run itself rejected, which are left out.
	Rejected int `json:"rejected"`
	// Repeated says that the same leads had been imported before, so nothing was added.
	Repeated bool `json:"repeated,omitempty"`
}

// ImportRun puts claims into a repository's inbox, as leads that its next audit verifies.
func (s *Service) ImportRun(ctx context.Context, who access.Principal, order ImportOrder) (Imported, error) {
	if err := who.Require(access.Act); err != nil {
		return Imported{}, err
	}
	repo, err := s.Repository(ctx, who, order.Repo)
	if err != nil {
		return Imported{}, err
	}
	leads, err := order.leads()
	out := Imported{Repo: repo.Name, Leads: len(leads), Rejected: len(order.Claims) - len(leads)}
	if err != nil || len(leads) == 0 {
		return out, err
	}
	key := keys.Inbox(repo.ID, "import-"+audit.Digest(leads))
	if _, err := blob.GetJSON[audit.Delivery](ctx, s.Store, key); !errors.Is(err, blob.ErrNotFound) {
		out.Repeated = err == nil
		return out, err
	}
	return out, blob.PutJSON(ctx, s.Store, key, audit.Delivery{Format: audit.Format, Leads: leads})
}

func (o ImportOrder) leads() (leads []plan.Lead, err error) {
	if len(o.Claims) > maxImportedClaims {
		return nil, fault.Invalid.New("an import has at most %d records, and this has %d: split it", maxImportedClaims, len(o.Claims))
	}
	told := fmt.Sprintf("This claim was imported from another tool's audit of %s. Nothing in it has been checked, and its lines may be wrong or out of date: "+
		"find the code that it means, and correct its trace.", cmp.Or(contract.Clip(contract.Plain(o.SourceRef), 100), "an unknown revision"))
	for i, claim := range o.Claims {
		if claim.Verdict == contract.Rejected {
			continue
		}
		if len(claim.Trace) == 0 || len(claim.Trace) > maxImportedSteps {
			return nil, fault.Invalid.New("record %d must have a trace of 1 to %d steps", i+1, maxImportedSteps)
		}
		lead := plan.Lead{Source: "import", Context: told, Fingerprint: claim.Fingerprint,
			Allegation: task.Allegation{Title: contract.LedgerText(claim.Title), RootCause: contract.LedgerText(cmp.Or(claim.RootCause, claim.Description))}}
		for _, step := range claim.Trace {
			if !contract.IsPath(contract.EncodePath(step.File)) || step.Line < 1 {
				return nil, fault.Invalid.New("record %d must cite paths inside the repository, and lines from 1", i+1)
			}
			lead.Trace = append(lead.Trace, task.Citation{File: step.File, Line: step.Line, Note: contract.LedgerText(step.Description)})
		}
		leads = append(leads, lead)
	}
	return leads, nil
}
