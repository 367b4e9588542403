package brain

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// ask answers any question with the marked lines that it has seen, or else with a file's first
// line. Without a pack, it reads the first file that a search finds.
func (v *view) ask() sim.Answer {
	if searches := v.calls("search"); len(v.shown) == 0 && len(searches) == 0 {
		return sim.Answer{Calls: []sim.Call{call("search", map[string]string{"pattern": "SIM:"}), call("search", map[string]string{"pattern": " "})}}
	} else if len(v.shown) == 0 {
		for _, search := range searches {
			var file string
			if _, err := fmt.Sscanf(search.Result, "file %q", &file); err == nil {
				return sim.Answer{Calls: v.unread([]string{file})}
			}
		}
	}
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
