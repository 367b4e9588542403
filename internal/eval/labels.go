// Package eval scores audits against labelled repositories, and says where each missed flaw was lost.
package eval

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"path"
	"regexp"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/config"
)

// How far a finding may be from its label, in lines, by each format's own rule.
const (
	realVulnSlack = 10
	vulnGymSlack  = 5
)

var commitPattern = regexp.MustCompile(`^[0-9a-f]{40}([0-9a-f]{24})?$`)

// Case is one repository at one commit, with its known flaws.
type Case struct {
	Name, URL, Commit string
	Labels            []Label
	// Exhaustive says that a finding with no label counts as false. Otherwise only recall is measured.
	Exhaustive bool
}

// Place is a range of lines, widened already by the format's slack.
type Place struct {
	File     string
	From, To int
}

func (p Place) has(file string, line int) bool {
	return file == p.File && p.From <= line && line <= p.To
}

// Label is one known flaw.
type Label struct {
	ID   string
	Sink Place
	// Entry, if set, is where the trace must start. CWEs, if any, are the acceptable ones.
	Entry *Place
	CWEs  []string
}

// document has the fields of a RealVuln file and of a VulnGym line.
type document struct {
	URL string `json:"repo_url"`

	CommitSHA string `json:"commit_sha"`
	Findings  []struct {
		ID         string   `json:"id"`
		Vulnerable bool     `json:"is_vulnerable"`
		CWEs       []string `json:"acceptable_cwes"`
		File       string   `json:"file"`
		Location   struct {
			Start int `json:"start_line"`
			End   int `json:"end_line"`
		} `json:"location"`
	} `json:"findings"`

	EntryID  string `json:"entry_id"`
	Commit   string `json:"commit"`
	Entry    point  `json:"entry_point"`
	Critical point  `json:"critical_operation"`
}

type point struct {
	File string `json:"file"`
	Line int    `json:"line"`
}

func (p point) place() Place { return Place{p.File, p.Line - vulnGymSlack, p.Line + vulnGymSlack} }

// Read reads a file of labels in RealVuln's format or VulnGym's.
func Read(name string) ([]Case, error) {
	text, err := config.ReadText(name)
	if err != nil {
		return nil, err
	}
	var cases []Case
	for decoder, n := json.NewDecoder(strings.NewReader(text)), 1; ; n++ {
		var doc document
		if err := decoder.Decode(&doc); errors.Is(err, io.EOF) && len(cases) > 0 {
			return cases, nil
		} else if err != nil {
			return nil, fmt.Errorf("%s, object %d: not RealVuln's JSON or VulnGym's JSON lines: %w", name, n, err)
		}
		c, err := doc.toCase()
		if err != nil {
			return nil, fmt.Errorf("%s, object %d: %w", name, n, err)
		}
		if i := slices.IndexFunc(cases, func(o Case) bool { return o.URL == c.URL && o.Commit == c.Commit }); i >= 0 {
			cases[i].Labels = append(cases[i].Labels, c.Labels...)
		} else {
			cases = append(cases, c)
		}
	}
}

func (d document) toCase() (Case, error) {
	c := Case{Name: strings.TrimSuffix(path.Base(strings.TrimRight(d.URL, "/")), ".git"), URL: d.URL, Commit: strings.ToLower(d.CommitSHA + d.Commit), Exhaustive: d.EntryID == ""}
	for _, f := range d.Findings {
		if f.Vulnerable {
			c.Labels = append(c.Labels, Label{ID: f.ID, CWEs: f.CWEs,
				Sink: Place{f.File, f.Location.Start - realVulnSlack, max(f.Location.Start, f.Location.End) + realVulnSlack}})
		}
	}
	if d.EntryID != "" {
		c.Labels = []Label{{ID: d.EntryID, Sink: d.Critical.place(), Entry: new(d.Entry.place())}}
	}
	switch {
	case d.URL == "" || !commitPattern.MatchString(c.Commit):
		return c, errors.New("labels need repo_url, and a full commit id in commit_sha or commit")
	case len(c.Labels) == 0:
		return c, errors.New("it labels no flaw: expected findings with is_vulnerable, or entry_id")
	case slices.ContainsFunc(c.Labels, func(l Label) bool { return l.Sink.File == "" }):
		return c, errors.New("a label names no file")
	}
	return c, nil
}
