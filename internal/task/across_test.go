package task_test

import (
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

func TestSearchesAndGroupsAreChecked(t *testing.T) {
	snap := snapshot.New([]snapshot.Entry{{Path: "jobs.py", Data: []byte("unpickle(request.job)\n" + strings.Repeat("log(x)\n", 200))}}, nil)
	assignment := task.Assignment{Claims: []task.Claim{{Allegation: task.Allegation{Trace: []task.Citation{{File: "jobs.py", Line: 1}}}}},
		Lookalikes: [][]task.Lookalike{{{ID: "a"}, {ID: "b"}, {ID: "c"}}, {{ID: "x"}, {ID: "y"}}}}
	search := func(mistake, regex string) task.Result {
		return task.Result{Searches: &task.Searches{Mistake: mistake, Patterns: []task.Pattern{{Regex: regex}}}}
	}
	group := func(sets ...string) task.Result {
		g := &task.Grouping{Groups: []task.Copies{}}
		for _, set := range sets {
			g.Groups = append(g.Groups, task.Copies{IDs: strings.Fields(set), Fix: "One fix."})
		}
		return task.Result{Grouping: g}
	}
	for i, c := range []struct {
		result  task.Result
		problem string
	}{
		{search("Input is deserialised.", `unpickle\(`), ""},
		{search("Input is deserialised.", `log\(y`), "miss the original"},
		{search("Input is deserialised.", `\w+\(`), "narrow it"},
		{search("Input is deserialised.", `(`), "RE2"},
		{search("Input is deserialised.", `x*`), "empty line"},
		{search("As in jobs.py.", `unpickle`), "other teams"},
		{search("As unpickle(request.job) does.", `unpickle`), "other teams"},
		{group(), ""},
		{group("a b", "x y"), ""},
		{group("a"), "two ids"},
		{group("a x"), "one list"},
		{group("a a"), "one group"},
		{group("a b", "b c"), "one group"},
		{group("p q"), "one list"},
	} {
		if assignment.Role = task.Searcher; c.result.Grouping != nil {
			assignment.Role = task.Grouper
		}
		problems := strings.Join(task.Check(&task.Spec{Assignment: assignment}, snap, &c.result), "; ")
		if !strings.Contains(problems, c.problem) || c.problem == "" && problems != "" {
			t.Errorf("case %d: got %q, want %q", i, problems, c.problem)
		}
	}
}
