package graph

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/scan/deps"
	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

const (
	// maxSites bounds the units that one flaw adds to a consumer: a few hunters' worth.
	maxSites     = 48
	namedSymbols = 5
)

// Site is a consumer's file that names the affected code.
type Site struct {
	File    string   `json:"file"`
	Hash    string   `json:"hash"`
	Lines   []int    `json:"lines"`
	Symbols []string `json:"symbols,omitempty"`
}

// Usage is where a consumer may call a flaw.
type Usage struct {
	Sites []Site `json:"sites,omitempty"`
	// More says that there may be sites beyond these.
	More bool `json:"more,omitempty"`
}

// Files returns the files of the sites.
func (u Usage) Files() (files []string) {
	for _, site := range u.Sites {
		files = append(files, site.File)
	}
	return files
}

// Within reports whether a file is in a folder. Every file is in "".
func Within(folder, file string) bool { return folder == "" || strings.HasPrefix(file, folder+"/") }

// UsageIn searches a consumer's source in a folder. Once any file imports the package, a symbol
// counts in every file, since objects and names are handed on.
func (f Flaw) UsageIn(ctx context.Context, snap *snapshot.Snapshot, folder string) (Usage, error) {
	if len(f.Imports)+len(f.Symbols) == 0 {
		return Usage{More: true}, nil
	}
	importing, err := sitesOf(ctx, snap, folder, f.Imports)
	if err != nil || len(f.Imports) > 0 && len(importing.Sites) == 0 {
		return importing, err
	}
	usage := importing
	if len(f.Symbols) > 0 {
		if usage, err = sitesOf(ctx, snap, folder, f.Symbols); err != nil {
			return usage, err
		}
	}
	remote := map[string]int{}
	for _, site := range importing.Sites {
		remote[site.File] = -1
	}
	slices.SortStableFunc(usage.Sites, func(a, b Site) int { return remote[a.File] - remote[b.File] })
	if len(usage.Sites) > maxSites {
		usage.Sites, usage.More = usage.Sites[:maxSites], true
	}
	return usage, nil
}

func sitesOf(ctx context.Context, snap *snapshot.Snapshot, folder string, words []string) (usage Usage, err error) {
	at := map[string]int{}
	for _, word := range words {
		found, err := snap.Search(ctx, snapshot.Query{Pattern: word, Word: true, Glob: folder}, maxMentions)
		if err != nil {
			return usage, err
		}
		for i, m := range found.Matches {
			if !isSource(snap, m.Path) {
				continue
			}
			usage.More = usage.More || i == maxMentions-1
			if deps.Reads(m.Path) {
				continue
			}
			if at[m.Path] == 0 {
				file, _ := snap.File(m.Path)
				usage.Sites, at[m.Path] = append(usage.Sites, Site{File: m.Path, Hash: file.Hash}), len(usage.Sites)+1
			}
			site := &usage.Sites[at[m.Path]-1]
			site.Lines, site.Symbols = append(site.Lines, m.Line), task.Union(site.Symbols, []string{word})
		}
	}
	return usage, nil
}

var cwePattern = regexp.MustCompile(`^CWE-\d+$`)

// Kind names the kind of flaw, in the playbook's words.
func (f Flaw) Kind() string {
	if cwePattern.MatchString(f.CWE) {
		return f.CWE + ", " + f.Class
	}
	return f.Class
}

// Question is the unit for one site. It holds the kind of flaw, and otherwise only names that the
// consumer has written itself.
func (f Flaw) Question(pkg string, site Site) plan.Question {
	symbols := strings.Join(site.Symbols[:min(len(site.Symbols), namedSymbols)], ", ")
	return plan.Question{
		Proposal: task.Proposal{Surface: site.File + "#uses of " + pkg, Boundary: fmt.Sprintf("what reaches %s (%s)", symbols, f.Kind()),
			Classes: []string{f.Class}, Files: []string{site.File}, Reach: task.Anyone, Stakes: task.High},
		Note: fmt.Sprintf("The package %s has a confirmed flaw (%s) behind %s, and the version in use here is taken to have it. "+
			"Take the flaw as given. Find out whether a less trusted party controls what gets there, and whether anything here stops them. "+
			"A candidate's sink is the call, and its root cause must say that the package's flaw is confirmed, since its verifier is told nothing else.",
			pkg, f.Kind(), symbols)}
}

// Answer is what an audit says of a usage.
type Answer struct {
	// Confirmed and Lead are the fingerprints of a finding and of a lead at a site.
	Confirmed, Lead string
	// Refuted says that every site was hunted, and that nothing came of it.
	Refuted bool
}

// AnswerIn reads an audit of the snapshot. A record that it had at a site before it was asked counts too.
func (f Flaw) AnswerIn(result *contract.Run, snap *snapshot.Snapshot, pkg string, usage Usage) Answer {
	answer := Answer{Refuted: !usage.More}
	for _, site := range usage.Sites {
		if file, _ := snap.File(site.File); file.Hash != site.Hash {
			return Answer{}
		}
		q := f.Question(pkg, site)
		var unit contract.Unit
		surface, boundary := contract.Ref(q.Surface), contract.Ref(q.Boundary)
		if i := slices.IndexFunc(result.Ledger, func(u contract.Unit) bool { return u.Surface == surface && u.Boundary == boundary }); i >= 0 {
			unit = result.Ledger[i]
		}
		rejected := 0
		for _, record := range result.Findings {
			own := slices.Contains(unit.ResultFingerprints, record.Fingerprint)
			switch {
			case !own && !slices.ContainsFunc(record.Trace, site.holds):
			case record.Verdict == contract.Confirmed:
				answer.Confirmed = record.Fingerprint
			case record.Verdict == contract.NeedsValidation:
				answer.Lead = record.Fingerprint
			case own:
				rejected++
			}
		}
		hunted := (unit.Status == contract.Covered || unit.Status == contract.Candidate) && len(unit.Unresolved) == 0
		undecided := slices.ContainsFunc(result.Details.Undecided, func(c contract.Claim) bool { return c.File == site.File })
		answer.Refuted = answer.Refuted && hunted && !undecided && rejected == len(unit.ResultFingerprints)
	}
	answer.Refuted = answer.Refuted && answer.Confirmed+answer.Lead == ""
	return answer
}

func (s Site) holds(step contract.TraceStep) bool {
	return step.File == s.File && slices.Contains(s.Lines, step.Line)
}
