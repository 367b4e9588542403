// Package contracttest builds valid runs for tests.
package contracttest

import (
	"fmt"
	"time"

	"github.com/auditfleet/auditfleet/internal/contract"
)

// Unit returns a unit over one file: a candidate if fingerprints are given, and else covered.
func Unit(subsystem, file string, fingerprints ...string) contract.Unit {
	refs := contract.Refs{Surface: contract.Ref(file), Boundary: "session.go#CurrentCustomer", Subsystem: subsystem, AttackClass: "ATTACK-CLASSES.md#Access control"}
	u := contract.Unit{
		CoverageID: refs.CoverageID(), CanonicalRefs: refs,
		Surface: refs.Surface, Boundary: "One customer against another", Subsystem: subsystem, AttackClass: "Access control",
		StartingPaths: []string{file}, OrdinaryAttackClassBlock: refs.AttackClass, PriorStatus: contract.PriorNone, Wave: 1,
		Assignment: contract.Assignment{
			Status: contract.Covered, AgentID: "hunter-1", ReviewedPaths: []string{file}, ResultFingerprints: fingerprints,
			LocalChecks: []contract.Check{{
				AgentID: "hunter-1", ReviewedPaths: []string{file}, Method: contract.MethodSource,
				Invariant: "Only the owner reads a record.", Result: "Each handler was read.",
			}},
		},
	}
	if len(fingerprints) > 0 {
		u.Status = contract.Candidate
	}
	return u
}

// Lead returns a lead whose sink is line 12 of the file.
func Lead(fingerprint, file string) contract.Record {
	return contract.Record{
		Verdict: contract.NeedsValidation, Fingerprint: fingerprint, Title: "Export trusts a forwarded header",
		Description: "The export handler takes the customer from `X-Customer`, which a caller may be able to set.",
		Trace: []contract.TraceStep{
			{Kind: contract.Entrypoint, File: "shop/routes.go", Line: 3, Scope: "Routes", Description: "Any signed-in customer reaches the handler."},
			{Kind: contract.Sink, File: file, Line: 12, Scope: "Handle", Description: "The query is not bound to the session."},
		},
		Evidence:         []contract.Evidence{{File: file, Line: 12, Description: "The caller chooses the id."}},
		ClaimedRootCause: "The header is never compared with the session.",
		Blockers:         []string{"The sandbox has no PostgreSQL."},
		ValidationPlan:   &contract.ValidationPlan{Local: "Call the handler with another customer's id.", Deployment: "See whether the proxy strips the header."},
	}
}

func finding() contract.Record {
	r := Lead("orders-idor", "shop/orders.go")
	return contract.Record{
		Verdict: contract.Confirmed, Fingerprint: r.Fingerprint, Trace: r.Trace, Evidence: r.Evidence,
		Title: "Any customer can read any order", Description: "GET /orders/{id} loads an order by its id alone.",
		RootCause: "The query has no owner condition.", IntendedBehavior: "A customer sees only their own orders.",
		Conditions: []contract.Condition{{Kind: "authentication_level", Description: "Any account."}},
		Execution: &contract.Execution{
			AttackerPerspective: "A signed-in customer.", Payloads: []string{"GET /orders/2"},
			Instructions: []string{"Sign in as customer 1.", "Ask for order 2."}, ObservedResult: "order 2 of customer 2",
		},
		Remediation: &contract.Remediation{
			Strategy:    "Add the owner to the query.",
			CodeChanges: []contract.CodeChange{{FileName: "shop/orders.go", FixedCode: "if order.Owner != customer {\n\treturn errNotFound\n}"}},
		},
		Severity: &contract.Rating{
			Likelihood: contract.Score{Score: contract.High, Reason: "Ids are sequential."},
			Impact:     contract.Score{Score: contract.High, Reason: "Orders hold addresses."}, OverallSeverity: contract.High,
		},
		Confidence: &contract.Confidence{Score: "high", Reason: "It was reproduced."},
	}
}

// Add puts a record into the run, on a unit of its own.
func Add(r *contract.Run, subsystem string, record contract.Record, details contract.RecordDetails) {
	sink := record.Trace[len(record.Trace)-1]
	details.File, details.Line, details.Verifier = sink.File, sink.Line, "verifier-1"
	r.Findings, r.Details.Records[record.Fingerprint] = append(r.Findings, record), details
	r.Ledger = append(r.Ledger, Unit(subsystem, sink.File, record.Fingerprint))
}

// Empty returns a complete standard run with no unit, record or hit.
func Empty() *contract.Run {
	started := time.Date(2026, 10, 3, 2, 0, 0, 0, time.UTC)
	return &contract.Run{
		Metadata: contract.Metadata{
			ProductVersion: "1.0.0", RunID: "shop-2", Number: 2, Repo: "acme/shop", Target: "/srv/git/shop.git",
			Commit: "4b825dc642cb6eb9a060e54bf8d69288fbee4904", Branch: "main", Snapshot: "sha256-1f2e",
			Profile: contract.ProfileStandard, RunStatus: contract.RunComplete, Sandbox: true,
			Started: started, Ended: started.Add(7 * time.Minute), Models: map[string]string{"hunter": "anthropic/example"},
			Spend: contract.Spend{USD: 1.25, UncachedUSD: 4, MaxUSD: 20, Calls: 31}, AgentsUsed: 9,
		},
		Details: contract.Details{Records: map[string]contract.RecordDetails{}},
	}
}

// Run returns a complete second run with a finding, a lead in a file whose name needs encoding, a
// rejected claim, a covered unit and two hits, in that order.
func Run() *contract.Run {
	r := Empty()
	r.PriorRuns, r.Architecture = []string{"shop-1"}, "# Architecture\n\nOne HTTP service over one database.\n"
	receipt := contract.ReceiptPath("verifier-1", "r1")
	r.Receipts = map[string]contract.Receipt{receipt: {
		Format: contract.ReceiptFormat, ID: "r1", Agent: "verifier-1", Command: "go run ./check", Output: "200 order 2 of customer 2\n", Time: r.Started,
	}}
	Add(r, "shop", finding(), contract.RecordDetails{CWE: "CWE-639", AttackClass: "Access control", History: contract.New, FirstRun: r.RunID, Receipt: receipt})
	Add(r, "shop", Lead("export-header", "shop/aux.go"), contract.RecordDetails{
		CWE: "CWE-90", Priority: contract.Soon, Tooling: true, Fix: "Take the customer from the session.",
		History: contract.StillThere, FirstRun: "shop-1", CarriedFrom: "shop-1",
	})
	rejected := Lead("search-sql", "shop/search.go")
	rejected.Verdict, rejected.Title, rejected.Reason = contract.Rejected, "SQL injection in search", "The term is a bound parameter."
	rejected.Blockers, rejected.ValidationPlan = nil, nil
	Add(r, "shop", rejected, contract.RecordDetails{History: contract.New, FirstRun: r.RunID})
	r.Ledger = append(r.Ledger, Unit("admin", "admin/users.go"))
	r.Hits = []contract.Hit{
		{ID: "h1", Domain: "configuration", Rule: "docker-root-user", Level: "warning", CWE: "CWE-250", File: "Dockerfile", Line: 4,
			Message: "The container runs as root.", Remedy: "Add a USER line.", Status: contract.HitUnverified},
		{ID: "h2", Domain: "data_handling", Rule: "sql-concatenation", Level: "error", File: "shop/search.go", Line: 12,
			Message: "A query is built from strings.", Status: string(contract.Rejected), Fingerprint: "search-sql"},
	}
	addDetails(&r.Details)
	return r
}

func addDetails(d *contract.Details) {
	d.SourceFiles, d.CriticWord = 5, "Every route has a unit."
	d.Fixed = []contract.Claim{{Fingerprint: "login-redirect", Title: "Open redirect after login", File: "shop/login.go", Line: 40, Reason: "Only local paths are followed now."}}
	d.Hardening = []contract.Note{{File: "shop/session.go", Text: "The cookie has no SameSite attribute."}}
	d.GoodPatterns = []contract.Note{{Text: "Every query binds its parameters."}}
	d.Wanted = []contract.Want{{Name: "PostgreSQL", Leads: []string{"export-header"}}}
	d.Passes = []contract.Pass{{Run: "shop-1", Kind: "full", Units: 3, Leads: 2}, {Run: "shop-2", Kind: "incremental", Units: 1, Findings: 1}}
	d.Domains = []contract.DomainResult{
		{Domain: "configuration", State: "checked", Hits: 1}, {Domain: "data_handling", State: "checked", Hits: 1},
		{Domain: "dependencies", State: "not_checked", Detail: "There is no advisory database."},
	}
	for i := range 7 {
		d.LeftOut = append(d.LeftOut, contract.Omission{Path: fmt.Sprintf("img/%d.png", i), Reason: "binary"})
	}
}
