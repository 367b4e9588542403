package validate

import (
	"maps"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
)

func (c *checker) ledger(name string, items []any) {
	file := c.in(name)
	if len(items) > contract.MaxUnits {
		file.errorf("%d units, over the limit of %d: split the run by subsystem", len(items), contract.MaxUnits)
		return
	}
	if n := countValues(items); n > contract.MaxLedgerValues {
		file.errorf("%d values, over the limit of %d: split the run by subsystem", n, contract.MaxLedgerValues)
		return
	}
	file.sorted(items, "coverage_id")
	labelled := make(map[contract.Refs]string, len(items))
	for i, item := range items {
		at, unit := file.index(i), asObject(item)
		if c.full() {
			return
		}
		if !at.conforms(c.schemas.unit, item) {
			continue
		}
		labels, id := refsOf(unit), unit.text("coverage_id")
		if other, ok := labelled[labels]; ok && other != id {
			at.errorf("the same labels as the unit %s", other)
		}
		labelled[labels] = id
		checkIdentity(at, unit)
		checkBlocks(at, unit)
		checkAssignment(at, unit)
		checkAttempts(at, unit)
		checkItemSizes(at, unit, "starting_paths", "reviewed_paths")
	}
}

func refsOf(o object) contract.Refs {
	return contract.Refs{Surface: o.text("surface"), Boundary: o.text("boundary"), Subsystem: o.text("subsystem"),
		AttackClass: o.text("attack_class"), Lifecycle: o.text("lifecycle")}
}

func checkIdentity(at place, unit object) {
	refs := unit.object("canonical_refs")
	if want := refsOf(refs).CoverageID(); unit.text("coverage_id") != want {
		at.field("coverage_id").errorf("does not follow from canonical_refs, which give %s", want)
	}
	if unit.has("lifecycle") != refs.has("lifecycle") {
		at.field("lifecycle").errorf("must be present exactly when canonical_refs has a lifecycle")
	}
}

func checkBlocks(at place, unit object) {
	selected, excluded := setOf(unit.texts("selected_companion_blocks")), map[string]bool{}
	for i, exclusion := range unit.objects("excluded_blocks") {
		block := exclusion.text("block")
		if selected[block] {
			at.field("excluded_blocks").index(i).errorf("%q is both selected and excluded", block)
		} else if excluded[block] {
			at.field("excluded_blocks").index(i).errorf("%q is excluded twice", block)
		}
		excluded[block] = true
	}
}

func setOf(items []string) map[string]bool {
	set := make(map[string]bool, len(items))
	for _, item := range items {
		set[item] = true
	}
	return set
}

// states says, for each status, whether it has an owner, and which arrays it fills.
var states = map[contract.Status]struct{ owner, checks, fingerprints, unresolved bool }{
	contract.Planned:       {},
	contract.NotApplicable: {unresolved: true},
	contract.OutOfScope:    {unresolved: true},
	contract.Deferred:      {unresolved: true},
	contract.InProgress:    {owner: true},
	contract.Blocked:       {owner: true, checks: true, unresolved: true},
	contract.Covered:       {owner: true, checks: true},
	contract.Candidate:     {owner: true, checks: true, fingerprints: true},
}

// checkAssignment checks a unit's live state, or one attempt.
func checkAssignment(at place, a object) {
	status := contract.Status(a.text("status"))
	expect := func(key string, want bool, empty string) {
		if filled := a.text(key) != "" || len(a.list(key)) > 0; filled && !want {
			at.field(key).errorf("must be %s when the status is %s", empty, status)
		} else if !filled && want {
			at.field(key).errorf("must not be %s when the status is %s", empty, status)
		}
	}
	state := states[status]
	expect("agent_id", state.owner, "null")
	expect("reviewed_paths", state.checks, "empty")
	expect("local_checks", state.checks, "empty")
	expect("result_fingerprints", state.fingerprints, "empty")
	if status != contract.Candidate {
		expect("unresolved", state.unresolved, "empty")
	}
	union := map[string]bool{}
	for i, check := range a.objects("local_checks") {
		maps.Copy(union, setOf(check.texts("reviewed_paths")))
		artifact, home := check.text("artifact"), "agents/"+check.text("agent_id")+"/artifacts/"
		if local := check.text("method") == contract.MethodLocal; local && !strings.HasPrefix(artifact, home) {
			at.field("local_checks").index(i).field("artifact").errorf("a local check needs an artifact below %s", home)
		} else if !local && artifact != "" {
			at.field("local_checks").index(i).field("artifact").errorf("must be null for a source check")
		}
	}
	if !maps.Equal(union, setOf(a.texts("reviewed_paths"))) {
		at.field("reviewed_paths").errorf("must equal the union of the paths of local_checks")
	}
}

// assignment is an attempt, or a unit's live state, and where it lies.
type assignment struct {
	object
	at place
}

// assignments returns a unit's attempts, and then its live state.
func assignments(at place, unit object) []assignment {
	var all []assignment
	for i, attempt := range unit.objects("attempts") {
		all = append(all, assignment{attempt, at.field("attempts").index(i)})
	}
	return append(all, assignment{unit, at})
}

// checkAttempts checks that each assignment is later than the one before, and owes nothing to it.
func checkAttempts(at place, unit object) {
	all := assignments(at, unit)
	owners, artifacts := map[string]bool{}, map[string]bool{}
	for i, a := range all {
		if i < len(all)-1 {
			checkAssignment(a.at, a.object)
		}
		if i > 0 && a.number("wave") <= all[i-1].number("wave") {
			a.at.field("wave").errorf("must be above the wave of the attempt before")
		}
		owner := a.text("agent_id")
		if owner != "" && owners[owner] {
			a.at.field("agent_id").errorf("%s owned an earlier attempt: each owner must be new", owner)
		}
		checks := a.objects("local_checks")
		for j, check := range checks {
			if agent := check.text("agent_id"); owners[agent] {
				a.at.field("local_checks").index(j).errorf("a check by %s, who owned an earlier attempt", agent)
			} else if artifact := check.text("artifact"); artifact != "" && artifacts[artifact] {
				a.at.field("local_checks").index(j).errorf("the artifact %s belongs to an earlier attempt", artifact)
			}
		}
		owners[owner] = true
		for _, check := range checks {
			artifacts[check.text("artifact")] = true
		}
	}
}
