package rules

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// Allow sets aside the hits that fit all of its given fields, whichever scanner found them.
type Allow struct {
	// Rule is a rule's id, or an advisory's id or alias.
	Rule string `yaml:"rule,omitempty" json:"rule,omitempty"`
	// Path is a file, folder or glob, as for --scope.
	Path string `yaml:"path,omitempty" json:"path,omitempty"`
	// Repo is a glob over the repository's name, such as "acme/pay-*".
	Repo string `yaml:"repo,omitempty" json:"repo,omitempty"`
	// Hit is the id of one hit.
	Hit    string `yaml:"hit,omitempty" json:"hit,omitempty"`
	Reason string `yaml:"reason" json:"reason"`
}

func (p *Pack) allow(a Allow) error {
	if a.Rule+a.Path+a.Hit == "" {
		return errors.New("name a rule, a path or a hit")
	}
	if strings.TrimSpace(a.Reason) == "" {
		return errors.New("give a reason")
	}
	if !doublestar.ValidatePattern(a.Repo) {
		return fmt.Errorf("repo %q is not a valid glob", a.Repo)
	}
	if err := snapshot.CheckPatterns([]string{a.Path}); a.Path != "" && err != nil {
		return err
	}
	p.allowed[a.Hit] = append(p.allowed[a.Hit], a)
	return nil
}

// Allowed returns the operator's reason if a hit in the named repository is allow-listed.
func (p *Pack) Allowed(repo string, h contract.Hit) (reason string, ok bool) {
	for _, id := range []string{h.ID, ""} {
		for _, a := range p.allowed[id] {
			if a.fits(repo, h) {
				return a.Reason, true
			}
		}
	}
	return "", false
}

func (a Allow) fits(repo string, h contract.Hit) bool {
	named := func(id string) bool { return strings.EqualFold(id, a.Rule) }
	return (a.Rule == "" || named(h.Rule) || slices.ContainsFunc(h.Aliases, named)) &&
		(a.Path == "" || snapshot.MatchPath([]string{a.Path}, h.File)) &&
		(a.Repo == "" || doublestar.MatchUnvalidated(a.Repo, repo))
}
