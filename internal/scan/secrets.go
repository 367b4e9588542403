package scan

import (
	"regexp"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/hitid"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// secrets reports what was masked when the snapshot was packed, the only time at which the values exist.
func (s *scanner) secrets() {
	ids, inTests := hitid.Namer{}, 0
	for _, secret := range s.snap.Secrets {
		if !s.InScope(secret.File) {
			continue
		}
		f, _ := s.snap.File(secret.File)
		if guessed(secret) && (f.Kind == snapshot.KindTest || chartTest.MatchString(f.Path)) {
			inTests++
			continue
		}
		line, _ := s.snap.Line(secret.File, secret.Line)
		h := contract.Hit{
			Domain: Secrets, Rule: secret.Rule, Level: secretLevel(secret, f.Kind, line), CWE: "CWE-798",
			File: secret.File, Line: secret.Line, Message: secret.Description,
			Remedy: "If the value is live, revoke it: it stays in the history. Read its successor from a secret store or the environment.",
		}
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
	detail := contract.Plural(files, "text file") + ", without their history"
	if inTests > 0 {
		detail += "; " + contract.Plural(inTests, "likely dummy value") + " in tests masked but not listed"
	}
	s.states[Secrets] = examined(Secrets, detail, gaps)
}

// guessed reports whether a secret is known only by its name or place, and not by a provider's format.
func guessed(secret snapshot.Secret) bool {
	return strings.HasPrefix(secret.Rule, "generic") || secret.Rule == "hardcoded-credential" || secret.Rule == "kubernetes-secret-yaml"
}

var (
	// chartTest is where Helm's chart-testing tool looks for test values.
	chartTest = regexp.MustCompile(`(?:^|/)charts?/(?:[^/]+/)?ci/[^/]+-values\.yaml$`)
	comment   = regexp.MustCompile(`^\s*(?:#|//|/?\*|;|<!--)`)
)

// secretLevel keeps a guess in a comment or a document as a note: it is usually an example, but not always.
func secretLevel(secret snapshot.Secret, kind snapshot.Kind, line string) string {
	switch {
	case !guessed(secret):
		return "error"
	case kind == snapshot.KindDoc || comment.MatchString(line):
		return "note"
	}
	return "warning"
}
