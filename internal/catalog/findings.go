package catalog

import (
	"context"
	"crypto/sha256"
	"encoding/base32"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// FindingState is where a finding or lead stands in its repository.
type FindingState string

// The states of a finding.
const (
	// FindingOpen is a finding or lead of the tracked branch.
	FindingOpen FindingState = "open"
	// FindingDismissed is still in the code, and a person calls it a false positive or an accepted risk.
	FindingDismissed FindingState = "dismissed"
	// FindingFixed was looked for in changed code, and is gone.
	FindingFixed FindingState = "fixed"
	// FindingRefuted was rejected by a verifier.
	FindingRefuted FindingState = "refuted"
	// FindingUntracked has been seen only off the tracked branch, as in a pull request.
	FindingUntracked FindingState = "untracked"
)

// FindingStates lists the states.
var FindingStates = []FindingState{FindingOpen, FindingDismissed, FindingFixed, FindingRefuted, FindingUntracked}

// Priorities lists the priorities of leads from the lowest up.
var Priorities = []contract.Priority{contract.Later, contract.Soon, contract.Now}

// Finding is a finding, lead or rejected record, followed across the runs of its repository.
type Finding struct {
	ID          string           `json:"id"`
	Seq         int64            `json:"-"`
	Repo        string           `json:"repo"`
	RepoName    string           `json:"repo_name" db:"repo_name"`
	Team        string           `json:"team,omitempty"`
	Fingerprint string           `json:"fingerprint"`
	State       FindingState     `json:"state"`
	Verdict     contract.Verdict `json:"verdict"`
	Title       string           `json:"title"`
	// Severity and Priority differ from the originals where a person has changed them.
	Severity         contract.Severity `json:"severity,omitempty"`
	Priority         contract.Priority `json:"priority,omitempty"`
	OriginalSeverity contract.Severity `json:"original_severity,omitempty" db:"original_severity"`
	OriginalPriority contract.Priority `json:"original_priority,omitempty" db:"original_priority"`
	CWE              string            `json:"cwe,omitempty"`
	Class            string            `json:"class,omitempty"`
	File             string            `json:"file"`
	Line             int               `json:"line"`
	// Question is what keeps a lead from being decided.
	Question string `json:"question,omitempty"`
	// Owners are those whom CODEOWNERS names for File.
	Owners   Names  `json:"owners,omitempty"`
	Assignee string `json:"assignee,omitempty"`
	Ticket   string `json:"ticket,omitempty"`
	// Triage is the standing decision, a rating aside. Pending says that one awaits a second person.
	Triage   TriageKind `json:"triage,omitempty"`
	Pending  bool       `json:"pending,omitempty"`
	Revision string     `json:"revision"`
	// Run holds the record and its receipt, and audited Commit. For a fixed finding it is the last
	// run in which it was there.
	Run       string `json:"run" db:"run_id"`
	RunNumber int    `json:"run_number" db:"run_number"`
	Commit    string `json:"commit,omitempty" db:"commit_id"`

	FirstSeen Time `json:"first_seen" db:"first_seen"`
	// Opened is when it last became open, or a lead became a finding. Due counts from then.
	Opened   Time `json:"opened,omitzero"`
	LastSeen Time `json:"last_seen" db:"last_seen"`
	Fixed    Time `json:"fixed,omitzero"`
	Due      Time `json:"due,omitzero"`
}

// Overdue reports whether the finding is open past its due date.
func (f Finding) Overdue() bool {
	return f.State == FindingOpen && !f.Due.IsZero() && f.Due.Before(time.Now())
}

// live reports whether the flaw is on the tracked branch, as far as is known.
func (f Finding) live() bool { return f.State == FindingOpen || f.State == FindingDismissed }

func severityWeight(s contract.Severity) int { return 10 * s.Rank() }
func priorityWeight(p contract.Priority) int { return slices.Index(Priorities, p) + 1 }

func (f Finding) weight() int {
	switch f.Verdict {
	case contract.Confirmed:
		return severityWeight(f.Severity)
	case contract.NeedsValidation:
		return max(1, priorityWeight(f.Priority))
	}
	return 0
}

// maxIndexed keeps two texts within what PostgreSQL allows in one index entry.
const maxIndexed = 600

// indexed folds and clips text for a column that lists are filtered by.
func indexed(text string) string {
	text = strings.ToLower(text)
	return strings.ToValidUTF8(text[:min(len(text), maxIndexed)], "")
}

// Names is a list of names with no space in any, in one column.
type Names []string

func (n Names) column() string { return indexed(" "+strings.Join(n, " ")) + " " }

// Scan implements sql.Scanner.
func (n *Names) Scan(src any) error {
	text, ok := src.(string)
	if !ok {
		return fmt.Errorf("a column of names holds %T", src)
	}
	*n = strings.Fields(text)
	return nil
}

// FindingID returns the id of a repository's finding. Its 60 bits keep millions apart.
func FindingID(repo, fingerprint string) string {
	sum := sha256.Sum256([]byte(repo + "\x00" + fingerprint))
	return "f-" + strings.ToLower(base32.StdEncoding.EncodeToString(sum[:])[:12])
}

const (
	findingColumns = `id, seq, repo, repo_name, team, fingerprint, state, verdict, title, severity, priority,
		original_severity, original_priority, cwe, class, file, line, question, owners, assignee, ticket, triage, pending,
		revision, run_id, run_number, commit_id, first_seen, opened, last_seen, fixed, due`
	selectFindings = `SELECT ` + findingColumns + ` FROM findings`
)

// putFinding stores a new finding, or replaces the one with its id.
func (s session) putFinding(f Finding) error {
	if err := s.tallyFindings(tallyOut, "id", f.ID); err != nil {
		return err
	}
	if err := s.exec(`DELETE FROM findings WHERE id = ?`, f.ID); err != nil {
		return err
	}
	values := []any{f.ID, f.Seq, f.Repo, f.RepoName, f.Team, f.Fingerprint, f.State, f.Verdict, f.Title, f.Severity, f.Priority,
		f.OriginalSeverity, f.OriginalPriority, f.CWE, f.Class, f.File, f.Line, f.Question, f.Owners.column(), f.Assignee, f.Ticket, f.Triage, f.Pending,
		f.Revision, f.Run, f.RunNumber, f.Commit, f.FirstSeen, f.Opened, f.LastSeen, f.Fixed, f.Due,
		f.weight(), indexed(f.CWE + " " + f.File + " " + f.Title)}
	if err := s.exec(`INSERT INTO findings (`+findingColumns+`, weight, words) VALUES (?`+strings.Repeat(", ?", len(values)-1)+`)`, values...); err != nil {
		return err
	}
	return s.tallyFindings(tallyIn, "id", f.ID)
}

func (s session) nextFindingSeq() (seq int64, err error) {
	err = s.get(&seq, `UPDATE finding_counter SET seq = seq + 1 RETURNING seq`)
	return seq, err
}

func (s session) finding(id string) (Finding, error) {
	var f Finding
	if err := s.get(&f, selectFindings+` WHERE id = ?`, id); err != nil {
		return f, fmt.Errorf("finding %s: %w", id, err)
	}
	return f, nil
}

// Finding returns one finding, or ErrNotFound.
func (c *Catalog) Finding(ctx context.Context, id string) (Finding, error) {
	if err := c.ExpireTriage(ctx); err != nil {
		return Finding{}, err
	}
	return c.read(ctx).finding(id)
}

// FindingScope is the findings that someone may see or has asked for. A zero field selects all.
type FindingScope struct {
	Repo string
	// Teams selects all when nil, and nothing when empty.
	Teams []string
}

func (f FindingScope) where() where { return oneOf(where{}.is("repo", f.Repo), "team", f.Teams) }

// FindingsNamed returns the first few findings that have name as their id or fingerprint.
func (c *Catalog) FindingsNamed(ctx context.Context, scope FindingScope, name string) ([]Finding, error) {
	if err := c.ExpireTriage(ctx); err != nil {
		return nil, err
	}
	w := scope.where().and("(id = ? OR fingerprint = ?)", strings.ToLower(name), name)
	var found []Finding
	err := c.read(ctx).list(&found, selectFindings+w.String()+`ORDER BY repo_name LIMIT 5`, w.args...)
	return found, err
}

// AssignFinding sets the assignee and the ticket, each unless it is nil.
func (c *Catalog) AssignFinding(ctx context.Context, id, actor string, assignee, ticket *string) (f Finding, err error) {
	err = c.tx(ctx, func(s session) error {
		was, err := s.finding(id)
		if err != nil {
			return err
		}
		if f = was; assignee != nil {
			f.Assignee = *assignee
		}
		if ticket != nil {
			f.Ticket = *ticket
		}
		if f.Assignee == was.Assignee && f.Ticket == was.Ticket {
			return nil
		}
		return s.changeFinding(was, f, FindingEvent{Kind: EventAssigned, Actor: actor, Note: strings.TrimSpace(f.Assignee + " " + f.Ticket)})
	})
	return f, err
}

// moveFindings gives a repository's findings, with their history, to a name and a team, unless
// those that they have are of a later time.
func (s session) moveFindings(repo, name, team string, asOf Time) error {
	n, err := s.count(`INSERT INTO finding_repos (repo, repo_name, team, named, number) VALUES (?, ?, ?, ?, 0)
		ON CONFLICT (repo) DO UPDATE SET repo_name = excluded.repo_name, team = excluded.team, named = excluded.named
		WHERE finding_repos.named <= excluded.named`, repo, name, team, asOf)
	if err != nil || n == 0 {
		return err
	}
	err = s.get(&n, `SELECT COUNT(*) FROM findings WHERE repo = ? AND (repo_name <> ? OR team <> ?)`, repo, name, team)
	if err != nil || n == 0 {
		return err
	}
	if err := s.tallyRepo(tallyOut, repo); err != nil {
		return err
	}
	if err := s.exec(`UPDATE findings SET repo_name = ?, team = ? WHERE repo = ?`, name, team, repo); err != nil {
		return err
	}
	if err := s.exec(`UPDATE finding_events SET team = ? WHERE repo = ?`, team, repo); err != nil {
		return err
	}
	if err := s.exec(`UPDATE spot_checks SET team = ? WHERE repo = ?`, team, repo); err != nil {
		return err
	}
	return s.tallyRepo(tallyIn, repo)
}
