package fleet

import (
	"cmp"
	"context"
	"time"

	"github.com/auditfleet/auditfleet/internal/access"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/model"
)

const (
	dearestRepos = 15
	// The forecast's rate is taken over whole weeks, so that a weekly sweep weighs the same on any day.
	forecastWeeks = 4
	oneDay        = 24 * time.Hour
	oneWeek       = 7 * oneDay
)

// OutlayQuery selects a month's spend.
type OutlayQuery struct {
	Month string `json:"month,omitempty" jsonschema:"YYYY-MM, in UTC; the present month by default"`
	Team  string `json:"team,omitempty"`
}

// OutlayReport says where a month's money went.
type OutlayReport struct {
	Start time.Time `json:"start"`
	End   time.Time `json:"end"`
	Cost  model.USD `json:"cost"`
	Calls int64     `json:"calls"`

	CacheSaved model.USD         `json:"cache_saved" jsonschema:"the price of the same calls with no prompt cache, less their cost; negative if the cache was written and not read"`
	CarryOver  catalog.CarryOver `json:"carry_over" jsonschema:"an estimate: for each complete audit that reused work, the cost of the repository's last like audit that reused none, less its own"`
	Forecast   model.USD         `json:"forecast" jsonschema:"the cost so far, plus the remaining days at the daily average of up to four weeks"`

	Days   []catalog.Outlay `json:"days"`
	Teams  []catalog.Outlay `json:"teams"`
	Roles  []catalog.Outlay `json:"roles"`
	Models []catalog.Outlay `json:"models"`
	Repos  []catalog.Outlay `json:"repos" jsonschema:"the dearest few"`
}

// Outlay reports the caller's spend in one month. Every list has the dearest first.
func (s *Service) Outlay(ctx context.Context, who access.Principal, q OutlayQuery) (OutlayReport, error) {
	var r OutlayReport
	now := time.Now().UTC()
	month, err := time.Parse(catalog.MonthLayout, cmp.Or(q.Month, now.Format(catalog.MonthLayout)))
	if err != nil {
		return r, fault.Invalid.New("a month is written as YYYY-MM, not %q", q.Month)
	}
	if err := who.Require(access.Read); err != nil {
		return r, err
	}
	r.Start, r.End = catalog.Month.Bounds(month)
	filter := catalog.SpendFilter{Teams: who.Narrow(q.Team), Repo: who.Repo, From: r.Start, To: r.End}
	for group, list := range map[catalog.Group]*[]catalog.Outlay{catalog.ByDay: &r.Days, catalog.ByTeam: &r.Teams, catalog.ByRole: &r.Roles, catalog.ByModel: &r.Models} {
		if *list, err = s.Catalog.Outlays(ctx, filter, group); err != nil {
			return r, err
		}
	}
	for _, day := range r.Days {
		r.Cost, r.Calls, r.CacheSaved = r.Cost+day.Cost, r.Calls+day.Calls, r.CacheSaved+day.Uncached-day.Cost
	}
	if r.Repos, err = s.Catalog.DearestRepos(ctx, filter, dearestRepos); err != nil {
		return r, err
	}
	if r.CarryOver, err = s.Catalog.CarryOver(ctx, filter); err != nil {
		return r, err
	}
	if r.Forecast = r.Cost; now.Before(r.Start) || !now.Before(r.End) {
		return r, nil
	}
	_, tomorrow := catalog.Day.Bounds(now)
	filter.From, filter.To = tomorrow.Add(-forecastWeeks*oneWeek), tomorrow
	recent, err := s.Catalog.Outlays(ctx, filter, catalog.ByDay)
	r.Forecast += projected(recent, tomorrow, r.End)
	return r, err
}

// projected is the cost from tomorrow until end, at the daily average of the weeks since the
// first of the recent days.
func projected(recent []catalog.Outlay, tomorrow, end time.Time) model.USD {
	var total model.USD
	span := oneWeek
	for _, day := range recent {
		total += day.Cost
		for day.Name < tomorrow.Add(-span).Format(time.DateOnly) {
			span += oneWeek
		}
	}
	return total * model.USD(end.Sub(tomorrow)/oneDay) / model.USD(span/oneDay)
}
