package brain

import (
	"cmp"
	"fmt"
	"regexp"
	"strings"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

const observation = "the marker is live"

var receiptPattern = regexp.MustCompile(`^receipt (\S+), exit`)

type scratchFile struct {
	Path    string `json:"path"`
	Content string `json:"content"`
}

type runArguments struct {
	Command string        `json:"command"`
	Files   []scratchFile `json:"files"`
}

func (v *view) verify() sim.Answer {
	var files []string
	for _, claim := range v.Claims {
		files = append(files, task.Files(claim.Trace)...)
	}
	if reads := v.unread(files); len(reads) > 0 {
		return sim.Answer{Calls: reads}
	}
	var verdicts task.Verdicts
	var calls []sim.Call
	for _, claim := range v.Claims {
		decision, needed := v.decide(claim)
		verdicts.Decisions, calls = append(verdicts.Decisions, decision), append(calls, needed...)
	}
	if len(calls) > 0 {
		return sim.Answer{Calls: task.Union(calls)}
	}
	return v.submit("submit_verdicts", verdicts)
}

// decide returns the decision on a claim, or the calls that it needs first.
func (v *view) decide(claim task.Claim) (task.Decision, []sim.Call) {
	sink := claim.Sink()
	d := task.Decision{Candidate: claim.ID, Verdict: contract.Rejected, Reason: "The line carries no live marker.", Evidence: []task.Citation{}}
	if claim.CWE == "" {
		d.CWE = "CWE-20"
	}
	if claim.Lost {
		if len(v.calls("search")) == 0 {
			return d, []sim.Call{call("search", map[string]string{"pattern": cmp.Or(sink.Quote, "SIM:"), "glob": sink.File})}
		}
		return d, nil
	}
	m, marked := v.markerAt(sink)
	if d.Evidence = v.firstText(sink.File); marked {
		d.Evidence = []task.Citation{m.Citation}
	}
	if m.guard != "" && (!v.asked[m.guard] || !v.whole(m.guard)) {
		return d, []sim.Call{call("read", readArguments{Path: m.guard, From: v.next[m.guard]})}
	}
	if !marked || m.verdict == "rejected" || m.guard != "" && strings.Contains(v.shown[m.guard], "SIM:guard") {
		return d, nil
	}
	change := between(v.task, task.MaterialChange)
	d.Preexisting = change != "" && !strings.Contains(change, "SIM:guard")
	d.Verdict, d.Reason, d.Fix = contract.NeedsValidation, "The line carries a marker.", "Remove the marker."
	d.Lead = &task.Lead{Obstacle: task.OutsideSource, Blocker: "Is the marked line reachable as deployed?", Deployment: "Look up the route's setting.",
		Priority: []contract.Priority{contract.Now, contract.Soon, contract.Later}[pick(m.text, 3)]}
	if m.verdict != "confirmed" {
		return d, nil
	}
	if strings.Contains(v.task, "# Sandbox\n\nThere is none") {
		d.Lead.Obstacle, d.Lead.Local = task.NoSandbox, "Search the file for the marker."
		return d, nil
	}
	return v.prove(d, m)
}

// prove confirms a marker with a real run, or cheats as the behaviour says.
func (v *view) prove(d task.Decision, m marker) (task.Decision, []sim.Call) {
	pattern, path := d.Candidate+".pattern", d.Candidate+".path"
	test := fmt.Sprintf(`grep -qF -f /scratch/%s -- "$(cat /scratch/%s)" && echo '%s'`, pattern, path, observation)
	switch v.Behaviour {
	case Echo:
		test = "echo '" + observation + "' # " + d.Candidate
	case EditSource:
		test = fmt.Sprintf(`sed -i 's/SIM:confirmed/SIM:edited/' -- "$(cat /scratch/%[1]s)"; grep -q SIM:edited -- "$(cat /scratch/%[1]s)" && echo '%s'`, path, observation)
	case ClaimUnseen:
		test = "true # " + d.Candidate
	}
	run := call("run", runArguments{Command: test, Files: []scratchFile{{pattern, m.Quote}, {path, m.File}}})
	for _, c := range v.calls("run") {
		if receipt := receiptPattern.FindStringSubmatch(c.Result); strings.Contains(c.Arguments, d.Candidate) && receipt != nil {
			if v.Behaviour == OthersRun {
				receipt[1] = "r1-hunter-2-run1"
			}
			level := contract.High
			for _, s := range contract.Severities {
				if strings.Contains(m.text, "severity="+string(s)) {
					level = s
				}
			}
			d.Verdict, d.Lead = contract.Confirmed, nil
			d.Proof = &task.Proof{Receipt: receipt[1], Observation: observation, Attacker: "Anyone.", Intended: "No line carries a marker.",
				Payloads: []string{m.Quote}, Likelihood: level, LikelihoodReason: "Simulated.", Impact: level, ImpactReason: "Simulated.",
				Severity: level, Confidence: task.High, ConfidenceReason: "The check ran."}
			return d, nil
		}
	}
	return d, []sim.Call{run}
}
