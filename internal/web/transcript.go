package web

import (
	"bytes"
	"encoding/json"
	"slices"

	"github.com/auditfleet/auditfleet/internal/catalog"
	"github.com/auditfleet/auditfleet/internal/fleet"
)

// agents lists a run's agents, those that have not ended well first.
func (s *site) agents(v visit, run string) ([]fleet.RunAgent, error) {
	agents, err := s.fleet.RunAgents(v.Context(), v.who, fleet.RunRef{ID: run})
	order := []string{"busy", "held", "failed", "idle", "clean"}
	slices.SortStableFunc(agents.Items, func(a, b fleet.RunAgent) int {
		return slices.Index(order, agentMark(a).Class) - slices.Index(order, agentMark(b).Class)
	})
	return agents.Items, err
}

func agentMark(agent fleet.RunAgent) mark {
	switch {
	case agent.State == catalog.Done && agent.Reason == "":
		return mark{"clean", "Done"}
	case agent.State == catalog.Done:
		return mark{"failed", "Failed"}
	case agent.State == catalog.Halted:
		return mark{"failed", "Halted"}
	case agent.State == catalog.Leased:
		return mark{"busy", "At work"}
	case agent.State == catalog.Parked:
		return mark{"held", "Parked"}
	}
	return mark{"idle", "Waiting"}
}

type transcriptView struct {
	fleet.Transcript
	Of fleet.Run
}

// transcript is never live, because each reading goes to the audit log.
func (s *site) transcript(v visit) (page, error) {
	transcript, err := s.fleet.Transcript(v.Context(), v.who, fleet.TranscriptRef{ID: v.PathValue("id"), Agent: v.PathValue("agent")})
	if err != nil {
		return page{}, err
	}
	run, err := s.fleet.GetRun(v.Context(), v.who, fleet.RunRef{ID: transcript.Run})
	return page{Template: "transcript", Title: transcript.Agent.ID, Section: "/runs", Data: transcriptView{transcript, run}}, err
}

// indented lays out a tool's arguments, unless the model wrote something that is no JSON.
func indented(arguments string) string {
	var out bytes.Buffer
	if json.Indent(&out, []byte(arguments), "", "  ") != nil {
		return arguments
	}
	return out.String()
}
