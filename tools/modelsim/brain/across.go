package brain

import (
	"regexp"
	"strings"

	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

var calledName = regexp.MustCompile(`\w+\(`)

// search looks for the first call on the sink's line, or else for the line itself.
func (v *view) search() sim.Answer {
	line := v.Claims[0].Sink().Quote
	if name := calledName.FindString(line); name != "" {
		line = name
	}
	return v.submit("submit_searches", task.Searches{Mistake: "A marked call is made.", Patterns: []task.Pattern{{Regex: regexp.QuoteMeta(line)}}})
}

// group joins the findings of a list whose code holds SIM:copy.
func (v *view) group() sim.Answer {
	grouping := task.Grouping{Groups: []task.Copies{}}
	for _, list := range v.Lookalikes {
		copies := task.Copies{Fix: "Remove the marker."}
		for _, finding := range list {
			if strings.Contains(finding.Code, "SIM:copy") {
				copies.IDs = append(copies.IDs, finding.ID)
			}
		}
		if len(copies.IDs) > 1 {
			grouping.Groups = append(grouping.Groups, copies)
		}
	}
	return v.submit("submit_groups", grouping)
}
