package task

import (
	"context"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/snapshot"
)

const (
	// Searcher is the role that writes searches for the root cause of its one candidate.
	Searcher Role = "searcher"
	// Grouper is the role that says which look-alike findings one fix would close.
	Grouper Role = "grouper"
)

const (
	// Every search runs over every chosen repository.
	maxSearches     = 6
	maxPatternBytes = 400
	maxMistakeBytes = 600
	// A search that matches more lines than this where the flaw was found describes no mistake.
	maxHomeMatches = 100
)

// Pattern is one search for a mistake.
type Pattern struct {
	Regex string `json:"regex" jsonschema:"RE2 syntax, matched against one line at a time"`
}

// Searches is what a searcher submits.
type Searches struct {
	Mistake  string    `json:"mistake" jsonschema:"the mistake in one or two general sentences, for other teams: no name, path or code of this repository"`
	Patterns []Pattern `json:"searches" jsonschema:"one to six; each must match a line of the candidate's trace"`
}

func (c *checker) searches(s *Searches) {
	if len(s.Patterns) == 0 || len(s.Patterns) > maxSearches || len(s.Mistake) > maxMistakeBytes {
		c.fail("give 1 to %d searches, and a mistake of at most %d bytes", maxSearches, maxMistakeBytes)
		return
	}
	var lines []string
	for _, claim := range c.spec.Assignment.Claims {
		for _, step := range claim.Trace {
			line, _ := c.snap.Line(step.File, step.Line)
			lines = append(lines, line)
			if code := Squeeze(line); strings.Contains(s.Mistake, step.File) || len(code) > 10 && strings.Contains(Squeeze(s.Mistake), code) {
				c.fail("the mistake repeats a path or a line of this repository, which other teams may not see")
			}
		}
	}
	for i, p := range s.Patterns {
		c.pattern(i+1, p.Regex, lines)
	}
}

func (c *checker) pattern(n int, text string, traced []string) {
	compiled, err := regexp.Compile(text)
	if err != nil || len(text) > maxPatternBytes || compiled.MatchString("") {
		c.fail("search %d must be an RE2 expression of at most %d bytes that does not match an empty line", n, maxPatternBytes)
		return
	}
	found, err := c.snap.Search(context.Background(), snapshot.Query{Pattern: text, Regex: true}, 0)
	switch {
	case err != nil:
		c.fail("search %d: %v", n, err)
	case !slices.ContainsFunc(traced, compiled.MatchString):
		c.fail("search %d matches no line of the candidate's trace, so it would miss the original", n)
	case found.Total > maxHomeMatches:
		c.fail("search %d matches %d lines of this repository alone, and may match %d: narrow it", n, found.Total, maxHomeMatches)
	}
}

// Lookalike is a finding as a grouper sees it.
type Lookalike struct {
	ID    string `json:"id"`
	Title string `json:"title"`
	File  string `json:"file"`
	// Sink is the flawed line, and Code what is around it.
	Sink string `json:"sink"`
	Code string `json:"code"`
}

// Grouping is what a grouper submits.
type Grouping struct {
	Groups []Copies `json:"groups" jsonschema:"only the sets that one fix would close; may be empty"`
}

// Copies are findings of one list that are the same flaw.
type Copies struct {
	IDs []string `json:"ids" jsonschema:"two or more ids of one list"`
	Fix string   `json:"fix" jsonschema:"the one change that closes them all"`
}

func (c *checker) grouping(g *Grouping) {
	listOf := map[string]int{}
	for i, list := range c.spec.Assignment.Lookalikes {
		for _, finding := range list {
			listOf[finding.ID] = i + 1
		}
	}
	for i, group := range g.Groups {
		if len(group.IDs) < 2 {
			c.fail("group %d needs two ids or more", i+1)
			continue
		}
		list := listOf[group.IDs[0]]
		for _, id := range group.IDs {
			if list == 0 || listOf[id] != list {
				c.fail("group %d: its ids must be of one list, and each in one group only", i+1)
			}
			delete(listOf, id)
		}
	}
}
