package web

import (
	"time"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
	"github.com/auditfleet/auditfleet/internal/model"
)

type spendView struct {
	fleet.OutlayReport
	Open          bool
	Chart         chart
	Breakdowns    []breakdown
	Months, Teams []option
}

// breakdown is a table of spend. Link, if set, is the start of the address of a row.
type breakdown struct {
	By, Link string
	Rows     []catalog.Outlay
}

func (s *site) spend(v visit) (page, error) {
	report, err := s.fleet.Outlay(v.Context(), v.who, fleet.OutlayQuery{Month: v.FormValue("month"), Team: v.FormValue("team")})
	if err != nil {
		return page{}, err
	}
	view := spendView{OutlayReport: report, Open: time.Now().Before(report.End), Chart: spendChart(report), Breakdowns: []breakdown{
		{"team", "/spend?month=" + report.Start.Format(catalog.MonthLayout) + "&team=", report.Teams}, {"role", "", report.Roles},
		{"repository", "/repos/", report.Repos}, {"model", "", report.Models}}}
	thisMonth, _ := catalog.Month.Bounds(time.Now())
	for back := 1; back <= 12; back++ {
		month := thisMonth.AddDate(0, -back, 0)
		view.Months = append(view.Months, option{Value: month.Format(catalog.MonthLayout), Label: month.Format("January 2006")})
	}
	view.Teams = s.teamOptions(v)
	return page{Template: "spend", Title: "Spend", Section: "/spend", Data: view}, nil
}

func spendChart(report fleet.OutlayReport) chart {
	cost := map[string]model.USD{}
	for _, outlay := range report.Days {
		cost[outlay.Name] = outlay.Cost
	}
	var days [][]slice
	for at := report.Start; at.Before(report.End); at = at.Add(day) {
		days = append(days, []slice{{Value: cost[at.Format(time.DateOnly)].Float()}})
	}
	return daily("Spend on each day of the month", report.Start, days, func(dollars float64) string { return money(model.Dollars(dollars)) })
}
