package fleet_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/activities"
	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/audit"
	"github.com/auditfleet/auditfleet/internal/blob"
	"github.com/auditfleet/auditfleet/internal/blob/blobtest"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/catalog/catalogtest"
	"github.com/auditfleet/auditfleet/internal/config"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/keys"
	"github.com/auditfleet/auditfleet/internal/snapshot/shelf"
)

// triageDesk is a serving fleet in which the team "pay" has a high finding and a low one.
type triageDesk struct {
	*fleet.Service
	t *testing.T
}

func newTriageDesk(t *testing.T) triageDesk {
	store := blobtest.New(t)
	d := triageDesk{&fleet.Service{Serving: true, Deps: &activities.Deps{Catalog: catalogtest.SQLite(t), Store: store, Shelf: shelf.New(store),
		Config: func() *config.Fleet { return &config.Fleet{} }}}, t}
	d.publish("main", "repo", true)
	return d
}

// publish ends a run, whose id is also the revision of its records.
func (d triageDesk) publish(id, repo string, tracked bool) {
	ctx := d.t.Context()
	run, err := d.Catalog.CreateRun(ctx, catalog.Run{ID: id, Kind: audit.Kind, Repo: repo, RepoName: repo, Team: "pay", Snapshot: "pruned", Origin: catalog.FromPerson, Tracked: tracked}, nil)
	d.expect(err, "")
	in := catalog.Sightings{Run: run}
	result := contract.Run{Details: contract.Details{Records: map[string]contract.RecordDetails{}}, Receipts: map[string]contract.Receipt{"r": {Command: "QUOTED"}}}
	for _, level := range []contract.Severity{contract.High, contract.Low} {
		name := string(level)
		in.Records = append(in.Records, catalog.Finding{Fingerprint: name, Verdict: contract.Confirmed, OriginalSeverity: level, Revision: id})
		result.Details.Records[name] = contract.RecordDetails{Revision: id, Receipt: "r"}
		result.Findings = append(result.Findings, contract.Record{Fingerprint: name, Verdict: contract.Confirmed, Severity: &contract.Rating{OverallSeverity: level},
			Execution: &contract.Execution{Payloads: []string{"QUOTED"}, ObservedResult: "QUOTED"}, Remediation: &contract.Remediation{CodeChanges: []contract.CodeChange{{FixedCode: "QUOTED"}}}})
	}
	d.expect(blob.PutJSON(ctx, d.Store, keys.Run(id, audit.ResultObject), result), "")
	d.expect(d.Catalog.IndexFindings(ctx, in), "")
}

func (d triageDesk) expect(err error, kind fault.Kind) {
	d.t.Helper()
	if fault.KindOf(err) != kind || kind == "" && err != nil {
		d.t.Fatalf("got the error %v, want one of the kind %q", err, kind)
	}
}

// triage returns how many findings await a second person.
func (d triageDesk) triage(who access.Principal, order fleet.TriageOrder, kind fault.Kind) int {
	d.t.Helper()
	order.Reason = "because"
	done, err := d.TriageFindings(d.t.Context(), who, order)
	d.expect(err, kind)
	return len(done.Pending)
}

func payMember(name string) access.Principal {
	return access.Principal{Name: "token of " + name, Person: name, Role: access.Member, Teams: []string{"pay"}}
}

func TestWhatTakesASecondPerson(t *testing.T) {
	d, first := newTriageDesk(t), payMember("first")
	d.publish("pull", "repo", false)
	high, low := []string{"high"}, []string{"low"}
	for i, step := range []struct {
		order   fleet.TriageOrder
		pending int
	}{
		{fleet.TriageOrder{Findings: []string{"high", "low", "high"}, Kind: "false_positive"}, 1},
		{fleet.TriageOrder{Findings: high, Kind: "false_positive", Run: "pull"}, 1},
		{fleet.TriageOrder{Findings: high, Kind: "rating", Severity: "critical"}, 0},
		{fleet.TriageOrder{Findings: low, Kind: "reopen"}, 0},
		{fleet.TriageOrder{Findings: low, Kind: "rating", Severity: "high"}, 0},
		{fleet.TriageOrder{Findings: low, Kind: "false_positive"}, 1},
		{fleet.TriageOrder{Findings: high, Kind: "rating", Severity: "medium"}, 1},
	} {
		if got := d.triage(first, step.order, ""); got != step.pending {
			t.Errorf("step %d: %d are pending, want %d", i, got, step.pending)
		}
	}
	first.Name = "another token"
	_, err := d.ApproveTriage(t.Context(), first, fleet.Approval{Findings: high})
	d.expect(err, fault.Forbidden)
	done, err := d.ApproveTriage(t.Context(), payMember("second"), fleet.Approval{Findings: high})
	if d.expect(err, ""); done.Findings[0].Severity != contract.Medium {
		t.Errorf("%+v", done)
	}
	owner, dismiss := access.Principal{Name: "local", Role: access.Admin, Local: true}, fleet.TriageOrder{Findings: high, Kind: "false_positive"}
	inFleet := d.triage(owner, dismiss, "")
	if d.Serving = false; inFleet != 1 || d.triage(owner, dismiss, "") != 0 {
		t.Error("the owner should need a second person in a fleet, and only there")
	}
}

func TestWhoMaySeeAndTriageFindings(t *testing.T) {
	d, ctx := newTriageDesk(t), t.Context()
	job, auditor := payMember("job"), access.Principal{Role: access.Auditor}
	job.Repo = "repo"
	for _, c := range []struct {
		who          access.Principal
		read, triage fault.Kind
		quoted       bool
	}{
		{access.Principal{}, fault.Forbidden, fault.Forbidden, false},
		{access.Principal{Role: access.Member, Teams: []string{"other"}}, fault.NotFound, fault.NotFound, false},
		{access.Principal{Role: access.Viewer, Teams: []string{"pay"}}, "", fault.Forbidden, true},
		{auditor, "", fault.Forbidden, false},
		{job, fault.Forbidden, fault.Forbidden, false},
	} {
		view, err := d.GetFinding(ctx, c.who, fleet.FindingRef{ID: "low"})
		d.expect(err, c.read)
		text, err := json.Marshal(view)
		if d.expect(err, ""); strings.Contains(string(text), "QUOTED") != c.quoted {
			t.Errorf("%+v gets %s", c.who, text)
		}
		page, _ := d.ListFindings(ctx, c.who, fleet.FindingQuery{})
		feed, _ := d.FindingFeed(ctx, c.who, fleet.FeedQuery{})
		if seen := len(page.Items) + len(feed.Events); (seen > 0) != (c.read == "") {
			t.Errorf("%+v lists %d", c.who, seen)
		}
		d.triage(c.who, fleet.TriageOrder{Findings: []string{"low"}, Kind: "false_positive"}, c.triage)
	}
	_, err := d.FindingCheck(ctx, auditor, fleet.FindingRef{ID: "low"})
	d.expect(err, fault.Forbidden)

	d.publish("elsewhere", "another", true)
	_, err = d.GetFinding(ctx, auditor, fleet.FindingRef{ID: "low"})
	d.expect(err, fault.Invalid)
	_, err = d.GetFinding(ctx, auditor, fleet.FindingRef{ID: catalog.FindingID("repo", "low"), Run: "elsewhere"})
	d.expect(err, fault.NotFound)
	for link, kind := range map[string]fault.Kind{"javascript:alert(1)": fault.Invalid, "//example.com": fault.Invalid, "https://example.com/T-1": "", "": ""} {
		_, err = d.AssignFinding(ctx, payMember("first"), fleet.FindingAssignment{ID: catalog.FindingID("repo", "low"), Ticket: &link})
		d.expect(err, kind)
	}
}
