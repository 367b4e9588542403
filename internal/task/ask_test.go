package task_test

import (
	"strings"
	"testing"

	"github.com/auditfleet/auditfleet/internal/snapshot"
	"github.com/auditfleet/auditfleet/internal/task"
)

func TestReplyIsHeldAgainstWhatWasShown(t *testing.T) {
	snap := snapshot.New([]snapshot.Entry{{Path: "seen.py", Data: []byte("check(user)\n")}, {Path: "unseen.py", Data: []byte("check(user)\n")}}, nil)
	spec := &task.Spec{Pack: []string{"seen.py"}, Assignment: task.Assignment{Role: task.Ask, Question: "Does CVE-2020-1234 apply?"}}
	for _, c := range []struct{ text, file, quote, want string }{
		{"No: see seen.py:1, not localhost:8000, on CVE-2020-1234.", "seen.py", "check", ""},
		{" ", "seen.py", "check", "answer"},
		{"No.", "", "", "cite at least one line"},
		{"No.", "seen.py", "verify", "does not contain"},
		{"No.", "unseen.py", "check", "not been shown"},
		{"No: see seen.py:9.", "seen.py", "check", "no line that you were shown"},
		{"No, but CVE-2021-9999 does.", "seen.py", "check", "did not match"},
	} {
		reply := &task.Reply{Answered: true, Text: c.text, Citations: []task.Citation{}}
		if c.file != "" {
			reply.Citations = append(reply.Citations, task.Citation{File: c.file, Line: 1, Quote: c.quote, Note: "the check"})
		}
		got := strings.Join(task.Check(spec, snap, &task.Result{Reply: reply}), "\n")
		if !strings.Contains(got, c.want) || (got == "") != (c.want == "") {
			t.Errorf("%+v: got %q", c, got)
		}
	}
}
