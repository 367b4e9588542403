package catalog

import (
	"context"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// SampleFindings draws up to n rejected records and low findings that nobody has spot-checked.
func (c *Catalog) SampleFindings(ctx context.Context, scope FindingScope, n int) ([]Finding, error) {
	w := scope.where().and("(state = ? OR state = ? AND weight BETWEEN ? AND ?)",
		FindingRefuted, FindingOpen, severityWeight(contract.Informational), severityWeight(contract.Low)).
		and("id NOT IN (SELECT finding FROM spot_checks)")
	sample := []Finding{}
	err := c.read(ctx).list(&sample, selectFindings+` WHERE id IN (SELECT id FROM findings`+w.String()+`ORDER BY RANDOM() LIMIT ?)`, append(w.args, n)...)
	return sample, err
}

// SpotCheck records whether a person agrees with a record. Only the last word on each counts.
func (c *Catalog) SpotCheck(ctx context.Context, id, actor string, agree bool, note string) error {
	return c.tx(ctx, func(s session) error {
		f, err := s.finding(id)
		if err != nil {
			return err
		}
		if err := s.exec(`INSERT INTO spot_checks (finding, repo, team, verdict, agree) VALUES (?, ?, ?, ?, ?)
			ON CONFLICT (finding) DO UPDATE SET verdict = excluded.verdict, agree = excluded.agree`, id, f.Repo, f.Team, f.Verdict, agree); err != nil {
			return err
		}
		word := "disagrees"
		if agree {
			word = "agrees"
		}
		return s.addFindingEvent(f, f, FindingEvent{Kind: EventSpotChecked, Actor: actor, Note: strings.TrimSuffix(word+": "+note, ": ")})
	})
}

// SpotCheckRate says how often people have disagreed with the records that they checked.
type SpotCheckRate struct {
	Checked   int `json:"checked"`
	Disagreed int `json:"disagreed"`
}

// SpotCheckRate counts the spot checks so far.
func (c *Catalog) SpotCheckRate(ctx context.Context, scope FindingScope) (rate SpotCheckRate, err error) {
	w := scope.where()
	err = c.read(ctx).get(&rate, `SELECT COUNT(*) AS checked, COUNT(*) FILTER (WHERE NOT agree) AS disagreed FROM spot_checks`+w.String(), w.args...)
	return rate, err
}
