package scan

import (
	"context"
	"fmt"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
	"github.com/auditfleet/auditfleet/internal/scan/hitid"
	"github.com/auditfleet/auditfleet/internal/scan/rules"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

var ruleDomains = []string{Configuration, Permissions, Data}

func ruled(path string) bool { return rules.Reads(path) && !deps.IsLockfile(path) }

func (s *scanner) matchRules(ctx context.Context) {
	var files []string
	passedOver := 0
	for _, f := range s.snap.Files {
		switch {
		case !ruled(f.Path) || !s.InScope(f.Path):
		case f.Kind == snapshot.KindSource || f.Kind == snapshot.KindHuge:
			files = append(files, f.Path)
		default:
			passedOver++
		}
	}
	hits, errs := make([][]contract.Hit, len(files)), make([]error, len(files))
	inParallel(ctx, len(files), func(i int) { hits[i], errs[i] = s.matchFile(files[i]) })

	gaps := s.omitted(func(o snapshot.Omission) bool { return o.Reason != snapshot.ReasonLink && ruled(o.Path) })
	for i, file := range files {
		s.hits = append(s.hits, hits[i]...)
		if errs[i] != nil {
			gaps = append(gaps, gap(file, errs[i].Error()))
		}
	}
	count := map[string]int{}
	for _, r := range s.Rules.Rules() {
		count[r.Domain]++
	}
	for _, domain := range ruleDomains {
		detail := contract.Plural(count[domain], "rule") + " on " + contract.Plural(len(files), "file")
		if passedOver > 0 {
			detail += fmt.Sprintf(" (not on %d of tests, data or vendored code)", passedOver)
		}
		if n := s.Rules.Disabled(domain); n > 0 {
			detail += "; " + contract.Plural(n, "rule") + " disabled"
		}
		if s.states[domain] = examined(domain, detail, gaps); count[domain] == 0 {
			s.states[domain] = contract.DomainResult{Domain: domain, State: NotChecked, Detail: "all its rules are disabled"}
		}
	}
}

func (s *scanner) matchFile(file string) (hits []contract.Hit, err error) {
	text, _ := s.snap.Text(file)
	matches, err := s.Rules.Check(file, text)
	ids := hitid.Namer{}
	for _, m := range matches {
		if r := m.Rule; s.chosen(r.Domain) {
			h := contract.Hit{Domain: r.Domain, Rule: r.ID, Level: r.Level, CWE: r.CWE, File: file, Line: m.Line, Message: r.Message, Remedy: r.Remedy}
			line, _ := s.snap.Line(file, m.Line)
			ids.Name(&h, m.Address+line)
			hits = append(hits, h)
		}
	}
	return hits, err
}
