package web

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// mapView is one page of a run's coverage map, with the evidence of the cell that the address names.
type mapView struct {
	fleet.CoverageMap
	Rows   []mapRow
	Pager  pager
	Chosen *fleet.MapCell
	// Links has the run's findings and leads by fingerprint. Unchanged counts those that Changes leaves out.
	Links         map[string]*change
	Changes       []change
	Unchanged     int
	MayReadSource bool
}

type mapRow struct {
	Name, File string
	Cells      []mapCell
}

type mapCell struct {
	mark
	Link   string
	Chosen bool
}

type change struct {
	mark
	fleet.MapRecord
	Link string
}

// mapOf returns nil for a run that has no result.
func (s *site) mapOf(v visit, repo, run string) (*mapView, error) {
	coverage, err := s.fleet.RunCoverage(v.Context(), v.who, fleet.RunRef{ID: run})
	if kind := fault.KindOf(err); kind == fault.Conflict || kind == fault.NotFound {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	m := &mapView{CoverageMap: coverage, Links: map[string]*change{}, MayReadSource: v.who.Can(access.ReadSource)}
	m.layOut(v)
	m.listChanges(repo)
	return m, nil
}

func (m *mapView) layOut(v visit) {
	first, _ := strconv.Atoi(v.FormValue("after")) // anything else is the first page
	first = max(0, min(first, len(m.Surfaces)-1))
	end, next := min(first+rows, len(m.Surfaces)), ""
	if end < len(m.Surfaces) {
		next = strconv.Itoa(end)
	}
	m.Pager = pagerOf(v.URL, next)
	for y := first; y < end; y++ {
		row := mapRow{Name: m.Surfaces[y].Name}
		if file, name, ok := strings.Cut(row.Name, "#"); ok {
			row.Name, row.File = name, file
		}
		for x, cell := range m.Surfaces[y].Cells {
			id := fmt.Sprintf("%d-%d", y, x)
			shown := mapCell{mark: cellMark(cell.State), Chosen: v.FormValue("cell") == id}
			if len(cell.Units) > 0 {
				if shown.Link = withParam(v.URL, "cell", id) + "#cell"; shown.Chosen {
					m.Chosen = &cell
				}
			}
			row.Cells = append(row.Cells, shown)
		}
		m.Rows = append(m.Rows, row)
	}
}

func (m *mapView) listChanges(repo string) {
	marks := map[contract.History]mark{contract.New: {"busy", "New"}, contract.BackAgain: {"bad", "Back again"}, "": {"good", "Fixed"}}
	for _, record := range slices.Concat(m.Records, m.Fixed) {
		c := change{marks[record.History], record, "/findings/" + catalog.FindingID(repo, record.Fingerprint)}
		if record.History != "" {
			c.Link += "?run=" + m.Run
		}
		if m.Links[record.Fingerprint] = &c; record.History == contract.StillThere {
			m.Unchanged++
		} else {
			m.Changes = append(m.Changes, c)
		}
	}
}
