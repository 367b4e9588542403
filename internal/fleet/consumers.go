package fleet

import (
	"cmp"
	"context"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Reach says whether a library's flaw can be reached in a consumer.
type Reach string

// The answers.
const (
	Reachable    Reach = "reachable"
	NotReachable Reach = "not_reachable"
	NotExamined  Reach = "not_examined"
)

var reachOf = map[catalog.Why]struct {
	Reach
	reason string
}{
	catalog.WhyConfirmed:    {Reachable, "a finding is confirmed at the call"},
	catalog.WhyFixedVersion: {NotReachable, "on a fixed version"},
	catalog.WhyNotCalled:    {NotReachable, "does not call it"},
	catalog.WhyRefuted:      {NotReachable, "hunted and refuted"},
	catalog.WhyLead:         {NotExamined, "a lead at the call awaits an answer"},
	catalog.WhyWaiting:      {NotExamined, "may call it, and no audit has settled that"},
	catalog.WhyUnsearched:   {NotExamined, "its source could not be searched for calls"},
}

// Consumer is a repository that uses the package in which a finding lies.
type Consumer struct {
	catalog.NamedRepo
	Package string `json:"package"`
	// Versions has "unknown" for one that no file resolves.
	Versions []string    `json:"versions"`
	Reach    Reach       `json:"reach" jsonschema:"reachable, not_reachable or not_examined"`
	Why      catalog.Why `json:"why"`
	Reason   string      `json:"reason"`
	// Finding is the consumer's own finding or lead, and Run the audit that answered or was asked to.
	Finding string `json:"finding,omitempty"`
	Run     string `json:"run,omitempty"`
}

// Consumers are those of a finding that the caller may see.
type Consumers struct {
	Items []Consumer `json:"items"`
	// OwnTeamsOnly says that other teams' repositories, if any use the package, are not listed.
	OwnTeamsOnly bool `json:"own_teams_only,omitempty"`
	// Unread counts the caller's repositories whose packages have not been read in full.
	Unread int `json:"unread"`
}

// ListConsumers says how each repository that uses a finding's package stands with it.
func (s *Service) ListConsumers(ctx context.Context, who access.Principal, ref FindingRef) (Consumers, error) {
	out := Consumers{Items: []Consumer{}, OwnTeamsOnly: !seesWholeFleet(who)}
	finding, err := s.NamedFinding(ctx, who, ref, access.Read)
	if err != nil {
		return out, err
	}
	all, err := s.Catalog.FlawUses(ctx, catalog.FlawUseFilter{Finding: finding.ID, Teams: who.VisibleTeams()})
	if err != nil {
		return out, err
	}
	for _, uses := range catalog.ByConsumer(all) {
		use, why := uses[0], cmp.Or(uses[0].Why, catalog.WhyWaiting)
		c := Consumer{NamedRepo: use.NamedRepo, Package: use.Name, Reach: reachOf[why].Reach, Why: why, Reason: reachOf[why].reason, Run: use.Run}
		if use.Fingerprint != "" {
			c.Finding = catalog.FindingID(use.Repo, use.Fingerprint)
		}
		for _, u := range uses {
			c.Versions = task.Union(c.Versions, []string{cmp.Or(u.Version, "unknown")})
		}
		out.Items = append(out.Items, c)
	}
	out.Unread, err = s.Catalog.Uninventoried(ctx, who.VisibleTeams())
	return out, err
}

// checkPayer lets a caller charge a team of their own.
func (s *Service) checkPayer(who access.Principal, team string) error {
	if team == "" {
		return fault.Invalid.New("name the team whose quota pays for this, with --team")
	}
	if !who.Sees(team, "") || !s.Config().HasTeam(team) {
		return fault.NotFound.New("no team of yours is called %q: `coordinator quota` lists them", contract.Clip(team, 100))
	}
	return nil
}

func checkConfirmed(f catalog.Finding) error {
	if f.Verdict != contract.Confirmed || f.Triage == catalog.FalsePositive {
		return fault.Conflict.New("only a confirmed finding is followed into other repositories, and %s is none, or is called a false positive", f.ID)
	}
	return nil
}

// TraceOrder asks for a finding's unexamined consumers to be examined now.
type TraceOrder struct {
	FindingRef
	Team string `json:"team" jsonschema:"the team whose quota pays"`
}

// Tracing is what a trace started.
type Tracing struct {
	Runs []Run `json:"runs"`
	// Left says, for each consumer that is left to its next audit, why.
	Left []string `json:"left,omitempty"`
}

// TraceFinding audits the calls in each of the caller's consumers that is not yet examined, or
// continues the unfinished audit of them.
func (s *Service) TraceFinding(ctx context.Context, who access.Principal, order TraceOrder) (Tracing, error) {
	out := Tracing{Runs: []Run{}}
	finding, err := s.NamedFinding(ctx, who, order.FindingRef, access.Act)
	if err = cmp.Or(err, s.checkPayer(who, order.Team), checkConfirmed(finding)); err != nil {
		return out, err
	}
	waiting, err := s.Trace(ctx, finding.ID, who.VisibleTeams())
	if err != nil {
		return out, err
	}
	for _, consumer := range waiting {
		run, err := s.examine(ctx, consumer, order.Team)
		switch {
		case fault.KindOf(err) != "":
			out.Left = append(out.Left, consumer.RepoName+": "+err.Error())
		case err != nil:
			return out, err
		default:
			out.Runs = append(out.Runs, run)
		}
	}
	return out, nil
}

func (s *Service) examine(ctx context.Context, consumer activities.Unexamined, payer string) (Run, error) {
	opened, err := s.OpenFocus(ctx, activities.Focus{Repo: consumer.Repo, Files: consumer.Files, Cause: consumer.Basis,
		Run: catalog.Run{Payer: payer, Actor: "the tracing of a library's flaw"}})
	if consumer.Run = opened.Run.ID; err == nil {
		err = s.Catalog.SetExposure(ctx, consumer.Repo, consumer.Exposure)
	}
	if err == nil {
		err = s.Begin(ctx, opened)
	}
	if err != nil {
		return Run{}, err
	}
	return s.view(ctx, opened.Run)
}
