package fleet

import (
	"testing"
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/model"
)

func TestForecastAveragesWholeWeeks(t *testing.T) {
	tomorrow := time.Date(2027, 3, 18, 0, 0, 0, 0, time.UTC)
	twoWeeksOn := tomorrow.AddDate(0, 0, 14)
	for _, c := range []struct {
		days []string
		want model.USD
	}{
		{nil, 0},
		{[]string{"2027-03-17"}, 1400},
		{[]string{"2027-03-11"}, 1400},
		{[]string{"2027-03-10", "2027-03-17"}, 1400},
		{[]string{"2027-02-18"}, 350},
	} {
		var recent []catalog.Outlay
		for _, day := range c.days {
			recent = append(recent, catalog.Outlay{Name: day, Cost: 700})
		}
		if got := projected(recent, tomorrow, twoWeeksOn); got != c.want {
			t.Errorf("700 on each of %v projects %d, want %d", c.days, got, c.want)
		}
	}
}

func TestOnlyASettledCellIsClean(t *testing.T) {
	verdicts := map[string]contract.Verdict{"real": contract.Confirmed, "lead": contract.NeedsValidation, "refuted": contract.Rejected}
	unit := func(status contract.Status, results ...string) contract.Unit {
		return contract.Unit{Assignment: contract.Assignment{Status: status, ResultFingerprints: results}}
	}
	covered := unit(contract.Covered)
	for want, cells := range map[CellState][][]contract.Unit{
		"":             {nil},
		CellClean:      {{covered}, {unit(contract.Candidate, "refuted")}, {covered, unit(contract.NotApplicable)}},
		CellPartial:    {{unit(contract.Blocked)}, {covered, unit(contract.Deferred)}, {unit(contract.Candidate, "undecided")}},
		CellUnexamined: {{unit(contract.Deferred)}, {unit(contract.OutOfScope)}, {unit(contract.Planned)}},
		CellIrrelevant: {{unit(contract.NotApplicable)}},
		CellLead:       {{covered, unit(contract.Candidate, "lead", "refuted")}},
		CellFinding:    {{unit(contract.Deferred), unit(contract.Candidate, "lead", "real")}},
	} {
		for _, units := range cells {
			if got := cellState(units, verdicts); got != want {
				t.Errorf("%+v is %q, want %q", units, got, want)
			}
		}
	}
}
