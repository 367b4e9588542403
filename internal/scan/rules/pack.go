package rules

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/scan/rules/tree"
)

// Pack is a set of rules, ready to match. It is safe for concurrent use.
type Pack struct {
	rules    []*Rule
	disabled map[string]int
	// checks has the matchers for each format and language.
	checks map[string][]check
	// allowed is keyed by hit id, with the entries that name none under "".
	allowed map[string][]Allow
}

type check struct {
	rule *Rule
	*Matcher
}

func newPack(all []*Rule) *Pack {
	p := &Pack{rules: all, checks: map[string][]check{}, allowed: map[string][]Allow{}, disabled: map[string]int{}}
	for _, r := range all {
		for i := range r.Match {
			for _, name := range r.Match[i].In {
				p.checks[name] = append(p.checks[name], check{r, &r.Match[i]})
			}
		}
	}
	return p
}

// Rules lists the rules that are on. The caller must not change them.
func (p *Pack) Rules() []*Rule { return p.rules }

// Disabled counts the rules of a domain that the operator turned off.
func (p *Pack) Disabled(domain string) int { return p.disabled[domain] }

// Match is a rule's match in a file.
type Match struct {
	Rule *Rule
	Line int
	// Address says where a structured match is, without a line number.
	Address string
}

// Reads reports whether a file of this name may be one that rules are written for.
func Reads(file string) bool { return languageOf(file) != "" || formatByName(file) != "" }

// Check returns one file's matches in line order, at most one for each rule and line. An error
// says why they may not be all.
func (p *Pack) Check(file, text string) (found []Match, err error) {
	defer func() {
		if cause := recover(); cause != nil {
			found, err = nil, fmt.Errorf("its parser failed: %v", cause)
		}
	}()
	text = strings.ReplaceAll(strings.TrimPrefix(text, "\ufeff"), "\r\n", "\n")
	if name := languageOf(file); len(p.checks[name]) > 0 {
		found = matchLines(p.checks[name], languages[name], text)
	}
	if format := formatOf(file, text); len(p.checks[format]) > 0 {
		var docs []*tree.Node
		if docs, err = parse(format, file, text); err != nil {
			err = fmt.Errorf("does not parse: %w", err)
		}
		for _, doc := range docs {
			for _, c := range p.checks[format] {
				found = c.appendMatches(found, doc)
			}
		}
	}
	order := func(a, b Match) int { return cmp.Or(a.Line-b.Line, cmp.Compare(a.Rule.ID, b.Rule.ID)) }
	slices.SortStableFunc(found, order)
	found, flood := limit(slices.CompactFunc(found, func(a, b Match) bool { return order(a, b) == 0 }))
	return found, errors.Join(err, flood)
}

// maxMatches bounds one rule's matches in one file, far past where anyone would read on.
const maxMatches = 1000

func limit(found []Match) (kept []Match, err error) {
	count := map[*Rule]int{}
	for _, m := range found {
		if count[m.Rule]++; count[m.Rule] <= maxMatches {
			kept = append(kept, m)
		} else if err == nil {
			err = fmt.Errorf("only the first %d hits of %s are listed", maxMatches, m.Rule.ID)
		}
	}
	return kept, err
}

func (c check) appendMatches(found []Match, doc *tree.Node) []Match {
	for i := range c.When {
		if c.When[i].first(doc) == 0 {
			return found
		}
	}
	c.at.Walk(doc, func(n *tree.Node) bool {
		if line := c.test(n); line > 0 {
			found = append(found, Match{Rule: c.rule, Line: line, Address: n.Address()})
		}
		return true
	})
	return found
}

// first returns the line at which the condition first holds below n, or zero.
func (c *Condition) first(n *tree.Node) (line int) {
	c.at.Walk(n, func(n *tree.Node) bool {
		line = c.test(n)
		return line == 0
	})
	return line
}

// test returns the line on which to place a hit if the node passes, or zero.
func (c *Condition) test(n *tree.Node) int {
	if c.key != nil && !c.key.MatchString(n.Key) || c.is != nil && !c.is.MatchString(n.Value) {
		return 0
	}
	line := max(1, n.Line)
	if c.has != nil {
		at := c.has.FindStringIndex(n.Value)
		if at == nil {
			return 0
		}
		line += strings.Count(n.Value[:at[0]], "\n")
	}
	if c.not != nil && c.not.MatchString(n.Value) {
		return 0
	}
	for i := range c.With {
		if at := c.With[i].first(n); at == 0 {
			return 0
		} else if i == 0 {
			line = at
		}
	}
	for i := range c.Without {
		if c.Without[i].first(n) > 0 {
			return 0
		}
	}
	return line
}
