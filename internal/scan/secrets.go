package scan

import (
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/hitid"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// secrets reports what was masked when the snapshot was packed, the only time at which the values exist.
func (s *scanner) secrets() {
	ids := hitid.Namer{}
	for _, secret := range s.snap.Secrets {
		h := contract.Hit{
			Domain: Secrets, Rule: secret.Rule, Level: "error", CWE: "CWE-798", File: secret.File, Line: secret.Line,
			Message: secret.Description,
			Remedy:  "If the value is live, revoke it: it stays in the history. Read its successor from a secret store or the environment.",
		}
		if strings.HasPrefix(secret.Rule, "generic") || secret.Rule == "hardcoded-credential" { // known by its name or shape, not by a provider's format
			h.Level = "warning"
		}
		line, _ := s.snap.Line(secret.File, secret.Line)
		ids.Name(&h, line)
		s.hits = append(s.hits, h)
	}
	files := 0
	for _, f := range s.snap.Files {
		if s.InScope(f.Path) {
			files++
		}
	}
	gaps := s.omitted(func(o snapshot.Omission) bool {
		return o.Reason == snapshot.ReasonOversized || o.Reason == snapshot.ReasonUnreadable || o.Reason == snapshot.ReasonName
	})
	s.states[Secrets] = examined(Secrets, contract.Plural(files, "text file")+", without their history", gaps)
}
