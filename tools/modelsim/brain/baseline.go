package brain

import (
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// baseline reports every marker that one search shows, whatever the marker says.
func (v *view) baseline() sim.Answer {
	searches := v.calls("search")
	if len(searches) == 0 {
		return sim.Answer{Calls: []sim.Call{call("search", map[string]string{"pattern": "SIM:"})}}
	}
	flaws := task.Flaws{Flaws: []task.Allegation{}}
	for _, path := range v.noteFiles("\n" + searches[0].Result) {
		for _, m := range v.markers(path) {
			flaws.Flaws = append(flaws.Flaws, m.allegation())
		}
	}
	return v.submit("submit_flaws", flaws)
}
