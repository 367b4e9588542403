package catalog

import (
	"context"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// DuePolicy returns the time allowed to fix a finding, or zero for no limit.
type DuePolicy func(contract.Severity) time.Duration

// Sightings is what one run with a model says of a repository's findings.
type Sightings struct {
	// Run is the run as it ends. Only a Tracked one changes any state.
	Run Run
	// Records have what a run can know: the fingerprint, verdict, title, original severity and
	// priority, CWE, class, place, question, owners and revision.
	Records []Finding
	// Fixed is what the run looked for in changed code and did not find.
	Fixed []contract.Claim
	Due   DuePolicy
}

// IndexFindings takes in a run's records. Doing so twice changes nothing. A run that is older than
// one already taken in counts as untracked. What a run does not mention stays as it is.
func (c *Catalog) IndexFindings(ctx context.Context, in Sightings) error {
	return c.tx(ctx, func(s session) error {
		x := indexer{session: s, Sightings: in, known: map[string]Finding{}}
		if err := x.begin(); err != nil {
			return err
		}
		for _, claim := range in.Fixed {
			if err := x.fix(claim); err != nil {
				return err
			}
		}
		for _, record := range in.Records {
			if err := x.see(record); err != nil {
				return err
			}
		}
		return nil
	})
}

type indexer struct {
	session
	Sightings
	known map[string]Finding // by fingerprint
}

// begin brings the run's name, team and claim to be tracked up to date, and reads what is known.
func (x *indexer) begin() error {
	run := &x.Run
	if err := x.moveFindings(run.Repo, run.RepoName, run.Team, run.Created); err != nil {
		return err
	}
	if err := x.get(run, `SELECT repo_name, team FROM finding_repos WHERE repo = ?`, run.Repo); err != nil {
		return err
	}
	if run.Tracked {
		n, err := x.count(`UPDATE finding_repos SET number = ? WHERE repo = ? AND number <= ?`, run.Number, run.Repo, run.Number)
		if err != nil {
			return err
		}
		run.Tracked = n > 0
	}
	var known []Finding
	err := x.list(&known, selectFindings+` WHERE repo = ?`, run.Repo)
	for _, f := range known {
		x.known[f.Fingerprint] = f
	}
	return err
}

func (x *indexer) event(kind EventKind, note string) FindingEvent {
	return FindingEvent{Kind: kind, Run: x.Run.ID, Note: note, Time: x.Run.Ended}
}

func (x *indexer) fix(claim contract.Claim) error {
	was := x.known[claim.Fingerprint]
	if !x.Run.Tracked || !was.live() {
		return nil
	}
	f := was
	f.State, f.Fixed, f.Triage, f.Pending = FindingFixed, x.Run.Ended, "", false
	x.known[f.Fingerprint] = f
	if err := x.exec(`UPDATE triage SET status = ? WHERE finding = ? AND `+triageInPlay, TriageLapsed, f.ID); err != nil {
		return err
	}
	return x.changeFinding(was, f, x.event(EventFixed, claim.Reason))
}

func (x *indexer) see(record Finding) error {
	was, known := x.known[record.Fingerprint]
	offBranch := known && !x.Run.Tracked && (was.State != FindingUntracked || was.RunNumber > x.Run.Number)
	if offBranch || was.State == FindingFixed && record.Verdict == contract.Rejected {
		return nil
	}
	f, err := x.merge(was, record)
	if err != nil {
		return err
	}
	var lapses []string
	if known {
		if lapses, err = x.lapseTriage(was, f); err != nil {
			return err
		}
	}
	if err := x.applyTriage(&f, x.Due); err != nil {
		return err
	}
	if err := x.putFinding(f); err != nil {
		return err
	}
	if kind := sightingEvent(was, f); kind != "" {
		if err := x.addFindingEvent(was, f, x.event(kind, "")); err != nil {
			return err
		}
		was = f
	}
	for _, note := range lapses {
		if err := x.addFindingEvent(was, f, x.event(EventLapsed, note)); err != nil {
			return err
		}
		was = f
	}
	return nil
}

// merge adds to a record what the run and the finding's past say of it.
func (x *indexer) merge(was, f Finding) (_ Finding, err error) {
	run := x.Run
	f.ID, f.Repo, f.RepoName, f.Team = FindingID(run.Repo, f.Fingerprint), run.Repo, run.RepoName, run.Team
	f.Run, f.RunNumber, f.Commit, f.LastSeen = run.ID, run.Number, run.Commit, run.Ended
	f.Seq, f.FirstSeen, f.Opened, f.Assignee, f.Ticket = was.Seq, was.FirstSeen, was.Opened, was.Assignee, was.Ticket
	switch {
	case !run.Tracked:
		f.State = FindingUntracked
	case f.Verdict == contract.Rejected:
		f.State = FindingRefuted
	default:
		if f.State = FindingOpen; !was.live() || was.Verdict != f.Verdict {
			f.Opened = run.Ended
		}
	}
	if was.ID == "" {
		f.FirstSeen = run.Ended
		f.Seq, err = x.nextFindingSeq()
	}
	return f, err
}

// sightingEvent names what a run has done to a finding, and is empty if that is nothing to tell.
func sightingEvent(was, f Finding) EventKind {
	switch {
	case f.State == FindingRefuted && was.live():
		return EventRefuted
	case !f.live():
		return ""
	case !was.live() && was.Opened.IsZero():
		return EventNew
	case !was.live():
		return EventBackAgain
	case was.Verdict != f.Verdict || was.OriginalSeverity != f.OriginalSeverity || was.OriginalPriority != f.OriginalPriority:
		return EventChanged
	}
	return ""
}
