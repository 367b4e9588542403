package scan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/snapshot"
)

// MaxGroupHits is as many hits as one verifier can weigh together.
const MaxGroupHits = 12

// HitGroup is hits that one judgement can settle: the advisories of one package in one lockfile, or
// one rule's hits in one file.
type HitGroup struct {
	// Key is unique among the groups, and as stable as a hit's id.
	Key    string `json:"key"`
	Domain string `json:"domain"`
	// Subject is the package and its version, or the rule.
	Subject string `json:"subject"`
	File    string `json:"file"`
	// Level is the highest of the hits'.
	Level string `json:"level"`
	// Hits are indexes into the hits given to Group, the highest level first.
	Hits []int `json:"hits"`
}

// Group puts each hit into one group, and returns the groups most deserving of a verifier first.
// Hits in live code come before those in tests, examples and vendored code, and then higher levels
// first. Among equals the rules take turns, so that one that fires everywhere cannot crowd out the rest.
func Group(hits []contract.Hit, snap *snapshot.Snapshot) []HitGroup {
	order := make([]int, len(hits))
	for i := range order {
		order[i] = i
	}
	slices.SortStableFunc(order, func(a, b int) int { return levelRank(hits[a].Level) - levelRank(hits[b].Level) })

	type place struct{ domain, subject, file string }
	var groups []HitGroup
	open := map[place]int{}
	for _, i := range order {
		h := hits[i]
		p := place{h.Domain, h.Rule, h.File}
		if h.Package != "" {
			p.subject = h.Package + "@" + h.Version
		}
		at, ok := open[p]
		if !ok || len(groups[at].Hits) == MaxGroupHits {
			at, open[p] = len(groups), len(groups)
			groups = append(groups, HitGroup{Key: h.ID, Domain: h.Domain, Subject: p.subject, File: h.File, Level: h.Level})
		}
		groups[at].Hits = append(groups[at].Hits, i)
	}
	return rank(groups, snap)
}

func rank(groups []HitGroup, snap *snapshot.Snapshot) []HitGroup {
	type queue struct {
		aside, level int
		rule         string
	}
	type ranked struct {
		HitGroup
		queue
		turn int
	}
	list, turns := make([]ranked, len(groups)), map[queue]int{}
	for i, g := range groups {
		q := queue{asideRank(g.File, snap), levelRank(g.Level), g.Subject}
		if g.Domain == Dependencies { // or else each package would be a rule of its own
			q.rule = Dependencies
		}
		list[i] = ranked{g, q, turns[q]}
		turns[q]++
	}
	slices.SortStableFunc(list, func(a, b ranked) int { return cmp.Or(a.aside-b.aside, a.level-b.level, a.turn-b.turn) })
	for i, r := range list {
		groups[i] = r.HitGroup
	}
	return groups
}

func levelRank(level string) int { return -slices.Index([]string{"note", "warning", "error"}, level) }

var asideFolders = []string{"demo", "doc", "docs", "e2e", "example", "examples", "fixtures", "sample", "samples", "test", "testdata", "tests"}

// asideRank is 1 for a file that is unlikely to be deployed, and otherwise 0.
func asideRank(file string, snap *snapshot.Snapshot) int {
	f, _ := snap.File(file)
	if slices.Contains([]snapshot.Kind{snapshot.KindTest, snapshot.KindVendored, snapshot.KindDoc, snapshot.KindMinified}, f.Kind) {
		return 1
	}
	for folder := range strings.SplitSeq(file, "/") {
		if slices.Contains(asideFolders, folder) {
			return 1
		}
	}
	return 0
}
