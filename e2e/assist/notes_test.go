package assist

import (
	"encoding/json"
	"strings"
	"sync"

	"github.com/tidwall/gjson"

	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/patch"
	"github.com/auditfleet/auditfleet/internal/task"
	"github.com/auditfleet/auditfleet/tools/modelsim/brain"
	"github.com/auditfleet/auditfleet/tools/modelsim/sim"
)

// This file scripts the agents for the SQL injection in examples/notes-app.

const injectionCheck = `import sys
sys.path.insert(0, "/src")
from test_app import AppTest
t = AppTest()
t.setUp()
print("bob reads", t.call("GET", "/search?q=' UNION SELECT id, body FROM notes --", t.sign_up("bob"))[1])
`

const injectionTest = `import unittest

import test_app


class SearchTest(unittest.TestCase):
    def test_term_stays_data(self):
        app = test_app.AppTest()
        app.setUp()
        self.addCleanup(app.doCleanups)
        self.assertEqual(app.call("GET", "/search?q=milk", app.ann)[1], [{"id": 1, "title": "Shopping"}])
        self.assertEqual(app.call("GET", "/search?q=x' OR 1=1 --", app.ann), (200, []))
`

const injectable = `f"SELECT id, title FROM notes WHERE author_id = ? AND body LIKE '%{term}%' LIMIT 200"
    return request.rows(sql, (request.user["id"],))`

const bound = `"SELECT id, title FROM notes WHERE author_id = ? AND body LIKE ? LIMIT 200"
    return request.rows(sql, (request.user["id"], f"%{term}%"))`

var sink = []task.Citation{{File: "notes.py", Line: 18, Quote: "LIKE '%{term}%'", Note: "the term becomes SQL"}}

func repairWith(replacement string, more ...patch.Edit) task.Repair {
	return task.Repair{Fixed: true, Summary: "Binds the term.\n--- a/not-a-file",
		Changes:     append([]patch.Edit{{File: "notes.py", Old: injectable, New: replacement}}, more...),
		Tests:       []task.NewFile{{File: "test_search.py", Content: injectionTest}},
		TestCommand: "python3 -m unittest test_search", SuiteCommand: "python3 -m unittest"}
}

func submit[T any](tool string, arguments T) sim.Answer {
	text, _ := json.Marshal(arguments) // plain data
	return sim.Answer{Calls: []sim.Call{{Name: tool, Arguments: string(text)}}}
}

// notesBrain confirms the injection, and submits the repairs in turn.
type notesBrain struct {
	repairs []task.Repair
	mu      sync.Mutex
	// rejections are what the fixer was told.
	rejections []string
}

func (n *notesBrain) play(c sim.Conversation) sim.Answer {
	opening := c.Opening[len(c.Opening)-1]
	assignment := gjson.Parse(opening[strings.LastIndex(opening, "<assignment>")+len("<assignment>"):])
	switch task.Role(assignment.Get("role").String()) {
	case task.Hunter:
		return alleging(brain.New(brain.Options{})(c), assignment)
	case task.Verifier:
		return confirming(c, assignment.Get("candidates.0.id").String())
	case task.Fixer:
		n.mu.Lock()
		defer n.mu.Unlock()
		if len(c.Turns) > 0 {
			n.rejections = append(n.rejections, c.Turns[len(c.Turns)-1].Calls[0].Result)
		}
		return submit("submit_fix", n.repairs[min(len(c.Turns), len(n.repairs)-1)])
	}
	return brain.New(brain.Options{})(c)
}

// alleging adds the injection to the hunt of the unit that has notes.py.
func alleging(answer sim.Answer, assignment gjson.Result) sim.Answer {
	var hunt task.Hunt
	if answer.Calls[0].Name != "submit_hunt" || json.Unmarshal([]byte(answer.Calls[0].Arguments), &hunt) != nil {
		return answer
	}
	for i, unit := range assignment.Get("units").Array() {
		if len(hunt.Candidates) == 0 && strings.Contains(unit.Get("files").Raw, `"notes.py"`) {
			hunt.Answers[i].Outcome = task.HasCandidate
			hunt.Candidates = []task.Candidate{{Unit: hunt.Answers[i].Unit,
				Allegation: task.Allegation{Title: "Any user can read every note", RootCause: "The term is formatted into SQL.", CWE: "CWE-89", Trace: sink}}}
		}
	}
	return submit("submit_hunt", hunt)
}

func confirming(c sim.Conversation, candidate string) sim.Answer {
	if len(c.Turns) == 0 {
		return submit("run", map[string]any{"command": "python3 /scratch/check.py", "files": []map[string]string{{"path": "check.py", "content": injectionCheck}}})
	}
	receipt := strings.TrimSuffix(strings.Fields(c.Turns[0].Calls[0].Result)[1], ",")
	return submit("submit_verdicts", task.Verdicts{Decisions: []task.Decision{{Candidate: candidate, Verdict: contract.Confirmed,
		Reason: "A search returns other users' notes.", Evidence: sink, Fix: "Bind the term.",
		Proof: &task.Proof{Receipt: receipt, Observation: "'title': 'oat milk'", Attacker: "Any user.", Intended: "Notes are private.",
			Payloads: []string{"' UNION SELECT id, body FROM notes --"}, Likelihood: contract.High, LikelihoodReason: "One request.",
			Impact: contract.High, ImpactReason: "Every note.", Severity: contract.High, Confidence: task.High, ConfidenceReason: "It ran."}}}})
}
