package eval

import (
	"github.com/auditfleet/auditfleet/internal/contract"
	"github.com/auditfleet/auditfleet/internal/task"
)

// Outcome is how one way of auditing did, on one case or on several.
type Outcome struct {
	Case string `json:"case"`
	// Method is a profile, or Baseline.
	Method string `json:"method"`
	// Incomplete says why the run did not finish. Its scores count what it had by then.
	Incomplete string `json:"incomplete,omitempty"`
	// Confirmed scores the findings, and WithLeads the findings and leads. A baseline confirms nothing.
	Confirmed  *Score   `json:"confirmed,omitempty"`
	WithLeads  Score    `json:"with_leads"`
	Dollars    float64  `json:"dollars"`
	Seconds    float64  `json:"seconds"`
	Losses     []Loss   `json:"losses,omitempty"`
	Unlabelled []Report `json:"unlabelled,omitempty"`
	Warnings   []string `json:"warnings,omitempty"`
}

// Baseline is the method of one agent that is asked once.
const Baseline = "baseline"

// Audit scores a run.
func (c Case) Audit(run *contract.Run) Outcome {
	o := Outcome{Case: c.Name, Method: run.Profile, Dollars: run.Spend.USD, Seconds: run.Ended.Sub(run.Started).Seconds()}
	if code, why := run.Gate(""); code != contract.ExitOK {
		o.Incomplete = why
	}
	confirmed, _, _ := c.Match(Reports(run, contract.Confirmed))
	var missed []Label
	o.WithLeads, missed, o.Unlabelled = c.Match(Reports(run, contract.Confirmed, contract.NeedsValidation))
	o.Confirmed = &confirmed
	for _, label := range missed {
		o.Losses = append(o.Losses, Trace(run, label, o.Unlabelled))
	}
	return o
}

// Baseline scores what one agent claimed.
func (c Case) Baseline(flaws []task.Allegation) Outcome {
	o := Outcome{Case: c.Name, Method: Baseline}
	o.WithLeads, _, o.Unlabelled = c.Match(Alleged(flaws))
	return o
}

// Total sums the outcomes of one method.
func Total(outcomes []Outcome, method string) Outcome {
	total := Outcome{Case: "all", Method: method}
	var confirmed Score
	for _, o := range outcomes {
		if o.Method != method {
			continue
		}
		total.WithLeads, total.Dollars, total.Seconds = total.WithLeads.Add(o.WithLeads), total.Dollars+o.Dollars, total.Seconds+o.Seconds
		if o.Confirmed != nil {
			confirmed, total.Confirmed = confirmed.Add(*o.Confirmed), &confirmed
		}
		if o.Incomplete != "" {
			total.Incomplete = "a run is incomplete"
		}
	}
	return total
}
