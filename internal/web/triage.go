package web

import (
	"strconv"
	"strings"
	"time"

	"github.com/auditfleet/auditfleet/internal/api"
	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fault"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

func (s *site) triage(v visit) (_, notice string, err error) {
	form := v.PostForm
	order := fleet.TriageOrder{Findings: form["finding"], Run: form.Get("run"), Kind: form.Get("kind"), Reason: form.Get("reason")}
	switch catalog.TriageKind(order.Kind) {
	case catalog.AcceptedRisk:
		days, err := strconv.Atoi(form.Get("days"))
		if err != nil {
			return "", "", fault.Invalid.New("say for how many days the risk is accepted")
		}
		order.Expires = time.Now().AddDate(0, 0, days)
	case catalog.Rating:
		order.Severity, order.Priority = form.Get("severity"), form.Get("priority")
	}
	done, err := api.TriageFindings.Perform(s.fleet, v.who, v.Request, order)
	if notice = "Recorded " + counted(len(done.Findings), "decision", "decisions") + "."; len(done.Pending) > 0 {
		notice += " A second person must approve " + number(len(done.Pending)) + "."
	}
	return "", notice, err
}

func (s *site) approve(v visit) (_, notice string, err error) {
	done, err := api.ApproveTriage.Perform(s.fleet, v.who, v.Request, fleet.Approval{Findings: v.PostForm["finding"]})
	return "", "Approved " + counted(len(done.Findings), "decision", "decisions") + ".", err
}

func (s *site) assign(v visit) (_, notice string, err error) {
	assignee, ticket := strings.TrimSpace(v.PostFormValue("assignee")), strings.TrimSpace(v.PostFormValue("ticket"))
	_, err = api.AssignFinding.Perform(s.fleet, v.who, v.Request, fleet.FindingAssignment{ID: v.PathValue("id"), Assignee: &assignee, Ticket: &ticket})
	return "", "Saved.", err
}
