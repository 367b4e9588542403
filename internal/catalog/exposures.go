package catalog

import "context"

// Why says what is known of a consumer and a library's flaw. It is empty until they have been compared.
type Why string

// The reasons.
const (
	WhyConfirmed    Why = "confirmed"
	WhyFixedVersion Why = "fixed_version"
	WhyNotCalled    Why = "not_called"
	WhyRefuted      Why = "refuted"
	WhyLead         Why = "lead"
	WhyWaiting      Why = "waiting"
	WhyUnsearched   Why = "unsearched"
)

// Exposure is how one consumer stands with a library's finding.
type Exposure struct {
	Finding string
	Why     Why
	// Fingerprint is the consumer's own record, and Run the audit that answered or was asked to.
	Fingerprint string
	Run         string `db:"run_id"`
	// Seen is a hash of all that was compared, and Basis of what an audit's answer rests on.
	Seen, Basis string
}

// FlawUse is one use of a package that has a confirmed finding.
type FlawUse struct {
	Indexed
	Package
	Exposure
	// Described is the library's run that holds the description of the flaw.
	Described string
}

// SetLibraryFlaw records that a finding is in these packages, if the run holds its record.
func (c *Catalog) SetLibraryFlaw(ctx context.Context, finding, run string, packages []Package) error {
	return c.tx(ctx, func(s session) error {
		var repos []string
		if err := s.list(&repos, `SELECT repo FROM findings WHERE id = ? AND run_id = ?`, finding, run); err != nil || len(repos) == 0 {
			return err
		}
		if err := s.exec(`DELETE FROM library_flaws WHERE finding = ?`, finding); err != nil {
			return err
		}
		for _, p := range packages {
			err := s.exec(`INSERT INTO library_flaws (finding, repo, run_id, ecosystem, name_key) VALUES (?, ?, ?, ?, ?) ON CONFLICT DO NOTHING`,
				finding, repos[0], run, p.Ecosystem, indexed(p.Key))
			if err != nil {
				return err
			}
		}
		return nil
	})
}

// FlawUseFilter selects uses. A zero field selects all.
type FlawUseFilter struct {
	Finding, Library, Consumer string
	// Teams are the consumers'. It selects all when nil, and nothing when empty.
	Teams []string
}

// FlawUses returns uses by finding and then by consumer. A finding that is fixed in its library still
// counts, since old versions stay in use. One that people call a false positive does not.
func (c *Catalog) FlawUses(ctx context.Context, f FlawUseFilter) ([]FlawUse, error) {
	w := match(`NOT p.publishes AND p.repo <> l.repo AND f.verdict = 'confirmed' AND f.state || '' IN ('open', 'fixed', 'dismissed') AND f.triage <> 'false_positive'`)
	w = oneOf(w.is("l.finding", f.Finding).is("l.repo", f.Library).is("p.repo", f.Consumer), "i.team", f.Teams)
	var uses []FlawUse
	err := c.read(ctx).list(&uses, `SELECT i.repo, i.repo_name, i.team, i.snapshot, i.folder, p.ecosystem, p.name, p.version, p.file, p.line,
			l.finding, l.run_id AS described, COALESCE(e.why, '') AS why, COALESCE(e.fingerprint, '') AS fingerprint,
			COALESCE(e.run_id, '') AS run_id, COALESCE(e.seen, '') AS seen, COALESCE(e.basis, '') AS basis
		FROM library_flaws l JOIN findings f ON f.id = l.finding JOIN packages p ON p.name_key = l.name_key AND p.ecosystem = l.ecosystem
		JOIN `+indexedRepos+` i ON i.repo = p.repo LEFT JOIN exposures e ON e.finding = l.finding AND e.repo = p.repo`+
		w.String()+`ORDER BY l.finding, i.repo_name, i.repo, p.name, p.version, p.file`, w.args...)
	return uses, err
}

// ByConsumer cuts what FlawUses returns into the uses that one consumer makes of one finding.
func ByConsumer(uses []FlawUse) (parts [][]FlawUse) {
	for i, use := range uses {
		if i == 0 || use.Repo != uses[i-1].Repo || use.Finding != uses[i-1].Finding {
			parts = append(parts, nil)
		}
		parts[len(parts)-1] = append(parts[len(parts)-1], use)
	}
	return parts
}

// SetExposure replaces how a consumer stands.
func (c *Catalog) SetExposure(ctx context.Context, consumer string, e Exposure) error {
	return c.tx(ctx, func(s session) error {
		return s.exec(`INSERT INTO exposures (finding, repo, why, fingerprint, run_id, seen, basis) VALUES (?, ?, ?, ?, ?, ?, ?)
			ON CONFLICT (finding, repo) DO UPDATE SET why = excluded.why, fingerprint = excluded.fingerprint, run_id = excluded.run_id,
				seen = excluded.seen, basis = excluded.basis`, e.Finding, consumer, e.Why, e.Fingerprint, e.Run, e.Seen, e.Basis)
	})
}

// FlawAbsent returns what SetFlawAbsent recorded, or ErrNotFound.
func (c *Catalog) FlawAbsent(ctx context.Context, library, question string) (absent bool, err error) {
	err = c.read(ctx).get(&absent, `SELECT absent FROM flaw_versions WHERE repo = ? AND question = ?`, library, question)
	return absent, err
}

// SetFlawAbsent records whether a version lacks a flawed line. Question is a hash of both.
func (c *Catalog) SetFlawAbsent(ctx context.Context, library, question string, absent bool) error {
	return c.tx(ctx, func(s session) error {
		return s.exec(`INSERT INTO flaw_versions (repo, question, absent) VALUES (?, ?, ?) ON CONFLICT DO NOTHING`, library, question, absent)
	})
}
