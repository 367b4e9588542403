package web

import (
	"slices"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/dispatch"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

type workersView struct {
	dispatch.Status
	Paused bool
}

func (s *site) workers(v visit) (page, error) {
	status, err := s.fleet.Status(v.Context(), v.who, fleet.None{})
	paused := slices.ContainsFunc(status.Holds, func(hold catalog.Hold) bool { return hold.Account == "" })
	return page{Template: "workers", Title: "Workers", Section: "/workers", Live: brisk, Data: workersView{status, paused}}, err
}

func (s *site) liftHold(v visit) (_, notice string, err error) {
	_, err = api.LiftHold.Perform(s.fleet, v.who, v.Request, fleet.HoldRef{Account: v.PostFormValue("account"), Model: v.PostFormValue("model")})
	return "", "The hold is lifted.", err
}

func (s *site) pauseFleet(v visit) (_, _ string, err error) {
	_, err = api.PauseFleet.Perform(s.fleet, v.who, v.Request, fleet.FleetPause{})
	return "", "", err
}

func (s *site) resumeFleet(v visit) (_, notice string, err error) {
	_, err = api.ResumeFleet.Perform(s.fleet, v.who, v.Request, fleet.None{})
	return "", "The fleet is at work again.", err
}
