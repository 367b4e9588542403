package brain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// ask answers any question with the marked lines of its pack, or else with the pack's first line.
func (v *view) ask() sim.Answer {
	files := slices.Sorted(maps.Keys(v.shown))
	reply := task.Reply{Text: "The simulator was given no source.", Citations: []task.Citation{}}
	for _, file := range files {
		for _, m := range v.markers(file) {
			reply.Citations = append(reply.Citations, m.Citation)
		}
	}
	marked := len(reply.Citations)
	if marked == 0 && len(files) > 0 {
		reply.Citations = append(reply.Citations, v.firstText(files[0])...)
	}
	if reply.Answered = len(reply.Citations) > 0; reply.Answered {
		reply.Text = fmt.Sprintf("Marked lines: %d.\nEarlier records: %d.", marked, strings.Count(between(v.task, task.MaterialRecords), `"verdict"`))
	}
	return v.submit("submit_answer", reply)
}
