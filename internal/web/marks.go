package web

import (
	"fmt"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/plan"
	"github.com/auditfleet/auditfleet/internal/scan"
)

// mark shows a state as a word and, by its class, a shape and a colour.
type mark struct{ Class, Label string }

// How far something was examined. Every page uses these, so that they always look the same.
var (
	nothingFound   = mark{"clean", "Nothing found"}
	partlyExamined = mark{"partial", "Partly examined"}
	neverExamined  = mark{"never", "Never examined"}
	notExamined    = mark{"never", "Not examined"}
	somethingFound = mark{"whole", "Examined, with results"}
	scannedOnly    = mark{"scan", "Scanners only"}

	coverageMarks = map[catalog.Coverage]mark{catalog.FullyExamined: {"whole", "Examined in full"}, catalog.PartlyExamined: partlyExamined,
		catalog.ScanOnly: scannedOnly, catalog.NeverExamined: neverExamined}
)

func runMark(run fleet.Run) mark {
	switch {
	case run.State == catalog.Complete && run.Partial:
		return mark{"partial", "Complete, partial"}
	case run.State == catalog.Complete:
		return mark{"clean", "Complete"}
	case run.State.Ended():
		return mark{"failed", words(run.State)}
	case run.State == catalog.Paused:
		return mark{"held", "Paused"}
	case run.State == catalog.Running && run.Parked > 0 && run.Working == 0:
		return mark{"held", "Parked"}
	}
	return mark{"busy", words(run.State)}
}

func phaseName(run fleet.Run) string {
	if run.Plan.Phase == 0 {
		return "Preparing"
	}
	return fmt.Sprintf("%d/%d %s", run.Plan.Phase, len(plan.Phases), plan.Phases[run.Plan.Phase-1])
}

func cellMark(state fleet.CellState) mark {
	return map[fleet.CellState]mark{
		fleet.CellFinding: {"found", "Finding"}, fleet.CellLead: {"lead", "Lead"}, fleet.CellClean: nothingFound,
		fleet.CellPartial: partlyExamined, fleet.CellUnexamined: notExamined, fleet.CellIrrelevant: {"idle", "Does not apply"},
	}[state]
}

func domainMark(state string) mark {
	switch state {
	case scan.Checked:
		return mark{"clean", "Examined"}
	case scan.Partial:
		return partlyExamined
	}
	return notExamined
}
